! stagelog: stages and events for Fortran 2003 and later. Compile this file with the program, since
! each compiler has its own format of module, and link with `pkg-config --libs stagelog`.
!
!     use stagelog
!     integer(stagelog_id) :: solve
!     solve = stagelog_event("solve")
!     call stagelog_begin(solve)
!     ...
!     call stagelog_end(solve)
!
! Each procedure is the function of that name in stagelog.h. Trailing blanks in a name do not count.
module stagelog
    use, intrinsic :: iso_c_binding, only: c_char, c_double, c_float, c_int, c_int32_t, &
                                           c_int64_t, c_null_char
    implicit none
    private
    public :: stagelog_id, stagelog_stage, stagelog_event, stagelog_begin, stagelog_end
    public :: stagelog_flops, stagelog_bytes, stagelog_value

    ! The kind of an id.
    integer, parameter :: stagelog_id = c_int

    interface
        subroutine stagelog_begin(id) bind(c, name="stagelog_begin")
            import :: stagelog_id
            implicit none
            integer(stagelog_id), value, intent(in) :: id
        end subroutine stagelog_begin

        subroutine stagelog_end(id) bind(c, name="stagelog_end")
            import :: stagelog_id
            implicit none
            integer(stagelog_id), value, intent(in) :: id
        end subroutine stagelog_end

        function c_stage(name) result(id) bind(c, name="stagelog_stage")
            import :: c_char, stagelog_id
            implicit none
            character(kind=c_char), intent(in) :: name(*)
            integer(stagelog_id) :: id
        end function c_stage

        function c_event(name) result(id) bind(c, name="stagelog_event")
            import :: c_char, stagelog_id
            implicit none
            character(kind=c_char), intent(in) :: name(*)
            integer(stagelog_id) :: id
        end function c_event

        subroutine c_value(name, figure) bind(c, name="stagelog_value")
            import :: c_char, c_double
            implicit none
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value, intent(in) :: figure
        end subroutine c_value
    end interface

    interface stagelog_flops
        subroutine c_flops(count) bind(c, name="stagelog_flops")
            import :: c_int64_t
            implicit none
            integer(c_int64_t), value, intent(in) :: count
        end subroutine c_flops
        module procedure flops_int32, flops_double
    end interface stagelog_flops

    interface stagelog_bytes
        subroutine c_bytes(count) bind(c, name="stagelog_bytes")
            import :: c_int64_t
            implicit none
            integer(c_int64_t), value, intent(in) :: count
        end subroutine c_bytes
        module procedure bytes_int32, bytes_double
    end interface stagelog_bytes

    interface stagelog_value
        module procedure value_double, value_float
    end interface stagelog_value

contains

    function stagelog_stage(name) result(id)
        character(len=*), intent(in) :: name
        integer(stagelog_id) :: id
        id = c_stage(trim(name)//c_null_char)
    end function stagelog_stage

    function stagelog_event(name) result(id)
        character(len=*), intent(in) :: name
        integer(stagelog_id) :: id
        id = c_event(trim(name)//c_null_char)
    end function stagelog_event

    subroutine flops_int32(count)
        integer(c_int32_t), intent(in) :: count
        call c_flops(int(count, c_int64_t))
    end subroutine flops_int32

    subroutine flops_double(count)
        real(c_double), intent(in) :: count
        call c_flops(int(count + 0.5_c_double, c_int64_t))
    end subroutine flops_double

    subroutine bytes_int32(count)
        integer(c_int32_t), intent(in) :: count
        call c_bytes(int(count, c_int64_t))
    end subroutine bytes_int32

    subroutine bytes_double(count)
        real(c_double), intent(in) :: count
        call c_bytes(int(count + 0.5_c_double, c_int64_t))
    end subroutine bytes_double

    subroutine value_double(name, figure)
        character(len=*), intent(in) :: name
        real(c_double), intent(in) :: figure
        call c_value(trim(name)//c_null_char, figure)
    end subroutine value_double

    subroutine value_float(name, figure)
        character(len=*), intent(in) :: name
        real(c_float), intent(in) :: figure
        call value_double(name, real(figure, c_double))
    end subroutine value_float

end module stagelog
