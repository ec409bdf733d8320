! The loop of a contender in Fortran. src/calls/contender.rs has the protocol.
module contender
    use, intrinsic :: iso_fortran_env, only: int64, output_unit, real64
    implicit none
    private
    public :: int64, real64, take_order

    real(real64) :: answered_at = -1

contains

    ! Answers the last order, and reads the next one's number of calls. False at the input's end.
    logical function take_order(calls)
        integer(int64), intent(out) :: calls
        real(real64) :: now
        integer :: status
        call cpu_time(now)
        if (answered_at >= 0) write (output_unit, '(i0)') int((now - answered_at)*1e9_real64, int64)
        flush (output_unit)
        answered_at = now
        read (*, *, iostat=status) calls
        take_order = status == 0
    end function take_order

end module contender
