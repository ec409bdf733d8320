//! Delays on simulated ranks, with far more laps than a rank keeps.

use stagelog::summary::{Finding, Summary};
use stagelog_layer::snapshot::{LapEnd, LapPart, LapSample, LapSeries, Row};
use stagelog_layer::{KEPT_LAPS, luck};

use crate::runs::{Tree, assert_says, identity, read, store, summary};

const REGIONS: [&str; 2] = ["#step/assemble", "#step/solve"];

/// One rank's lap: seconds in each of the regions, and then in the wait.
#[derive(Clone, Copy)]
struct Lap([f64; 2], f64);

/// Runs `laps` steps in which `work(rank, lap)` is followed by a wait on all, or on neighbours.
fn simulate(
    ranks: usize,
    laps: usize,
    end: LapEnd,
    mut work: impl FnMut(usize, usize) -> [f64; 2],
) -> Vec<Vec<Lap>> {
    let (mut clocks, mut all) = (vec![0.0; ranks], vec![Vec::new(); ranks]);
    for lap in 0..laps {
        let works: Vec<[f64; 2]> = (0..ranks).map(|rank| work(rank, lap)).collect();
        let arrivals: Vec<f64> =
            clocks.iter().zip(&works).map(|(clock, [a, b])| clock + a + b).collect();
        let last = arrivals.iter().copied().fold(0.0, f64::max);
        for rank in 0..ranks {
            let near = [ranks - 1, 0, 1].map(|offset| arrivals[(rank + offset) % ranks]);
            clocks[rank] =
                if end == LapEnd::Wait { last } else { near.into_iter().fold(0.0, f64::max) };
            all[rank].push(Lap(works[rank], clocks[rank] - arrivals[rank]));
        }
    }
    all
}

/// What a recorder would have kept of these laps. Odd ranks number their regions the other way.
fn recorded(rank: usize, laps: &[Lap], end: LapEnd) -> Tree {
    let sum = |part: &dyn Fn(&Lap) -> f64| laps[1..].iter().map(part).sum::<f64>();
    let calls = laps.len() as u64;
    let mut tree = Tree::new(0.0).main("#step", calls, 0.0);
    for region in if rank.is_multiple_of(2) { [0, 1] } else { [1, 0] } {
        tree = tree.main(REGIONS[region], calls, sum(&|lap| lap.0[region]));
    }
    let mut tree = tree.main("#step/?wait", calls, sum(&|lap| lap.1));
    let regions = REGIONS.map(|path| tree.region(path));

    let work = |number: usize| laps[number].0[0] + laps[number].0[1];
    let priority = |number: usize| (work(number) + laps[number].1) / luck(number as u64);
    let mut kept: Vec<usize> = (1..laps.len()).collect();
    kept.sort_by_cached_key(|&number| std::cmp::Reverse(priority(number).to_bits()));
    let threshold_seconds = kept.get(KEPT_LAPS).map_or(0.0, |&next| priority(next));
    kept.truncate(KEPT_LAPS);
    kept.sort();
    let column =
        |figure: &dyn Fn(usize) -> f64| kept.iter().map(|&number| figure(number) as f32).collect();
    let parts = |&number: &usize| {
        [0, 1].map(|at| LapPart::new(regions[at], laps[number].0[at] / work(number)).to_bytes())
    };
    let sample = LapSample {
        numbers: kept.iter().map(|&number| number as u64).collect(),
        lengths: column(&|number| work(number) + laps[number].1),
        works: column(&work),
        waits_before: column(&|number| laps[number - 1].1),
        marks: kept.iter().map(|&number| number as u32).collect(),
        part_counts: vec![2; kept.len()],
        parts: kept.iter().flat_map(parts).flatten().collect(),
    };
    tree.0.laps = vec![LapSeries {
        end: end.into(),
        laps: calls,
        threshold_seconds,
        work_nanos: (sum(&|lap| lap.0[0] + lap.0[1]) * 1e9) as u64,
        wait_nanos: (sum(&|lap| lap.1) * 1e9) as u64,
        sample: Some(sample),
        ..LapSeries::default()
    }];
    tree
}

fn trees(ranks: &[Vec<Lap>], end: LapEnd) -> Vec<Tree> {
    ranks.iter().enumerate().map(|(rank, laps)| recorded(rank, laps, end)).collect()
}

/// A millisecond in each region, give or take 1%, and `extra` more in `assemble`.
fn judged(
    seed: u64,
    shape: (usize, usize, LapEnd),
    extra: impl Fn(usize, usize) -> f64,
) -> Summary {
    let (mut random, (ranks, laps, end)) = (fastrand::Rng::with_seed(seed), shape);
    let mut noisy = || 1e-3 * (0.99 + 0.02 * random.f64());
    summary(&trees(
        &simulate(ranks, laps, end, |rank, lap| [noisy() + extra(rank, lap), noisy()]),
        end,
    ))
}

fn imbalances(summary: &Summary) -> Vec<&Finding> {
    summary.findings.iter().filter(|finding| finding.kind == "imbalance").collect()
}

#[track_caller]
fn assert_charged(summary: &Summary, ranks: impl Fn(u32) -> bool, truth: f64, tolerance: f64) {
    let delays = summary
        .delays
        .iter()
        .filter(|delay| ranks(delay.rank) && delay.path == ["step", "assemble"]);
    let charged: f64 = delays.map(|delay| delay.seconds).sum();
    assert!((charged / truth - 1.0).abs() < tolerance, "{charged} s of {truth} s");
    let waiting = summary.waiting.as_ref().unwrap();
    assert!(
        summary.delays.iter().map(|delay| delay.seconds).sum::<f64>() <= waiting.seconds * 1.0001
    );
}

#[test]
fn a_rank_that_is_slow_always_or_now_and_then_gets_its_share() {
    for (seed, ranks, every) in [(1, 4, 1), (2, 16, 1), (3, 4, 7), (4, 8, 50)] {
        let extra = |rank, lap: usize| {
            if rank == 2 && lap.is_multiple_of(every) { 1e-3 * every as f64 } else { 0.0 }
        };
        let summary = judged(seed, (ranks, 8000, LapEnd::Wait), extra);
        assert_charged(&summary, |rank| rank == 2, 8.0 * (ranks - 1) as f64, 0.12);
        assert_eq!(imbalances(&summary).iter().map(|f| &f.ranks[..]).collect::<Vec<_>>(), [[2]]);
    }
}

#[test]
fn the_finding_gives_the_evidence_even_in_a_few_steps() {
    let work = |rank, _| [if rank == 2 { 25e-3 } else { 5e-3 }, 39.5e-3];
    let summary = summary(&trees(&simulate(4, 101, LapEnd::Wait, work), LapEnd::Wait));
    assert_says(
        &summary,
        "Rank 2 (node0) kept the others waiting 31% of the run. It spends 24.8 ms a step in step/assemble, against 4.95 ms elsewhere.",
    );
    assert_says(&summary, "Parallel efficiency 77%: load balance 77%, communication 100%");
    let short = judged(5, (4, 7, LapEnd::Wait), |rank, _| if rank == 1 { 1e-3 } else { 0.0 });
    assert_eq!(imbalances(&short)[0].ranks, [1]);
}

#[test]
fn slow_ranks_share_the_blame_and_a_slightly_slower_one_is_not_overcharged() {
    let extra = |rank: usize, _| [0.0, 1e-3][rank % 2] + if rank == 3 { 2e-5 } else { 0.0 };
    let summary = judged(6, (16, 3000, LapEnd::Wait), extra);
    assert_charged(&summary, |rank| rank % 2 == 1, 3.0 * 8.0, 0.1);
    assert_charged(&summary, |rank| rank == 3, 3.0 + 15.0 * 0.06, 0.15);
    assert_eq!(imbalances(&summary)[0].ranks, [1, 3, 5, 7, 9, 11, 13, 15]);
}

#[test]
fn a_short_run_names_the_few_ranks_that_cause_nearly_all() {
    let named = |laps, extra: fn(usize, usize) -> bool| {
        let summary =
            judged(10, (4, laps, LapEnd::Wait), |rank, lap| 5e-3 * f64::from(extra(rank, lap)));
        imbalances(&summary).iter().flat_map(|finding| finding.ranks.clone()).collect::<Vec<_>>()
    };
    assert_eq!(named(3, |rank, _| rank == 3), [3]);
    assert_eq!(named(20, |rank, _| rank < 2), [0, 1]);
    assert_eq!(named(40, |rank, lap| rank == 0 && lap % 10 == 9), [0]);
    assert_eq!(named(12, |rank, lap| rank == lap % 4), [0; 0]);
}

#[test]
fn a_rotating_rank_names_only_the_region() {
    for ranks in [4, 32] {
        let summary =
            judged(
                7,
                (ranks, 4000, LapEnd::Wait),
                |rank, lap| if lap % ranks == rank { 1e-3 } else { 0.0 },
            );
        assert_charged(&summary, |_| true, 4.0 * (ranks - 1) as f64, 0.1);
        assert!(imbalances(&summary).iter().all(|finding| finding.ranks.is_empty()));
        assert_says(&summary, "Uneven time in step/assemble");
    }
}

#[test]
fn a_stall_that_spreads_as_a_wave_is_charged_to_its_start() {
    let summary =
        judged(
            8,
            (32, 5000, LapEnd::Stage),
            |rank, lap| if (rank, lap) == (9, 2500) { 2.0 } else { 0.0 },
        );
    assert_charged(&summary, |rank| rank == 9, 2.0 * 31.0, 0.02);
    assert_says(
        &summary,
        "Rank 9 (node0) stalled once, for 2.00 s in step/assemble (lap 2501 of 5000)",
    );
}

#[test]
fn noise_alone_names_nobody() {
    for seed in 0..60 {
        let (mut random, ranks) = (fastrand::Rng::with_seed(seed), [2, 4, 16][seed as usize % 3]);
        let laps = simulate(ranks, [12, 100, 1500][seed as usize / 20], LapEnd::Wait, |_, _| {
            [1e-3 + 2e-4 * random.f64(); 2]
        });
        let summary = summary(&trees(&laps, LapEnd::Wait));
        assert!(imbalances(&summary).iter().all(|finding| finding.ranks.is_empty()), "seed {seed}");
    }
    assert!(imbalances(&judged(9, (8, 2000, LapEnd::Wait), |_, _| 0.0)).is_empty());
}

#[test]
fn laps_that_cannot_be_trusted_give_a_reason() {
    let laps = simulate(3, 40, LapEnd::Wait, |rank, _| [1e-3 * (1 + rank) as f64, 1e-3]);
    let refusal = |finished: bool, change: &dyn Fn(&mut LapSeries)| {
        let (directory, mut trees) = (tempfile::tempdir().unwrap(), trees(&laps, LapEnd::Wait));
        change(&mut trees[1].0.laps[0]);
        for (rank, tree) in (0..).zip(&trees) {
            crate::runs::writer(directory.path(), identity(rank, 3))
                .write(&tree.0, &[], Vec::new(), finished)
                .unwrap();
        }
        let summary = read(directory.path());
        let why =
            summary.unavailable.iter().find(|gap| gap.what == "delays").map(|gap| gap.why.clone());
        assert_eq!(summary.delays.is_empty(), why.is_some());
        why.unwrap_or_default()
    };
    fn sample(series: &mut LapSeries) -> &mut LapSample {
        series.sample.as_mut().unwrap()
    }
    assert!(
        refusal(true, &|series| series.laps -= 1).contains("rank 0 ended 40 and rank 1 ended 39")
    );
    assert_eq!(refusal(false, &|series| series.laps -= 9), "");
    assert!(refusal(true, &|series| series.names_hash = 1).contains("differ in name or order"));
    assert!(
        refusal(false, &|series| sample(series).marks[20] = 0).contains("ranks 0 and 1 differ")
    );
    assert!(refusal(false, &|series| sample(series).works[4] = 1.0).contains("before rank 1 came"));
    assert!(
        refusal(true, &|series| sample(series).parts.truncate(5))
            .contains("laps of rank 1 are lost")
    );

    let directory = tempfile::tempdir().unwrap();
    (0..2).for_each(|rank| {
        store(directory.path(), identity(rank, 3), &recorded(0, &laps[rank as usize], LapEnd::Wait))
    });
    assert_says(&read(directory.path()), "delays: ranks are missing");
}

/// A run in which each rank's steps last 10 ms, with `work` ms of them in the two regions.
fn in_steps_of_ten(works: &[[f64; 2]], change: impl Fn(usize, Tree) -> Tree) -> Summary {
    let lap = |work: &[f64; 2]| Lap(work.map(|ms| ms / 1e3), (10.0 - work[0] - work[1]) / 1e3);
    let laps: Vec<_> = works.iter().map(|work| vec![lap(work); 100]).collect();
    let trees = trees(&laps, LapEnd::Stage).into_iter().enumerate();
    summary(&trees.map(|(rank, tree)| change(rank, tree)).collect::<Vec<_>>())
}

fn turns(summary: &Summary) -> Option<&[u32]> {
    summary.findings.iter().find(|finding| finding.kind == "turns").map(|turns| &turns.ranks[..])
}

#[test]
fn a_master_that_takes_turns_with_its_workers_is_named() {
    let (master, worker) = ([4.0, 0.0], [0.0, 5.9]);
    let summary = in_steps_of_ten(&[worker, worker, master, worker], |_, tree| tree);
    assert_says(
        &summary,
        "Rank 2 (node0) most likely takes turns with the other ranks, which costs 41% of the run. They wait while it works 396 ms, longest in step/assemble, and it waits while they work 584 ms each.",
    );
    assert!(summary.findings.iter().all(|finding| finding.kind != "communication"));
    assert_eq!(turns(&in_steps_of_ten(&[master, worker], |_, tree| tree)), Some(&[0][..]));

    // Without regions of its own, its many messages give it away.
    let with_messages = |rank, mut tree: Tree| {
        let send = tree.region("#step/send") as usize;
        tree.0.regions[send].set_kind(stagelog_layer::snapshot::Kind::WaitPeer);
        let calls = if rank == 0 { 300 } else { 100 };
        tree.0.rows.push(Row { region: send as u32, calls, ..Row::default() });
        tree
    };
    let unmarked = in_steps_of_ten(&[[0.0, 4.0], worker, worker, worker], with_messages);
    assert_eq!(turns(&unmarked), Some(&[0][..]));
}

#[test]
fn slow_messages_and_overlapping_roles_are_not_taken_for_turns() {
    let cases: [&[[f64; 2]]; 4] = [
        // Alike ranks whose waits happen to be as long as their work.
        &[[2.5, 2.5]; 4],
        // A master that works while the workers do, with fast messages and with slow ones.
        &[[4.0, 0.0], [0.0, 9.8], [0.0, 9.8]],
        &[[1.0, 0.0], [0.0, 5.0], [0.0, 5.0]],
        // Two coupled programs.
        &[[5.0, 0.0], [5.0, 0.0], [0.0, 5.0], [0.0, 5.0]],
    ];
    for works in cases {
        assert_eq!(turns(&in_steps_of_ten(works, |_, tree| tree)), None, "{works:?}");
    }
}

#[test]
fn unexplained_waiting_is_not_put_down_to_the_launch() {
    let summary = in_steps_of_ten(&[[2.5, 2.5]; 2], |_, tree| tree.main("?MPI_Init", 1, 0.6));
    assert_says(&summary, "The longest is step/wait, with 100 calls");
}
