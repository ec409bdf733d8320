//! Finds the files that Cactus writes one of for each rank. Only their names tell the rank.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use stagelog::summary::Summary;

use crate::import::choice::Pick;
use crate::import::limits;

/// What a folder's files may be called, the most telling first. Any other name comes after these.
const USUAL: [&str; 3] = ["timertree", "timerreport", "alltimers"];

/// The name without its rank, and the rank: `timertree.3.xml`, `TimerReport.000052.txt.gz`.
pub fn family_and_rank(path: &Path) -> Option<(String, u32)> {
    let shape = pattern!(r"^(.*)\.(\d+)\.(?i-u:(txt|xml)(?:\.gz)?)$");
    let (_, [stem, rank, ending]) = shape.captures(path.file_name()?.to_str()?)?.extract();
    Some((format!("{stem}.*.{ending}"), rank.parse().ok().filter(|&rank| rank < limits::RANKS)?))
}

/// The files of a folder that make up one Cactus run; none if it has no such files.
pub fn in_folder(folder: &Path) -> Vec<PathBuf> {
    let mut families = BTreeMap::<_, Vec<PathBuf>>::new();
    for path in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if let Some((family, _)) = family_and_rank(&path) {
            let usual = USUAL.iter().position(|usual| family.to_lowercase().contains(usual));
            families.entry((usual.unwrap_or(USUAL.len()), family)).or_default().push(path);
        }
    }
    let is_report = |path: &PathBuf| {
        crate::import::file(path, Pick::Last).is_ok_and(|c| is_of_one_rank(&c.summary))
    };
    let found = families
        .into_iter()
        .find(|((place, _), paths)| *place < USUAL.len() || is_report(&paths[0]));
    let together =
        || Vec::from_iter(Some(folder.join("AllTimers.txt")).filter(|path| path.is_file()));
    found.map_or_else(together, |(_, paths)| paths)
}

/// Whether a summary is of one of Cactus's reports that have a single rank's figures.
pub fn is_of_one_rank(summary: &Summary) -> bool {
    let mut tables = summary.source.iter().flat_map(|origin| &origin.tables);
    tables.all(|table| !table.format.starts_with("PETSc"))
        && summary.events.iter().all(|event| event.measures.seconds.max.is_none())
}

/// A note for one rank's file that is read alone.
pub fn lone_rank(path: &Path, summary: &Summary) -> Option<String> {
    let (family, rank) = family_and_rank(path).filter(|_| is_of_one_rank(summary))?;
    Some(format!("This is rank {rank} alone. For all ranks, give the folder, or all of {family}."))
}
