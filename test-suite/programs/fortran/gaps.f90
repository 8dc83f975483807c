! A kernel takes arrays with gaps. Where the host could change a gap meanwhile, the program stops at the construct.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %t
! RUN: %run not --crash %t section 2>&1 | FileCheck %s --check-prefix=SECTION
! RUN: %run not --crash %t only from 2>&1 | FileCheck %s --check-prefix=FROM
! RUN: %run not --crash %t in a team 2>&1 | FileCheck %s --check-prefix=TEAM
program gaps
  implicit none
  type pair
    real :: x, y
  end type
  type window
    real, pointer :: row(:)
  end type
  real, target :: a(6, 6) = 0
  type(window) :: view
  type(pair) :: pairs(6) = pair(1, 2)
  integer :: i
  call fill(a(:, 2:3))
  call fill(a(2:3, 4:4))
  call fill(a(2:1, :))
  call fill(a(5:6, 6:4:-2))
  if (sum(a) /= 18 .or. a(5, 5) /= 0) error stop 'sections'

  a = reshape([(i, i = 1, 36)], shape(a))
  call add(a(1, :), a(6, 6:1:-1))
  call add(pairs%y, pairs%x)
  if (a(1, 2) /= 7 + 30 .or. a(2, 2) /= 8 .or. any(pairs%y /= 3)) error stop "arrays in each other's gaps"
  !$omp target data map(a)
  call add(a(2, :), a(3, :))
  if (a(2, 2) /= 8) error stop 'the host has its own copy'
  !$omp end target data
  if (a(2, 2) /= 8 + 9) error stop 'rows of a mapped array'

  view%row => a(4, 6:1:-1)
  !$omp target map(view%row)
  view%row(2) = -1
  !$omp end target
  if (a(4, 5) /= -1) error stop 'a pointer component'

  select case (command_argument_count())
  case (1)
    ! SECTION: gaps.f90:[[#@LINE+1]]): 'a(1:2,1:2)' is not contiguous
    !$omp target update to(a(1:2, 1:2))
  case (2)
    call clear(a(1, :))
  case (3)
    !$omp parallel num_threads(2)
    call fill(a(2:3, 2:3))
    !$omp end parallel
  end select
contains
  subroutine fill(part)
    real, intent(out) :: part(:, :)
    ! TEAM: 'part' is not contiguous, so Berth cannot map it within a parallel region
    !$omp target
    part = 1
    !$omp end target
  end subroutine

  subroutine add(to, from)
    real :: to(:), from(:)
    !$omp target teams distribute parallel do
    do i = 1, size(to)
      to(i) = to(i) + from(i)
    end do
  end subroutine

  subroutine clear(row)
    real :: row(:)
    ! FROM: 'row' is not contiguous
    !$omp target map(from: row)
    row = 0
    !$omp end target
  end subroutine
end program
