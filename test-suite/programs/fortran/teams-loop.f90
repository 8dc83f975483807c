! `teams loop` may have `cycle`, and may reduce an array.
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
end program
