//! `--help`, and the page that is made of it.

use std::fs;

use stagelog_tests::foreign::output;
use stagelog_tests::{repository, stagelog};

use crate::sandbox::{Backends, Sandbox};
use crate::text_of;

const PAGE: &str = "docs/commands.md";
const INTRODUCTION: &str = "# Commands

This is each command's `-h`; `make docs` writes the page. All commands read the
[settings](settings.md) too.
";

/// Each command line, such as `stagelog run`, with its help.
fn helps() -> Vec<(String, String)> {
    let all = output(stagelog().arg("-h"));
    let listed = all.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = names.filter_map(|line| line.split_whitespace().next()).filter(|&it| it != "help");
    let help = |name| (format!("stagelog {name}"), output(stagelog().args([name, "-h"])));
    [("stagelog".into(), all.clone())].into_iter().chain(names.map(help)).collect()
}

#[test]
fn the_page_of_commands_is_current() {
    let section = |(name, help): (String, String)| {
        let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
        format!("\n## {name}\n\n```text\n{}\n```\n", lines.join("\n"))
    };
    let current = INTRODUCTION.to_owned() + &helps().into_iter().map(section).collect::<String>();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(repository().join(PAGE), &current).unwrap();
    }
    assert!(text_of(PAGE) == current, "run `make docs`");
}

#[test]
fn every_command_has_examples_that_run() {
    let backends = Backends::start();
    for (name, help) in helps() {
        assert!(help.contains("Examples:"), "{name} has none");
        let indented = help.lines().filter_map(|line| line.strip_prefix("  "));
        // A description follows two spaces.
        let lines = indented.filter_map(|line| line.split("  ").next());
        let script: Vec<&str> = lines
            .filter(|line| line.contains("stagelog ") || line.starts_with("export "))
            .collect();
        assert!(script.iter().any(|line| line.contains(&name)), "{help}");
        Sandbox::new(&backends).run(&script.join("\n"));
    }
}
