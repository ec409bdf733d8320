use stagelog::summary::Summary;
use stagelog_layer::snapshot::Meter;

use crate::runs::*;

/// A rank that lives from `start` to `end` beside a meter that has counted `reading(time)`.
fn watcher(start: f64, end: f64, range: Option<f64>, reading: impl Fn(f64) -> f64) -> Tree {
    let first = Some(range.map_or(reading(start), |range| reading(start) % range));
    let advance = reading(end) - reading(start);
    Tree::new(end - start).with(|snapshot| {
        snapshot.unix_nanos += (start * 1e9) as u64;
        snapshot.meters =
            vec![Meter { name: "package-0".into(), advance, first, range, ..Meter::default() }];
    })
}

fn total(summary: &Summary) -> f64 {
    let energy = summary.energy.as_ref().unwrap();
    assert_near(energy.stages.values().sum::<f64>() + energy.unattributed_joules, energy.joules);
    energy.joules
}

/// 2 s at 300 W and 8 s at 50 W, of which this rank takes `share`.
fn two_stages(share: f64) -> Tree {
    let meter = Meter { name: "package-0".into(), advance: 1000.0, ..Meter::default() };
    let tree = Tree::new(0.0).main("#hot", 1, 0.0).main("#hot/f", 1, 2.0).main("#cold", 1, 8.0);
    let shares = [("", 1000.0), ("#hot", 600.0), ("#hot/f", 600.0), ("#cold", 400.0)];
    let tree = tree.with(|snapshot| snapshot.meters = vec![meter]);
    let take = |tree: Tree, (path, all): &(&str, f64)| {
        tree.set(path, |row| {
            (row.joules, row.shared_seconds) =
                (Some(all * share), Some(row.nanos as f64 / 1e9 * share))
        })
    };
    shares.iter().fold(tree, take)
}

#[test]
fn each_host_counts_once_and_each_stage_gets_its_own_power() {
    for (ranks, hosts) in [(1, 1), (4, 1), (4, 2)] {
        let trees = vec![two_stages(f64::from(hosts) / f64::from(ranks)); ranks as usize];
        let summary = on_hosts(&trees, |rank| rank % hosts);
        let (report, hosts) = (json(&summary), f64::from(hosts));
        assert_near(total(&summary), 1000.0 * hosts);
        assert_near(report["energy"]["stages"]["hot"].clone(), 600.0 * hosts);
        assert_near(entry(&report["stages"], "name", "hot")["watts"].clone(), 300.0 * hosts);
        assert_near(entry(&report["stages"], "name", "cold")["watts"].clone(), 50.0 * hosts);
        assert_near(report["events"][0]["watts"].clone(), 300.0 * hosts);
        assert_near(summary.by_rank[0].joules, 1000.0 * hosts / f64::from(ranks));
        assert_says(&summary, "node0 1.00 kJ 100 W package-0 1.00 kJ 100 W");
    }
}

#[test]
fn shares_past_a_hosts_total_shrink_and_what_they_leave_is_unattributed() {
    let trees = [1.0, 1.0, 0.25, 0.25].map(two_stages);
    let summary = on_hosts(&trees, |rank| rank / 2);
    assert_near(total(&summary), 2000.0);
    assert_near(summary.events[0].measures.joules, 900.0);
    assert_eq!(
        summary.by_rank.iter().map(|r| r.joules.unwrap()).collect::<Vec<_>>(),
        [500.0, 500.0, 250.0, 250.0]
    );
    assert_says(&summary, "(unattributed) 25.0 500 J");
}

#[test]
fn staggered_and_dead_ranks_give_the_advance_over_their_union_through_wraps() {
    // About 100 W, swinging by half; the meter wraps every 20 s.
    let reading = |time: f64| 777.0 + 100.0 * time + 150.0 * (time / 3.0).sin();
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let life = |_| (random.u32(..300), random.u32(5..200));
        let lives: Vec<_> = (0..=seed % 6).map(life).map(|(at, length)| at..at + length).collect();
        let range = (seed % 5 > 0).then_some(2000.0);
        let rank = |life: &std::ops::Range<u32>| {
            watcher(life.start.into(), life.end.into(), range, reading)
        };
        let watched = (0..500).filter(|second| lives.iter().any(|life| life.contains(second)));
        let expected = watched.map(|at| reading(f64::from(at + 1)) - reading(at.into())).sum();
        assert_near(total(&summary(&lives.iter().map(rank).collect::<Vec<_>>())), expected);
    }
}

#[test]
fn without_first_readings_times_line_the_ranks_up() {
    let rank = |(start, end)| {
        watcher(start, end, None, |time| 100.0 * time).with(|s| s.meters[0].first = None)
    };
    let lives = [(0.0, 10.0), (2.0, 3.0), (4.0, 12.0), (11.0, 20.0), (30.0, 35.0)];
    let summary = summary(&lives.map(rank));
    assert_near(total(&summary), 2500.0);
    assert_near(summary.energy.unwrap().watts, 100.0);
}

#[test]
fn a_rank_that_dies_does_not_raise_the_stages_power() {
    let rank = |end, share| {
        watcher(0.0, end, None, |time| 100.0 * time)
            .set("", |row| (row.joules, row.shared_seconds) = (Some(share), Some(share / 100.0)))
    };
    let summary = summary(&[rank(10.0, 900.0), rank(2.0, 100.0)]);
    assert_near(total(&summary), 1000.0);
    assert_near(summary.stages[0].measures.watts, 100.0);
}

#[test]
fn gaps_make_energy_partial_or_absent_and_never_zero() {
    let partial = on_hosts(&[two_stages(1.0), Tree::new(10.0)], |rank| rank);
    assert_near(total(&partial), 1000.0);
    assert_says(&partial, "At least 1.00 kJ");
    assert_says(&partial, "leaves out 1 of 2 hosts");

    let vanished = two_stages(1.0).with(|s| s.meters[0].incomplete = "it vanished".into());
    assert_says(
        &summary(std::slice::from_ref(&vanished)),
        "package-0 on node0 is incomplete: it vanished",
    );
    let absent = summary(&[vanished.with(|snapshot| snapshot.meters[0].advance = 0.0)]);
    assert!(absent.energy.is_none() && absent.stages.iter().all(|s| s.measures.joules.is_none()));
    assert_says(&absent, "energy: it vanished");
}
