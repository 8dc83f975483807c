! A stencil with its loops in row order, so that neighbouring threads are a whole column apart. It has no data region.
include 'workload.inc'

module fields
  use workload
  implicit none

  type field
    integer :: n
    real(sp), allocatable :: at(:, :)
  end type

contains

  subroutine smooth(in, out)
    type(field), intent(in) :: in
    type(field), intent(inout) :: out
    integer :: x, y
    !$omp target teams distribute parallel do collapse(2)
    do x = 2, in%n - 1
      do y = 2, in%n - 1
        out%at(x, y) = 0.2 * (in%at(x, y) + in%at(x - 1, y) + in%at(x + 1, y) + in%at(x, y - 1) + in%at(x, y + 1))
      end do
    end do
  end subroutine
end module

program sweep
  use fields
  implicit none
  type(field) :: a, b
  real(dp) :: start, begin, region, total
  integer :: n, x, y, round

  n = pick(8192, 70)
  call warm_up
  start = now()
  a%n = n
  allocate (a%at(n, n))
  do y = 1, n
    do x = 1, n
      a%at(x, y) = noise((y - 1) * n + x - 1)
    end do
  end do
  b = a

  !mapped !$omp target enter data map(to: a, a%at, b, b%at)
  !mapped call berth_settle
  begin = now()
  do round = 1, 50
    call smooth(a, b)
    call smooth(b, a)
  end do
  region = now() - begin
  !mapped !$omp target update from(a%at)
  total = checksum_sp(a%at, n * n)
  deallocate (a%at, b%at)
  call report(total, region, now() - start)
end program
