//! The C and Fortran API, built as its documentation says.

use std::process::Command;

use stagelog_tests::foreign::{Program, output, pkg_config, source};
use stagelog_tests::metered::powercap;
use stagelog_tests::{Job, number, repository, stagelog};
use tempfile::TempDir;

use crate::{stacks, warnings};

struct Sdk(TempDir);

impl Sdk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        output(stagelog().arg("sdk").arg(folder.path()));
        Self(folder)
    }

    fn flags(&self) -> Vec<String> {
        pkg_config(self.0.path(), &["--cflags", "--libs", "stagelog"])
    }
}

#[test]
fn each_kind_of_mistake_is_one_warning_in_c_and_cpp() {
    let sdk = Sdk::new();
    for (compiler, language, standard) in [("cc", "c", "-std=c99"), ("c++", "c++", "-std=c++98")] {
        let mut compiler = Command::new(compiler);
        compiler.args([standard, "-pedantic", "-Wall", "-Werror", "-x", language]);
        let program = Program::build(compiler.arg(source("misuse.c")).args(sdk.flags()));
        let job = Job::serial(&program.path()).run();
        let kinds = ["null or empty name", "the id 123456789", "\"work\" has no begin", "negative"];
        let warned = warnings(&job.stderr);
        assert_eq!(warned.len(), kinds.len(), "{}", job.stderr);
        assert!(
            warned.iter().zip(kinds).all(|(warning, kind)| warning.contains(kind)),
            "{warned:?}"
        );
        let report = job.report();
        let work = report.region(&["work"]);
        assert_eq!(
            [&work["calls"]["sum"], &work["flops"]["sum"], &work["bytes"]["sum"]],
            [1, 12, 0]
        );
        assert_eq!(report.region(&["\u{fffd} odd"])["calls"]["sum"], 1);
        assert_eq!(report.region(&[])["bytes"]["sum"], 8);
        assert_eq!(report["values"][0]["latest"]["max"], 0.25);
    }
}

#[test]
fn bytes_between_edges_that_nearly_touch_go_to_the_region_that_wrote_them() {
    let sdk = Sdk::new();
    let program = Program::build(Command::new("cc").arg(source("nested.c")).args(sdk.flags()));
    let report = Job::serial(&program.path()).profiled().run().report();
    let counted = |path: &[&str], name| number(&report.region(path)["counters"][name]["sum"]);
    let written = [&["outer"][..], &["outer", "inner"]].map(|path| counted(path, "written-bytes"));
    assert_eq!(written, [110.0, 0.0]);
    let seconds = counted(&["outer", "inner"], "cpu-time");
    let wall = number(&report.region(&["outer"])["seconds"]["sum"]);
    assert!((0.075..2.0 * wall).contains(&seconds), "{seconds} of {wall}");
}

#[test]
fn a_bad_setting_is_one_warning_and_the_program_goes_on() {
    let sdk = Sdk::new();
    let program = Program::build(Command::new("cc").arg(source("misuse.c")).args(sdk.flags()));
    let job = Job::serial(&program.path()).env("STAGELOG_LEVEL", "loud").run();
    assert_eq!(job.stderr.matches("STAGELOG_LEVEL").count(), 1, "{}", job.stderr);
}

#[test]
fn the_c_example_gives_its_known_answer_with_or_without_stagelog_run() {
    let sdk = Sdk::new();
    for stack in stacks() {
        let mut compiler = stack.compiler("mpicc");
        compiler.arg("-Wl,--as-needed").arg(repository().join("examples/c/heat.c"));
        let program = Program::build(compiler.args(sdk.flags()).arg("-lm"));
        let job = || stack.job(2, &program.path());
        for job in [job(), job().profiled()] {
            let job = job.run();
            assert_eq!(job.stdout, "peak 0.820842, exact 0.820842\n");
            let report = job.report();
            assert_eq!(report.region(&["evolve", "stencil"])["flops"]["sum"], 2 * 200 * 100_000);
            assert_eq!(report.region(&["evolve", "MPI_Sendrecv"])["calls"]["sum"], 800);
        }
    }
}

#[test]
fn barriers_go_around_stages_and_are_not_the_programs_calls() {
    let sdk = Sdk::new();
    for stack in stacks() {
        let mut compiler = stack.compiler("mpicc");
        compiler.arg(repository().join("examples/c/heat.c"));
        let program = Program::build(compiler.args(sdk.flags()).arg("-lm"));
        let report = stack.job(2, &program.path()).env("STAGELOG_BARRIERS", "1").run().report();
        assert_eq!(report.region(&["barrier after evolve"])["calls"]["sum"], 400);
        let calls = report["messages"].as_array().unwrap();
        assert!(calls.iter().all(|call| call["name"] != "MPI_Iallreduce"));
    }
}

#[test]
fn the_fortran_example_gives_its_known_answer() {
    let sdk = Sdk::new();
    let module = pkg_config(sdk.0.path(), &["--variable=fortran_module", "stagelog"]);
    for stack in stacks() {
        let mut compiler = stack.compiler("mpifort");
        compiler.args(&module).arg(repository().join("examples/fortran/pi.f90"));
        let program = Program::build(compiler.args(sdk.flags()));
        let job = stack.job(3, &program.path()).run();
        assert_eq!(job.stdout, "pi = 3.141593\n");
        let report = job.report();
        assert_eq!(report.event("refine", "midpoints")["flops"]["sum"], 6 * 120_000 * 55);
        assert_eq!(report.event("refine", "MPI_Allreduce")["calls"]["sum"], 30);
        assert!(number(&report["values"][0]["latest"]["max"]) < 1e-9);
    }
}

#[test]
fn a_program_that_traps_floating_point_faults_meets_none_of_ours() {
    let (sdk, [stack, _], sysfs) = (Sdk::new(), stacks(), powercap(1000));
    let mut compiler = stack.compiler("mpicc");
    let program = Program::build(compiler.arg(source("trapping.c")).args(sdk.flags()).arg("-lm"));
    let job = stack.job(1, &program.path()).env("STAGELOG_SYSFS", sysfs.path());
    let job = job.env("STAGELOG_INTERVAL", "20ms").run();
    assert!(job.stderr.contains("(whole run)"), "{}", job.stderr);
    assert_eq!(job.report().region(&["step", "work"])["calls"]["sum"], 2000);
}
