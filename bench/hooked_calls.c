/* A contender of one rank, which knows nothing of stagelog. An order ends with the call to make. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#include "contender.h"

static FILE *file;
static MPI_Comm duplicate;
static MPI_Request pending;

#define REPEAT(name, stride, body)                                                                 \
    if (strcmp(rest, " " name "\n") == 0) {                                                        \
        for (long long call = 0; call < calls; call += stride) {                                   \
            body;                                                                                  \
        }                                                                                          \
        return;                                                                                    \
    }

static void work(long long calls, const char *rest) {
    const MPI_Comm world = MPI_COMM_WORLD;
    double sent = 1, got = 0;
    MPI_Request both[2];
    int done;
    rewind(file);
    REPEAT("MPI_Irecv, MPI_Isend, MPI_Waitall", 3,
           MPI_Irecv(&got, 1, MPI_DOUBLE, 0, 0, world, &both[0]);
           MPI_Isend(&sent, 1, MPI_DOUBLE, 0, 0, world, &both[1]);
           MPI_Waitall(2, both, MPI_STATUSES_IGNORE))
    REPEAT("MPI_Sendrecv", 1,
           MPI_Sendrecv(&sent, 1, MPI_DOUBLE, 0, 0, &got, 1, MPI_DOUBLE, 0, 0, world,
                        MPI_STATUS_IGNORE))
    REPEAT("MPI_Allreduce, world", 1, MPI_Allreduce(&sent, &got, 1, MPI_DOUBLE, MPI_SUM, world))
    REPEAT("MPI_Allreduce, duplicate", 1,
           MPI_Allreduce(&sent, &got, 1, MPI_DOUBLE, MPI_SUM, duplicate))
    REPEAT("MPI_Test", 1, MPI_Test(&pending, &done, MPI_STATUS_IGNORE))
    REPEAT("pwrite", 1, done = (int)pwrite(fileno(file), &sent, sizeof sent, 0))
    REPEAT("fprintf", 1, fprintf(file, "%lld\n", call))
    REPEAT("fwrite", 1, fwrite(&sent, sizeof sent, 1, file))
    REPEAT("fputc", 1, fputc('x', file))
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    int nothing = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicate);
    MPI_Irecv(&nothing, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &pending);
    file = tmpfile();
    take_orders(work);
    MPI_Cancel(&pending);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
