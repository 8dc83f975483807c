! The textbook product on assumed-shape arrays, with no data region. C's matrices are these ones' transposes.
include 'workload.inc'

module products
  use workload
  implicit none
contains
  subroutine multiply(a, b, c)
    real(sp), intent(in) :: a(:, :), b(:, :)
    real(sp), intent(inout) :: c(:, :)
    integer :: i, j, k
    !$omp target teams distribute parallel do collapse(2)
    do j = 1, size(c, 2)
      do i = 1, size(c, 1)
        do k = 1, size(a, 2)
          c(i, j) = c(i, j) + a(i, k) * b(k, j)
        end do
      end do
    end do
  end subroutine
end module

program product
  use products
  implicit none
  real(sp), allocatable :: a(:, :), b(:, :), c(:, :)
  real(dp) :: start, begin, region, total
  integer :: n, i, j, round

  n = pick(4096, 72)
  call warm_up
  start = now()
  allocate (a(n, n), b(n, n), c(n, n))
  c = 0
  do j = 1, n
    do i = 1, n
      a(i, j) = noise((n + j - 1) * n + i - 1)
      b(i, j) = noise((j - 1) * n + i - 1)
    end do
  end do

  !mapped !$omp target enter data map(to: a, b, c)
  !mapped call berth_settle
  begin = now()
  do round = 1, 4
    call multiply(a, b, c)
  end do
  region = now() - begin
  !mapped !$omp target update from(c)
  total = checksum_sp(c, n * n)
  deallocate (a, b, c)
  call report(total, region, now() - start)
end program
