! A kernel computes what the host does.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %t
program intrinsics
  implicit none
  integer, parameter :: n = 20, results = 24
  complex(8) :: on_device(results, n), on_host(results, n)
  integer :: i
  !$omp target teams distribute parallel do
  do i = 1, n
    call compute(i, on_device(:, i))
  end do
  do i = 1, n
    call compute(i, on_host(:, i))
  end do
  if (any(.not. abs(on_device - on_host) <= 1d-5 * abs(on_host))) error stop 'they differ'
contains
  subroutine compute(i, r)
    !$omp declare target
    integer, intent(in) :: i
    complex(8), intent(out) :: r(results)
    real(8) :: x, automatic(i + 2), square(2, 2)
    complex(8) :: z
    complex :: w
    integer :: k
    x = 0.37d0 * i; z = cmplx(x, 1 - x, 8); w = cmplx(z)
    r(1) = exp(x) + tanh(x) + log10(x) + erf(x)
    r(2) = atan2(x, 2d0) + x**1.5d0 + x**i
    r(3) = nint(x) + floor(-x) + ceiling(x) + 2**mod(i, 5)
    r(4) = mod(-x, 0.6d0)
    r(5) = modulo(-x, 0.6d0)
    r(6) = abs(z); r(7) = abs(w)
    r(8) = exp(z); r(9) = sqrt(w); r(10) = log(z); r(11) = sin(w)
    r(12) = z / (z + 2); r(13) = w / (w + 2)
    r(14) = z**(i - 7); r(15) = w**3; r(16) = z**z; r(17) = conjg(z) * z
    do k = 1, size(automatic)
      automatic(k) = k * x
    end do
    automatic(2:) = automatic(:i + 1)
    r(18) = sum(automatic); r(19) = maxval(automatic); r(20) = dot_product(automatic, automatic)
    square = x; square(2, 1) = 1
    r(21:22) = matmul(square, automatic(2:3))
    r(23) = count(automatic > 1) + minval(automatic)
    r(24) = sign(x, -1d0) + merge(1, 2, x > 3)
  end subroutine
end program
