module terms
  implicit none
  integer, parameter :: n = 100
contains
  pure integer function term(i)
    integer, intent(in) :: i
    !$omp declare target
    term = i - 1
  end function
end module
