! An array with gaps, or an absent argument, stops the program at its construct.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run not --crash %t 2>&1 | FileCheck %s --check-prefix=SHAPE
! RUN: %run not --crash %t section 2>&1 | FileCheck %s --check-prefix=SECTION
! RUN: %run not --crash %t an argument 2>&1 | FileCheck %s --check-prefix=ABSENT
program gaps
  implicit none
  real :: a(6, 6) = 0
  call fill(a(:, 2:3))
  call fill(a(2:3, 4:4))
  call fill(a(2:1, :))
  if (sum(a) /= 14) error stop 'contiguous parts'
  if (command_argument_count() > 1) call fill
  if (command_argument_count() > 0) then
    ! SECTION: gaps.f90:[[#@LINE+1]]): 'a(1:2,1:2)' is not contiguous
    !$omp target update to(a(1:2, 1:2))
  end if
  call fill(a(2:3, 2:3))
contains
  subroutine fill(part)
    ! ABSENT: 'part' is absent
    real, intent(out), optional :: part(:, :)
    ! SHAPE: 'part' is not contiguous
    !$omp target
    part = 1
    !$omp end target
  end subroutine
end program
