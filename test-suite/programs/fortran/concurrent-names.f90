! A kernel of `do concurrent` gets the variables that the loop means, whatever their names and types.
! RUN: %build mkdir -p %t.d && %fc -O2 -stdpar -Rpass-missed=berth -J %t.d %s -o %t 2> %t.remarks
! RUN: %build not grep "stays on the host" %t.remarks
! RUN: %run %t
module state
  integer :: flag = 0
  type base
    integer :: x = 1
  end type
  type, extends(base) :: wider
    integer :: y = 0
  end type
  type level
    integer, allocatable :: values(:)
  end type
  type model
    type(level), allocatable :: fine
  end type
contains
  pure subroutine add_one(a)
    integer, intent(inout) :: a(4)
    do concurrent (i = 1:4)
      a(i) = a(i) + 1
    end do
  end subroutine
end module

program main
  use state, hit => flag
  integer :: a(4) = 0, same(4), kind = 2, found = 0, j
  equivalence (a, same)
  character(12) :: word = '------------'
  class(base), allocatable :: things(:)
  type(model) :: m

  do concurrent (i = 1:4)
    if (i == 3) hit = i
    if (i == 2) word = 'twelve chars'
    associate (alias => found)
      if (i == 4) alias = i
    end associate
    a(i) = same(i) + kind
  end do
  if (hit /= 3 .or. word /= 'twelve chars' .or. found /= 4 .or. any(a /= 2)) error stop 'names'

  j = 4
  do concurrent (i = 1:j)
    do concurrent (j = 1:1)
      a(i) = j
    end do
  end do
  !$omp target data map(a)
  call add_one(a)
  !$omp end target data
  if (any(a /= 2)) error stop 'an index in a bound, and a pure procedure'

  allocate (wider :: things(4))
  do concurrent (i = 1:0)
    m%fine%values(i) = 0
  end do
  allocate (m%fine)
  allocate (m%fine%values(4))
  do concurrent (i = 1:4)
    m%fine%values(i) = things(i)%x + i
  end do
  if (any(m%fine%values /= [2, 3, 4, 5])) error stop 'a component of a component, and a polymorphic array'
  call letters(3)
contains
  subroutine letters(length)
    character(length) :: words(4)
    words = 'abc'
    do concurrent (k = 1:4)
      a(k) = iachar(words(k)(3:3))
    end do
    if (any(a /= iachar('c'))) error stop 'a length that is no constant'
  end subroutine
end program
