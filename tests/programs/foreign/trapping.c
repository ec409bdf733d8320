/* Traps floating-point faults, as many solvers do, and then gives stagelog every kind of work. */
#define _GNU_SOURCE
#include <fenv.h>
#include <mpi.h>
#include <stagelog.h>
#include <unistd.h>

enum { FAULTS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

int main(int argc, char **argv) {
    feenableexcept(FAULTS);
    const stagelog_id step = stagelog_stage("step"), work = stagelog_event("work");
    fedisableexcept(FAULTS);
    MPI_Init(&argc, &argv);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FAULTS);
    for (int times = 0, found; times < 2000; times++) {
        stagelog_begin(step);
        stagelog_begin(work);
        usleep(times % 100 == 0 ? 2000 : 0);
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        stagelog_end(work);
        MPI_Barrier(MPI_COMM_WORLD);
        stagelog_end(step);
    }
    return fetestexcept(FAULTS) || fegetexcept() != FAULTS || MPI_Finalize();
}
