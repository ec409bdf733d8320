//! `stagelog pack`, and reading packs whole and damaged.

use std::fs;

use serde_json::json;
use stagelog::run::{Packer, Run};
use stagelog::snapshot::Trace;
use stagelog::summary::Summary;

use crate::runs::*;
use crate::support::*;

fn packed(ranks: u32) -> Folder {
    let folder = Folder::new();
    let traces = [Trace { shared: true, call: 1, spans: vec![span(1, 0, 7)] }];
    for rank in 0..ranks {
        let at = |tick| solver(f64::from(rank) / 10.0).main("#move", tick, tick as f64 * 10.0);
        folder.store("a", (rank, ranks), &(0..20).map(at).collect::<Vec<_>>(), &traces, true);
    }
    folder.assert_says("pack a", &[&format!("a.stagepack: {ranks} ranks")]);
    folder
}

#[test]
fn every_command_reads_a_pack_as_it_reads_the_directory() {
    let folder = packed(16);
    let formats = ["text", "json", "csv", "html", "folded", "perfetto"]
        .map(|f| format!("report --format {f}"));
    let others = ["report --from 50s", "report --rank 9", "report --region sum", "diff a"];
    for line in formats.iter().map(String::as_str).chain(others) {
        assert_eq!(
            folder.printed(&format!("{line} a.stagepack")),
            folder.printed(&format!("{line} a"))
        );
    }
    let size = |name: &str| folder.path(name).metadata().unwrap().len();
    assert!(size("a.stagepack") < 16 * size("a/rank-00000.stagelog") / 4);

    folder.printed("pack --brief -o brief a.stagepack");
    assert!(size("brief") < size("a.stagepack"));
    assert_eq!(folder.json("report brief"), folder.json("report a"));
    let streamed = folder.command("pack -o - a").output().unwrap().stdout;
    assert_eq!(streamed, fs::read(folder.path("a.stagepack")).unwrap());
    fs::remove_dir_all(folder.path("a")).unwrap();
    assert_eq!(folder.json("report .")["ranks"], 16);
}

#[test]
fn packing_loses_no_file_and_stays_in_its_folder() {
    let folder = packed(2);
    fs::write(folder.path("thesis.tex"), "years").unwrap();
    for line in ["-o thesis.tex a", "-o a/rank-00000.stagelog a", "--brief a", "a.stagepack"] {
        folder.assert_refuses(&format!("pack {line}"), "exists");
    }
    folder.printed("pack a");
    folder.printed("pack --force -o thesis.tex a");
    let identity = stagelog::identity::Identity { run: "../up".into(), ..identity(0, 1) };
    store(&folder.path("b"), identity, &solver(2.0));
    folder.assert_says("pack b", &["_up.stagepack: 1 rank"]);
}

#[test]
fn a_damaged_pack_gives_the_ranks_that_are_whole() {
    let folder = packed(8);
    let (path, whole) = (folder.path("damaged"), fs::read(folder.path("a.stagepack")).unwrap());
    fs::write(&path, &whole[..whole.len() - 20]).unwrap();
    folder.assert_says(
        "report damaged",
        &["rank 7 missing: it is not in the pack, where the file is cut short"],
    );

    let truth = read(&folder.path("a"));
    let mut random = fastrand::Rng::with_seed(4);
    let mut opened = 0;
    for _ in 0..300 {
        let mut bytes = whole.clone();
        bytes[random.usize(..whole.len())] ^= 1 << random.u8(..8);
        bytes.truncate(random.usize(..whole.len() * 4));
        fs::write(&path, bytes).unwrap();
        let Ok(run) = Run::open(&path) else { continue };
        opened += 1;
        for rank in Summary::of(&run).by_rank {
            assert_eq!(json!(rank), json!(truth.by_rank[rank.rank as usize]));
        }
    }
    assert!(opened > 100, "{opened}");
}

#[test]
fn a_pack_that_unpacks_beyond_any_run_is_refused() {
    let folder = Folder::new();
    let packer = Packer::like(b"");
    let zeros = packer.rank(0, &vec![0; 32 << 20]).unwrap();
    fs::write(
        folder.path("bomb"),
        [packer.start().unwrap(), zeros.repeat(200), packer.end()].concat(),
    )
    .unwrap();
    folder.assert_refuses("report bomb", "unpacks to more than any run does");
    assert!(packer.rank(0, &vec![0; 33 << 20]).is_err());
}
