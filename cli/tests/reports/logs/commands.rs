//! Logs through `report` and `diff`.

use std::fs::{self, File};

use super::*;
use crate::support::{Folder, assert_has, printed, solver};

fn folder_with(names: &[&str]) -> Folder {
    let folder = Folder::new();
    for name in names {
        fs::copy(path(name), folder.path(name.rsplit('/').next().unwrap())).unwrap();
    }
    folder
}

#[test]
fn every_report_format_works_on_every_format_of_log() {
    let logs = [
        ("petsc-text/gpu.txt", "main"),
        ("petsc-csv/errors.csv", "main"),
        ("petsc-python/small.txt", "main"),
        ("petsc-xml/unescaped.xml", "VecNorm"),
        ("petsc-flame/rooted.out", "Solve"),
        ("cactus-top/wave.out", "CCTK_EVOL"),
        ("cactus-alltimers/AllTimers.tsv", "main"),
        ("cactus-text-tree/tree.out", "CallEvol"),
        ("cactus-xml-tree", "syncs"),
    ];
    for (log, word) in logs {
        for format in ["text", "json", "csv", "html", "folded", "openmetrics"] {
            let mut command = Folder::new().command(&format!("report --format {format}"));
            let output = command.current_dir(path("")).arg(log).output().unwrap();
            let text = String::from_utf8(output.stdout).unwrap();
            assert!(output.status.success() && text.contains(word), "{log} as {format}: {text}");
        }
    }
    folder_with(&["petsc-text/gpu.txt"])
        .assert_refuses("report --format perfetto gpu.txt", "no spans");
}

#[test]
fn the_text_report_shows_unknowns_and_the_further_columns() {
    let folder = folder_with(&["petsc-text/gpu.txt", "cactus-top/wave.out"]);
    let rows =
        ["MatMult 340 1.0 ? ? ?", "? is unknown", "KSPSolve 11.7 100 6.40 GB 1022 8.17 kB 1021"];
    folder.assert_says("report gpu.txt", &rows);
    let piped =
        printed(folder.command("report -").stdin(File::open(folder.path("gpu.txt")).unwrap()));
    assert_has(&piped, &rows);
    folder.assert_says("report --region VecNorm gpu.txt", &["62.3 s"]);
    folder.assert_says(
        "report wave.out",
        &["The file has 4 tables", "table 2 18 200 1 17.0 s 80.0 ms"],
    );
    let kinds = ["Cactus Top timers max ratio mean %T", "Cactus schedule table thorn time %T %S"];
    folder.assert_says("report wave.out", &kinds);
    folder.assert_says("report --table 2 wave.out", &["Top timers of iteration 200"]);
    folder.assert_refuses("report --table 5 wave.out", "--table takes 1 to 4");
    folder.assert_refuses("report gpu.txt wave.out", "`stagelog diff` compares several");
    let csv = folder.command("report --format csv wave.out").output().unwrap();
    assert_has(&String::from_utf8(csv.stderr).unwrap(), &["The file has 4 tables"]);
    assert_has(&tree_report(&file("petsc-flame/rooted.out")), &["ranks unknown", "Mesh: level 2"]);
}

#[test]
fn a_job_that_first_prints_its_settings_is_a_log_and_a_piped_pack_is_not() {
    let folder = Folder::new();
    let log = format!("STAGELOG_DIR=off\n{}", text_of("petsc-text/gpu.txt"));
    fs::write(folder.path("job.out"), log).unwrap();
    folder.assert_says("report job.out", &["KSPSolve"]);
    assert_has(&why_not("STAGELOGPACK\x01\0\0\0"), &["cannot be read from a pipe"]);
}

#[test]
fn diff_sets_a_cpu_log_against_a_gpu_log() {
    let folder = folder_with(&["petsc-text/gpu.txt"]);
    let without_gpu = |line: &str| {
        match line.find("   GPU   ").or(line.find(" Mflop/s Count")) {
        Some(end) => line[..end].to_owned() + "\n",
        None if line.starts_with("KSPSolve") => line[..line.find("   11730").unwrap()].replace("1.5837e+02", "3.1674e+02") + "\n",
        None if line.starts_with("MatMult") => "MatMult 340 1.0 9.0000e+01 1.0 5.00e+10 1.0 6.8e+02 2.1e+06 0.0e+00 1 6 100 100 0 1 6 100 100 0 1111\n".into(),
        None if line.contains("e+00 ") && line.starts_with(['P', 'V']) => String::new(),
        None => line.to_owned() + "\n",
    }
    };
    let cpu: String = text_of("petsc-text/gpu.txt").lines().map(without_gpu).collect();
    fs::write(folder.path("cpu.txt"), cpu).unwrap();
    let rows = [
        "main/KSPSolve [max] 317 s 158 s -158 s -50.0%",
        "main/MatMult [max] 90.0 s ? 340",
        "main/KSPSolve B 11.7 100 6.40 GB 1022",
    ];
    folder.assert_says("diff cpu.txt gpu.txt", &rows);
    let gpu = &folder.json("diff cpu.txt gpu.txt")["events"][0]["gpu"];
    assert!(gpu["before"].is_null() && gpu["after"]["to_gpu_bytes"] == 6.4e9, "{gpu}");
}

#[test]
fn diff_sets_a_log_against_a_run_and_knows_what_an_excerpt_lacks() {
    let folder = Folder::new().with("run", &[solver(4.0), solver(5.0)]);
    let row =
        "solve 8 1.0 1.2000e+01 1.5 0.00e+00 0.0 0.0e+00 0.0e+00 0.0e+00 50 0 0 0 0 50 0 0 0 0 0";
    fs::write(folder.path("log"), format!("--- Event Stage 1: flow\n{row}\n")).unwrap();
    let output = folder.command("diff log run").output().unwrap();
    let rows =
        ["flow/solve [max] 12.0 s 6.00 s -6.00 s -50.0%", "move/solve ? 2.00 s", "ranks unknown"];
    assert_has(&String::from_utf8(output.stdout).unwrap(), &rows);
    assert_has(&String::from_utf8(output.stderr).unwrap(), &["excerpt"]);
}

#[test]
fn diff_matches_by_name_where_a_log_marks_no_stages() {
    let folder = Folder::new().with("run", &[solver(4.0)]);
    fs::write(folder.path("flame"), "flow 1000000\nflow;solve 6000000\nmove;solve 2000000\n")
        .unwrap();
    let output = folder.command("diff --format json run flame").output().unwrap();
    assert_has(&String::from_utf8(output.stderr).unwrap(), &["matched by name"]);
    let diff: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let solve = diff["events"].as_array().unwrap().iter().find(|row| row["name"] == "solve");
    let seconds = &solve.unwrap()["seconds"];
    assert!(seconds["before"] == 8.0 && seconds["after"] == 8.0, "{seconds}");
}

/// The header and rows of a text table of four ranks, 100 s long, in which each stage takes 50 s.
fn two_stages(rows: [&str; 2]) -> String {
    let mut log = "./app on a arch named host with 4 processes, by me\n\
                   Time (sec): 1.000e+02 1.000 1.000e+02\nSummary of Stages:\n\
                   0: Main Stage: 5.0000e+01 50.0%\n1: flow: 5.0000e+01 50.0%\n"
        .to_owned();
    for (stage, row) in ["0: Main Stage", "1: flow"].into_iter().zip(rows) {
        let [time, shares] = <[&str; 2]>::from(row.split_once(", ").unwrap());
        let shares = shares.replace(' ', " 0 0 0 0 ") + " 0 0 0 0";
        log += &format!("--- Event Stage {stage}\n");
        log += &format!("solve 8 1.0 {time} 0.00e+00 0.0 0.0e+00 0.0e+00 0.0e+00 {shares} 0\n");
    }
    log + "--------------------\n"
}

#[test]
fn diff_bounds_a_text_tables_means_where_maxima_cannot_be_compared() {
    // The means are 10 s and 20 s, give or take a quarter, and the maxima add up to 60 s.
    let folder = Folder::new();
    fs::write(folder.path("text"), two_stages(["3.0000e+01 9.0, 10 20", "3.0000e+01 3.0, 20 40"]))
        .unwrap();
    for (solve, row) in [(30.2, "30.1 s 30.2 s unclear 16"), (45.0, "30.1 s 45.0 s +14.9 s")] {
        let xml = format!(
            "<petscroot><timertree><totaltime>100</totaltime><event><name>solve</name>\
             <time><value>{solve}</value></time></event></timertree></petscroot>\n"
        );
        fs::write(folder.path("xml"), xml).unwrap();
        let output = folder.command("diff text xml").output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert_has(&text, &[&format!("main/solve [~] {row}"), "rounded ratios"]);
    }
    folder.assert_refuses("diff --fail-above 5% --on solve text xml", "only an estimated time");
}

#[test]
fn every_event_in_both_a_text_table_and_an_xml_log_has_both_times() {
    let folder = folder_with(&["petsc-text/solve.txt", "petsc-xml/solve.xml"]);
    let output = folder.command("diff --format json solve.txt solve.xml").output().unwrap();
    let diff: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let both = diff["events"].as_array().unwrap().iter().filter(|row| row["only"].is_null());
    let is_timed =
        |row: &serde_json::Value| ["before", "after"].map(|run| row["seconds"][run].is_number());
    assert_eq!(both.clone().find(|row| is_timed(row) != [true; 2]), None);
    assert!(both.count() > 5);
}

#[test]
fn a_region_has_a_table_of_ranks_in_every_log_that_has_ranks() {
    let rows = [
        ("Main Stage", "summary", [9.0, 9.0]),
        ("Main Stage", "solve", [1.0, 0.0]),
        ("flow", "summary", [8.0, 8.0]),
        ("flow", "solve", [2.0, 7.0]),
    ];
    let folder = Folder::new();
    for log in by_rank::forms(&rows) {
        fs::write(folder.path("log"), log).unwrap();
        let table = ["max 7.00 s on rank 1", "0 2 3.00 s", "1 1 7.00 s"];
        folder.assert_says("report --region solve log", &table);
        let rank = &folder.json("report --region main/solve log")["by_rank"][1];
        assert!(rank["seconds"] == 0.0 && rank["host"].is_null(), "{rank}");
        assert!(rank["self_seconds"].is_null() && rank["wait_seconds"].is_null(), "{rank}");
    }

    let trees = ["cactus-xml-tree/timertree.0.xml", "cactus-xml-tree/timertree.1.xml"];
    let main = folder_with(&trees).json("report --region /main .");
    for (tree, rank) in trees.map(file).iter().zip(main["by_rank"].as_array().unwrap()) {
        assert_near(rank["seconds"].as_f64(), region(tree, &["main"]).seconds.mean.unwrap(), 1e-12);
        assert_near(rank["wait_seconds"].as_f64(), tree.split.wait.mean.unwrap(), 1e-12);
    }
    assert_eq!(main["by_rank"].as_array().unwrap().len(), 2);

    fs::write(folder.path("flame"), "flow 1\nflow;solve 6000000\nmove;solve 2000000\n").unwrap();
    folder.assert_says(
        "report --region solve flame",
        &["8.00 s, the log's only figure", "no figures of single ranks"],
    );
}

#[test]
fn a_logs_backfill_takes_a_name_and_a_time() {
    let folder = folder_with(&["petsc-text/gpu.txt"]);
    let line = "report --format openmetrics --run old --at 1772366400 gpu.txt";
    folder.assert_says(line, &["run=\"old\"", " 1772366400"]);
    folder.assert_refuses("report --at 1772366400 gpu.txt", "--format openmetrics");
    folder.assert_refuses("push --run a\\y gpu.txt", "STAGELOG_RUN");
}

#[test]
fn what_is_not_read_gets_a_hint() {
    assert_has(&why_not(b"\xfd7zXZ\0\0"), &["xzcat"]);
    assert_has(&why_not("BZh91AY"), &["bzcat"]);
    folder_with(&["petsc-text/gpu.txt"])
        .assert_refuses("report .", "For a PETSc log, name the file");
}
