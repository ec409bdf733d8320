//! What the hooks record.

use std::collections::BTreeMap;
use std::process::Command;

use stagelog_tests::foreign::{Program, Stack, mpi, petsc, source};
use stagelog_tests::metered::powercap;
use stagelog_tests::{Job, Mpi, number};

use crate::{stacks, warnings};

#[test]
fn mpi_calls_have_their_messages_and_bytes() {
    for stack in stacks() {
        mpi::counts_traffic(&stack, &stack.build("traffic.c"));
    }
}

#[test]
fn the_late_rank_is_named_across_hosts() {
    stacks().iter().for_each(mpi::names_the_late_rank_across_hosts);
}

#[test]
fn call_sites_stay_with_plug_ins_that_are_unloaded_or_rebuilt() {
    for stack in stacks() {
        let plug_in = |name: &str| {
            let options = ["-shared", "-fPIC", "-Wl,--build-id", &format!("-DCALLER={name}")];
            Program::build(stack.compiler("mpicc").args(options).arg(source("plugins.c")))
        };
        let (program, plug_ins) = (stack.build("plugins.c"), ["one", "two", "old"].map(plug_in));
        let [one, two, old] = plug_ins.each_ref().map(Program::path);
        let rebuild = format!("!cp {one} {old}.new && mv {old}.new {old}");
        let job = stack.job(1, &program.path()).args([&one, &two, &one, &old, &rebuild]);
        let report = job.profiled().run().report();
        let mut calls = BTreeMap::new();
        for site in report["call_sites"].as_array().unwrap() {
            if site["name"] == "MPI_Barrier" {
                let function = site["site"].as_str().unwrap().split_once('+').unwrap().0;
                calls.insert(function, number(&site["calls"]["sum"]));
            }
        }
        // A snapshot may have named it before its file was replaced.
        let file = old.rsplit('/').next().unwrap();
        assert_eq!(calls.remove(file).or(calls.remove("old")), Some(4.0), "{calls:?}");
        assert_eq!(calls, BTreeMap::from([("one", 4.0), ("two", 2.0)]));
    }
}

#[test]
fn all_three_fortran_bindings_are_seen() {
    for stack in stacks() {
        for binding in ["MPIF_H", "MPI_MODULE", "MPI_F08"] {
            mpi::sees_fortran(&stack, binding);
        }
    }
}

#[test]
fn an_unknown_mpi_is_forwarded_and_said_to_be() {
    let mock = source("unknown_mpi.c");
    let library = Program::build(Command::new("cc").args(["-shared", "-fPIC"]).arg(&mock));
    let program = Program::build(Command::new("cc").arg("-DPROGRAM").arg(mock).arg(library.path()));
    let job = Job::serial(&program.path()).profiled().run();
    assert!(matches!(warnings(&job.stderr)[..], [only] if only.contains("only forwarded")));
    let report = job.report();
    assert!(report.find_region(&["MPI_Barrier"]).is_none());
    assert!(report["unavailable"].as_array().unwrap().iter().any(|gap| gap["what"] == "MPI calls"));
}

#[test]
fn a_serial_programs_file_io_is_exact() {
    for options in [&["-O0"][..], &["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"]] {
        let program = Program::build(Command::new("cc").args(options).arg(source("files.c")));
        let job = Job::serial(&program.path()).profiled().start().wait();
        assert_eq!(job.status.code(), Some(3), "{}", job.stderr);
        let report = job.report();
        assert_eq!(report["finished"], true);
        let regions = report["regions"].as_array().unwrap().iter().skip(1);
        let figures: BTreeMap<_, _> = regions
            .inspect(|region| assert_eq!(region["kind"], "io"))
            .map(|r| {
                (r["path"][0].as_str().unwrap(), ["calls", "bytes"].map(|f| number(&r[f]["sum"])))
            })
            .collect();
        let exact = [
            ("open", [1, 0]),
            ("write", [3, 3 << 16]),
            ("pread", [1, 500]),
            ("read", [1, 0]),
            ("fsync", [1, 0]),
            ("close", [1, 0]),
            ("fprintf", [1000, 26_000]),
            ("fgets", [1, 26]),
            ("fscanf", [999, 999 * 26]),
            ("fread", [1, 45_000]),
        ];
        for (name, expected) in exact {
            assert_eq!(figures[name], expected.map(f64::from), "{name} in {figures:?}");
        }
        // Single characters count with the next call that reaches the file.
        let written = ["fwrite", "fputc", "fseek"].iter().filter_map(|name| figures.get(name));
        assert_eq!(written.map(|[_, bytes]| bytes).sum::<f64>(), 45_000.0);
        assert_eq!(figures["fwrite"][0], 5000.0);
    }
}

#[test]
fn a_rust_program_gets_one_tree_whichever_starts_first() {
    // Meters in ordinary files are where stagelog's own reads could pass for the program's.
    let sysfs = powercap(1000);
    for mpi in Mpi::ALL {
        for order in ["stagelog-first", "mpi-first", "layer"] {
            let job = Job::new(mpi, 2, "joined").args([order]).env("STAGELOG_SYSFS", sysfs.path());
            let job = job.profiled().run();
            assert_eq!(warnings(&job.stderr), [""; 0]);
            assert_eq!(job.stderr.matches("(whole run)").count(), 1, "{}", job.stderr);
            let report = job.report();
            assert_eq!(report.region(&["flow", "solve", "MPI_Barrier"])["calls"]["sum"], 10);
            assert_eq!(report.region(&["MPI_Init_thread"])["calls"]["sum"], 2);
            assert_eq!(report.region(&["flow", "write"])["bytes"]["sum"], 100);
            assert_eq!(report.region(&["flow", "open"])["calls"]["sum"], 10);
            assert!(report.find_region(&["flow", "read"]).is_none());
            assert!(mpi::site(&report, "MPI_Barrier").contains("::barrier+0x"));
            assert_eq!(report["finished"], true);
        }
    }
}

#[test]
fn petscs_tutorials_agree_with_its_own_log() {
    petsc::agrees_on_tutorials(&Stack::debian(Mpi::OpenMpi), None);
}

#[test]
fn petscs_stages_are_ours() {
    petsc::splits_solves_by_stage(&Stack::debian(Mpi::OpenMpi));
}
