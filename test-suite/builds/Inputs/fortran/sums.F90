module sums
  use terms
  implicit none
contains
  integer function total()
    integer :: i, s
    s = 0
#ifdef _OPENMP
    !$omp target teams distribute parallel do reduction(+: s)
    do i = 1, n
#else
    do concurrent (i = 1:n) reduce(+: s)
#endif
      s = s + term(i)
    end do
    total = s
  end function
end module
