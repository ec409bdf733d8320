//! The README, the manual and `--help`: their examples run, their links hold, and what is generated
//! is current.

mod commands;
mod examples;
mod links;
mod sandbox;

use std::fs;

use stagelog_tests::repository;

/// The paths of the README and of each page, from the root of the checkout.
fn pages() -> Vec<String> {
    let files = repository().join("docs").read_dir().unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let pages = names.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}"));
    pages.chain(["README.md".into()]).collect()
}

fn text_of(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// The language and the code of each fenced block.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    let fenced = page.split("\n```").skip(1).step_by(2);
    fenced.map(|block| block.split_once('\n').unwrap()).collect()
}
