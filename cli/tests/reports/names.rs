//! Names stay text in every view and format.

use serde_json::Value;
use stagelog::identity::Identity;
use stagelog::snapshot::{self, Open, Trace};
use unicode_width::UnicodeWidthStr;

use crate::formats::csv_rows;
use crate::runs::*;
use crate::support::*;

const NAMES: [&str; 16] = [
    "</script><img src=x onerror=alert(1)>",
    "\" onload=\"x' &amp;",
    "line\nbreak\r\t",
    "\u{1b}[31mred\u{1b}]0;title\u{7}",
    "\u{9b}2J\u{7f}\u{2028}",
    "=cmd|' /C calc'!A0",
    " +1",
    "@SUM(A1)",
    "a;=1+1;b",
    "a,\"b\"",
    "# level 2",
    "流れ場の計算",
    "שלום",
    "\u{202e}gpj",
    "👩‍🔬e\u{301}",
    "-2",
];

/// Each name is a run's, a host's, a stage's, an event's, a counter's and a value's.
fn store_runs(folder: &Folder) {
    let mut tree = Tree::new(1.0).counting(&NAMES);
    for index in 0..NAMES.len() {
        tree = tree
            .main(&format!("#{index}/{index}"), 3, 1.0)
            .counts(&format!("#{index}"), &[1.0; 16]);
    }
    for region in &mut tree.0.regions[1..] {
        region.name = NAMES[region.name.parse::<usize>().unwrap()].into();
    }
    tree.0.values = NAMES.map(|name| snapshot::Value { name: name.into(), value: -1.0 }).into();
    let spans = (1..tree.0.regions.len() as u32).map(|region| span(region, 0, 1)).collect();
    let traces = [Trace { shared: true, call: 1, spans }];
    for (rank, name) in (0..).zip(NAMES) {
        tree.0.open = vec![Open { region: 1 + 2 * rank, nanos: SECOND }];
        let identity = Identity { run: NAMES.concat(), host: name.into(), ..identity(rank, 16) };
        writer(&folder.path("a"), identity).write(&tree.0, &traces, Vec::new(), false).unwrap();
        store(
            &folder.path(&format!("runs/{}", name.replace('/', ""))),
            crate::runs::identity(0, 1),
            &tree,
        );
    }
}

/// Every row of a table ends a cell where its first heading ends, or has none there.
fn assert_aligned(text: &str) {
    for block in text.split("\n\n").map(|block| block.lines().collect::<Vec<_>>()) {
        let [headings, rule, rows @ ..] = &block[..] else { continue };
        let Some((title, rest)) = headings.split_once("  ").filter(|_| rule.starts_with("----"))
        else {
            continue;
        };
        let first = rest.trim_start().split("  ").next().unwrap();
        let end = title.width() + 2 + rest.find(first).unwrap() + first.width();
        for row in rows.iter().filter(|row| row.width() > end) {
            let cut =
                row.char_indices().map(|(at, _)| at).rfind(|&at| row[..at].width() == end).unwrap();
            assert!(row[cut..].starts_with("  "), "{headings}\n{row}");
        }
    }
}

#[test]
fn in_every_format() {
    let folder = Folder::new();
    store_runs(&folder);
    let inert = |line: &str| {
        let text = folder.printed(line);
        let acts = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202e}' | '\u{2028}');
        assert!(!text.contains(acts), "{line}: {text:?}");
        text
    };

    let reports = ["", " --all", " --flat", " --rank 3", " --region -2"]
        .map(|view| format!("report a{view}"));
    for line in
        reports.iter().map(String::as_str).chain(["diff --all a a", "diff a a a", "list runs"])
    {
        let text = inert(line);
        assert!(text.lines().all(|line| line.width() <= 100), "{text}");
        assert_aligned(&text);
    }

    let lists = [
        ("report --format json a", "events"),
        ("diff --format json a a", "events"),
        ("report --format perfetto a", "traceEvents"),
    ];
    for (line, list) in lists {
        let json: Value = serde_json::from_str(&inert(line)).unwrap();
        NAMES.iter().for_each(|&name| _ = entry(&json[list], "name", name));
    }

    let rows = csv_rows(&inert("report --format csv a"));
    assert_eq!(rows.iter().filter(|row| row["table"] == "events").count(), NAMES.len());
    for (column, cell) in rows.iter().flatten().filter(|(column, _)| !column.starts_with("latest."))
    {
        let runs = |piece: &str| piece.trim_start().starts_with(['=', '+', '-', '@']);
        assert!(!column.split(';').chain(cell.split(';')).any(runs), "{column}: {cell}");
    }
    assert!(
        rows.iter().any(|row| row["name"] == "a,\"b\"")
            && rows.iter().any(|row| row["latest.min"] == "-1")
    );

    let stacks = inert("report --format folded a");
    let two_frames = |line: &&str| {
        line.matches(';').count() == 1
            && line.ends_with(" 1000000")
            && !line.starts_with(['#', ' '])
    };
    assert_eq!(stacks.lines().filter(two_frames).count(), NAMES.len(), "{stacks}");

    let page = inert("report --format html a");
    assert!(page.contains("&lt;/script&gt;&lt;img src=x") && page.contains("流れ場の計算"));
    assert!(
        !page.contains("<img")
            && !page.contains("\" onload")
            && page.matches("</script>").count() == 1
    );
}
