//! The counters that have a name on every machine: perf's, PAPI's and stagelog's own.

use super::flops::Precision;
use super::pmu::Code;

/// What the kernel counts for every thread, and tells without privileges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Software {
    CpuTime,
    Faults,
    MinorFaults,
    MajorFaults,
    Switches,
    VoluntarySwitches,
    ForcedSwitches,
    Migrations,
    ReadBytes,
    WrittenBytes,
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Software(Software),
    /// An event that the kernel translates for each processor.
    Generic(Code),
    /// A generic event that is about the third level of cache, except on AMD.
    ThirdLevel(Code),
    Flops(Precision),
}

pub const DEFAULT: &str = "cycles,instructions,cache-references,cache-misses,branch-instructions,\
    branch-misses,cpu-time,page-faults,context-switches,voluntary-switches,forced-switches,\
    cpu-migrations,read-bytes,written-bytes";

const fn hardware(config: u64) -> Meaning {
    Meaning::Generic(Code::new(Code::HARDWARE, config))
}

const fn cache(cache: u64, operation: u64, misses: bool) -> Meaning {
    Meaning::Generic(Code::new(Code::CACHE, cache | operation << 8 | (misses as u64) << 16))
}

const NAMED: &[(&[&str], Meaning)] = &[
    (&["cycles", "cpu-cycles", "PAPI_TOT_CYC"], hardware(0)),
    (&["instructions", "PAPI_TOT_INS"], hardware(1)),
    (&["cache-references"], hardware(2)),
    (&["cache-misses"], hardware(3)),
    (&["branch-instructions", "branches", "PAPI_BR_INS"], hardware(4)),
    (&["branch-misses", "PAPI_BR_MSP"], hardware(5)),
    (&["bus-cycles"], hardware(6)),
    (&["stalled-cycles-frontend", "idle-cycles-frontend"], hardware(7)),
    (&["stalled-cycles-backend", "idle-cycles-backend", "PAPI_RES_STL"], hardware(8)),
    (&["ref-cycles", "PAPI_REF_CYC"], hardware(9)),
    (&["PAPI_L1_DCA", "PAPI_L1_DCR", "PAPI_LD_INS"], cache(0, 0, false)),
    (&["PAPI_L1_DCW", "PAPI_SR_INS"], cache(0, 1, false)),
    (&["PAPI_L1_DCM", "PAPI_L1_LDM"], cache(0, 0, true)),
    (&["PAPI_L1_STM"], cache(0, 1, true)),
    (&["PAPI_L1_ICA"], cache(1, 0, false)),
    (&["PAPI_L1_ICM"], cache(1, 0, true)),
    (&["PAPI_TLB_DM"], cache(3, 0, true)),
    (&["PAPI_TLB_IM"], cache(4, 0, true)),
    (&["PAPI_L3_TCA"], Meaning::ThirdLevel(Code::new(Code::HARDWARE, 2))),
    (&["PAPI_L3_TCM"], Meaning::ThirdLevel(Code::new(Code::HARDWARE, 3))),
    (&["hardware-flops", "PAPI_FP_OPS"], Meaning::Flops(Precision::Any)),
    (&["PAPI_SP_OPS"], Meaning::Flops(Precision::Single)),
    (&["PAPI_DP_OPS"], Meaning::Flops(Precision::Double)),
    (&["cpu-time", "task-clock", "cpu-clock"], Meaning::Software(Software::CpuTime)),
    (&["page-faults", "faults"], Meaning::Software(Software::Faults)),
    (&["minor-faults"], Meaning::Software(Software::MinorFaults)),
    (&["major-faults"], Meaning::Software(Software::MajorFaults)),
    (&["context-switches", "cs"], Meaning::Software(Software::Switches)),
    (&["voluntary-switches"], Meaning::Software(Software::VoluntarySwitches)),
    (&["forced-switches"], Meaning::Software(Software::ForcedSwitches)),
    (&["cpu-migrations", "migrations"], Meaning::Software(Software::Migrations)),
    (&["read-bytes"], Meaning::Software(Software::ReadBytes)),
    (&["written-bytes"], Meaning::Software(Software::WrittenBytes)),
    (&["alignment-faults"], Meaning::Generic(Code::new(Code::SOFTWARE, 7))),
    (&["emulation-faults"], Meaning::Generic(Code::new(Code::SOFTWARE, 8))),
];

/// In the order of the kernel's numbers for them.
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// Every name in its standard spelling.
pub fn all() -> impl Iterator<Item = (String, Meaning)> {
    let named = NAMED
        .iter()
        .flat_map(|(names, meaning)| names.iter().map(|name| (name.to_string(), *meaning)));
    let caches = (0..).zip(CACHES).flat_map(|(number, name)| {
        (0..).zip(OPERATIONS).flat_map(move |(operation, [all, misses])| {
            [(all, false), (misses, true)].map(|(ending, misses)| {
                (format!("{name}-{ending}"), cache(number, operation, misses))
            })
        })
    });
    named.chain(caches)
}

/// A name without what does not matter in it.
pub fn key(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

/// The end of a sentence that offers the nearest of `known`.
pub fn suggestion(name: &str, known: impl IntoIterator<Item = String>) -> String {
    let name = key(name);
    let likeness = |known: &String| {
        let known = key(known);
        let parts = [
            known.as_str(),
            known.trim_start_matches("papi"),
            known.split('/').nth(1).unwrap_or(""),
        ];
        let likeness = parts.map(|part| strsim::normalized_damerau_levenshtein(&name, part));
        std::cmp::Reverse((likeness.into_iter().fold(0., f64::max) * 1e6) as u32)
    };
    let nearest = known.into_iter().min_by_key(likeness);
    nearest.map(|nearest| format!("; the nearest is {nearest}")).unwrap_or_default()
}
