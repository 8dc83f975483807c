program main
  use sums
  implicit none
  interface
    integer(c_int) function doubled(x) bind(c)
      use iso_c_binding
      integer(c_int), value :: x
    end function
  end interface
  print '(a, i0)', 'twice the sum is ', doubled(total())
end program
