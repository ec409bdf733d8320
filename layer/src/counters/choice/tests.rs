use super::*;
use crate::counters::tree::Tree;

fn names(text: &str, tree: &Tree) -> Vec<String> {
    let choice = CounterChoice::parse(Some(text), tree.root()).unwrap();
    choice.wanted.into_iter().map(|wanted| wanted.name).collect()
}

fn source(text: &str, tree: &Tree) -> Result<Source, String> {
    CounterChoice::parse(Some(text), tree.root()).unwrap().wanted.remove(0).source
}

fn recipe(text: &str, tree: &Tree) -> Recipe {
    match source(text, tree) {
        Ok(Source::Perf(recipe)) => recipe,
        other => panic!("{text} is {other:?}"),
    }
}

/// Type, config and weight of each event.
fn events(text: &str, tree: &Tree) -> Vec<(u32, u64, f64)> {
    let each = |(codes, weight): (Vec<Code>, f64)| {
        codes.into_iter().map(move |code| (code.kind, code.config[0], weight))
    };
    recipe(text, tree).terms.into_iter().flat_map(each).collect()
}

fn server() -> Tree {
    let tree = Tree::new();
    let fields = [
        ("format/event", "config:0-7,32-35"),
        ("format/edge", "config:18"),
        ("format/ldlat", "config1:0-15"),
        ("events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
    ];
    tree.pmu("cpu", 4, &fields).pmu("msr", 9, &[("events/tsc", "event=0x00")]);
    tree.pmu("power", 11, &[("cpumask", "0"), ("events/energy-pkg", "event=0x02")]);
    tree
}

#[test]
fn case_and_spaces_do_not_matter_and_names_get_their_standard_spelling() {
    let text = " papi_tot_ins , MSR / TSC / ,R01C7, Instructions : Kernel,l1-DCACHE-load-misses,page faults,,PAPI_TOT_INS\r\n";
    let expected = [
        "PAPI_TOT_INS",
        "msr/tsc/",
        "r01c7",
        "instructions:k",
        "L1-dcache-load-misses",
        "page-faults",
    ];
    assert_eq!(names(text, &server()), expected);
}

#[test]
fn the_default_set_can_be_added_to_or_turned_off() {
    let tree = server();
    assert_eq!(names("", &tree).len(), 14);
    assert_eq!(names("no-energy", &tree).len(), 14);
    assert_eq!(names("cycles,Default,msr/tsc/", &tree).len(), 15);
    assert!(names(" OFF ", &tree).is_empty());
}

#[test]
fn names_and_terms_become_the_kernels_codes() {
    let tree = server();
    for (text, kind, config) in [
        ("PAPI_TOT_CYC", 0, 0),
        ("branch-misses", 0, 5),
        ("PAPI_L1_DCM", 3, 0x10000),
        ("dTLB-store-misses", 3, 0x10103),
        ("LLC-prefetches", 3, 0x00202),
        ("r01c7", 4, 0x01c7),
        ("msr/tsc/", 9, 0),
        ("cpu/event=0x1c7,umask=56,edge/", 4, 0x1_0004_38c7),
        ("page-faults:u", 1, 2),
    ] {
        assert_eq!(events(text, &tree), [(kind, config, 1.)], "{text}");
    }
    let loads = recipe("cpu/mem-loads,ldlat=30/uk", &tree);
    assert_eq!((loads.terms[0].0[0].config, loads.domain), ([0x01cd, 30, 0], Some(Domain::Both)));
}

#[test]
fn bad_names_say_what_is_wrong() {
    let (tree, many) = (server(), (0..33).map(|code| format!("r{code:x},")).collect::<String>());
    for (text, expected) in [
        ("instrucions", "the nearest is instructions."),
        ("PAPI_TOT_INST", "the nearest is PAPI_TOT_INS."),
        ("tot_cyc", "the nearest is PAPI_TOT_CYC."),
        ("tsc", "the nearest is msr/tsc/."),
        ("mrs/tsc/", "the nearest is msr/tsc/."),
        ("msr/tcs/", "the nearest is tsc"),
        ("of", "the nearest is off."),
        ("cpu/umask=0x100/", "does not fit 8 bits"),
        ("cpu/event=zz/", "needs a number"),
        ("cycles:p", "u (user), k (kernel) or uk"),
        ("context-switches:u", "without a domain"),
        ("off,cycles", "off cannot stand in a list"),
        (&many, "at most 32"),
    ] {
        let error = CounterChoice::parse(Some(text), tree.root()).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn what_this_machine_cannot_give_to_a_thread_is_absent_and_no_error() {
    let tree = server();
    tree.x86(2, 0x19, 0x11);
    assert!(source("power/energy-pkg/", &tree).unwrap_err().contains("whole sockets"));
    assert!(source("PAPI_L3_TCM", &tree).unwrap_err().contains("AMD"));
    assert!(source("PAPI_DP_OPS", &tree).unwrap_err().contains("or hardware-flops"));
    assert_eq!(source("cpu/event=1/", &Tree::new()), Err(NO_PMU.into()));
}

#[test]
fn a_hybrid_processor_counts_on_both_kinds_of_core() {
    let tree = Tree::new();
    tree.pmu("cpu_atom", 10, &[("cpus", "16-23")]).pmu("cpu_core", 4, &[("cpus", "0-15")]);
    tree.x86(0, 6, 0x97);
    assert_eq!(events("instructions", &tree), [(0, 10 << 32 | 1, 1.), (0, 4 << 32 | 1, 1.)]);
    assert_eq!(events("r3c", &tree), [(10, 0x3c, 1.), (4, 0x3c, 1.)]);
    assert_eq!(events("cpu/event=0x3c/", &tree), events("r3c", &tree));
    assert!(recipe("cpu_atom/event=0x3c/", &tree).one_kind_of_core);
    assert!(events("hardware-flops", &tree).iter().all(|event| event.0 == 4));
}

#[test]
fn flops_use_each_processors_own_events() {
    let tree = Tree::new();
    let on = |vendor, family, model| events("hardware-flops", tree.x86(vendor, family, model));
    let intel = [(0x03c7, 1.), (0x04c7, 2.), (0x18c7, 4.), (0x60c7, 8.), (0x80c7, 16.)];
    assert_eq!(on(0, 6, 0x8f), intel.map(|(code, weight)| (4, code, weight)));
    for (family, model, code) in [
        (0x17, 0x01, 0xff03),
        (0x17, 0x31, 0x0f03),
        (0x19, 0x01, 0x0f03),
        (0x19, 0x11, 0x1f03),
        (0x1a, 0x02, 0x0f03),
    ] {
        assert_eq!(on(2, family, model), [(4, code, 1.)], "{family:x} {model:x}");
    }
    assert!(source("hardware-flops", tree.x86(0, 6, 0x3f)).is_err(), "Haswell has no such event");

    let grace = Tree::new();
    grace.write("devices/system/cpu/cpu0/regs/identification/midr_el1", "0x00000000410fd4f0");
    assert_eq!(events("hardware-flops", &grace)[0], (4, 0x80c1, 1.));
    let graviton = Processor::Arm { part: 0xd40, vector_bits: 256 };
    assert_eq!(
        graviton.flop_events(crate::counters::flops::Precision::Any).unwrap()[1],
        (0x80c0, 2.)
    );
}

#[test]
fn any_text_is_refused_or_gives_names_that_read_back_the_same() {
    let pieces = [
        "cpu", "msr", "tsc", "/", "/", ",", ":", "=", "r", "0x", "ff", "u", "k", "cycles", " ",
        "é", "İ", "..", "event", "\0",
    ];
    let (tree, mut random) = (server(), fastrand::Rng::with_seed(1));
    for _ in 0..300 {
        let text: String = (0..random.usize(..7)).map(|_| random.choice(pieces).unwrap()).collect();
        if CounterChoice::parse(Some(&text), tree.root()).is_ok() {
            let first = names(&text, &tree);
            assert_eq!(names(&first.join(","), &tree), first, "{text:?}");
        }
    }
}
