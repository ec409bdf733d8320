//! Conjugate gradients for an implicit step of diffusion.

use tracing::instrument;

use crate::grid::{Field, Grid};

/// The residual to reach, relative to the right-hand side.
const TOLERANCE: f64 = 1e-9;

/// Replaces `b` by the `x` for which `(1 - weight ∇²) x = b`, starting from `x = b`.
#[instrument(skip_all)]
pub fn solve(grid: &Grid, weight: f64, x: &mut Field) {
    let scale = grid.dot(x, x);
    let mut product = grid.zeros();
    apply(grid, weight, x, &mut product);
    let mut residual = x.clone();
    combine(grid, &mut residual, 1.0, -1.0, &product);
    let mut direction = residual.clone();
    let mut squared = grid.dot(&residual, &residual);

    while squared > TOLERANCE * TOLERANCE * scale {
        apply(grid, weight, &mut direction, &mut product);
        let length = squared / grid.dot(&direction, &product);
        combine(grid, x, 1.0, length, &direction);
        combine(grid, &mut residual, 1.0, -length, &product);
        let previous = std::mem::replace(&mut squared, grid.dot(&residual, &residual));
        combine(grid, &mut direction, squared / previous, 1.0, &residual);
    }
    stagelog::value("residual", (squared / scale).sqrt());
}

/// `result = (1 - weight ∇²) x`, by the five-point stencil.
#[instrument(name = "matvec", skip_all)]
fn apply(grid: &Grid, weight: f64, x: &mut Field, result: &mut Field) {
    grid.halo(x);
    grid.count_work(6, 2);
    let side = weight / (grid.spacing * grid.spacing);
    let centre = 1.0 + 4.0 * side;
    let up = grid.stride;
    for row in grid.rows() {
        for i in row {
            result[i] = centre * x[i] - side * (x[i - 1] + x[i + 1] + x[i - up] + x[i + up]);
        }
    }
}

/// `y = a y + b x`.
#[instrument(name = "axpby", skip_all)]
pub fn combine(grid: &Grid, y: &mut Field, a: f64, b: f64, x: &Field) {
    grid.count_work(3, 3);
    for row in grid.rows() {
        for (y, x) in y[row.clone()].iter_mut().zip(&x[row]) {
            *y = a * *y + b * x;
        }
    }
}
