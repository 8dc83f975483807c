! A kernel prints what the host does, and the threads' statements do not mix.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %t > %t.device
! RUN: %run %t host > %t.host
! RUN: %run diff %t.host %t.device
program output
  implicit none
  integer :: i
  print *, 'before the kernels'
  !$omp target if(command_argument_count() == 0)
  call show(0d0)
  !$omp end target
  !$omp target teams distribute parallel do if(target: command_argument_count() == 0)
  do i = 1, 40
    print '(a, l2 / 3i2)', 'one statement', i > 0, 1, 2, 3
  end do
contains
  subroutine show(zero)
    !$omp declare target
    real(8), intent(in) :: zero
    real(8) :: x(10)
    integer :: k, whole(30)
    character(12) :: word
    x = [0d0, 1d0, .1d0, -1d-2, 123456.789d0, 1d15, .099d0, -1d100, 9.9996d0, .125d0] + zero
    whole = [(k * 1000, k = 1, 30)]
    word = 'kernel'
    print *, x, real(x(:7)), 1 / zero, -1 / zero, -zero
    write (*, *) whole, whole(30:1:-7), -huge(1_8), 1_2, -2_1, whole(:2) > 1000
    write (6, *) 'a', trim(word), 1, word, .true., (1., 2.5), '', 2.5, (word, k = 1, 14)
    print *
    print *, cmplx(x(2:), x(5), 8)
    print '(5f8.2)', x, 1 / zero, -1d-3
    print '(*(f0.2, :, ", "))', x(:7)
    print '(4e11.3 / 4es12.3e3 / d10.2, e8.3)', x
    print '(*(g0, 1x))', x, 7, .false., word
    print '(a, 2(i3, "x"), 3x)', 'it''s', 1, 22, 333, 4444, 5
    print 10, word, word, 5, -5, 0, .true., (1., -2.), .5
10  format (a3, '|''', a14, 2x, i0, i6.3, i2.0, l3, 2f5.1, f4.0)
    write (*, '(i0, 1x)', advance='no') 1
    write (*, '(f30.25)') x(3)
  end subroutine
end program
