! A `do concurrent` loop that a device could get wrong stays on the host. There it has the device's values of mapped arrays.
! RUN: %build mkdir -p %t.d && %fc -O2 -stdpar -Rpass-missed=berth -J %t.d %s -o %t 2> %t.remarks
! RUN: %build FileCheck %s < %t.remarks
! RUN: %run %t
! RUN: %run not %t mapped 2>&1 | grep "'a' is mapped, and a do concurrent that stays on the host cannot update it"
module hazards
  implicit none
  integer, parameter :: n = 2000
  integer :: factor = 3, last
  type holder
    integer, allocatable :: values(:)
  end type
contains
  pure integer function scaled(x)
    integer, intent(in) :: x
    scaled = factor * x
  end function

  pure integer function first(of)
    type(holder), intent(in) :: of
    first = of%values(1)
  end function

  subroutine fill(a, m)
    integer :: a(*), m, i
    ! CHECK-DAG: loop fill:[[#@LINE+1]] stays on the host, because the size of 'a' is not known
    do concurrent (i = 1:m)
      a(i) = i
    end do
  end subroutine
end module

program main
  use hazards
  implicit none
  integer :: a(n), b(n), slots(0:3), row(40), counts(1), i, j, before
  integer, target :: shared_cell(1)
  integer, pointer :: alias(:)
  type(holder) :: h
  call fill(a, n)

  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because two iterations may write an element of 'slots'
  do concurrent (i = 1:n)
    slots(mod(i, 4)) = a(i)
    b(i) = slots(mod(a(i), 4))
  end do
  if (any(b /= a)) error stop 'scratch that depends on the index'

  alias => shared_cell
  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because two iterations may write an element of 'alias'
  do concurrent (i = 1:n)
    alias(1) = -i
    b(i) = shared_cell(1)
  end do
  if (any(b /= -a)) error stop 'scratch with two names'

  row = 0
  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because two iterations may write an element of 'row'
  do concurrent (j = 1:50, i = 1:40)
    row(i) = row(i) + j
  end do
  if (any(row /= 1275)) error stop 'sums in an array'

  counts = 0
  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because two iterations may write an element of 'counts'
  do concurrent (i = 1:n, a(i) > 10)
    counts(1) = counts(1) + 1
  end do
  if (counts(1) /= n - 10) error stop 'a count'

  before = 0
  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because an iteration may read 'before' before it writes it
  do concurrent (i = 1:n)
    before = before + 1
    b(i) = before
  end do
  if (any(b /= a)) error stop 'a running sum'

  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because only some iterations write 'last'
  do concurrent (i = 1:n)
    if (i == 7) then
      last = 2 * i
      b(i) = last
    end if
  end do
  if (last /= 14) error stop 'the value that one iteration leaves'

  b = 1
  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because its mask reads 'b'
  do concurrent (i = 2:n, b(i - 1) > 1)
    b(i) = 0
  end do
  if (any(b /= 1)) error stop 'a mask'

  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because it may allocate 'alias', or point it elsewhere
  do concurrent (i = 1:n)
    if (i == 9) alias => null()
  end do
  if (associated(alias)) error stop 'a pointer that one iteration assigns'

  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because it assigns to an allocatable
  do concurrent (i = 1:n)
    if (i == 9) h%values = [5]
  end do
  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because it uses the whole of 'h'
  do concurrent (i = 1:n)
    b(i) = first(h)
  end do
  if (any(b /= 5)) error stop 'a component that only a callee names'

  !$omp target data map(to: a) map(from: b)
  do concurrent (i = 1:n)
    a(i) = 2
  end do
  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because it calls 'scaled', and that uses the variable 'factor'
  do concurrent (i = 1:n)
    b(i) = scaled(a(i))
  end do
  !$omp end target data
  if (any(b /= 6)) error stop 'mapped arrays'

  if (command_argument_count() > 0) then
    !$omp target data map(a)
    call fill(a, n)
    !$omp end target data
  end if

  !$omp target data map(h%values)
  ! CHECK-DAG: :[[#@LINE+1]] stays on the host, because it calls 'scaled'
  do concurrent (i = 1:1) local(j) reduce(+: before)
    j = scaled(h%values(i))
    h%values(i) = j
    before = before + 1
  end do
  do concurrent (i = 1:1) local(j) reduce(+: before)
    j = h%values(i)
    before = before + j
  end do
  !$omp end target data
  if (h%values(1) /= 15 .or. before /= n + 16) error stop 'a mapped component'
end program
