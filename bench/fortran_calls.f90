! A contender of one rank, which calls MPI_Allreduce from Fortran and knows nothing of stagelog.
include 'contender.f90'

program fortran_calls
    use contender
    use mpi_f08
    implicit none
    integer(int64) :: calls, done
    real(real64) :: sent = 1, got = 0

    call MPI_Init()
    do while (take_order(calls))
        do done = 1, calls
            call MPI_Allreduce(sent, got, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
        end do
    end do
    call MPI_Finalize()
end program fortran_calls
