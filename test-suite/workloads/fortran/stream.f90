! A triad and a dot product on a module's arrays, with no data region.
include 'workload.inc'

module vectors
  use workload
  implicit none
  real(dp), allocatable :: a(:), b(:), c(:)
contains
  subroutine triad(scale)
    integer, intent(in) :: scale
    integer :: i
    !$omp target teams distribute parallel do
    do i = 1, size(a)
      a(i) = b(i) + scale * c(i)
    end do
  end subroutine

  subroutine add_dot(total)
    real(dp), intent(inout) :: total
    integer :: i
    !$omp target teams distribute parallel do reduction(+: total)
    do i = 1, size(a)
      total = total + a(i) * b(i)
    end do
  end subroutine
end module

program stream
  use vectors
  implicit none
  real(dp) :: start, begin, region, total
  integer :: n, i, round

  n = pick(2**26, 2**14)
  call warm_up
  start = now()
  allocate (a(n), b(n), c(n))
  do i = 1, n
    b(i) = noise(i - 1)
    c(i) = noise(n + i - 1)
  end do

  !mapped !$omp target enter data map(to: b, c) map(alloc: a)
  !mapped call berth_settle
  begin = now()
  total = 0
  do round = 0, 49
    call triad(round)
    call add_dot(total)
  end do
  region = now() - begin
  deallocate (a, b, c)
  call report(total, region, now() - start)
end program
