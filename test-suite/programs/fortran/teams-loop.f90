! `teams loop` may have `cycle`, and may reduce an array. `loop` leaves its index as a serial loop does, and `do` leaves it alone.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %t
program teams_loop
  implicit none
  integer :: bins(0:3) = 1, i
  !$omp target teams loop reduction(+: bins)
  do i = 1, 100
    if (i > 96) cycle
    bins(mod(i, 4)) = bins(mod(i, 4)) + 1
  end do
  !$omp end target teams loop
  if (any(bins /= 25)) error stop 'wrong counts'

  !$omp target map(bins)
  !$omp loop bind(thread)
  do i = 9, 1, -2
    bins(0) = i
  end do
  bins(1) = i
  !$omp end target
  i = 0
  !$omp parallel
  !$omp loop
  do i = 1, 3
  end do
  !$omp do
  do i = 1, 7
  end do
  !$omp end parallel
  if (bins(1) /= -1 .or. i /= 4) error stop 'wrong index'
end program
