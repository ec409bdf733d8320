/* Heat spreading along a rod, on any number of ranks. A sine decays at a known rate.
 *
 *     mpicc heat.c $(pkg-config --cflags --libs stagelog) -lm -o heat
 *     mpirun -n 4 ./heat
 */
#include <math.h>
#include <mpi.h>
#include <stagelog.h>
#include <stdio.h>
#include <string.h>

enum { CELLS = 20000, STEPS = 200 };
static const double RATE = 0.25;

/* This rank's cells, with a neighbour's cell at each end. */
static double heat[CELLS + 2], next[CELLS + 2];

static void exchange(int left, int right) {
    MPI_Sendrecv(&heat[1], 1, MPI_DOUBLE, left, 0, &heat[CELLS + 1], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&heat[CELLS], 1, MPI_DOUBLE, right, 1, &heat[0], 1, MPI_DOUBLE, left, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void diffuse(void) {
    for (int cell = 1; cell <= CELLS; cell++) {
        next[cell] = heat[cell] + RATE * (heat[cell - 1] - 2 * heat[cell] + heat[cell + 1]);
    }
    memcpy(heat, next, sizeof heat);
    stagelog_flops(5 * CELLS);
    stagelog_bytes(4 * sizeof heat);
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const stagelog_id setup = stagelog_stage("setup"), evolve = stagelog_stage("evolve");
    const stagelog_id stencil = stagelog_event("stencil");

    /* A hundred cells to a wave, so every rank has whole waves and the rod is a ring. */
    const double angle = 2 * acos(-1) / 100;
    stagelog_begin(setup);
    for (int cell = 1; cell <= CELLS; cell++) {
        heat[cell] = sin(angle * cell);
    }
    stagelog_end(setup);

    double peak = 0;
    for (int step = 0; step < STEPS; step++) {
        stagelog_begin(evolve);
        exchange((rank + ranks - 1) % ranks, (rank + 1) % ranks);
        stagelog_begin(stencil);
        diffuse();
        stagelog_end(stencil);
        MPI_Allreduce(&heat[25], &peak, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        stagelog_value("peak", peak);
        stagelog_end(evolve);
    }
    if (rank == 0) {
        printf("peak %.6f, exact %.6f\n", peak, pow(1 - 2 * RATE * (1 - cos(angle)), STEPS));
    }
    return MPI_Finalize();
}
