! Items that Flang alone maps wrongly or not at all.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %t
program maps
  implicit none
  type grid
    real(8), allocatable :: u(:), v(:)
    real(8) :: c
  end type
  type(grid) :: g
  integer, allocatable :: cube(:, :, :)
  integer :: i, scalar, kept(4)
  character :: letter

  allocate (g%u(100), g%v(100))
  g%u = 1; g%v = 0; g%c = 2
  !$omp target teams distribute parallel do
  do i = 1, 100
    g%v(i) = g%c * g%u(i)
  end do
  if (any(g%v /= 2)) error stop 'a component that is not allocatable'

  allocate (cube(0:9, 5, 4), source=0)
  !$omp target map(from: cube(2:7, 3, 4))
  cube(2:7, 3, 4) = 1
  !$omp end target
  if (any(cube(2:7, 3, 4) /= 1) .or. sum(cube) /= 6) error stop 'a section with single subscripts'

  letter = 'a'
  do i = 1, 2
    scalar = 1
    !$omp target if(i == 1)
    scalar = 2
    letter = achar(iachar(letter) + 1)
    !$omp end target
    if (scalar /= 1) error stop 'an unmapped scalar'
  end do
  if (letter /= 'c') error stop 'an unmapped character'

  kept = 3
  !$omp target enter data map(to: kept) depend(out: kept) nowait
  !$omp target teams distribute parallel do depend(inout: kept) nowait
  do i = 1, size(kept) - scalar
    kept(i) = kept(i) + i
  end do
  !$omp target exit data map(from: kept) depend(inout: kept) nowait
  !$omp taskwait
  if (any(kept /= [4, 5, 6, 3])) error stop 'dependences'

  cube = 0
  do scalar = 1, 4
    !$omp target nowait map(cube(:, :, scalar))
    cube(:, :, scalar) = scalar
    !$omp end target
  end do
  !$omp taskwait
  if (any(cube(3, 3, :) /= [1, 2, 3, 4])) error stop 'nowait'

  associate (same => kept)
    !$omp target teams
    scalar = 2
    !$omp distribute parallel do
    do i = 1, 4
      kept(i) = scalar * same(i)
    end do
    !$omp end target teams
  end associate
  if (any(kept /= [8, 10, 12, 6])) error stop 'two names, and a statement before the loop'
end program
