//! Charges each lap's waiting to the ranks that were still working.

use super::grid::Grid;

/// A lap is a rank's lone stall if it costs this many times the rank's next worst.
const LONE: f64 = 3.0;
/// A rank with this share of all the blame is late, if chance would seldom give it that.
const NEARLY_ALL: f64 = 0.8;
const SELDOM: f64 = 0.01;

pub(super) struct Charges {
    /// Weighted and scaled seconds, laid out as [`Grid::works`].
    pub seconds: Vec<f32>,
    /// By lap.
    pub mean_works: Vec<f32>,
}

/// Charges add up to no more than the `measured` waiting.
pub(super) fn charge(grid: &Grid, measured: f64) -> Charges {
    let mut charges = Charges { seconds: vec![0.0; grid.works.len()], mean_works: Vec::new() };
    let mut order = Vec::new();
    // Of ordinary laps, and of stalls.
    let mut totals = [0.0; 2];
    let rows = grid.works.chunks(grid.ranks).zip(charges.seconds.chunks_mut(grid.ranks));
    for (lap, (works, charged)) in grid.laps.iter().zip(rows) {
        // Floats that are not negative sort as their bits do.
        order.clear();
        order.extend(
            works.iter().zip(0..).map(|(work, rank)| u64::from(work.to_bits()) << 32 | rank),
        );
        order.sort_unstable();
        let (mut charge, mut last, mut sum) = (0.0, 0.0, 0.0);
        for (finished, rank) in order.iter().map(|&key| key as u32 as usize).enumerate() {
            let work = f64::from(works[rank]);
            charge += (work - last) * finished as f64 / (grid.ranks - finished) as f64 * lap.weight;
            (charged[rank], last) = (charge as f32, work);
            sum += work;
            totals[usize::from(lap.is_stall)] += charge;
        }
        charges.mean_works.push((sum / grid.ranks as f64) as f32);
    }
    // Neighbours absorb small differences without waiting, but not a stall.
    let for_stalls = totals[1].min(measured);
    let scales = [(measured - for_stalls) / totals[0], for_stalls / totals[1]]
        .map(|scale| scale.min(1.0) as f32);
    for (lap, charged) in grid.laps.iter().zip(charges.seconds.chunks_mut(grid.ranks)) {
        charged.iter_mut().for_each(|charge| *charge *= scales[usize::from(lap.is_stall)]);
    }
    charges
}

/// One rank's charges.
#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    pub seconds: f64,
    squares: f64,
    /// The index of the worst lap, its charge, and the next worst charge.
    worst: (usize, f64, f64),
    /// The index of a lone stall's lap, which is in none of the other figures.
    pub stall: Option<usize>,
}

impl Charges {
    /// By rank.
    pub fn accounts(&self, grid: &Grid) -> Vec<Account> {
        let mut accounts = vec![Account::default(); grid.ranks];
        for (lap, charged) in self.seconds.chunks(grid.ranks).enumerate() {
            for (account, charge) in accounts.iter_mut().zip(charged.iter().map(|&c| f64::from(c)))
            {
                account.seconds += charge;
                account.squares += charge * charge;
                let (at, worst, next) = account.worst;
                account.worst = if charge > worst {
                    (lap, charge, worst)
                } else {
                    (at, worst, next.max(charge))
                };
            }
        }
        for account in &mut accounts {
            let (lap, worst, next) = account.worst;
            if worst > LONE * next && grid.laps[lap].weight < 2.0 {
                account.stall = Some(lap);
                account.seconds = (account.seconds - worst).max(0.0);
                account.squares = (account.squares - worst * worst).max(next * next);
            }
        }
        accounts
    }
}

impl Account {
    /// How many laps its charges are spread over, counting each by its size.
    pub fn laps(&self) -> f64 {
        self.seconds * self.seconds / self.squares
    }

    /// Whether its charges stand out from `total` over `ranks` by more than chance.
    pub fn is_late(&self, total: f64, ranks: usize) -> bool {
        let clear = self.seconds - 3.0 * self.squares.sqrt() > total / ranks as f64;
        // That needs dozens of laps. In a few, chance makes one rank the slowest in all of them
        // once in `ranks` to the power of one lap fewer.
        clear
            || self.seconds >= NEARLY_ALL * total
                && (ranks as f64).powf(1.0 - self.laps()) <= SELDOM
    }
}
