! `stop`, `error stop` and output that a GPU lacks end the program with a message.
! REQUIRES: gpu
! RUN: %build %fc -O2 %s -o %t
! RUN: %run not %t 2>&1 | FileCheck %s --check-prefix=STOP
! RUN: %run not %t 1 2>&1 | FileCheck %s --check-prefix=ERROR
! RUN: %run not %t 1 2 2>&1 | FileCheck %s --check-prefix=UNIT
! RUN: %run not %t 1 2 3 2>&1 | FileCheck %s --check-prefix=FORMAT
program stops
  implicit none
  integer :: which
  which = command_argument_count()
  !$omp target
  ! STOP: stop: {{.*}}a kernel cannot go on from here
  if (which == 0) stop
  ! ERROR: error stop: {{.*}}no way on
  if (which == 1) error stop 'no way on'
  ! UNIT: stops.f90:[[#@LINE+1]]: {{.*}}only to the standard output
  if (which == 2) write (10, *) which
  ! FORMAT: stops.f90:[[#@LINE+1]]: {{.*}}format may have only
  if (which == 3) print '(z8)', which
  !$omp end target
end program
