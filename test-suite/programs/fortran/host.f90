! Flang's library sees what kernels have written, and the other way round. It fetches only the arrays that it is given.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %report %t 2>&1 | FileCheck %s
!
! `large` has 4000000 bytes. It goes up once, and only a few elements come back.
! CHECK-DAG: bytes_to_device {{ *}}40{{[0-9][0-9][0-9][0-9][0-9]$}}
! CHECK-DAG: bytes_to_host {{ *}}{{[0-9]?[0-9][0-9][0-9][0-9]$}}
program host
  implicit none
  type holder
    real, allocatable :: values(:)
  end type
  real, allocatable :: large(:), small(:), other(:), matrix(:, :)
  type(holder) :: first, second
  character(40) :: line
  real :: seen(100), seconds, own
  integer :: unit, status, ticks

  allocate (large(1000000), small(100), source=0.0)
  open (newunit=unit, status='scratch', form='unformatted')
  call step
  write (line, '(3f4.0)') large(7), small(1:100:99)
  if (line /= '  1.  1.  1.') error stop 'formatted output'
  call step
  write (unit) small
  call step
  rewind (unit)
  read (unit) small
  call step
  if (any(small /= 3)) error stop 'a file'
  line = '5 6'
  read (line, *) small(1), small(2:2)
  call step
  if (maxval(findloc(small, 7.0)) /= 2 .or. norm2(small(1:1)) /= 6) error stop 'list-directed input'
  call step
  matrix = spread(small, 2, 2)
  small(2:) = small(:99)
  call step
  if (small(2) /= 8 .or. matrix(2, 2) /= 8) error stop 'overlapping sections'
  call add_one(small(1:3:2), 2)
  if (small(3) /= 10) error stop 'a section that is copied in and out'
  call random_number(small)
  seen = small
  call system_clock(ticks)
  call cpu_time(seconds)
  call step
  allocate (other, source=small, stat=status)
  if (any(other /= seen + 1)) error stop 'random numbers'
  call step
  call move_alloc(other, small)
  call step
  if (any(small /= seen + 1 + 1)) error stop 'move_alloc'
  if (large(9) /= 10) error stop 'the large array'
  deallocate (large, stat=status)

  own = 1
  !dir$ noinline
  call double(own)
  if (own /= 2) error stop 'a local variable that a callee maps'

  !$omp task
  !$omp flush
  !$omp end task

  first%values = [1, 2]
  call add_one(first%values, 2)
  second = first
  if (any(second%values /= [2, 3])) error stop 'a derived type'
contains
  subroutine step
    call add_one(large, size(large))
    call add_one(small, size(small))
  end subroutine

  subroutine double(x)
    real :: x
    !$omp target map(x)
    x = 2 * x
    !$omp end target
  end subroutine

  subroutine add_one(a, n)
    integer :: n, i
    real :: a(n)
    !$omp target teams distribute parallel do
    do i = 1, n
      a(i) = a(i) + 1
    end do
  end subroutine
end program
