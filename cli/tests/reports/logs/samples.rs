//! Logs that other people published, which are not part of the project.
//!
//! `SAMPLE_LOGS` names their folder, with `public/EXPECTED.tsv` and `generated/`.

use super::*;

fn sample(name: &str) -> Summary {
    let folder = PathBuf::from(std::env::var_os("SAMPLE_LOGS").expect("SAMPLE_LOGS is set"));
    let files = match name.split_once("timertree") {
        Some(_) => import::in_folder(folder.join(name).parent().unwrap()),
        None => vec![folder.join(name)],
    };
    import::files(&files, None).unwrap()
}

/// The row that a line of `EXPECTED.tsv` means.
fn row(log: &Summary, stage: &str, name: &str, note: &str) -> Measures {
    let stage = if ["Main Stage", "-"].contains(&stage) { "main" } else { stage };
    let of_stage = || &log.stages.iter().find(|known| known.name == stage).unwrap().measures;
    let path = note.strip_prefix("path ").and_then(|note| note.split(';').next());
    match (name, path) {
        (_, Some(path)) => region(log, &path.split('/').collect::<Vec<_>>()).clone(),
        _ if name.contains(';') => {
            let seconds = region(log, &name.split(';').collect::<Vec<_>>()).self_seconds;
            Measures { seconds, ..Measures::default() }
        }
        _ if name == "Total time for simulation" || note.starts_with("whole-run") => {
            region(log, &[]).clone()
        }
        _ if name == "-" || name == "summary" || name.starts_with("Total time for") => {
            of_stage().clone()
        }
        _ => event(log, stage, name).clone(),
    }
}

#[test]
#[ignore = "needs SAMPLE_LOGS"]
fn every_expected_value_is_read() {
    let folder = PathBuf::from(std::env::var_os("SAMPLE_LOGS").expect("SAMPLE_LOGS is set"));
    let expected = std::fs::read_to_string(folder.join("public/EXPECTED.tsv")).unwrap();
    let mut logs = std::collections::HashMap::new();
    for line in expected.lines().skip(1) {
        println!("{line}");
        let cells: [&str; 9] = line.split('\t').collect::<Vec<_>>().try_into().unwrap();
        let [name, ranks, stage, event, calls, seconds, ratio, percent, note] = cells;
        let log = logs.entry(name).or_insert_with(|| sample(&format!("public/{name}")));
        let row = row(log, stage, event, note);
        assert_eq!(log.ranks, ranks.parse().unwrap_or(0));
        assert_eq!(row.calls.max, calls.parse().ok());
        match seconds.parse() {
            Ok(seconds) => assert_near(row.seconds.max.or(row.seconds.mean), seconds, 1e-9),
            Err(_) => assert_eq!(row.seconds.max, None),
        }
        match (ratio.parse::<f64>(), row.seconds.min) {
            (Ok(0.0), min) => assert_eq!(min, Some(0.0)),
            (Ok(ratio), min) => {
                assert_near(row.seconds.max.map(|max| max / min.unwrap()), ratio, 1e-9)
            }
            _ => {}
        }
        assert!(percent == "-" || row.percent == percent.parse().ok(), "{:?}", row.percent);
        assert!(!warnings(log).contains("Left out") && !warnings(log).contains("Passed over"));
    }
    assert!(logs.len() >= 20);
}

#[test]
#[ignore = "needs SAMPLE_LOGS"]
fn the_formats_of_one_generated_run_agree() {
    let runs = [
        ("p326_ex5_np3", "csv"),
        ("p326_ex45_np2_cg_bjacobi", "py"),
        ("p318_ex5_np2", "csv"),
        ("p318_ex5_np2", "py.gz"),
    ];
    let form = |run: &str, ending: &str| sample(&format!("generated/{run}.{ending}"));
    for (run, ending) in runs {
        assert_agree(&form(run, "txt"), &form(run, ending));
    }
    let [csv, xml, flame] = ["csv", "xml", "flamegraph"].map(|ending| form("p326_ex5_np3", ending));
    for stage in ["Original Solve", "Second Solve"] {
        assert_near(
            region(&xml, &[stage]).seconds.mean,
            region(&csv, &[stage]).seconds.mean.unwrap(),
            1e-3,
        );
        let path = [stage, "KSPSolve", "KSPOrthogonalize", "VecMDot"];
        let (exact, nested) = (event(&csv, stage, "VecMDot"), region(&xml, &path));
        assert_eq!(
            (nested.calls.mean, nested.seconds.max_rank),
            (exact.calls.mean, exact.seconds.max_rank)
        );
        assert_near(nested.seconds.max, exact.seconds.max.unwrap(), 0.01);
        assert_near(region(&flame, &path).self_seconds.mean, exact.seconds.max.unwrap(), 0.01);
    }
}
