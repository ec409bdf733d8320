//! NVIDIA boards, through a library that has NVML's interface.

use std::process::Command;

use super::*;

/// Board 1 has no meter. The others read their millijoules from a file beside the library.
const LIBRARY: &str = r#"
    fn figure(name: &str) -> Option<u64> {
        std::fs::read_to_string(format!("{}/{name}", env!("FOLDER"))).ok()?.trim().parse().ok()
    }
    #[no_mangle] extern "C" fn nvmlInit_v2() -> i32 { figure("init").unwrap_or(0) as i32 }
    #[no_mangle] extern "C" fn nvmlDeviceGetCount_v2(count: &mut u32) -> i32 { *count = 3; 0 }
    #[no_mangle] extern "C" fn nvmlDeviceGetHandleByIndex_v2(index: u32, device: &mut usize) -> i32 {
        *device = index as usize; 0
    }
    #[no_mangle] extern "C" fn nvmlDeviceGetMinorNumber(device: usize, minor: &mut u32) -> i32 {
        *minor = device as u32 + 4; 0
    }
    #[no_mangle] extern "C" fn nvmlDeviceGetTotalEnergyConsumption(device: usize, out: &mut u64) -> i32 {
        if device == 1 { return 3 }
        figure(&format!("board{device}")).map_or(15, |millijoules| { *out = millijoules; 0 })
    }
"#;

fn install(tree: &Tree) {
    tree.write("nvml.rs", LIBRARY).write("board0", 5000).write("board2", 9000);
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2021", "--crate-type=cdylib", "-o"]).env("FOLDER", tree.root());
    rustc.arg(tree.root().join(nvml::LIBRARY)).arg(tree.root().join("nvml.rs"));
    assert!(rustc.status().unwrap().success());
}

#[test]
fn boards_add_to_the_sockets_but_not_to_a_node_that_holds_them() {
    let tree = zones(&[("intel-rapl:0", "package-0")]);
    install(&tree);
    let meters = open(&tree, "");
    assert_eq!(meters.totals().len(), 1, "opening must not start NVML");
    assert!((BOARD_POLL..=LONGEST_POLL).contains(&meters.poll()));
    assert!(meters.unavailable()[0].why.contains("from Volta on"));

    tree.write("board0", 25_000).write("board2", 309_000);
    set(&tree, "intel-rapl:0", 1001);
    meters.poll();
    assert_eq!(joules(&meters), Some(321.));
    assert_eq!(advances(&meters)[1..], [("gpu-4".into(), 20.), ("gpu-6".into(), 300.)]);

    fs::remove_file(tree.root().join("board2")).unwrap();
    meters.poll();
    assert_eq!(
        (joules(&meters), &*meters.totals()[2].incomplete),
        (Some(321.), "the board has vanished")
    );

    fs::remove_dir_all(tree.root().join("class")).unwrap();
    let driverless = open(tree.write("init", 9), "");
    driverless.poll();
    assert_eq!(joules(&driverless), None);
    assert_eq!(driverless.unavailable().len(), 1, "a node without boards lacks only its sockets");

    cray(tree.write("init", 0), 100);
    let node = open(&tree, "");
    node.poll();
    assert_eq!(advances(&node), [("node".into(), 0.)]);
}
