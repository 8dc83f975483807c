! Under -stdpar, each of these `do concurrent` loops is a kernel, and has the results that the standard gives it.
! RUN: %build mkdir -p %t.d && %fc -O2 -stdpar -Rpass-missed=berth -J %t.d %S/Inputs/gas.f90 %s -o %t 2> %t.remarks
! RUN: %build not grep "stays on the host" %t.remarks
! RUN: %run %report %t 2>&1 | FileCheck %s
module loops
  use gas, only: pressure
  implicit none
  real(8), parameter :: weights(-1:1) = [0.25d0, 0.5d0, 0.25d0]
  integer :: counter
  real(8), allocatable :: field(:, :)
  type grid
    integer :: n
    real(8), allocatable :: u(:)
    real(8), pointer :: v(:)
  contains
    procedure :: scale
  end type
  type pair
    real(8) :: x, y
  end type
contains
  subroutine expect(what, holds)
    character(*), intent(in) :: what
    logical, intent(in) :: holds
    if (.not. holds) error stop what
  end subroutine

  subroutine locality
    real(8) :: a(100, 100), s, t, v(3), top
    integer :: i, j, k
    logical :: any_large
    a = 1; s = 0; t = 2; i = 77; k = 5; v = 9; top = 0; any_large = .false.
    do concurrent (j = 1:100, i = 1:100) local_init(t) local(v, k) shared(a) default(none)
      t = t + j
      do k = 1, 3
        v(k) = k * t
      end do
      a(i, j) = v(3) - v(2)
    end do
    call expect('local', a(7, 10) == 12 .and. t == 2 .and. i == 77 .and. k == 5 .and. all(v == 9))
    do concurrent (j = 1:100, i = 1:100) reduce(+: s) reduce(max: top) reduce(.or.: any_large)
      s = s + a(i, j)
      top = max(top, a(i, j))
      any_large = any_large .or. a(i, j) > 101
    end do
    call expect('reduce', s == 525000 .and. top == 102 .and. any_large)
  end subroutine

  subroutine headers(a, n)
    integer, intent(in) :: n
    integer, intent(out) :: a(n, n)
    integer :: i, j
    a = 0
    outer: Do Concurrent (integer(8) :: wide = n:1:-2, & ! a comment
                          mod(wide, 4_8) == 0)
      if (wide == 4) cycle outer
      a(wide, 1) = 1
    EndDo outer
    call expect('step, mask and cycle', sum(a) == n / 4 - 1)
    do concurrent (j = 1:n); do concurrent (i = 1:n); a(i, j) = i - j; end do; end do
    call expect('a nest', a(5, 2) == 3 .and. sum(a) == 0)
    do concurrent (j = 1:n)
      do concurrent (i = 1:j) local(counter)
        counter = 1
        a(i, j) = counter
      end do
    end do
    call expect('a triangle', a(2, 5) == 1 .and. a(5, 2) == 3)
    do 10, concurrent (i = 1:n)
      if (i > 3) goto 10
      a(i, 1) = -7
10  continue
    do concurrent (i = 1:0)
      a(i, 1) = 8
    end do
    call expect('a label', count(a(:, 1) == -7) == 3)
  end subroutine

  subroutine no_locality(n)
    integer, intent(in) :: n
    real(8) :: x, s, least, scratch(3), b(n)
    integer :: i, found
    type(pair) :: p
    scratch(3) = 100; s = 1; least = 1000; found = 0
    do concurrent (i = 1:n)
      x = 2 * i
      scratch(1:2) = x
      p%x = sum(scratch)
      b(i) = p%x
      if (i == 9) found = i
    end do
    call expect('scratch', b(5) == 120 .and. found == 9)
    do concurrent (i = 1:n)
      s = s + b(i) - 100
      least = min(least, b(i))
    end do
    call expect('a sum with no reduce', s == 1 + 2 * n * (n + 1) .and. least == 104)
    do concurrent (i = n:n)
      b(i) = 0
      do counter = 1, 3
        b(i) = b(i) + counter
      end do
    end do
    call expect('the value that one iteration leaves', counter == 4 .and. b(n) == 6)
  end subroutine

  pure subroutine smooth(from, to, bias)
    real(8), intent(in) :: from(0:)
    real(8), intent(out) :: to(:)
    real(8), intent(in), optional :: bias(:)
    integer :: i
    do concurrent (i = 1:size(to))
      to(i) = sum(weights * from(i - 1:i + 1)) + weights(0)
      if (present(bias)) to(i) = to(i) + bias(i)
    end do
  end subroutine

  subroutine scale(this)
    class(grid), intent(inout) :: this
    integer :: i
    do concurrent (i = 1:this%n)
      this%u(i) = pressure(this%u(i)) + this%v(i)
    end do
    associate (u => this%u, n => this%n)
      do concurrent (i = 1:n)
        u(i) = u(i) + n
      end do
    end associate
  end subroutine
end module

program main
  use loops
  implicit none
  integer :: numbers(40, 40), i, j
  type(grid) :: g
  call locality
  call headers(numbers, 40)
  call no_locality(50)

  allocate (field(0:3, 30))
  do concurrent (j = 1:30, i = 0:3)
    field(i, j) = j
    if (i == 3) field(3, j) = field(3, j) + 1
  end do
  call smooth(field(0, :), field(1, 2:29))
  call smooth(field(0, 30:1:-1), field(2, 2:29), field(3, :))
  call expect('rows', field(1, 5) == 5.5 .and. field(2, 5) == 31.5 .and. field(1, 1) == 1 .and. field(3, 5) == 6)

  g%n = 20
  allocate (g%u(20), g%v(20), source=3d0)
  call g%scale
  call expect('components', all(g%u == 9 + 3 + 20))
  ! CHECK-DAG: done
  ! CHECK-DAG: launches {{ *}}15
  print *, 'done'
end program
