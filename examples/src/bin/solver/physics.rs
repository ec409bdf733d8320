//! The two stages. Each carries a field along explicitly, then diffuses it implicitly.

use tracing::instrument;

use crate::cg::solve;
use crate::exact::{Blob, DRIFT, Errors, mass_error, shape_error};
use crate::grid::{Field, Grid};

const TIME_STEP: f64 = 0.002;
const VORTEX: Blob = Blob { height: 0.05, width: 0.08, diffusivity: 0.02 };
const DYE: Blob = Blob { height: 1.0, width: 0.06, diffusivity: 0.004 };

/// Along x and along y.
type Velocity = [Field; 2];

pub struct State {
    /// The vortex's stream function.
    vortex: Field,
    dye: Field,
    drift: Velocity,
    /// The drift plus the vortex's swirl.
    velocity: Velocity,
}

impl State {
    pub fn new(grid: &Grid) -> Self {
        let drift = DRIFT.map(|speed| grid.product(|_| speed, |_| 1.0));
        Self {
            vortex: VORTEX.at(grid, 0.0),
            dye: DYE.at(grid, 0.0),
            velocity: drift.clone(),
            drift,
        }
    }

    /// A step of Oseen's equations for slow, viscous flow in a stream.
    pub fn flow(&mut self, grid: &Grid) {
        advect(grid, &self.drift, &mut self.vortex);
        solve(grid, VORTEX.diffusivity * TIME_STEP, &mut self.vortex);
        curl(grid, &mut self.vortex, &mut self.velocity);
    }

    /// A step of the advection and diffusion of the dye.
    pub fn transport(&mut self, grid: &Grid) {
        advect(grid, &self.velocity, &mut self.dye);
        solve(grid, DYE.diffusivity * TIME_STEP, &mut self.dye);
    }

    #[instrument(name = "check", skip_all, fields(stagelog.stage = true))]
    pub fn errors(&self, grid: &Grid, steps: u32) -> Errors {
        let [vortex, dye] = [VORTEX, DYE].map(|blob| blob.at(grid, f64::from(steps) * TIME_STEP));
        Errors {
            flow: shape_error(grid, &self.vortex, &vortex),
            dye: shape_error(grid, &self.dye, &dye),
            mass: mass_error(grid, &self.dye, &dye),
        }
    }
}

/// Central differences of fluxes, so that what leaves one cell enters another.
#[instrument(skip_all)]
fn advect(grid: &Grid, velocity: &Velocity, field: &mut Field) {
    let [along_x, along_y] = velocity.each_ref().map(|speed| {
        let mut flux = grid.zeros();
        grid.count_work(1, 3);
        grid.rows().flatten().for_each(|i| flux[i] = speed[i] * field[i]);
        grid.halo(&mut flux);
        flux
    });
    grid.count_work(5, 4);
    let (factor, up) = (0.5 * TIME_STEP / grid.spacing, grid.stride);
    for i in grid.rows().flatten() {
        field[i] -= factor * (along_x[i + 1] - along_x[i - 1] + along_y[i + up] - along_y[i - up]);
    }
}

/// The velocity that a stream function gives, on top of the drift.
#[instrument(skip_all)]
fn curl(grid: &Grid, stream: &mut Field, [along_x, along_y]: &mut Velocity) {
    grid.halo(stream);
    grid.count_work(6, 3);
    let (factor, up) = (0.5 / grid.spacing, grid.stride);
    for i in grid.rows().flatten() {
        along_x[i] = DRIFT[0] + factor * (stream[i + up] - stream[i - up]);
        along_y[i] = DRIFT[1] - factor * (stream[i + 1] - stream[i - 1]);
    }
}
