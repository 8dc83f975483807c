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

! Its private array is not on the heap, and its block leaves no call behind.
subroutine scratch(a)
  real :: a(:, :), own(3)
  ! CHECK-DAG: kernel scratch_:[[#@LINE+1]]: neighbouring threads run along loop 1 of 2
  !$omp target teams distribute parallel do collapse(2) private(own)
  do i = 1, size(a, 1)
    do j = 1, size(a, 2)
      block
        real :: twice
        twice = 2 * a(i, j)
        own = twice
      end block
      a(i, j) = sum(own)
    end do
  end do
end subroutine

! PTX cannot hold the description of a type that leads to itself.
subroutine linked(n)
  type node
    integer :: value
    type(node), pointer :: next
  end type
  type(node) :: nodes(3)
  !$omp target map(n, nodes)
  n = sum(nodes%value)
  !$omp end target
end subroutine
