! Reductions at each level, of scalars of several sizes and of arrays.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %t
! RUN: %run env OMP_TARGET_OFFLOAD=disabled %t
! RUN: %run env BERTH_DISABLE=coalesce %t
program reductions
  implicit none
  integer, parameter :: n = 1000
  real(8), allocatable :: x(:), bins(:)
  real(8) :: total, fixed(4), row, rows(10)
  complex(8) :: z
  integer(2) :: largest
  logical :: is_found
  integer :: i, j
  x = [(real(i, 8), i = 1, n)]

  total = 7; z = 0; largest = 0; is_found = .false.
  !$omp target teams distribute parallel do reduction(+: total, z) reduction(max: largest) reduction(.or.: is_found)
  do i = 1, n
    total = total + x(i)
    z = z + cmplx(1, x(i), 8)
    largest = max(largest, int(mod(i, 777), 2))
    is_found = is_found .or. i == 613
  end do
  if (total /= 500507 .or. z /= (1000, 500500) .or. largest /= 776 .or. .not. is_found) error stop 'grid'

  total = 0
  !$omp target teams distribute parallel do num_teams(3) num_threads(37) schedule(static, 2) reduction(+: total)
  do i = 1, n
    total = total + x(i)
  end do
  !$omp target teams distribute reduction(+: total)
  do i = 1, n
    total = total + x(i)
  end do
  !$omp target parallel do reduction(+: total)
  do i = 1, n
    total = total + x(i)
  end do
  if (total /= 3 * 500500) error stop 'levels'

  total = 0
  !$omp target teams distribute private(row) reduction(+: total)
  do j = 1, 10
    row = 0
    !$omp parallel do reduction(+: row)
    do i = 100 * j - 99, 100 * j
      row = row + x(i)
    end do
    rows(j) = row
    total = total + row
  end do
  if (total /= 500500 .or. any(rows /= [(10000 * j - 4950, j = 1, 10)])) error stop 'nested'

  allocate (bins(0:2), source=1d0)
  fixed = 0
  !$omp target teams distribute parallel do reduction(+: fixed, bins)
  do i = 1, n
    fixed(mod(i, 4) + 1) = fixed(mod(i, 4) + 1) + 0.5d0
    bins(mod(i, 3)) = bins(mod(i, 3)) + 1
  end do
  if (any(fixed /= 125) .or. any(bins /= [334, 335, 334])) error stop 'arrays'
end program
