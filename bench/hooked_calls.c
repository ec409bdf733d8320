/* A contender of one rank, which knows nothing of stagelog. An order ends with the call to make. */
#include <mpi.h>
#include <unistd.h>

#include "contender.h"

static FILE *file, *zeros;
static MPI_Comm duplicate;
static MPI_Request pending, persistent[2];
static MPI_Win window;

static void work(long long calls, const char *rest) {
    const MPI_Comm world = MPI_COMM_WORLD;
    double sent = 1, got = 0;
    const int zero = 0, one = 1;
    MPI_Request both[2];
    int done;
    rewind(file);
    rewind(zeros);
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
    REPEAT("MPI_Barrier", 1, MPI_Barrier(world))
    REPEAT("MPI_Bcast", 1, MPI_Bcast(&sent, 1, MPI_DOUBLE, 0, world))
    REPEAT("MPI_Allgather", 1, MPI_Allgather(&sent, 1, MPI_DOUBLE, &got, 1, MPI_DOUBLE, world))
    REPEAT("MPI_Alltoallv", 1,
           MPI_Alltoallv(&sent, &one, &zero, MPI_DOUBLE, &got, &one, &zero, MPI_DOUBLE, world))
    REPEAT("MPI_Startall, MPI_Waitall", 2, MPI_Startall(2, persistent);
           MPI_Waitall(2, persistent, MPI_STATUSES_IGNORE))
    REPEAT("MPI_Put, MPI_Win_fence", 2, MPI_Put(&sent, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
           MPI_Win_fence(0, window))
    REPEAT("MPI_Test", 1, MPI_Test(&pending, &done, MPI_STATUS_IGNORE))
    REPEAT("pwrite", 1, done = (int)pwrite(fileno(file), &sent, sizeof sent, 0))
    REPEAT("pread", 1, done = (int)pread(fileno(file), &got, sizeof got, 0))
    REPEAT("fread", 1, done = (int)fread(&got, sizeof got, 1, zeros))
    REPEAT("fprintf", 1, fprintf(file, "%lld\n", call))
    REPEAT("fwrite", 1, fwrite(&sent, sizeof sent, 1, file))
    REPEAT("fputc", 1, fputc('x', file))
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    int nothing = 0, sent = 0, got = 0;
    void *exposed;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicate);
    MPI_Irecv(&nothing, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &pending);
    MPI_Recv_init(&got, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, &persistent[0]);
    MPI_Send_init(&sent, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, &persistent[1]);
    MPI_Win_allocate(sizeof(double), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    MPI_Win_fence(0, window);
    file = tmpfile();
    zeros = tmpfile();
    if (file == NULL || zeros == NULL || ftruncate(fileno(zeros), 1 << 30) != 0) {
        return EXIT_FAILURE;
    }
    take_orders(work);
    MPI_Win_free(&window);
    MPI_Cancel(&pending);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
