//! One figure over ranks.

use serde::{Serialize, Serializer};

/// One figure over ranks. What a source cannot give is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spread {
    /// Over all ranks that measured it.
    #[serde(serialize_with = "plainly")]
    pub sum: Option<f64>,
    /// The sum over the number of those ranks; also a source's lone figure.
    #[serde(serialize_with = "plainly")]
    pub mean: Option<f64>,
    /// The least of any rank.
    #[serde(serialize_with = "plainly")]
    pub min: Option<f64>,
    /// The most of any rank.
    #[serde(serialize_with = "plainly")]
    pub max: Option<f64>,
    /// The first rank that has the maximum.
    pub max_rank: Option<u32>,
}

impl Spread {
    /// The spread of each rank's figure. Ranks must come in order.
    pub fn of(figures: impl IntoIterator<Item = (u32, f64)>) -> Self {
        let mut tally = Tally::default();
        figures.into_iter().for_each(|(rank, figure)| tally.add(rank, figure));
        tally.over(tally.ranks)
    }

    /// The mean; from a log that prints only the maximum, that.
    pub fn mean_or_max(&self) -> Option<f64> {
        self.mean.or(self.max)
    }
}

/// Writes a whole number without a fraction, so that a script may read a count as an integer.
fn plainly<S: Serializer>(figure: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match *figure {
        Some(whole) if whole.fract() == 0.0 && whole.abs() < i64::MAX as f64 => {
            serializer.serialize_i64(whole as i64)
        }
        _ => figure.serialize(serializer),
    }
}

/// A [`Spread`] in the making. Each rank adds at most once, in order.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    sum: f64,
    min: f64,
    max: f64,
    max_rank: u32,
    /// How many have added.
    pub ranks: u32,
}

impl Tally {
    /// Takes in one rank's figure.
    pub fn add(&mut self, rank: u32, figure: f64) {
        if self.ranks == 0 || figure > self.max {
            (self.max, self.max_rank) = (figure, rank);
        }
        if self.ranks == 0 || figure < self.min {
            self.min = figure;
        }
        self.sum += figure;
        self.ranks += 1;
    }

    /// The spread over `ranks` ranks, of which those that added nothing count as zero.
    pub fn over(&self, ranks: u32) -> Spread {
        self.in_units(ranks, 1.0)
    }

    /// As [`Self::over`], for a tally of nanoseconds.
    pub fn seconds_over(&self, ranks: u32) -> Spread {
        self.in_units(ranks, 1e9)
    }

    fn in_units(&self, ranks: u32, unit: f64) -> Spread {
        if ranks == 0 {
            return Spread::default();
        }
        let min = if self.ranks < ranks { 0.0 } else { self.min };
        Spread {
            sum: Some(self.sum / unit),
            // Rounding must not put the mean of equal figures beside them.
            mean: Some((self.sum / f64::from(ranks)).max(min).min(self.max) / unit),
            min: Some(min / unit),
            max: Some(self.max / unit),
            max_rank: (self.ranks > 0).then_some(self.max_rank),
        }
    }
}
