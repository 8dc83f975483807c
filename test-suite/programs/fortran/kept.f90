! With no data region, assumed-shape arrays of a derived type go up once and come down once.
! RUN: %build %fc -O2 %s -o %t
! RUN: %run %report %t 2>&1 | FileCheck %s
! CHECK-DAG: launches {{ *}}20
! CHECK-DAG: bytes_to_device {{ *}}6{{[0-9][0-9][0-9][0-9]$}}
! CHECK-DAG: bytes_to_host {{ *}}65{{[0-9][0-9][0-9]$}}
! CHECK-DAG: sum 188.138947
program kept
  implicit none
  type grid
    real(8), allocatable :: u(:, :), v(:, :)
  end type
  type(grid) :: g
  integer :: step
  allocate (g%u(64, 64), source=0d0)
  g%u(1, :) = 1
  g%v = g%u
  do step = 1, 10
    call sweep(g%u, g%v)
    call sweep(g%v, g%u)
  end do
  print '(a, f10.6)', 'sum ', sum(g%u)
contains
  subroutine sweep(u, v)
    real(8), intent(in) :: u(:, :)
    real(8), intent(inout) :: v(:, :)
    integer :: i, j
    ! CHECK-DAG: u at {{.*}}kept.f90:[[#@LINE+1]]
    !$omp target teams distribute parallel do collapse(2)
    do j = 2, size(u, 2) - 1
      do i = 2, size(u, 1) - 1
        v(i, j) = 0.25d0 * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1))
      end do
    end do
  end subroutine
end program
