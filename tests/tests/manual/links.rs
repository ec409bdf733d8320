//! Links between pages, and the pages that code, alerts and dashboards name.

use std::path::Path;
use std::process::Command;

use regex_lite::Regex;
use stagelog_tests::repository;

use crate::{pages, text_of};

/// The text outside fenced blocks.
fn prose(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap().split("\n```").step_by(2).collect()
}

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

fn exists(file: &Path, fragment: Option<&str>) -> bool {
    let has = |fragment| {
        let text = prose(file);
        let mut headings = text.lines().filter(|line| line.starts_with('#'));
        headings.any(|line| anchor(line.trim_start_matches('#')) == fragment)
    };
    file.exists() && fragment.is_none_or(has)
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(["CHANGELOG.md".into()]) {
        let path = repository().join(&page);
        for found in link.captures_iter(&prose(&path)) {
            let file =
                if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            if !exists(&file, found.get(2).map(|fragment| fragment.as_str())) {
                broken.push(format!("{page}: {}", &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_lists_every_page() {
    let readme = text_of("README.md");
    let mut unlisted = pages();
    unlisted.retain(|page| !readme.contains(&format!("({page})")));
    assert_eq!(unlisted, ["README.md"]);
}

#[test]
fn the_pages_that_the_sources_name_exist() {
    let mut grep = Command::new("grep");
    grep.args(["-rIohE", "--exclude-dir=target", "--exclude-dir=.?*", r"\bdocs/[a-z-]+\.md", "."]);
    let named = stagelog_tests::foreign::output(grep.current_dir(repository()));
    let gone: Vec<&str> = named.lines().filter(|page| !repository().join(page).exists()).collect();
    assert_eq!(gone, [""; 0]);
}
