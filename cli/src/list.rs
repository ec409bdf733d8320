//! `stagelog list`.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use stagelog::figures::{date, scaled, time};
use stagelog::report::{self, Table, paragraph};
use stagelog::run::{OpenError, Run};
use stagelog::summary::{State, Writes};

use crate::parallel::in_order;
use crate::{TextOrJson, colour, source};

const EXAMPLES: &str = "\
Examples:
  stagelog list                        The runs in ./stagelog-runs, the newest last
  stagelog list --format json FOLDER   For scripts";

/// Every rank's header is read, but the totals of only so many.
const SAMPLE: usize = 8;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A folder of runs and packs [default: $STAGELOG_DIR, else stagelog-runs]
    folder: Option<PathBuf>,
    /// The form of the list
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: TextOrJson,
}

#[derive(Default, Serialize)]
struct Entry {
    /// Its name in the folder.
    name: String,
    path: String,
    state: &'static str,
    job: Option<String>,
    ranks: Option<u32>,
    /// How many of them have no header that can be read.
    missing_ranks: Option<u32>,
    started: Option<f64>,
    seconds: Option<f64>,
    bytes: u64,
    why: Option<String>,
}

fn size(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(files) => files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum(),
        Err(_) => path.metadata().map_or(0, |metadata| metadata.len()),
    }
}

impl Entry {
    fn at(path: &Path) -> Self {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into();
        Self { name, path: path.to_string_lossy().into(), bytes: size(path), ..Self::default() }
    }

    fn unreadable(error: &OpenError) -> Self {
        let (OpenError::Io { path, .. }
        | OpenError::NoRun(path)
        | OpenError::Unreadable { path, .. }
        | OpenError::Pack { path, .. }) = error;
        Self { state: "unreadable", why: Some(error.to_string()), ..Self::at(path) }
    }

    fn of(run: &Run) -> Self {
        let ranks: Vec<u32> = run.ranks_with_files().collect();
        let finished = |rank| run.header_of(rank).ok().map(|header| header.finished);
        let mut read: Vec<(bool, u32)> = in_order(&ranks, finished, |all| {
            all.filter_map(|(rank, f)| Some((f?, rank))).collect()
        });
        read.sort_unstable();
        let unfinished = read.partition_point(|&(finished, _)| !finished);
        let pool = if unfinished > 0 { &read[..unfinished] } else { &read[..] };
        let (mut writes, mut longest) = (Writes::default(), None);
        for &(_, rank) in pool.iter().step_by(pool.len().div_ceil(SAMPLE).max(1)) {
            if let Ok(rank) = run.totals(rank) {
                writes.add(&rank);
                longest = longest.max(Some(rank.totals.wall_nanos));
            }
        }
        let identity = &run.header().identity;
        let missing = identity.ranks - read.len() as u32;
        Self {
            state: match writes.finish().state {
                State::Running => "running",
                State::Stopped => "stopped",
                State::Finished if missing > 0 => "incomplete",
                State::Finished => "finished",
            },
            job: Some(identity.job.clone()),
            ranks: Some(identity.ranks),
            missing_ranks: Some(missing),
            started: Some(run.header().start_unix_nanos as f64 / 1e9),
            seconds: longest.map(|nanos| nanos as f64 / 1e9),
            ..Self::at(run.path())
        }
    }
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let folder = arguments.folder.clone().map_or_else(source::default_folder, Ok)?;
    let entry = |run: Result<Run, OpenError>| {
        run.map_or_else(|e| Entry::unreadable(&e), |run| Entry::of(&run))
    };
    let mut entries: Vec<Entry> = match folder.is_file() {
        true => vec![Entry::of(&Run::open(&folder)?)],
        false => Run::all_in(&folder)?.map(entry).collect(),
    };
    if entries.is_empty() {
        // The folder may be a run itself.
        entries.extend(Run::open(&folder).iter().map(Entry::of));
    }
    entries.sort_by(|a, b| a.started.unwrap_or(0.0).total_cmp(&b.started.unwrap_or(0.0)));
    let list = match arguments.format {
        TextOrJson::Json => report::json(&entries),
        TextOrJson::Text if entries.is_empty() => {
            paragraph("", &format!("No runs in {}.", folder.display()))
        }
        TextOrJson::Text => colour::for_stdout(text(&entries)),
    };
    Ok(out.write_all(list.as_bytes())?)
}

fn text(entries: &[Entry]) -> String {
    let ranks = |entry: &Entry| match (entry.ranks?, entry.missing_ranks?) {
        (ranks, 0) => Some(ranks.to_string()),
        (ranks, missing) => Some(format!("{} of {ranks}", ranks - missing)),
    };
    // Without seconds and zone, which leaves room for whole names.
    let started = |entry: &Entry| Some(date(entry.started)?[..16].to_owned());
    let mut table = Table::new("Run", entries.iter().map(|entry| (0, entry.name.clone())));
    table.column("state", entries.iter().map(|entry| Some(entry.state.into())));
    table.column("ranks", entries.iter().map(ranks));
    table.column("started (UTC)", entries.iter().map(started));
    table.column("time", entries.iter().map(|entry| entry.seconds.map(time)));
    table.column("size", entries.iter().map(|entry| Some(scaled(entry.bytes as f64, "B"))));
    let causes: String =
        entries.iter().filter_map(|e| Some(paragraph("  - ", e.why.as_ref()?))).collect();
    let causes = if causes.is_empty() { causes } else { format!("\nUnreadable\n{causes}") };
    table.render().trim_start().to_owned() + &causes
}
