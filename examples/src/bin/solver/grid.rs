//! The periodic unit square, cut into a band of rows for each rank. All communication is here.

use std::ops::Range;

use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use tracing::{info_span, instrument};

/// A value for each of this rank's cells, row by row, inside a halo one cell wide.
pub type Field = Vec<f64>;

pub struct Grid<'a> {
    world: &'a SimpleCommunicator,
    /// Cells along each side of the square.
    size: usize,
    /// This rank's rows of the square.
    band: Range<usize>,
    /// The distance in a field from a cell to the one above it.
    pub stride: usize,
    /// The side of a cell.
    pub spacing: f64,
}

impl<'a> Grid<'a> {
    /// Deals out the rows in proportion to each rank's share.
    pub fn new(
        world: &'a SimpleCommunicator,
        size: usize,
        shares: &[usize],
    ) -> Result<Self, &'static str> {
        let total: usize = shares.iter().sum();
        if total > size || shares.contains(&0) {
            return Err("a rank would get no rows: raise --size, or change --overload");
        }
        let first_row = |rank: usize| size * shares[..rank].iter().sum::<usize>() / total;
        let rank = world.rank() as usize;
        let band = first_row(rank)..first_row(rank + 1);
        Ok(Self { world, size, band, stride: size + 2, spacing: 1.0 / size as f64 })
    }

    /// The indices of this rank's cells, a row at a time.
    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        (1..=self.band.len()).map(|row| row * self.stride + 1..(row + 1) * self.stride - 1)
    }

    pub fn zeros(&self) -> Field {
        vec![0.0; (self.band.len() + 2) * self.stride]
    }

    /// The field `along_x(x) * along_y(y)`.
    pub fn product(&self, along_x: impl Fn(f64) -> f64, along_y: impl Fn(f64) -> f64) -> Field {
        let centre = |cell: usize| (cell as f64 + 0.5) * self.spacing;
        let columns: Vec<f64> = (0..self.size).map(centre).map(along_x).collect();
        let mut field = self.zeros();
        for (row, y) in self.rows().zip(self.band.clone().map(centre)) {
            let height = along_y(y);
            row.zip(&columns).for_each(|(i, column)| field[i] = column * height);
        }
        field
    }

    /// Counts a pass over this rank's cells, from the flops and the doubles read or written in each.
    pub fn count_work(&self, flops: u64, doubles: u64) {
        let cells = (self.band.len() * self.size) as u64;
        stagelog::flops(flops * cells);
        stagelog::bytes(8 * doubles * cells);
    }

    /// Fills the halo. A rank waits here only for its two neighbours, hence `"peer"`.
    #[instrument(skip_all, fields(stagelog.wait = "peer"))]
    pub fn halo(&self, field: &mut Field) {
        for row in self.rows() {
            field[row.start - 1] = field[row.end - 1];
            field[row.end] = field[row.start];
        }
        let neighbour = |offset: mpi::Rank| {
            self.world.process_at_rank((self.world.rank() + offset).rem_euclid(self.world.size()))
        };
        let (below, above) = (neighbour(-1), neighbour(1));
        let (bottom, rest) = field.split_at_mut(self.stride);
        let (own, top) = rest.split_at_mut(rest.len() - self.stride);
        send_receive_into(&own[..self.stride], &below, top, &above);
        send_receive_into(&own[own.len() - self.stride..], &above, bottom, &below);
    }

    /// The inner product over the whole square.
    #[instrument(skip_all)]
    pub fn dot(&self, a: &Field, b: &Field) -> f64 {
        self.count_work(2, if std::ptr::eq(a, b) { 1 } else { 2 });
        let local: f64 = self.rows().flatten().map(|i| a[i] * b[i]).sum();

        // No rank leaves before all have arrived, hence `"all"`.
        let _wait = info_span!("allreduce", stagelog.wait = "all").entered();
        let mut sum = 0.0;
        self.world.all_reduce_into(&local, &mut sum, SystemOperation::sum());
        sum
    }
}
