//! One stage, held open around a billion spans of one flop each, for `make soak-spans`.

use tracing::info_span;

fn main() -> Result<(), stagelog::Error> {
    let _log = stagelog::init()?;
    let _held = info_span!("held", stagelog.stage = true).entered();
    (0..1_000_000_000).for_each(|_| info_span!("event").in_scope(|| stagelog::flops(1)));
    Ok(())
}
