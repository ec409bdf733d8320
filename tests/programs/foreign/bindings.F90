! The same calls through each of MPI's three Fortran bindings, and Fortran's own I/O.
subroutine add_up(figures)
#if defined(MPI_F08)
    use mpi_f08
#elif defined(MPI_MODULE)
    use mpi
#endif
    implicit none
#if defined(MPIF_H)
    include "mpif.h"
#endif
    double precision, intent(inout) :: figures(10)
    integer :: error, step

    call MPI_Init(error)
    do step = 1, 4
        call MPI_Allreduce(MPI_IN_PLACE, figures, 10, MPI_DOUBLE_PRECISION, MPI_SUM, &
                           MPI_COMM_WORLD, error)
    end do
    call MPI_Finalize(error)
end subroutine add_up

program bindings
    implicit none
    external :: add_up
    double precision :: figures(10)
    integer :: unit

    figures = 1
    call add_up(figures)
    open (newunit=unit, file="figures.dat", access="stream")
    write (unit) figures
    close (unit)
    print "(f4.1)", figures(1)
end program bindings
