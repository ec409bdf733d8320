//! What each launcher needs to bring the library to the ranks on other hosts.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use stagelog::wrapper;

use super::library;

/// What Open MPI 4 and 5 put before each rank's command, on every host. They pass no `LD_PRELOAD`
/// to other hosts, and their lists of variables to pass clash with the user's own.
const RANK_PREFIXES: [&str; 2] = ["OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"];

/// Each is `srun`'s default for `--export`. `sbatch --export` sets the second.
const SLURM_EXPORTS: [&str; 2] = ["SRUN_EXPORT_ENV", "SLURM_EXPORT_ENV"];

/// Sets `LD_PRELOAD`, here and for Open MPI's ranks.
pub fn preload(command: &mut Command, library: &Path, words: &[OsString]) {
    let inherited = env::var_os("LD_PRELOAD");
    command.env("LD_PRELOAD", with_ours(inherited.as_deref(), library));

    // As in `mpirun -x LD_PRELOAD=...`, which the prefix would otherwise undo.
    let asked = words.iter().find_map(|word| preloads_in(word));
    for name in RANK_PREFIXES {
        let mut prefix = OsString::from("/usr/bin/env LD_PRELOAD=");
        prefix.push(with_ours(asked.or(inherited.as_deref()), library));
        prefix.push(format!(" {}=1 {}", wrapper::STARTS_RANK, wrapper::STARTER.join(" ")));
        if let Some(theirs) = env::var_os(name).filter(|theirs| !theirs.is_empty()) {
            prefix.extend([" ".as_ref(), theirs.as_os_str()]);
        }
        command.env(name, prefix);
    }
}

/// A value for `LD_PRELOAD`. Others keep their places: a sanitizer's library must come first.
fn with_ours(others: Option<&OsStr>, library: &Path) -> OsString {
    let others = others.unwrap_or_default().to_string_lossy();
    let is_other = |path: &&str| !path.is_empty() && !path.ends_with(library::FILE_NAME);
    let mut paths: Vec<&OsStr> =
        others.split([' ', ':']).filter(is_other).map(OsStr::new).collect();
    paths.push(library.as_os_str());
    paths.join(OsStr::new(":"))
}

/// The word itself, unless it is `LD_PRELOAD=...`.
fn with_ours_in_pair(word: &OsStr, library: &Path) -> OsString {
    let Some(others) = preloads_in(word) else { return word.into() };
    ["LD_PRELOAD".into(), with_ours(Some(others), library)].join(OsStr::new("="))
}

fn preloads_in(word: &OsStr) -> Option<&OsStr> {
    word.to_str()?.strip_prefix("LD_PRELOAD=").map(OsStr::new)
}

/// The arguments, with the library added to an `LD_PRELOAD` that Hydra is to set on every host.
pub fn arguments(words: &[OsString], library: &Path) -> Vec<OsString> {
    let sets_variable =
        |word: &OsString| ["-genv", "--genv", "-env", "--env"].iter().any(|option| word == option);
    let argument = |at: usize| match &words[..at] {
        [.., option, name] if sets_variable(option) && name == "LD_PRELOAD" => {
            with_ours(Some(&words[at]), library)
        }
        [.., option] if sets_variable(option) => with_ours_in_pair(&words[at], library),
        _ => words[at].clone(),
    };
    (1..words.len()).map(argument).collect()
}

/// Where `srun` is to pass on only some variables, or none, adds those that `command` sets.
pub fn widen_slurms_exports(command: &mut Command, library: &Path) {
    let ours = command.get_envs().filter_map(|(name, value)| value.and(name.to_str()));
    let ours: Vec<String> = ours.map(String::from).collect();
    for name in SLURM_EXPORTS {
        if let Ok(theirs) = env::var(name) {
            command.env(name, widened(&theirs, &ours, library));
        }
    }
}

/// A list has names, whose values `srun` takes from its own environment, and `NAME=VALUE` pairs.
fn widened(list: &str, ours: &[String], library: &Path) -> OsString {
    let theirs: Vec<&str> = list.split(',').collect();
    let has = |word: &str| theirs.iter().any(|item| item.eq_ignore_ascii_case(word));
    let is_set = |name: &str| theirs.iter().any(|item| item.split('=').next() == Some(name));
    let kept = theirs.iter().filter(|_| !has("NONE") && !has("NIL"));
    let added = ours.iter().filter(|name| !has("ALL") && !is_set(name));
    let items = kept.map(|item| with_ours_in_pair(item.as_ref(), library));
    items.chain(added.map(OsString::from)).collect::<Vec<_>>().join(OsStr::new(","))
}
