! Conjugate gradients on a sparse matrix that is a derived type, with no data region.
include 'workload.inc'

module sparse
  use workload
  implicit none

  type matrix
    integer :: n
    integer, allocatable :: row(:), column(:)
    real(dp), allocatable :: value(:)
  end type

contains

  ! The seven-point Laplacian of a cube.
  subroutine make_grid(a, side)
    type(matrix), intent(out) :: a
    integer, intent(in) :: side
    integer :: i, axis, stride, along, next
    a%n = side**3
    allocate (a%row(a%n + 1), a%column(7 * a%n - 6 * side**2), a%value(7 * a%n - 6 * side**2))
    next = 1
    do i = 1, a%n
      a%row(i) = next
      call add(i, 6.0_dp)
      do axis = 0, 2
        stride = side**axis
        along = mod((i - 1) / stride, side)
        if (along > 0) call add(i - stride, -1.0_dp)
        if (along < side - 1) call add(i + stride, -1.0_dp)
      end do
    end do
    a%row(a%n + 1) = next
  contains
    subroutine add(column, value)
      integer, intent(in) :: column
      real(dp), intent(in) :: value
      a%column(next) = column
      a%value(next) = value
      next = next + 1
    end subroutine
  end subroutine

  real(dp) function dot(a, b)
    real(dp), intent(in) :: a(:), b(:)
    integer :: i
    dot = 0
    !$omp target teams distribute parallel do reduction(+: dot)
    do i = 1, size(a)
      dot = dot + a(i) * b(i)
    end do
  end function

  subroutine combine(y, own, scale, x)
    real(dp), intent(inout) :: y(:)
    real(dp), intent(in) :: own, scale, x(:)
    integer :: i
    !$omp target teams distribute parallel do
    do i = 1, size(y)
      y(i) = own * y(i) + scale * x(i)
    end do
  end subroutine

  subroutine multiply(a, x, y)
    type(matrix), intent(in) :: a
    real(dp), intent(in) :: x(:)
    real(dp), intent(out) :: y(:)
    integer :: i, k
    !$omp target teams distribute parallel do
    do i = 1, a%n
      y(i) = 0
      do k = a%row(i), a%row(i + 1) - 1
        y(i) = y(i) + a%value(k) * x(a%column(k))
      end do
    end do
  end subroutine
end module

program cg
  use sparse
  implicit none
  type(matrix) :: a
  real(dp), allocatable :: x(:), r(:), p(:), q(:)
  real(dp) :: start, begin, region, residual, before, alpha, total
  integer :: side, steps, i, step

  side = pick(128, 12)
  steps = pick(300, 20)
  call warm_up
  start = now()
  call make_grid(a, side)
  allocate (x(a%n), r(a%n), p(a%n), q(a%n))
  x = 0
  do i = 1, a%n
    r(i) = noise(i - 1)
  end do
  p = r

  !mapped !$omp target enter data map(to: a, a%row, a%column, a%value, x, r, p) map(alloc: q)
  !mapped call berth_settle
  begin = now()
  residual = dot(r, r)
  do step = 1, steps
    call multiply(a, p, q)
    alpha = residual / dot(p, q)
    call combine(x, 1.0_dp, alpha, p)
    call combine(r, 1.0_dp, -alpha, q)
    before = residual
    residual = dot(r, r)
    call combine(p, residual / before, 1.0_dp, r)
  end do
  region = now() - begin
  !mapped !$omp target update from(x)
  total = checksum_dp(x, a%n)
  deallocate (a%row, a%column, a%value, x, r, p, q)
  call report(total, region, now() - start)
end program
