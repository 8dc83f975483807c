program main
  use iso_c_binding
  implicit none
  interface
    integer(c_int) function part(values, count) bind(c)
      import :: c_int
      integer(c_int) :: values(*)
      integer(c_int), value :: count
    end function
  end interface
  integer(c_int), allocatable :: values(:)

  allocate (values(1000000), source=5)
  if (part(values, size(values)) /= 15) error stop 1
  if (any(values /= 15)) error stop 2
end program
