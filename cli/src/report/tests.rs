//! Summaries as other tools' logs give them: no run, no tree, and figures that are not known.

use clap::Parser;
use stagelog::summary::{Event, Measures, Spread, Stage, Summary};

use super::*;

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    arguments: Arguments,
}

fn render(summary: &Summary, line: &str) -> anyhow::Result<String> {
    let Line { arguments } =
        Line::parse_from(["report"].into_iter().chain(line.split_whitespace()));
    let source = Source { summary: summary.clone(), run: None };
    let mut out = Vec::new();
    write(&Subject { source, selection: Selection::default() }, &arguments, &mut out)?;
    let text = anstream::adapter::strip_str(&String::from_utf8(out)?).to_string();
    Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn sparse() -> Summary {
    let timed = |seconds| Measures { seconds, ..Measures::default() };
    let (mean, max) = (
        Spread { mean: Some(9.0), ..Spread::default() },
        Spread { max: Some(4.0), ..Spread::default() },
    );
    let event = |name: &str, measures| Event { stage: "main".into(), name: name.into(), measures };
    Summary {
        ranks: 2,
        stages: vec![Stage { name: "main".into(), measures: timed(mean) }],
        events: vec![event("KSPSolve", timed(max)), event("VecNorm", Measures::default())],
        ..Summary::default()
    }
}

#[test]
fn every_format_copes_and_invents_nothing() {
    for summary in [Summary::default(), sparse()] {
        for format in ["text", "json", "csv", "html", "folded"] {
            let report = render(&summary, &format!("--all --format {format}")).unwrap();
            let report = report.split("<script>").next().unwrap();
            assert!(!report.contains("NaN") && !report.contains("No spans"), "{report}");
        }
        assert!(
            render(&summary, "--format perfetto").unwrap_err().to_string().contains("no spans")
        );
    }
    let summary = &sparse();
    assert!(render(summary, "").unwrap().contains("KSPSolve 4.00 s ? VecNorm ? ?"));
    assert!(render(summary, "--region KSPSolve").unwrap().contains("mean unknown, max 4.00 s"));
    assert!(render(summary, "--format html").unwrap().contains("KSPSolve"));
    assert_eq!(render(summary, "--format folded").unwrap(), "main 9000000");
}
