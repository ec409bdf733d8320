//! The README's example.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _log = stagelog::init()?; // reports when dropped
    for step in 0..100 {
        let _flow = tracing::info_span!("flow", stagelog.stage = true, step).entered();
        solve();
    }
    Ok(())
}

#[tracing::instrument]
fn solve() {
    stagelog::flops(2_000_000);
    let _sum = tracing::info_span!("allreduce", stagelog.wait = "all").entered();
}
