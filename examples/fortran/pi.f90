! Integrates 4 / (1 + x^2) on any number of ranks, on finer and finer grids.
!
!     mpifort $(pkg-config --variable=fortran_module stagelog) pi.f90 \
!         $(pkg-config --libs stagelog) -o pi
!     mpirun -n 4 ./pi
program pi
    use, intrinsic :: iso_fortran_env, only: real64
    use mpi
    use stagelog
    implicit none
    integer(stagelog_id) :: refine, midpoints
    integer :: error, rank, ranks, level
    real(real64) :: own, total

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    refine = stagelog_stage("refine")
    midpoints = stagelog_event("midpoints")

    do level = 1, 10
        call stagelog_begin(refine)
        call stagelog_begin(midpoints)
        own = part(120000*level)
        call stagelog_end(midpoints)
        call MPI_Allreduce(own, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
        call stagelog_value("error", abs(total - acos(-1.0_real64)))
        call stagelog_end(refine)
    end do
    if (rank == 0) print "(a, f8.6)", "pi = ", total
    call MPI_Finalize(error)

contains

    ! This rank's share of the sum over that many intervals.
    real(real64) function part(intervals)
        integer, intent(in) :: intervals
        integer :: interval

        part = 0
        do interval = rank + 1, intervals, ranks
            part = part + 4/(1 + ((interval - 0.5_real64)/intervals)**2)
        end do
        part = part/intervals
        call stagelog_flops(6*((intervals - rank - 1)/ranks + 1))
    end function part

end program pi
