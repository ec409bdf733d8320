mod boards;
mod readings;
#[cfg(target_os = "linux")]
mod sockets;

use std::fs;

use super::*;
use crate::counters::tree::Tree;

const RANGE: u64 = 262_143_328_850;

fn open(tree: &Tree, counters: &str) -> Meters {
    let choice = CounterChoice::parse(Some(counters), tree.root()).unwrap();
    Meters::open_with(&choice, tree.root(), &tree.root().join(nvml::LIBRARY))
}

fn zones(zones: &[(&str, &str)]) -> Tree {
    let tree = Tree::new();
    for (zone, name) in zones {
        tree.write(&format!("class/powercap/{zone}/name"), name);
        tree.write(&format!("class/powercap/{zone}/max_energy_range_uj"), RANGE);
        set(&tree, zone, 1000);
    }
    tree
}

fn energy_file(zone: &str) -> String {
    format!("class/powercap/{zone}/energy_uj")
}

fn set(tree: &Tree, zone: &str, joules: u64) {
    tree.write(&energy_file(zone), joules * 1_000_000);
}

fn advances(meters: &Meters) -> Vec<(String, f64)> {
    meters.totals().into_iter().map(|meter| (meter.name, meter.advance.round())).collect()
}

fn joules(meters: &Meters) -> Option<f64> {
    meters.read().joules.map(|joules| (joules * 1e3).round() / 1e3)
}

/// Advances the first zone by 1 J, the second by 2 J, the third by 4 J and so on.
fn counted(list: &[(&str, &str)]) -> String {
    let tree = zones(list);
    let meters = open(&tree, "");
    (0..).zip(list).for_each(|(index, (zone, _))| set(&tree, zone, 1000 + (1 << index)));
    let total = joules(&meters).unwrap();
    let each = advances(&meters).into_iter().map(|(name, joules)| format!("{name} {joules}, "));
    format!("{}in all {total}", each.collect::<String>())
}

#[test]
fn two_intel_sockets_count_packages_and_memory_and_nothing_twice() {
    let list = [
        ("intel-rapl:0", "package-0"),
        ("intel-rapl:0:0", "core"),
        ("intel-rapl:0:1", "dram"),
        ("intel-rapl:1", "psys"),
        ("intel-rapl:2", "package-1"),
        ("intel-rapl:2/intel-rapl:2:0", "dram"),
        ("intel-rapl:2:1", "uncore"),
        ("intel-rapl-mmio:0", "package-0"),
        ("intel-rapl-mmio:0:0", "dram"),
    ];
    assert_eq!(
        counted(&list),
        "package-0 1, package-0/dram 4, package-1 16, package-1/dram 32, in all 53"
    );
}

#[test]
fn every_die_counts() {
    let list = [
        ("intel-rapl:0", "package-0-die-0"),
        ("intel-rapl:1", "package-0-die-1"),
        ("intel-rapl:10", "package-1-die-0"),
        ("intel-rapl:10:0", "dram"),
    ];
    assert_eq!(
        counted(&list),
        "package-0-die-0 1, package-0-die-1 2, package-1-die-0 4, package-1-die-0/dram 8, in all 15"
    );
}

#[test]
fn amd_has_packages_alone() {
    let list =
        [("intel-rapl:0", "package-0"), ("intel-rapl:0:0", "core"), ("intel-rapl:1", "package-1")];
    assert_eq!(counted(&list), "package-0 1, package-1 4, in all 5");
}

fn cray(tree: &Tree, joules: u64) {
    for (file, part) in [("energy", 1), ("cpu_energy", 2), ("accel0_energy", 4)] {
        tree.write(
            &format!("cray/pm_counters/{file}"),
            format!("{} J 1700000000000000 us", joules / part),
        );
    }
}

#[test]
fn cray_counts_the_node_where_powercap_cannot_be_read_and_never_beside_it() {
    let tree = zones(&[("intel-rapl:0", "package-0")]);
    cray(&tree, 5000);
    let with_powercap = open(&tree, "");
    fs::remove_file(tree.root().join(energy_file("intel-rapl:0"))).unwrap();
    let without = open(&tree, "");
    cray(&tree, 5400);
    assert_eq!(joules(&without), Some(400.));
    assert_eq!((without.totals()[0].first, without.unavailable()), (Some(5000.), vec![]));
    assert_eq!(advances(&with_powercap), [("package-0".into(), 0.)]);
}

#[test]
fn each_interval_is_shared_among_the_ranks_of_its_time() {
    let tree = zones(&[("intel-rapl:0", "package-0")]);
    let meters = open(&tree, "");
    for (sharers, reading) in [(4, 1100), (2, 1200), (1, 1300)] {
        meters.set_sharers(sharers);
        set(&tree, "intel-rapl:0", reading);
    }
    assert_eq!(joules(&meters), Some(25. + 50. + 100.));
    assert_eq!(advances(&meters), [("package-0".into(), 300.)]);
}

#[test]
fn a_file_that_is_being_written_is_neither_a_wrap_nor_a_fault() {
    let tree = zones(&[("intel-rapl:0", "package-0")]);
    let meters = open(&tree, "");
    for half_written in ["", "10"] {
        fs::write(tree.root().join(energy_file("intel-rapl:0")), half_written).unwrap();
        meters.read();
    }
    set(&tree, "intel-rapl:0", 1007);
    assert_eq!((joules(&meters), &*meters.totals()[0].incomplete), (Some(7.), ""));
}

#[test]
fn a_reading_waits_for_a_writer_that_has_emptied_the_file() {
    let tree = zones(&[("intel-rapl:0", "package-0")]);
    let meters = open(&tree, "");
    let mut file = fs::File::create(tree.root().join(energy_file("intel-rapl:0"))).unwrap();
    let start = Instant::now();
    let writer = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(5));
        std::io::Write::write_all(&mut file, b"1007000000\n").unwrap();
        start.elapsed()
    });
    let read = joules(&meters);
    let was_prompt = writer.join().unwrap() < Duration::from_millis(150);
    assert!(read == Some(7.) || !was_prompt, "{read:?}");
}

#[test]
fn a_meter_that_breaks_is_marked_and_the_others_carry_on() {
    let tree = zones(&[("intel-rapl:0", "package-0"), ("intel-rapl:1", "package-1")]);
    let meters = open(&tree, "");
    fs::remove_dir_all(tree.root().join("class/powercap/intel-rapl:1")).unwrap();
    set(&tree, "intel-rapl:0", 1010);
    assert_eq!(joules(&meters), Some(10.));
    tree.write(&energy_file("intel-rapl:0"), "-5");
    assert_eq!(joules(&meters), None);
    let [garbled, vanished] = &meters.totals()[..] else { panic!("expected two meters") };
    assert!(garbled.incomplete.ends_with("holds no count") && garbled.advance == 10.);
    assert!(vanished.incomplete.ends_with("has vanished"));
}

#[test]
fn no_meter_means_no_figure_and_a_reason() {
    let meters = open(&Tree::new(), "memory-traffic");
    assert!(meters.is_empty() && meters.read() == Shares::default());
    let absent = Vec::from_iter(meters.unavailable().into_iter().map(|entry| entry.what));
    assert_eq!(absent, ["energy", "memory-traffic"]);
    assert!(open(&zones(&[("intel-rapl:0", "package-0")]), "no-energy").is_empty());
}
