//! The code in the README and the manual.

use std::fs;

use stagelog_tests::{Job, Mpi, Report};

use crate::sandbox::{Backends, Sandbox};
use crate::{blocks, pages, text_of};

/// Installing has tests of its own, and benchmarks are no tests.
const LEFT_OUT: [&str; 2] = ["docs/install.md", "docs/speed.md"];
/// The programs in `examples` that hold the manual's Rust.
const PROGRAMS: [&str; 3] = ["steps", "layered", "communicator"];
/// Each compiled language's file, and the program that the page's commands make of it.
const COMPILED: [(&str, &str, &str); 3] =
    [("c", "app.c", "c-app"), ("cpp", "app.cpp", "cpp-app"), ("fortran", "app.f90", "fortran-app")];

fn manual() -> impl Iterator<Item = String> {
    pages().into_iter().filter(|page| !LEFT_OUT.contains(&page.as_str()))
}

#[test]
fn all_rust_is_part_of_a_program_that_runs() {
    let unindented = |code: &str| code.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let sources = PROGRAMS.map(|name| unindented(&text_of(&format!("examples/src/bin/{name}.rs"))));
    for page in manual() {
        for (_, code) in blocks(&text_of(&page)).iter().filter(|it| it.0.starts_with("rust")) {
            assert!(
                sources.iter().any(|source| source.contains(&unindented(code))),
                "{page}: {code}"
            );
        }
    }

    let [steps, layered, communicator] = PROGRAMS.map(|name| Job::new(Mpi::OpenMpi, 2, name).run());
    let report = steps.report();
    assert_eq!(report.event("flow", "solve")["flops"]["sum"], 400_000_000);
    assert_eq!(report.region(&["flow", "solve", "allreduce"])["kind"], "wait");
    assert_eq!(layered.stdout.matches("converged").count(), 2);
    for job in [layered, communicator] {
        assert_eq!(job.report().event("main", "solve")["calls"]["sum"], 2);
    }
}

#[test]
fn all_shell_c_and_fortran_runs() {
    let (backends, mut programs) = (Backends::start(), 0);
    for page in manual() {
        let (text, mut sandbox) = (text_of(&page), None);
        let mut built = Vec::new();
        for (language, code) in blocks(&text) {
            let compiled = COMPILED.iter().find(|(name, ..)| *name == language);
            if compiled.is_none() && language != "sh" {
                continue;
            }
            let sandbox = sandbox.get_or_insert_with(|| Sandbox::new(&backends));
            if let Some((_, file, program)) = compiled {
                fs::write(sandbox.folder().join(file), format!("{code}\n")).unwrap();
                built.push(program);
            } else {
                sandbox.run(code);
            }
        }
        for program in built {
            let runs = sandbox.as_ref().unwrap().folder().join("stagelog-runs").read_dir().unwrap();
            let mut runs = runs.map(Result::unwrap);
            let run = runs.find(|run| run.file_name().to_string_lossy().starts_with(program));
            let report = Report::read(&run.expect(program).path());
            assert_eq!(report["events"][0]["name"], "solve", "{program}");
            programs += 1;
        }
    }
    assert_eq!(programs, COMPILED.len());
}
