! A contender that begins and ends one event through the Fortran module.
include 'stagelog.f90'
include 'contender.f90'

program fortran_api
    use contender
    use stagelog
    implicit none
    integer(stagelog_id) :: stage, event
    integer(int64) :: calls, done

    stage = stagelog_stage("stage")
    event = stagelog_event("event")
    call stagelog_begin(stage)
    do while (take_order(calls))
        do done = 1, calls
            call stagelog_begin(event)
            call stagelog_end(event)
        end do
    end do
    call stagelog_end(stage)
end program fortran_api
