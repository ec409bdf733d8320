//! Files as people keep them, and files that are no logs.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::support::assert_has;

const ONE_OF_EACH: [&str; 12] = [
    "petsc-text/solve.txt",
    "petsc-text/gpu.txt",
    "petsc-csv/errors.csv",
    "petsc-python/small.txt",
    "petsc-xml/solve.xml",
    "petsc-flame/rooted.out",
    "cactus-top/wave.out",
    "cactus-schedule/TimerReport.000001.txt",
    "cactus-alltimers/AllTimers.txt",
    "cactus-alltimers/AllTimers.csv",
    "cactus-text-tree/tree.out",
    "cactus-xml-tree/timertree.0.xml",
];

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn ways_to_keep(text: &str) -> Vec<(String, Vec<u8>)> {
    let chatter = "  12 KSP Residual norm 1.234567890123e-05\n".repeat(8000);
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut ways = vec![
        ("CRLF".into(), text.replace('\n', "\r\n")),
        ("coloured".into(), each_line(text, |line| format!("\x1b[32m{line}\x1b[0m"))),
        ("a byte order mark".into(), format!("\u{feff}{text}")),
        ("a job's output".into(), format!("{chatter}{text}{chatter}")),
        ("non-breaking spaces".into(), text.replace(' ', "\u{a0}")),
        (
            "squeezed".into(),
            each_line(text, |l| {
                l.split(' ').filter(|w| !w.is_empty()).collect::<Vec<_>>().join(" ")
            }),
        ),
        ("a page".into(), format!("<html><body><p>See:</p><pre class=x>{escaped}</pre></body>")),
        (
            "a page on one line".into(),
            format!("<div>{}</div>", escaped.replace(' ', "&nbsp;").replace('\n', "<br/>")),
        ),
        (
            "a list's archive".into(),
            format!("<PRE>\n{}", each_line(&escaped, |l| format!("</I>&gt;<i> {l}"))),
        ),
    ];
    for prefix in
        ["> ", ">> > ", "    ", "\t", "[1,0]<stdout>:", "[0] ", " 0: ", "2026-03-01T12:00:00.5Z "]
    {
        ways.push((format!("{prefix:?}"), each_line(text, |line| format!("{prefix}{line}"))));
    }
    let mut ways: Vec<_> =
        ways.into_iter().map(|(way, text): (_, String)| (way, text.into_bytes())).collect();
    ways.push(("gzip".into(), gzipped(text)));
    ways.push((
        "UTF-16".into(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ));
    ways
}

#[test]
fn every_format_reads_alike_however_it_was_kept() {
    let mut misread = Vec::new();
    for name in ONE_OF_EACH {
        let (text, clean) = (text_of(name), file(name));
        for (way, bytes) in ways_to_keep(&text) {
            let kept = import::stream(&bytes[..], "kept", None);
            if !kept.is_ok_and(|kept| figures(&kept) == figures(&clean) && kept.finished) {
                misread.push(format!("{name} as {way}"));
            }
        }
    }
    assert!(misread.is_empty(), "{misread:#?}");
}

#[test]
fn rows_that_mail_wrapped_are_joined() {
    let wrap = |line: &str| {
        let mut wrapped = String::from("> ");
        for word in line.split_inclusive(' ') {
            let is_full = wrapped.len() - wrapped.rfind('\n').unwrap_or(0) + word.len() > 76;
            wrapped.extend([if is_full && word != " " { "\n> " } else { "" }, word]);
        }
        wrapped
    };
    let (clean, mailed) =
        (file("petsc-text/gpu.txt"), read(each_line(&text_of("petsc-text/gpu.txt"), wrap)));
    assert_eq!(report::json(&mailed.events), report::json(&clean.events));
}

#[test]
fn a_log_cut_anywhere_never_has_a_wrong_time_and_says_that_it_is_cut() {
    for name in ONE_OF_EACH.into_iter().filter(|name| !name.contains("flame")) {
        let text = text_of(name);
        let tables = file(name).source.unwrap().tables_in_file;
        let whole =
            (1..=tables).map(|table| import::stream(text.as_bytes(), "", Some(table)).unwrap());
        let whole: Vec<Summary> = whole.collect();
        for end in (0..text.len()).step_by(text.len() / 60) {
            let Ok(cut) = import::stream(&text.as_bytes()[..end], "cut", None) else { continue };
            assert_eq!(warnings(&cut).contains("cut short"), !cut.finished, "{name} at {end}");
            // A tree's flat events, and a sum over ranks, are rightly less with parts missing.
            for row in cut.events.iter().filter(|_| !cut.has_tree() && !name.contains("petsc-csv"))
            {
                let same = |other: &&stagelog::summary::Event| {
                    other.measures.seconds == row.measures.seconds
                };
                let found = whole.iter().flat_map(|summary| &summary.events).find(same);
                assert!(
                    found.is_some() || row.measures.seconds.mean_or_max().is_none(),
                    "{name} at {end}: {row:?}"
                );
            }
        }
    }
    let text = text_of("petsc-text/gpu.txt");
    let cut = read(&text[..text.find("VecNorm").unwrap() + 40]);
    assert_eq!((cut.events.len(), cut.finished), (2, false));
    assert_has(&warnings(&cut), &["is cut short", "Left out", "line 22"]);
    let zipped = gzipped(&text_of("petsc-text/solve.txt"));
    assert_has(&warnings(&read(&zipped[..zipped.len() - 9])), &["gzip stream is cut short"]);
}

#[test]
fn the_last_table_is_meant_and_no_line_within_it_goes_unmentioned() {
    let (first, last) = (text_of("petsc-text/solve.txt"), text_of("petsc-text/gpu.txt"));
    let both = format!("{first}{last}\nWhy is this slow?\n{}", text_of("petsc-text/excerpt.txt"));
    assert_eq!(read(&both).events.len(), 5);
    assert_has(&warnings(&read(&both)), &["has 3 tables", "table 2", "--table N"]);
    let picked = import::stream(both.as_bytes(), "log", Some(1)).unwrap();
    assert_eq!(figures(&picked), figures(&read(&first)));

    let damaged =
        read(last.replace(
            "PCApply 341 1.0 1.3068e+02",
            "rank 1 is done\nPCApply 341 1.0 1.3068e+02 oops",
        ));
    assert_eq!(damaged.events.len(), 4);
    assert_has(
        &warnings(&damaged),
        &["damaged or cut short: line 22.", "other output within the table: line 21."],
    );
}

#[test]
fn what_is_no_log_is_refused_with_a_line() {
    let others = [
        "hello\nworld\n",
        "step 1\nstep 2\n",
        "a,b\n1,2\n",
        "size = 3\nx\n",
        "# Column 1 iteration\n1 2\n",
        "\0\u{1}\n\u{2}",
    ];
    for text in others {
        assert_has(&why_not(text), &["nor a log", "line 2"]);
    }
    assert_has(&why_not(""), &["empty"]);
    assert_has(&why_not("step; iteration 5\n".repeat(5000)), &["nor a log"]);
}

#[test]
fn limits_are_refused_by_name_without_reading_on() {
    let endless = |start: &'static str, byte| start.as_bytes().chain(std::io::repeat(byte));
    let error = import::stream(endless("a\n", b'x'), "log", None).unwrap_err();
    assert_has(&error.to_string(), &["line 2 is over 8 MiB"]);
    assert_has(&why_not("<timer name = \"a\"> 1\n".repeat(200)), &["line 129", "over 128 levels"]);
    assert_has(
        &why_not(format!("<petscroot><timertree>{}", "<event><events>".repeat(200))),
        &["over 128 levels"],
    );
    assert_has(
        &why_not(format!("Main Stage{} 1\n", ";a".repeat(200))),
        &["line 1", "over 128 levels"],
    );
    let legend: String = (3..100_010).map(|column| format!("# Column {column} t\n")).collect();
    assert_has(
        &why_not(format!("# Column 1 iteration\n{legend}")),
        &["line 100002", "over 100000 rows"],
    );
}
