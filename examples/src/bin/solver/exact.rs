//! The known answer.
//!
//! A Gaussian that drifts and diffuses stays a Gaussian. The dye is centred on the vortex, so the
//! swirl only turns it about its own centre.

use std::fmt;

use crate::cg::combine;
use crate::grid::{Field, Grid};

/// The speed of the stream, along x and along y.
pub const DRIFT: [f64; 2] = [0.3, 0.2];

/// A Gaussian that starts in the middle of the square.
pub struct Blob {
    pub height: f64,
    pub width: f64,
    pub diffusivity: f64,
}

impl Blob {
    pub fn at(&self, grid: &Grid, time: f64) -> Field {
        let width = (self.width.powi(2) + 2.0 * self.diffusivity * time).sqrt();
        // The square is periodic, so the blob's images count too.
        let reach = (8.0 * width).ceil() as i32;
        let profile = |position: f64, drift: f64| {
            let offset = position - (0.5 + drift * time).fract();
            let image = |shift: i32| (-0.5 * ((offset + f64::from(shift)) / width).powi(2)).exp();
            (-reach..=reach).map(image).sum::<f64>() * self.width / width
        };
        grid.product(|x| self.height * profile(x, DRIFT[0]), |y| profile(y, DRIFT[1]))
    }
}

/// How far the result is from the exact one, each as a fraction of that.
pub struct Errors {
    pub flow: f64,
    pub dye: f64,
    pub mass: f64,
}

impl Errors {
    /// The scheme is of first order in time and of second in space, and it conserves mass.
    pub fn are_acceptable(&self, grid: &Grid) -> bool {
        let bound = 0.02 + 80.0 * grid.spacing.powi(2);
        self.flow < bound && self.dye < bound && self.mass < 1e-6
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [flow, dye, mass] = [self.flow, self.dye, self.mass].map(|error| 100.0 * error);
        write!(formatter, "error against the exact solution: ")?;
        write!(formatter, "flow {flow:.4}%, dye {dye:.4}%, mass of dye {mass:.4}%")
    }
}

/// The relative error in the 2-norm.
pub fn shape_error(grid: &Grid, field: &Field, exact: &Field) -> f64 {
    let mut difference = field.clone();
    combine(grid, &mut difference, 1.0, -1.0, exact);
    (grid.dot(&difference, &difference) / grid.dot(exact, exact)).sqrt()
}

/// The relative error in the integral.
pub fn mass_error(grid: &Grid, field: &Field, exact: &Field) -> f64 {
    let ones = grid.product(|_| 1.0, |_| 1.0);
    (grid.dot(field, &ones) / grid.dot(exact, &ones) - 1.0).abs()
}
