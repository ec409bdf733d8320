use stagelog_layer::snapshot::Open;
use unicode_width::UnicodeWidthStr;

use crate::runs::*;
use crate::summary::two_ranks;

/// The lines of the table with this title, its heading first and without the rule.
fn table<'a>(text: &'a str, title: &str) -> Vec<&'a str> {
    let block = text.split("\n\n").find(|block| block.starts_with(title)).expect(title);
    block.lines().filter(|line| !line.starts_with("-----")).collect()
}

/// The cells that end where `heading` ends, each checked to stand clear of its neighbours.
fn column(table: &[&str], heading: &str) -> Vec<String> {
    let end = table[0].find(&format!("  {heading}")).expect(heading) + 2 + heading.len();
    let cell = |line: &&str| {
        let cut = line.char_indices().map(|(at, _)| at).find(|&at| line[..at].width() >= end);
        let (left, right) = line.split_at(cut.unwrap_or(line.len()));
        assert!(left.width() == end && (right.is_empty() || right.starts_with("  ")), "{line}");
        left.rsplit_once("  ").unwrap().1.to_owned()
    };
    table[1..].iter().map(cell).collect()
}

fn tenths(cells: Vec<String>) -> u32 {
    cells.iter().map(|cell| cell.replace('.', "").parse::<u32>().unwrap()).sum()
}

#[test]
fn the_manual_shows_a_real_report() {
    let text = page(&summary(&two_ranks()), false);
    assert!(include_str!("../../../docs/report.md").contains(&text), "{text}");
}

#[test]
fn any_names_and_magnitudes_stay_aligned_and_add_up() {
    let long = "a-very-long-name-".repeat(15);
    let wide = format!("#{}", "流れ".repeat(40));
    let names = [
        "#\u{1b}[31mred",
        "line\nbreak\r\t",
        "#שלום",
        "حلّ",
        "\u{202e}gpj",
        "e\u{301}",
        "👩‍🔬☀️",
        "=\"it's\"\\",
        "?wait",
        "\u{9b}2J\u{2028}",
        &long,
        &wide,
    ];
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rank = |_| {
            let mut tree = tree_of(&random_work(&mut random, &names)).counting(&names);
            for row in &mut tree.0.rows {
                row.self_flops = 10_f64.powi(random.i32(-5..40));
                row.counters = names.iter().map(|_| 10_f64.powi(random.i32(0..30))).collect();
            }
            tree
        };
        let summary = summary(&(0..=seed % 3).map(rank).collect::<Vec<_>>());
        for all in [false, true] {
            let text = page(&summary, all);
            assert_eq!(tenths(column(&table(&text, "Stages"), "%")), 1000, "{text}");
            assert_eq!(tenths(column(&table(&text, "Tree"), "self %")), 1000, "{text}");
        }
        assert_eq!(table(&page(&summary, true), "Tree").len(), summary.regions.len() + 1);
    }
}

#[test]
fn escapes_are_spelled_out_and_ordinary_marks_are_kept() {
    let tree = Tree::new(0.0).main("a\u{1b}[0m\nb", 1, 1.0).main("it's \"x\" \\ é", 1, 1.0);
    let summary = summary(&[tree]);
    assert_says(&summary, r"a\u{1b}[0m\nb");
    assert_says(&summary, r#"it's "x" \ é"#);
}

#[test]
fn small_rows_fold_but_one_ranks_long_one_does_not() {
    let tiny = |tree: Tree, index| tree.main(&format!("tiny{index}"), 1, 0.01);
    let usual = (0..20).fold(Tree::new(0.0), tiny);
    let mut trees = vec![usual.clone().main("?idle", 1, 9.8); 200];
    trees[77] = usual.main("culprit", 1, 9.8);
    let summary = summary(&trees);
    assert_says(&summary, "(20 more regions) 2.0 2.0 200 ms 200 ms");
    assert_says(&summary, "culprit 0.5 0.5 0.005 49.0 ms 49.0 ms 9.80 s 77");
    assert!(!words(&summary).contains("tiny") && page(&summary, true).contains("tiny19"));
}

#[test]
fn an_unfinished_run_says_so_first_with_its_open_regions() {
    let directory = tempfile::tempdir().unwrap();
    for (rank, depth) in [(0, 3), (1, 2), (2, 3)] {
        let open = (1..=depth).map(|region| Open { region, nanos: 2 * SECOND }).collect();
        let tree = two_ranks()[0].clone().with(|snapshot| snapshot.open = open);
        writer(directory.path(), identity(rank, 3)).write(&tree.0, &[], Vec::new(), false).unwrap();
    }
    let summary = read(directory.path());
    assert!(!summary.finished);
    assert_says(&summary, "the run did not finish");
    assert_says(
        &summary,
        "rank 1: in flow > solve, open for 2.00 s \
         ranks 0, 2: waiting in flow > solve > sum, open for 2.00 s Findings",
    );
}

#[test]
fn a_run_without_spans_leads_with_the_likeliest_cause() {
    assert_says(&summary(&[Tree::new(1e-4)]), "first: - `let _ = stagelog::init()`");
    let long = summary(&[Tree::new(3.0)]);
    assert_says(&long, "first: - The spans are below the level");
    assert_says(&long, "Another subscriber");
}
