//! Debian's own builds of real applications give the same results under `stagelog run`.

use std::fs;

use stagelog_tests::foreign::{mpi, source};
use stagelog_tests::{Job, Mpi, number};

#[test]
fn lammps_has_the_same_thermodynamic_output() {
    let job = Job::new(Mpi::OpenMpi, 2, "/usr/bin/lmp").args(["-in"]).args([source("melt.lammps")]);
    let table = |stdout: &str| -> Vec<String> {
        let rows = stdout.lines().skip_while(|line| !line.starts_with("Step"));
        rows.take_while(|line| !line.starts_with("Loop time")).map(String::from).collect()
    };
    let (plain, profiled) = (job.run(), job.profiled().run());
    assert_eq!(table(&plain.stdout).len(), 7, "{}", plain.stdout);
    assert_eq!(table(&plain.stdout), table(&profiled.stdout));
    let report = profiled.report();
    assert!(number(&report.region(&["MPI_Send"])["bytes"]["min"]) > 1e6);
    assert!(mpi::site(&report, "MPI_Send").starts_with("LAMMPS_NS::CommBrick::"));
}

/// One value to a line: one problem of order 200 in blocks of 40 on a grid of 1 by 2, and the
/// usual choices of algorithm. hpcc passes over the two first lines and the thirty-second.
const HPCC_INPUT: &str = "- - unused 8 1 200 1 40 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 \
                          - 0 0 0 0";

#[test]
fn hpcc_has_the_same_residuals() {
    let job = Job::new(Mpi::OpenMpi, 2, "/usr/bin/hpcc");
    fs::write(job.folder().join("hpccinf.txt"), HPCC_INPUT.replace(' ', "\n") + "\n").unwrap();
    let results = job.folder().join("hpccoutf.txt");
    let residuals = || {
        let text = fs::read_to_string(&results).unwrap();
        fs::remove_file(&results).unwrap();
        let names = ["Success", "HPL_RnormI", "HPL_Xnorm1", "PTRANS_residual", "MPIFFT_maxErr"];
        let is_residual =
            |line: &&str| line.split_once('=').is_some_and(|(name, _)| names.contains(&name));
        text.lines().filter(is_residual).map(String::from).collect::<Vec<_>>()
    };
    job.run();
    let plain = residuals();
    assert!(plain.len() == 5 && plain[0] == "Success=1", "{plain:?}");
    let report = job.clone().profiled().run().report();
    assert_eq!(residuals(), plain);
    assert!(number(&report.region(&["MPI_Testany"])["calls"]["sum"]) > 1000.0);
}
