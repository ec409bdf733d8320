//! The examples give their known answers, and their reports say what they should.

use stagelog_tests::{Job, Mpi, number};

const SMALL: [&str; 4] = ["--size", "64", "--steps", "4"];

#[test]
fn the_solver_gives_the_same_right_answer_on_any_ranks() {
    let serial = Job::serial("solver").args(SMALL).run();
    let errors = serial.stdout.split([' ', ',', '\n']).filter_map(|word| word.strip_suffix('%'));
    let errors: Vec<f64> = errors.map(|percent| percent.parse().unwrap()).collect();
    assert!(matches!(errors[..], [0.01..0.2, 0.01..0.2, 0.0]), "{}", serial.stdout);
    let serial_report = serial.report();

    for (mpi, ranks) in [(Mpi::OpenMpi, 2), (Mpi::OpenMpi, 5), (Mpi::Mpich, 3)] {
        let parallel = Job::new(mpi, ranks, "solver").args(SMALL).run();
        assert_eq!(parallel.stdout, serial.stdout);
        let report = parallel.report();
        for stage in ["flow", "transport"] {
            let flops = &report.event(stage, "solve")["flops"]["sum"];
            assert_eq!(flops, &serial_report.event(stage, "solve")["flops"]["sum"]);
            let advection = number(&report.event(stage, "advect")["flops"]["sum"]);
            assert_eq!(advection, f64::from(7 * 64 * 64 * 4));
        }
    }
}

#[test]
fn the_solvers_overloaded_rank_is_the_slowest() {
    for mpi in Mpi::ALL {
        let options = ["--size", "256", "--steps", "2", "--slow-rank", "1", "--overload", "30"];
        let report = Job::new(mpi, 3, "solver").args(options).run().report();
        let matvec = report.region(&["flow", "solve", "matvec"]);
        assert_eq!(matvec["self_seconds"]["max_rank"], 1, "{matvec}");
        let flops = &report.event("flow", "solve")["flops"];
        assert_eq!(number(&flops["max"]), 30.0 * number(&flops["min"]));
    }
}

#[test]
fn the_serial_example_sums_pi_and_reports() {
    let job = Job::serial("serial").run();
    assert_eq!(job.stdout, "pi = 3.141593\n");
    assert!(job.stderr.contains("terms"), "{}", job.stderr);
    let report = job.report();
    let terms = report.event("sum", "terms");
    assert_eq!([&terms["calls"]["sum"], &terms["flops"]["sum"]].map(number), [100.0, 30e6]);
}
