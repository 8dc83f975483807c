! Every way to share a loop runs each iteration once: on the device, unoptimised, and on the host.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %t
! RUN: %run env OMP_TARGET_OFFLOAD=disabled %t
! RUN: %build %fc -g %s -o %t.plain
! RUN: %run %t.plain
program loops
  implicit none
  integer, parameter :: most = 700
  integer :: seen(most)
  call share(most, 5)
  call share(3, 7)
  call share(0, 2)
  call collapse(7, 11, 9, -2)
  call collapse(7, 0, 9, -2)
  call inner_loops(40)
contains
  subroutine expect(n, what)
    integer, intent(in) :: n
    character(*), intent(in) :: what
    if (any(seen(:n) /= 1) .or. any(seen(n + 1:) /= 0)) error stop what
    seen = 0
  end subroutine

  subroutine share(n, chunk)
    integer, intent(in) :: n, chunk
    integer :: i, last
    integer(8) :: wide
    seen = 0
    !$omp target teams distribute parallel do
    do i = 1, n
      seen(i) = seen(i) + 1
    end do
    call expect(n, 'default')
    !$omp target teams distribute parallel do num_teams(3) schedule(dynamic, chunk)
    do i = 1, n
      seen(i) = seen(i) + 1
    end do
    call expect(n, 'dynamic')
    !$omp target teams distribute parallel do num_teams(3) num_threads(5) schedule(static, chunk)
    do i = n, 1, -1
      seen(i) = seen(i) + 1
    end do
    call expect(n, 'chunks')
    !$omp target teams distribute parallel do num_teams(3) dist_schedule(static, chunk) if(parallel: n > 3)
    do wide = 1, n
      seen(wide) = seen(wide) + 1
    end do
    call expect(n, 'chunks for teams')
    !$omp target teams distribute num_teams(4) dist_schedule(static, chunk)
    do i = 1, n
      seen(i) = seen(i) + 1
    end do
    call expect(n, 'teams in chunks')
    !$omp target teams distribute
    do i = 1, n
      seen(i) = seen(i) + 1
    end do
    call expect(n, 'teams')
    last = 0
    !$omp target parallel do schedule(guided) lastprivate(last) map(last)
    do i = 1, n
      seen(i) = seen(i) + 1
      last = i
    end do
    call expect(n, 'threads')
    if (n > 0 .and. last /= n) error stop 'lastprivate'
  end subroutine

  subroutine collapse(nx, ny, nz, step)
    integer, intent(in) :: nx, ny, nz, step
    integer :: i, j, k
    !$omp target teams distribute parallel do collapse(3)
    do k = 2 * nz, 1, step
      do j = 0, ny - 1
        do i = 1, nx
          associate (at => i + nx * (j + ny * (k / 2 - 1)))
            seen(at) = seen(at) + 1
          end associate
        end do
      end do
    end do
    call expect(nx * ny * nz, 'collapse')
  end subroutine

  subroutine inner_loops(n)
    integer, intent(in) :: n
    integer :: i, j, k
    !$omp target teams loop
    do j = 0, n - 1
      do k = 1, n
        if (k > 10) exit
        seen(10 * j + k) = seen(10 * j + k) + 1
      end do
    end do
    call expect(10 * n, 'inner counter')
    !$omp target teams distribute
    do j = 0, 6
      !$omp parallel do
      do i = 1, n
        seen(n * j + i) = seen(n * j + i) + 1
      end do
    end do
    call expect(7 * n, 'nested')
    !$omp target teams loop bind(teams)
    do j = 0, 6
      !$omp loop bind(parallel)
      do i = 1, n
        seen(n * j + i) = seen(n * j + i) + 1
      end do
    end do
    call expect(7 * n, 'bind')
  end subroutine
end program
