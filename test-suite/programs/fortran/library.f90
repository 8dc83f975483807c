! Where Flang calls its library, a kernel computes what the host does.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %t
module cases
  implicit none
  integer, parameter :: results = 100
  type :: inner
    integer :: unset, pair(2) = [3, 4]
    complex :: z = (1, 2)
    character(3) :: word = 'abc'
    real, pointer :: link(:) => null()
  end type
  type :: outer
    real(8) :: weight = 0.5d0
    type(inner) :: parts(2)
  end type
contains
  subroutine compute(i, r)
    !$omp declare target
    integer, intent(in) :: i
    real(8), intent(out) :: r(results)
    real(8) :: x, m(3, 3)
    real(8), allocatable :: fresh(:)
    integer :: k, along, order(3), whole(3, 3)
    type(outer) :: objects(i + 1)
    x = 0.37d0 * i; along = 1 + mod(i, 2); r = 0
    do k = 1, 3
      whole(:, k) = mod([1, 5, 6] * k + i, 4) - 1
    end do
    m = whole * x
    r(1:4) = [norm2(m), norm2(m(2, :) * 1d200), norm2(m * 0), real(norm2(real(m)), 8)]
    r(5:19) = [norm2(m, along), sum(m, along, m > 0), maxval(m, along), &
               real(product(whole, along), 8), real(minval(whole, along, whole > 1), 8)]
    r(20:37) = [count(m > 0, along), maxloc(m, along), minloc(whole, back=.true.), &
                findloc(whole, 2), findloc(m, x, along, back=.true.), findloc(whole, 9), &
                findloc(m(:, 1) > 0, .true.), maxloc(m, m < x, back=.true.)]
    r(38:43) = [bessel_j0(x), bessel_j1(x), bessel_jn(2, x), bessel_y0(x), bessel_yn(2, x), erfc_scaled(x)]
    r(44:50) = [spacing(x), rrspacing(x), nearest(x, 1d0) - x, fraction(x), scale(x, i), &
                set_exponent(x, -i), gamma(x)]
    r(51:54) = [real :: exponent(x), spacing(real(x)), spacing(0 * real(x)), bessel_y1(real(x))]
    r(55:72) = [spread(m(:, 1), along, 2), pack(m, m > 0, [m]), m(:, 2)]
    r(73:74) = transfer(transfer(m(1, :2), order), x, 2)
    forall (k = 1:3) m(k, :) = m(:, k)
    order = [2, 3, 1]
    forall (k = 1:3) order(order(k)) = k
    where (m(:, 1) > 0) m(:, 1) = m(3:1:-1, 1)
    call double(m(2, :))
    r(75:86) = [m, real(order, 8)]
    r(87:91) = inquiries(m(::along, :), along)
    objects(1)%weight = x
    objects = objects(i + 1:1:-1)
    associate (last => objects(i + 1), part => objects(i)%parts(2))
      r(92:98) = [real(8) :: last%weight, objects(1)%weight, part%pair, part%z%im, &
                  merge(1, 2, part%word == 'abc'), merge(1, 2, associated(part%link))]
    end associate
    fresh = [(m(:along, k), k = 1, 3), (m, k = 1, i)]
    r(99:100) = [sum(abs(fresh)), real(size(fresh), 8)]
  end subroutine

  subroutine double(row)
    !$omp declare target
    real(8), intent(inout) :: row(3)
    row = 2 * row
  end subroutine

  function inquiries(a, along)
    !$omp declare target
    real(8), intent(in) :: a(2:, :)
    integer, intent(in) :: along
    integer :: inquiries(5)
    inquiries = [size(a), size(a, along), lbound(a, along), ubound(a, along), merge(1, 2, is_contiguous(a))]
  end function
end module

program library
  use cases
  implicit none
  integer, parameter :: n = 4
  real(8) :: on_device(results, n), on_host(results)
  integer :: i, wrong
  !$omp target teams distribute parallel do
  do i = 1, n
    call compute(i, on_device(:, i))
  end do
  do i = 1, n
    call compute(i, on_host)
    wrong = findloc(abs(on_device(:, i) - on_host) <= 1d-5 * abs(on_host), .false., 1)
    if (wrong > 0) print *, i, wrong, on_device(wrong, i), on_host(wrong)
    if (wrong > 0) error stop 'they differ'
  end do
end program
