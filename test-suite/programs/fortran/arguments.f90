! Absent arguments, unallocated arrays, named constants, and the device addresses of arrays with descriptors.
! RUN: %build mkdir -p %t.d && %fc -O2 -J %t.d %s -o %t
! RUN: %run %t
module arguments
  use, intrinsic :: iso_c_binding
  use omp_lib
  implicit none
  integer, parameter :: steps(0:2) = [3, 5, 7]
contains
  integer function total(shaped, sized, scalar, allocated_one)
    integer, optional :: shaped(:), sized(3), scalar
    integer, allocatable, optional :: allocated_one(:)
    total = 0
    !$omp target enter data map(to: shaped, sized)
    !$omp target data map(to: shaped, sized, allocated_one)
    !$omp target map(total)
    if (present(shaped)) total = total + shaped(2)
    if (present(sized)) total = total + 10 * sized(2)
    if (present(scalar)) total = total + 100 * scalar
    if (present(allocated_one)) then
      if (allocated(allocated_one)) total = total + 1000 * allocated_one(lbound(allocated_one, 1))
    end if
    !$omp end target
    !$omp end target data
    !$omp target exit data map(release: shaped, sized)
  end function

  ! As a GPU-aware MPI does.
  integer function fetch(on_device)
    integer, target :: on_device(*), value
    if (omp_target_memcpy(c_loc(value), c_loc(on_device), 4_c_size_t, 0_c_size_t, 0_c_size_t, &
                          omp_get_initial_device(), omp_get_default_device()) /= 0) error stop 'copy'
    fetch = value
  end function

  subroutine look(shaped)
    integer, contiguous :: shaped(0:, :)
    !$omp target data use_device_addr(shaped)
    if (fetch(shaped(:, 2)) /= 5 .or. lbound(shaped, 1) /= 0) error stop 'an assumed shape'
    !$omp end target data
  end subroutine
end module

program main
  use arguments
  implicit none
  integer, allocatable :: a(:), none(:), table(:, :)
  integer :: j
  allocate (a(-1:1), source=[1, 2, 3])
  if (total() /= 0 .or. total(allocated_one=none) /= 0) error stop 'absent'
  if (total(a, a, 4, a) /= 1422 .or. total(scalar=4) /= 400) error stop 'present'

  allocate (table(2, 3), source=0)
  !$omp target data map(to: table)
  !$omp target teams distribute parallel do
  do j = 1, 3
    table(:, j) = steps(j - 1)
  end do
  !$omp target data use_device_addr(table)
  if (fetch(table(:, 3)) /= 7 .or. size(table) /= 6) error stop 'an allocatable'
  !$omp end target data
  call look(table)
  !$omp end target data
  if (any(table /= 0)) error stop "the host's copy"
end program
