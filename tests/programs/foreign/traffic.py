"""MPI calls with known sizes through mpi4py, on three ranks."""

from array import array

from mpi4py import MPI


def main() -> None:
    world = MPI.COMM_WORLD
    sent, got = array("d", [world.rank] * 4), array("d", [0] * 6)
    for _ in range(5):
        world.Allreduce(sent, [got, 4])
    assert got[0] == 3
    own = memoryview(sent)[: world.rank + 1]
    world.Allgatherv(own, [got, [1, 2, 3]])
    assert list(got) == [0, 1, 1, 2, 2, 2]
    world.Gatherv(own, [got, [1, 2, 3]] if world.rank == 0 else None)
    if world.rank == 0:
        print("all arrived")


main()
