//! Meters that are perf events.

use super::super::sockets::{Wires, energy_wiring, memory_wiring};
use super::*;

/// Each meter's name, with type, config and CPU of its events.
fn spelled(wiring: impl IntoIterator<Item = (String, Wires)>) -> Vec<String> {
    let line = |(name, wires): (String, Wires)| {
        let events = wires
            .events
            .iter()
            .map(|(code, cpu)| format!("{}:{:x}@{cpu}", code.kind, code.config[0]));
        format!("{name} {}", Vec::from_iter(events).join(" "))
    };
    wiring.into_iter().map(line).collect()
}

#[test]
fn the_power_pmu_is_read_once_a_die() {
    let tree = Tree::new();
    tree.cpu(0, 0, 0).cpu(24, 0, 1).cpu(48, 1, 0).pmu("power", 11, &[("cpumask", "0,24,48")]);
    for (event, code) in [("cores", 1), ("pkg", 2), ("psys", 5)] {
        let path = format!("bus/event_source/devices/power/events/energy-{event}");
        tree.write(&path, format!("event=0x0{code}"));
        tree.write(&format!("{path}.scale"), "2.3283064365386962890625e-10");
    }
    let wiring = energy_wiring(tree.root());
    assert_eq!(wiring["package-1"].unit, 0.5_f64.powi(32));
    assert_eq!(
        spelled(wiring),
        ["package-0-die-0 11:2@0", "package-0-die-1 11:2@24", "package-1 11:2@48"]
    );
}

#[test]
fn intel_channels_are_summed_once_a_socket() {
    let tree = Tree::new();
    let channel = [
        ("cpumask", "0,28"),
        ("events/cas_count_read", "event=0x04,umask=0x03"),
        ("events/cas_count_read.scale", "6.103515625e-5"),
        ("events/cas_count_write", "event=0x04,umask=0x0c"),
        ("events/clockticks", "event=0x00,umask=0x00"),
    ];
    tree.cpu(0, 0, 0).cpu(28, 1, 0).pmu("uncore_imc_0", 20, &channel).pmu(
        "uncore_imc_1",
        21,
        &channel,
    );
    tree.pmu(
        "uncore_imc_free_running_0",
        22,
        &[("cpumask", "0,28"), ("events/data_read", "event=0xff")],
    );
    let expected = [
        "package-0/memory 20:304@0 20:c04@0 21:304@0 21:c04@0",
        "package-1/memory 20:304@28 20:c04@28 21:304@28 21:c04@28",
    ];
    assert_eq!(spelled(memory_wiring(tree.root())), expected);
}

#[test]
fn amd_uses_the_fabric_until_zen_4_and_the_controllers_after() {
    let tree = Tree::new();
    tree.cpu(0, 0, 0).pmu(
        "amd_df",
        12,
        &[("cpumask", "0"), ("format/event", "config:0-7,32-35,59-60")],
    );
    let milan = spelled(memory_wiring(tree.x86(2, 0x19, 0x01).root()));
    assert!(
        milan[0].starts_with("package-0/memory 12:3807@0 ")
            && milan[0].ends_with(" 12:1000038c7@0")
    );
    assert!(memory_wiring(tree.x86(2, 0x19, 0x11).root()).is_empty());
    tree.pmu("amd_umc_0", 13, &[("cpumask", "0")]);
    assert_eq!(spelled(memory_wiring(tree.root())), ["package-0/memory 13:a@0"]);
}

/// The units' events are really the kernel's clock of CPU 0, which counts nanoseconds.
#[test]
fn socket_events_are_read_from_the_kernel_or_name_the_privilege() {
    let tree = Tree::new();
    tree.pmu(
        "power",
        1,
        &[("cpumask", "0"), ("events/energy-pkg", "event=0"), ("events/energy-pkg.scale", "1e-7")],
    );
    tree.pmu("uncore_imc_0", 1, &[("cpumask", "0"), ("events/cas_count_read", "event=0")]);
    let before = Instant::now();
    let meters = open(&tree, "memory-traffic");
    if meters.is_empty() {
        let names_privilege = |entry: &Unavailable| entry.why.contains("PERFMON");
        return assert_eq!(
            meters.unavailable().iter().filter(|entry| names_privilege(entry)).count(),
            2
        );
    }
    let opened = Instant::now();
    std::thread::sleep(Duration::from_millis(100));
    let (least, shares) = (opened.elapsed().as_secs_f64(), meters.read());
    let seconds = 0.99 * least..1.01 * before.elapsed().as_secs_f64();
    assert!(seconds.contains(&(shares.joules.unwrap() / 100.)), "{shares:?} in {seconds:?}");
    assert!(seconds.contains(&(shares.memory_bytes.unwrap() / 64e9)), "{shares:?} in {seconds:?}");
    assert!(meters.totals().iter().all(|meter| meter.first.is_none()));
}
