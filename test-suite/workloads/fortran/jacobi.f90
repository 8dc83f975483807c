! Jacobi relaxation on assumed-shape arrays, with no data region.
include 'workload.inc'

module relaxation
  use workload
  implicit none
contains
  real(dp) function relax(u, next) result(change)
    real(dp), intent(in) :: u(:, :)
    real(dp), intent(inout) :: next(:, :)
    integer :: i, j
    change = 0
    !$omp target teams distribute parallel do collapse(2) reduction(+: change)
    do j = 2, size(u, 2) - 1
      do i = 2, size(u, 1) - 1
        next(i, j) = 0.25_dp * (u(i, j - 1) + u(i, j + 1) + u(i - 1, j) + u(i + 1, j))
        change = change + abs(next(i, j) - u(i, j))
      end do
    end do
  end function
end module

program jacobi
  use, intrinsic :: iso_fortran_env, only: error_unit
  use relaxation
  implicit none
  real(dp), allocatable :: u(:, :), next(:, :), old(:, :)
  real(dp) :: start, begin, region, change, total
  integer :: n, i, j, step

  n = pick(2048, 128)
  call warm_up
  start = now()
  allocate (u(n, n), next(n, n))
  do j = 1, n
    do i = 1, n
      u(i, j) = noise((j - 1) * n + i - 1)
    end do
  end do
  next = u

  begin = now()
  do step = 0, 99
    change = relax(u, next)
    call move_alloc(u, old)
    call move_alloc(next, u)
    call move_alloc(old, next)
    if (mod(step, 25) == 0) write (error_unit, '("step ", i0, ": change ", g0.4)') step, change
    if (change <= 1e-9_dp) exit
  end do
  region = now() - begin
  total = checksum_dp(u, n * n) + change
  deallocate (u, next)
  call report(total, region, now() - start)
end program
