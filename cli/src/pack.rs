//! `stagelog pack`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use stagelog::figures::{counted, ranks, scaled};
use stagelog::report::paragraph;
use stagelog::run::{Packer, Run};

use crate::parallel::in_order;
use crate::source;

const EXAMPLES: &str = "\
Examples:
  stagelog pack                                The newest run, as ./NAME.stagepack
  stagelog pack --brief stagelog-runs/NAME     Much smaller: no history and no spans
  ssh cluster stagelog pack -o - > run.stagepack";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A run's name or directory, or a folder of runs to take the newest from
    /// [default: $STAGELOG_DIR, else stagelog-runs]
    path: Option<PathBuf>,
    /// The file to write, or - for standard output [default: NAME.stagepack]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave out the history and the kept spans; totals and delays stay whole
    #[arg(long)]
    brief: bool,
    /// Replace FILE even if it is not a pack of the same run
    #[arg(long)]
    force: bool,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let run = Run::open(
        arguments.path.as_deref().map(source::named).map_or_else(source::default_folder, Ok)?,
    )?;
    let target = arguments.output.clone().unwrap_or_else(|| default_name(&run));
    if target == Path::new("-") {
        ensure!(!io::stdout().is_terminal(), "a pack is not for a terminal; redirect the output");
        return write(&run, arguments.brief, out).map(drop);
    }
    ensure!(
        arguments.force || may_replace(&target, &run, arguments.brief),
        "{target:?} exists, and replacing it could lose what it holds; give another -o FILE, or --force"
    );
    let packed =
        save(&run, arguments.brief, &target).with_context(|| format!("cannot write {target:?}"))?;
    let size = scaled(target.metadata()?.len() as f64, "B");
    let what = format!("{}: {}, {size}", target.display(), counted(packed as u64, "rank"));
    Ok(out.write_all(paragraph("", &what).as_bytes())?)
}

/// The run's name comes from its files, so it is kept from naming another folder.
fn default_name(run: &Run) -> PathBuf {
    let safe = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
    let name: String =
        run.header().identity.run.replace(|letter| !safe(letter), "_").chars().take(60).collect();
    let name = Some(name.trim_start_matches(['.', '-'])).filter(|name| !name.is_empty());
    format!("{}.{}", name.unwrap_or("run"), Packer::EXTENSION).into()
}

/// An earlier pack of a run that has gone on loses nothing by being replaced with a whole one.
fn may_replace(target: &Path, run: &Run, brief: bool) -> bool {
    let launch = |run: &Run| (run.header().identity.launch, run.header().start_unix_nanos);
    let is_pack = target.is_file() && target.extension().is_some_and(|e| e == Packer::EXTENSION);
    let is_earlier = || Run::open(target).is_ok_and(|old| launch(&old) == launch(run));
    target.symlink_metadata().is_err() || (is_pack && !brief && run.path().is_dir() && is_earlier())
}

/// The file appears whole or not at all.
fn save(run: &Run, brief: bool, target: &Path) -> anyhow::Result<usize> {
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty());
    // Made as any file is, so that the umask decides who may read it.
    let create = |path: &Path| std::fs::File::create_new(path);
    let draft = tempfile::Builder::new().make_in(folder.unwrap_or(Path::new(".")), create)?;
    let mut file = BufWriter::new(draft.as_file());
    let packed = write(run, brief, &mut file)?;
    file.into_inner().map_err(|error| error.into_error())?.sync_all()?;
    draft.persist(target).map_err(|error| error.error)?;
    Ok(packed)
}

/// Gives the number of ranks packed.
fn write(run: &Run, brief: bool, out: &mut impl Write) -> anyhow::Result<usize> {
    let file = |rank| if brief { run.abridged(rank) } else { run.bytes(rank) };
    let packer = Packer::like(&file(run.header().identity.rank)?);
    out.write_all(&packer.start()?)?;
    let all: Vec<u32> = run.ranks_with_files().collect();
    let work = |rank| anyhow::Ok(packer.rank(rank, &file(rank)?)?);
    let (mut left_out, mut first_cause) = (Vec::new(), None);
    in_order(&all, work, |packed| {
        for (rank, bytes) in packed {
            match bytes {
                Ok(bytes) => out.write_all(&bytes)?,
                Err(cause) => {
                    left_out.push(rank);
                    first_cause.get_or_insert(cause);
                }
            }
        }
        out.write_all(&packer.end())
    })?;
    if let Some(cause) = first_cause {
        writeln!(io::stderr(), "stagelog: the pack lacks {}: {cause}", ranks(&left_out))?;
    }
    Ok(all.len() - left_out.len())
}
