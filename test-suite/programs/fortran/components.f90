! Data directives may map an object's allocatable components one by one, with or without the object.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %t
program components
  implicit none
  type grid
    integer :: n
    integer, allocatable :: u(:), v(:)
  end type
  type(grid) :: g
  integer :: i
  allocate (g%u(10), g%v(10), source=1)
  !$omp target enter data map(to: g%u)
  !$omp target enter data map(alloc: g%v)
  g%n = 10
  g%u = -1
  !$omp target teams distribute parallel do
  do i = 1, 10
    g%v(i) = g%u(i) + g%n
  end do
  !$omp target map(tofrom: g%v)
  g%v(1) = g%n
  !$omp end target
  !$omp target exit data map(from: g%v) map(release: g%u)
  if (sum(g%v) /= 109) error stop 'without the object'

  deallocate (g%u)
  !$omp target enter data map(to: g)
  allocate (g%u(0:2), source=7)
  !$omp target data map(g%u)
  !$omp target
  call count_up(g)
  !$omp end target
  !$omp end target data
  !$omp target exit data map(delete: g)
  if (any(g%u /= [7, 8, 9])) error stop 'a component that comes after its object'
contains
  subroutine count_up(of)
    type(grid) :: of
    integer :: k
    do k = lbound(of%u, 1), ubound(of%u, 1)
      of%u(k) = of%u(k) + k
    end do
  end subroutine
end program
