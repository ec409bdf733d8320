//! The least that a program needs: one call, and spans. It sums a series for π.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _log = stagelog::init()?; // reports when dropped
    let _sum = tracing::info_span!("sum", stagelog.stage = true).entered();
    println!("pi = {:.6}", (0..100).map(terms).sum::<f64>());
    Ok(())
}

#[tracing::instrument]
fn terms(block: u32) -> f64 {
    stagelog::flops(6 * 50_000);
    let pair = |k: f64| 8.0 / ((4.0 * k + 1.0) * (4.0 * k + 3.0));
    (block * 50_000..(block + 1) * 50_000).map(f64::from).map(pair).sum()
}
