! Fortran's loops become nests, which the usual transforms then work on, and remarks have the source's names.
! RUN: %fc -c %s -o %t.o %remarks | FileCheck %s
subroutine product(a, b, c, n)
  real(8) :: a(n, n), b(n, n), c(n, n), t
  ! CHECK-DAG: nests.f90:[[#@LINE+3]]:{{.*}}kernel product_:[[#@LINE+3]]: neighbouring threads run along loop 2 of 2
  ! CHECK-DAG: kernel product_:[[#@LINE+2]]: this read of 'b' is staged in shared memory
  ! CHECK-DAG: kernel product_:[[#@LINE+1]]: 'a' takes the read-only path
  !$omp target teams loop collapse(2) private(t)
  do j = 1, n
    do i = 1, n
      t = 0
      do k = 1, n
        t = t + a(i, k) * b(k, j)
      end do
      c(i, j) = t
    end do
  end do
end subroutine

subroutine across(u, s)
  real(8) :: u(:, :), s
  ! CHECK-DAG: kernel across_:[[#@LINE+1]]: neighbouring threads run along loop 2 of 2
  !$omp target teams distribute parallel do collapse(2) reduction(+: s)
  do j = 1, size(u, 2)
    do i = 1, size(u, 1)
      s = s + u(i, j)
    end do
  end do
end subroutine

subroutine numbered(a, n)
  use omp_lib
  integer :: a(n)
  ! CHECK-DAG: kernel numbered_:[[#@LINE+1]]: threads take the iterations in the source's order
  !$omp target teams distribute parallel do
  do i = 1, n
    a(i) = omp_get_thread_num()
  end do
end subroutine
