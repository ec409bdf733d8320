/* Rank 1 is late for each sum. Then: late [abort | fail | hang | handle | child | poll]. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void on_term(int signal) {
    (void)signal;
    _exit(write(STDOUT_FILENO, "handled\n", 8) == 8 ? 7 : 1);
}

int main(int argc, char **argv) {
    const char *ending = argc > 1 ? argv[1] : "";
    int rank, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(ending, "handle") == 0) {
        signal(SIGTERM, on_term);
    }
    /* Neither of these holds all ranks, so neither may end a lap. */
    for (int extra = 0; extra < rank; extra++) {
        MPI_Barrier(MPI_COMM_SELF);
    }
    for (int step = 0; step < 20; step++) {
        const struct timespec work = {0, rank == 1 ? 40000000 : 1000000};
        nanosleep(&work, NULL);
        MPI_Allreduce(&rank, &sum, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    for (double end = MPI_Wtime() + 1; strcmp(ending, "poll") == 0 && MPI_Wtime() < end;) {
        for (int poll = 0; poll < 1000; poll++) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &sum, MPI_STATUS_IGNORE);
        }
    }
    if (strcmp(ending, "child") == 0 && system("echo child >child.$$; cat child.$$") != 0) {
        return 1;
    }
    if (rank == 0 && strcmp(ending, "abort") == 0) {
        MPI_Abort(MPI_COMM_WORLD, 9);
    }
    if (rank == 0 && strcmp(ending, "fail") == 0) {
        MPI_Send(&sum, 1, MPI_INT, 1000, 0, MPI_COMM_WORLD);
    }
    if (strcmp(ending, "hang") == 0 || strcmp(ending, "handle") == 0) {
        puts("waiting");
        fflush(stdout);
        for (;;) {
            pause();
        }
    }
    return MPI_Finalize();
}
