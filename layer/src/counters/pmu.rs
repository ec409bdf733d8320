//! Performance monitoring units, as sysfs describes them.

use std::fs;
use std::path::{Path, PathBuf};

/// What `perf_event_open` needs to know of an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub kind: u32,
    pub config: [u64; 3],
}

impl Code {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const CACHE: u32 = 3;
    pub const RAW: u32 = 4;

    pub const fn new(kind: u32, config: u64) -> Self {
        Self { kind, config: [config, 0, 0] }
    }
}

/// One folder of `bus/event_source/devices`.
#[derive(Clone)]
pub struct Pmu {
    pub name: String,
    folder: PathBuf,
}

/// A small file's text, without surrounding space.
pub fn text_of(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// The names in a folder, sorted; none if it cannot be listed.
pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

impl Pmu {
    pub fn all(sysfs: &Path) -> Vec<Pmu> {
        let devices = sysfs.join("bus/event_source/devices");
        names_in(&devices)
            .into_iter()
            .map(|name| Pmu { folder: devices.join(&name), name })
            .collect()
    }

    pub fn kind(&self) -> Option<u32> {
        text_of(self.folder.join("type"))?.parse().ok()
    }

    /// Whether this is the processor's own unit, or that of one kind of its cores.
    pub fn is_core(&self) -> bool {
        self.name == "cpu" || self.folder.join("cpus").exists()
    }

    /// One CPU of each socket or die, if the unit counts those and not threads.
    pub fn socket_cpus(&self) -> Option<Vec<u32>> {
        Some(numbers(&text_of(self.folder.join("cpumask"))?).unwrap_or_default())
    }

    pub fn events(&self) -> Vec<String> {
        let mut names = names_in(self.folder.join("events"));
        let notes = [".scale", ".unit", ".per-pkg", ".snapshot"];
        names.retain(|name| !notes.iter().any(|ending| name.ends_with(ending)));
        names
    }

    /// What one count of a named event is worth.
    pub fn scale(&self, event: &str) -> Option<f64> {
        text_of(self.folder.join(format!("events/{event}.scale")))?.parse().ok()
    }

    /// Encodes terms such as `event=0x3c,umask=1,edge`, in which an event's name may stand.
    pub fn encode(&self, terms: &str) -> Result<Code, String> {
        let kind = self.kind().ok_or_else(|| format!("{} has no type in sysfs", self.name))?;
        let mut code = Code::new(kind, 0);
        let events = self.events();
        for term in terms.split(',') {
            let named = events.iter().find(|event| event.eq_ignore_ascii_case(term));
            let spelled_out =
                named.and_then(|event| text_of(self.folder.join("events").join(event)));
            for term in spelled_out.as_deref().unwrap_or(term).split(',') {
                self.set(&mut code, term.trim())?;
            }
        }
        Ok(code)
    }

    fn set(&self, code: &mut Code, term: &str) -> Result<(), String> {
        let (field, value) = term.split_once('=').unwrap_or((term, "1"));
        let (word, bits) = self.format(field).ok_or_else(|| {
            let known = [self.events(), names_in(self.folder.join("format"))].concat();
            let hint = super::names::suggestion(field, known);
            format!("{} has no event or field {field:?}{hint}", self.name)
        })?;
        let mut value = match value.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => value.parse(),
        }
        .map_err(|_| format!("{field} needs a number, such as {field}=0x3c, not {value:?}"))?;
        for bit in &bits {
            code.config[word] = code.config[word] & !(1 << bit) | (value & 1) << bit;
            value >>= 1;
        }
        if value == 0 { Ok(()) } else { Err(format!("{term:?} does not fit {} bits", bits.len())) }
    }

    /// Which word of the code a field fills, and its bits there from the lowest.
    fn format(&self, field: &str) -> Option<(usize, Vec<u32>)> {
        let word = |name| ["config", "config1", "config2"].iter().position(|word| *word == name);
        if let Some(word) = word(field) {
            return Some((word, (0..64).collect()));
        }
        let format = text_of(self.folder.join("format").join(field))?;
        let (name, bits) = format.split_once(':')?;
        Some((word(name)?, numbers(bits).filter(|bits| bits.iter().all(|&bit| bit < 64))?))
    }
}

/// Spells out a list such as `0-7,32-35`.
pub fn numbers(list: &str) -> Option<Vec<u32>> {
    let mut numbers = Vec::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        numbers.extend((first.parse::<u16>().ok()?..=last.parse().ok()?).map(u32::from));
    }
    Some(numbers)
}
