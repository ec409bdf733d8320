//! Which counters make up each ratio, under their perf and PAPI names.

const IPC: [&[&str]; 2] =
    [&["instructions", "PAPI_TOT_INS"], &["cycles", "cpu-cycles", "PAPI_TOT_CYC"]];
const CACHE_MISS_RATE: [&[&str]; 2] =
    [&["cache-misses", "PAPI_L3_TCM"], &["cache-references", "PAPI_L3_TCA"]];
const BRANCH_MISS_RATE: [&[&str]; 2] =
    [&["branch-misses", "PAPI_BR_MSP"], &["branch-instructions", "branches", "PAPI_BR_INS"]];

/// The fields of `Measures` that hold the ratios, in the order of [`columns`].
pub(super) const NAMES: [&str; 3] = ["ipc", "cache_miss_rate", "branch_miss_rate"];

/// For each ratio, the places of its numerator and denominator among one rank's counters.
pub(super) fn columns(names: &[String]) -> [Option<[usize; 2]>; 3] {
    [IPC, CACHE_MISS_RATE, BRANCH_MISS_RATE].map(|[above, below]| {
        let (above, below) = (domains(names, above), domains(names, below));
        let pairs = above.iter().flat_map(|a| below.iter().map(move |b| (a, b)));
        // Counts of the kernel alone say nothing about counts that take in the program.
        let usable = pairs.filter(|(a, b)| (a.1 == "k") == (b.1 == "k"));
        usable.min_by_key(|(a, b)| (a.1 == "k", a.1 != b.1)).map(|(a, b)| [a.0, b.0])
    })
}

/// The place and domain, such as the `u` of `cycles:u`, of each counter with one of the spellings.
fn domains<'a>(names: &'a [String], spellings: &[&str]) -> Vec<(usize, &'a str)> {
    let domain = |(place, name): (usize, &'a String)| {
        let (base, domain) = name.split_once(':').unwrap_or((name, ""));
        spellings.contains(&base).then_some((place, domain))
    };
    names.iter().enumerate().filter_map(domain).collect()
}
