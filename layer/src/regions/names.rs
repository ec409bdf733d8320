//! Names as small numbers, so that the hot path never looks at text.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use crate::limits;
use crate::snapshot::{Kind, OTHER, Region};

/// A name and a kind, as one recorder knows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(u32);

const KIND_BITS: u32 = 3;
const KIND_MASK: u32 = (1 << KIND_BITS) - 1;

impl Name {
    pub(crate) const OTHER: Name = Name(0);
    pub(crate) const ROOT: Name = Name(1 << KIND_BITS | Kind::Stage as u32);

    pub(crate) fn kind(self) -> Kind {
        Kind::try_from((self.0 & KIND_MASK) as i32).unwrap_or(Kind::Event)
    }

    /// The same text as another kind. A name that the settings make a stage stays one.
    pub(crate) fn with_kind(self, kind: Kind) -> Name {
        match self.kind() {
            Kind::Stage => self,
            _ => Name(self.0 & !KIND_MASK | kind as u32),
        }
    }

    pub(crate) fn is_other(self) -> bool {
        self.text_index() == 0
    }

    /// The name as a number, for storing outside Rust.
    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// The reverse of [`Name::to_bits`]. Any other number records as some other name or `other`.
    pub fn from_bits(bits: u32) -> Name {
        Name(bits)
    }

    fn text_index(self) -> usize {
        (self.0 >> KIND_BITS) as usize
    }
}

/// Where a name's text came from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Code,
    RunTime,
}

pub(crate) struct Names {
    texts: Vec<Arc<str>>,
    // Keyed by the program's text, so with the hasher that resists collisions.
    known: HashMap<Arc<str>, Name>,
    run_time: usize,
    stages: Vec<String>,
}

impl Names {
    pub fn new(stages: Vec<String>) -> Self {
        let texts: Vec<Arc<str>> = vec![OTHER.into(), "".into()];
        let known = HashMap::from([(texts[0].clone(), Name::OTHER)]);
        Self { texts, known, run_time: 0, stages }
    }

    /// An event, unless the settings make it a stage.
    pub fn intern(&mut self, text: &str, source: Source) -> Name {
        let text = limits::cut(text);
        if let Some(&name) = self.known.get(text) {
            return name;
        }
        let is_stage = self.stages.iter().any(|stage| stage == text);
        if source == Source::RunTime && !is_stage {
            if self.run_time == limits::RUN_TIME_NAMES {
                return Name::OTHER;
            }
            self.run_time += 1;
        }
        let kind = if is_stage { Kind::Stage } else { Kind::Event };
        let name = Name((self.texts.len() as u32) << KIND_BITS).with_kind(kind);
        let text = Arc::<str>::from(text);
        self.texts.push(text.clone());
        self.known.insert(text, name);
        name
    }

    /// The names that the settings make stages, and that none of `regions` has.
    pub fn unmatched_stages(&self, regions: &[Region]) -> Vec<String> {
        let is_unmatched = |&name: &&String| regions.iter().all(|region| region.name != *name);
        self.stages.iter().filter(is_unmatched).cloned().collect()
    }

    /// The same on every rank.
    pub fn hash(&self, name: Name) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(self.text(name))
    }

    pub fn text(&self, name: Name) -> &Arc<str> {
        self.texts.get(name.text_index()).unwrap_or(&self.texts[0])
    }
}
