/* Makes each kind of MPI call with known sizes, on three ranks, and checks what arrives. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

enum { RANKS = 3, ITEMS = 100, POLLS = 20000 };

static int rank, left, right;
static double sent[RANKS * ITEMS], got[RANKS * ITEMS];

void exchange_halo(void) {
    MPI_Request requests[2];
    for (int step = 0; step < 5; step++) {
        MPI_Irecv(got, ITEMS, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(sent, ITEMS, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    assert(got[0] == left);
}

static void point_to_point(void) {
    MPI_Send(sent, 10, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Send(sent, 7, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Recv(got, ITEMS, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Status status;
    MPI_Sendrecv(sent, 3, MPI_INT, right, 5, got, ITEMS, MPI_INT, left, 5, MPI_COMM_WORLD, &status);
    assert(status.MPI_SOURCE == left && status.MPI_TAG == 5);
}

/* The second round's requests get the first's handles. */
static void persistent(void) {
    for (int items = 10; items <= 20; items += 10) {
        MPI_Request requests[2];
        MPI_Recv_init(got, items, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[0]);
        MPI_Send_init(sent, items, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
        for (int step = 0; step < 2; step++) {
            MPI_Startall(2, requests);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
    }
}

/* Wherever MPI ignores a datatype, it is null. */
static void collectives(void) {
    const int counts[RANKS] = {1, 2, 3}, places[RANKS] = {0, 10, 20};
    const int mine[RANKS] = {rank + 1, rank + 1, rank + 1};
    MPI_Allreduce(sent, got, 4, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    assert(got[0] == 3);
    MPI_Bcast(got, 6, MPI_DOUBLE, 2, MPI_COMM_WORLD);
    MPI_Allgather(MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, got, 2, MPI_DOUBLE, MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Gatherv(MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, got, counts, places, MPI_DOUBLE, 0,
                    MPI_COMM_WORLD);
        MPI_Scatter(sent, 5, MPI_DOUBLE, MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);
    } else {
        MPI_Gatherv(sent, rank + 1, MPI_DOUBLE, NULL, NULL, NULL, MPI_DATATYPE_NULL, 0,
                    MPI_COMM_WORLD);
        MPI_Scatter(NULL, 9, MPI_DATATYPE_NULL, got, 5, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    MPI_Alltoallv(sent, counts, places, MPI_DOUBLE, got, mine, places, MPI_DOUBLE, MPI_COMM_WORLD);

    MPI_Request request;
    MPI_Iallreduce(sent, got, 8, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    const int size = RANKS, periodic = 1;
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
    MPI_Neighbor_alltoall(sent, 4, MPI_DOUBLE, got, 4, MPI_DOUBLE, ring);
    MPI_Comm_free(&ring);
}

static void one_sided(void) {
    double *shown;
    MPI_Win window;
    MPI_Win_allocate(sizeof got, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &shown, &window);
    MPI_Win_fence(0, window);
    MPI_Put(sent, 12, MPI_DOUBLE, right, 0, 12, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    assert(shown[11] == left);
    MPI_Win_free(&window);
}

static void files(void) {
    MPI_File file;
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    MPI_File_open(MPI_COMM_WORLD, "field.dat", mode, MPI_INFO_NULL, &file);
    const MPI_Offset offset = (MPI_Offset)rank * ITEMS * 8;
    MPI_File_write_at_all(file, offset, sent, ITEMS, MPI_DOUBLE, MPI_STATUS_IGNORE);
    /* Open MPI 5 may return before the rank that writes for all has done so. */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at(file, offset, got, 50, MPI_DOUBLE, MPI_STATUS_IGNORE);
    assert(got[49] == rank);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    left = (rank + RANKS - 1) % RANKS;
    right = (rank + 1) % RANKS;
    for (int item = 0; item < RANKS * ITEMS; item++) {
        sent[item] = rank;
    }
    exchange_halo();
    point_to_point();
    persistent();
    collectives();
    one_sided();
    files();
    MPI_Request nothing = MPI_REQUEST_NULL;
    for (int poll = 0, done; poll < POLLS; poll++) {
        MPI_Test(&nothing, &done, MPI_STATUS_IGNORE);
    }
    if (rank == 0) {
        puts("all arrived");
    }
    return MPI_Finalize();
}
