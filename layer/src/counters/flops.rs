//! Which raw events count floating-point operations on which processor.

use std::path::Path;

use super::pmu::text_of;

/// Which operations to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Any,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    Intel { family: u32, model: u32 },
    Amd { family: u32, model: u32 },
    Arm { part: u32, vector_bits: u32 },
    Unknown,
}

/// Models of family 6 that have FP_ARITH_INST_RETIRED: the large cores from Broadwell on.
const INTEL_MODELS: &[u32] = &[
    0x3d, 0x47, 0x4f, 0x56, 0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6, 0x66, 0x6a, 0x6c, 0x7d, 0x7e,
    0xa7, 0x8c, 0x8d, 0x8f, 0xcf, 0xad, 0xae, 0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac,
];
const SIERRA_FOREST: u32 = 0xaf;
/// Neoverse V1, N2 and V2.
const ARM_PARTS: &[u32] = &[0xd40, 0xd49, 0xd4f];

impl Processor {
    pub fn of(sysfs: &Path) -> Self {
        let cpus = sysfs.join("devices/system/cpu");
        Self::x86(&cpus).or_else(|| Self::arm(&cpus)).unwrap_or(Self::Unknown)
    }

    /// From `cpu:type:x86,ven0002fam001Amod0002:feature:…`.
    fn x86(cpus: &Path) -> Option<Self> {
        let alias = text_of(cpus.join("modalias"))?;
        let field = |name| u32::from_str_radix(alias.split_once(name)?.1.get(..4)?, 16).ok();
        let (family, model) = (field("fam")?, field("mod")?);
        match field("ven")? {
            0 => Some(Self::Intel { family, model }),
            2 => Some(Self::Amd { family, model }),
            _ => None,
        }
    }

    fn arm(cpus: &Path) -> Option<Self> {
        let id = text_of(cpus.join("cpu0/regs/identification/midr_el1"))?;
        let id = u32::from_str_radix(id.trim_start_matches("0x"), 16).ok()?;
        let bytes = text_of("/proc/sys/abi/sve_default_vector_length");
        let vector_bits = 8 * bytes.and_then(|bytes| bytes.parse().ok()).unwrap_or(16);
        (id >> 24 == 0x41).then_some(Self::Arm { part: id >> 4 & 0xfff, vector_bits })
    }

    pub fn is_before_zen_4(self) -> bool {
        matches!(self, Self::Amd { family: 0x17, .. } | Self::Amd { family: 0x19, model: ..0x10 | 0x20..0x60 })
    }

    /// Raw codes, each with the operations that one count stands for.
    pub fn flop_events(self, precision: Precision) -> Option<Vec<(u64, f64)>> {
        match (self, precision) {
            (Self::Intel { family: 6, model }, _) if INTEL_MODELS.contains(&model) => {
                let masks: &[(u64, f64)] = match precision {
                    Precision::Double => &[(0x01, 1.), (0x04, 2.), (0x10, 4.), (0x40, 8.)],
                    Precision::Single => &[(0x02, 1.), (0x08, 4.), (0x20, 8.), (0x80, 16.)],
                    Precision::Any => {
                        &[(0x03, 1.), (0x04, 2.), (0x18, 4.), (0x60, 8.), (0x80, 16.)]
                    }
                };
                Some(masks.iter().map(|&(mask, weight)| (mask << 8 | 0xc7, weight)).collect())
            }
            (Self::Intel { family: 6, model: SIERRA_FOREST }, Precision::Any) => {
                Some(vec![(0x03c8, 1.)])
            }
            (Self::Amd { family, model }, Precision::Any) => {
                let mask = match (family, model) {
                    (0x17, ..0x30) => 0xff,
                    (0x19, _) if !self.is_before_zen_4() => 0x1f,
                    (0x17 | 0x19 | 0x1a, _) => 0x0f,
                    _ => return None,
                };
                Some(vec![(mask << 8 | 0x03, 1.)])
            }
            (Self::Arm { part, vector_bits }, Precision::Any) if ARM_PARTS.contains(&part) => {
                Some(vec![(0x80c1, 1.), (0x80c0, f64::from(vector_bits) / 128.)])
            }
            _ => None,
        }
    }
}
