//! From the text of `STAGELOG_COUNTERS` to the events that count each name on this machine.

use std::path::Path;

use super::MAX_COUNTERS;
use super::flops::Processor;
use super::names::{self, Meaning, Software};
use super::pmu::{Code, Pmu};

pub(crate) const NO_PMU: &str = "this machine has no PMU, as is usual in a virtual machine; \
    turn on the hypervisor's virtual PMU, or run on bare metal";
const SWITCHES: [&str; 4] = ["default", "off", "memory-traffic", "no-energy"];
const MAX_NAME_BYTES: usize = 256;

/// The counters and meters that a run asks for.
#[derive(Clone, Debug)]
pub struct CounterChoice {
    pub(crate) wanted: Vec<Wanted>,
    pub(crate) memory_traffic: bool,
    pub(crate) energy: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub name: String,
    /// The error says why this machine cannot count it.
    pub source: Result<Source, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Software(Software),
    Perf(Recipe),
}

/// A weighted sum of perf events.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recipe {
    /// Each term has a code for each kind of core, and a weight.
    pub terms: Vec<(Vec<Code>, f64)>,
    /// None is user space, or everything on a unit that cannot tell the two apart.
    pub domain: Option<Domain>,
    /// The user named one kind of core, so time on the others is no gap to fill.
    pub one_kind_of_core: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    User,
    Kernel,
    Both,
}

impl Recipe {
    pub fn of(codes: Vec<Code>, domain: Option<Domain>) -> Self {
        Self { terms: vec![(codes, 1.)], domain, one_kind_of_core: false }
    }
}

impl CounterChoice {
    /// Reads a list of names with commas. `None` is the default set.
    ///
    /// A name that no machine has is an error that offers the nearest. One that this machine lacks
    /// is accepted, and later reported as unavailable.
    pub fn parse(text: Option<&str>, sysfs: &Path) -> Result<Self, String> {
        let text: String = text.unwrap_or("").split_whitespace().collect();
        let mut items = split(&text);
        if items.iter().all(|item| names::key(item) == "noenergy") {
            items.push("default");
        }
        let machine = Machine::of(sysfs);
        let mut choice = Self { wanted: Vec::new(), memory_traffic: false, energy: true };
        let mut off = false;
        for item in items {
            match names::key(item).as_str() {
                "off" | "none" => off = true,
                "noenergy" => choice.energy = false,
                "memorytraffic" => choice.memory_traffic = true,
                "default" => {
                    names::DEFAULT.split(',').try_for_each(|name| choice.add(name, &machine))?
                }
                _ => choice.add(item, &machine)?,
            }
        }
        if off && (choice.memory_traffic || !choice.wanted.is_empty()) {
            return Err("off cannot stand in a list of counters".into());
        }
        Ok(choice)
    }

    fn add(&mut self, item: &str, machine: &Machine) -> Result<(), String> {
        if item.len() > MAX_NAME_BYTES {
            return Err(format!("a counter's name has at most {MAX_NAME_BYTES} bytes"));
        }
        let wanted = machine.resolve(&item.to_lowercase())?;
        if self.wanted.iter().all(|other| other.name != wanted.name) {
            self.wanted.push(wanted);
        }
        if self.wanted.len() > MAX_COUNTERS {
            return Err(format!("at most {MAX_COUNTERS} counters can be read at once"));
        }
        Ok(())
    }
}

/// Splits at the commas that are not between a PMU's slashes.
fn split(text: &str) -> Vec<&str> {
    let mut within = false;
    let parts = text.split(|letter| {
        within ^= letter == '/';
        matches!(letter, ',' | ';') && !within
    });
    parts.filter(|item| !item.is_empty()).collect()
}

/// The domain that letters ask for, and their standard spelling.
fn domain(letters: &str) -> Result<(Option<Domain>, &'static str), String> {
    match letters {
        "" => Ok((None, "")),
        "u" | "user" => Ok((Some(Domain::User), "u")),
        "k" | "kernel" => Ok((Some(Domain::Kernel), "k")),
        "uk" | "ku" | "all" => Ok((Some(Domain::Both), "uk")),
        _ => Err(format!("expected the domain u (user), k (kernel) or uk, got {letters:?}")),
    }
}

struct Machine<'a> {
    sysfs: &'a Path,
    pmus: Vec<Pmu>,
    cores: Vec<Pmu>,
    named: Vec<(String, Meaning)>,
}

impl<'a> Machine<'a> {
    fn of(sysfs: &'a Path) -> Self {
        let pmus = Pmu::all(sysfs);
        let cores = pmus.iter().filter(|pmu| pmu.is_core()).cloned().collect();
        Self { sysfs, pmus, cores, named: names::all().collect() }
    }

    fn resolve(&self, item: &str) -> Result<Wanted, String> {
        if let Some((pmu, rest)) = item.split_once('/') {
            let (terms, letters) = rest.split_once('/').unwrap_or((rest, ""));
            return self.on_pmu(pmu, terms, letters.trim_start_matches(':'));
        }
        let (base, letters) = item.split_once(':').unwrap_or((item, ""));
        let (domain, letters) = domain(letters)?;
        let key = names::key(base);
        let raw = base.strip_prefix('r').map(|digits| digits.trim_start_matches("0x"));
        let (name, source) = match self.named.iter().find(|(name, _)| names::key(name) == key) {
            Some((name, Meaning::Software(what))) => (&**name, Ok(software(name, *what, domain)?)),
            Some((name, meaning)) => (&**name, self.hardware(*meaning, domain)),
            None => {
                let config = raw.and_then(|digits| u64::from_str_radix(digits, 16).ok());
                let code = Code::new(Code::RAW, config.ok_or_else(|| self.unknown(base))?);
                (base, self.hardware(Meaning::Generic(code), domain))
            }
        };
        let colon = if letters.is_empty() { "" } else { ":" };
        Ok(Wanted { name: format!("{name}{colon}{letters}"), source })
    }

    fn hardware(&self, meaning: Meaning, domain: Option<Domain>) -> Result<Source, String> {
        let processor = || Processor::of(self.sysfs);
        let terms = match meaning {
            Meaning::Software(what) => return Ok(Source::Software(what)),
            Meaning::ThirdLevel(_) if matches!(processor(), Processor::Amd { .. }) => {
                return Err("AMD's third level of cache is not counted by thread; \
                    cache-references and cache-misses count the second"
                    .into());
            }
            Meaning::Generic(code) | Meaning::ThirdLevel(code) => {
                vec![(self.on_all_cores(code), 1.)]
            }
            Meaning::Flops(precision) => {
                let events = processor().flop_events(precision).ok_or(
                    "stagelog knows no event that counts these operations on this processor; \
                    try a raw code from its manual, or hardware-flops in place of one precision",
                )?;
                // Small cores lack the event, so time on them is filled in as an estimate.
                let large = self.cores.iter().find(|pmu| pmu.name == "cpu_core");
                let kind = large.and_then(Pmu::kind).unwrap_or(Code::RAW);
                events
                    .into_iter()
                    .map(|(code, weight)| (vec![Code::new(kind, code)], weight))
                    .collect()
            }
        };
        Ok(Source::Perf(Recipe { terms, domain, one_kind_of_core: false }))
    }

    /// A hybrid processor counts an event only on the kind of core that its code names.
    fn on_all_cores(&self, code: Code) -> Vec<Code> {
        if self.cores.len() < 2 || code.kind == Code::SOFTWARE {
            return vec![code];
        }
        let on = |kind: u32| match code.kind {
            Code::RAW => Code { kind, ..code },
            _ => Code::new(code.kind, code.config[0] | u64::from(kind) << 32),
        };
        self.cores.iter().filter_map(Pmu::kind).map(on).collect()
    }

    fn on_pmu(&self, pmu: &str, terms: &str, letters: &str) -> Result<Wanted, String> {
        let (domain, letters) = domain(letters)?;
        let name = format!("{pmu}/{terms}/{letters}");
        let named = self.pmus.iter().find(|known| known.name.eq_ignore_ascii_case(pmu));
        let units = match named {
            Some(unit) => std::slice::from_ref(unit),
            None if pmu == "cpu" => &self.cores,
            None => return Err(self.unknown(&name)),
        };
        let codes = units.iter().map(|unit| unit.encode(terms)).collect::<Result<_, _>>()?;
        let source = match units.first() {
            None => Err(NO_PMU.into()),
            Some(unit) if !unit.is_core() && unit.socket_cpus().is_some() => {
                Err("it counts whole sockets, so a sum over threads and ranks would repeat it; \
                    energy and memory-traffic are counted once a host"
                    .into())
            }
            Some(unit) => Ok(Source::Perf(Recipe {
                terms: vec![(codes, unit.scale(terms).unwrap_or(1.))],
                domain,
                one_kind_of_core: unit.is_core() && units.len() < self.cores.len(),
            })),
        };
        Ok(Wanted { name, source })
    }

    fn unknown(&self, name: &str) -> String {
        let on_pmus = self
            .pmus
            .iter()
            .flat_map(|pmu| pmu.events().into_iter().map(|event| format!("{}/{event}/", pmu.name)));
        let named = self.named.iter().map(|(name, _)| name.clone());
        let hint = names::suggestion(name, named.chain(SWITCHES.map(String::from)).chain(on_pmus));
        format!(
            "unknown counter {name:?}{hint}. Expected perf names, the PAPI presets that have a generic \
            event, raw codes such as r01c7 or events such as msr/tsc/, with commas; or default; or off"
        )
    }
}

/// Only perf tells faults in user space from faults in the kernel.
fn software(name: &str, what: Software, domain: Option<Domain>) -> Result<Source, String> {
    let config = match (what, domain) {
        (_, None | Some(Domain::Both)) => return Ok(Source::Software(what)),
        (Software::Faults, _) => 2,
        (Software::MinorFaults, _) => 5,
        (Software::MajorFaults, _) => 6,
        _ => {
            return Err(format!(
                "{name} is not split into user and kernel; write it without a domain"
            ));
        }
    };
    Ok(Source::Perf(Recipe::of(vec![Code::new(Code::SOFTWARE, config)], domain)))
}

#[cfg(test)]
mod tests;
