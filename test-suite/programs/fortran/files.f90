! Kernels use the procedures, variables and constants of a module in an archive, beside fixed form and C.
! RUN: %build rm -rf %t.d && mkdir -p "%t.d/mödule files"
! RUN: %build %fc -O2 -DSCALE=2 -J "%t.d/mödule files" -c %S/Inputs/physics.F90 -o %t.d/physics.o
! RUN: %build llvm-ar rc %t.d/libphysics.a %t.d/physics.o
! RUN: %build %cc -O2 -c %S/Inputs/negate.c -o %t.d/negate.o
! RUN: %build %fc -O2 -I "%t.d/mödule files" %s %S/Inputs/twice.f %t.d/negate.o -L%t.d -lphysics -o %t
! RUN: %run %t
program files
  use physics
  implicit none
  interface
    subroutine negate(a, n) bind(c)
      real(8) :: a(*)
      integer, value :: n
    end subroutine
  end interface
  real(8) :: a(30)
  integer :: i
  offsets = [(real(i, 8), i = 1, 30)]
  !$omp target enter data map(always, to: offsets)
  scale = scale + 2
  !$omp target update to(scale)
  !$omp target teams distribute parallel do
  do i = 1, 30
    a(i) = scaled(weight(i), i)
  end do
  call twice(a, 30)
  call negate(a, 30)
  if (any(a /= [(-2 * (4 * weights(mod(i, 3) + 1) + i), i = 1, 30)])) error stop 'wrong'
contains
  real(8) function weight(i)
    integer, intent(in) :: i
    weight = weights(mod(i, 3) + 1)
  end function
end program
