//! Rank and size from MPI itself, which works under any launcher.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let universe = mpi::initialize().ok_or("MPI was started twice")?;
    let _log = stagelog::Builder::new().communicator(&universe.world()).init()?;
    let _solve = tracing::info_span!("solve").entered();
    Ok(())
}
