//! stagelog as one layer of a program's own subscriber.

use tracing_subscriber::{fmt, prelude::*};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (layer, _log) = stagelog::layer()?;
    tracing_subscriber::registry().with(layer).with(fmt::layer()).init();
    tracing::info_span!("solve").in_scope(|| tracing::info!("converged"));
    Ok(())
}
