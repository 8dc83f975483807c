! Timing and input for the Fortran workloads, with the values of workload.h. The benchmark also builds each without the
! mark `!mapped`, which gives it the data region of its C version.
module workload
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  implicit none
  private
  public :: sp, dp, now, pick, noise, checksum_sp, checksum_dp, report, warm_up, berth_settle
  integer, parameter :: sp = real32, dp = real64

  interface
    ! Makes the copies that have been put off, as the barrier in C's clock does.
    subroutine berth_settle() bind(c)
    end subroutine
  end interface

contains

  real(dp) function now()
    integer(int64) :: count, rate
    call system_clock(count, rate)
    now = real(count, dp) / rate
  end function

  ! `./workload small` picks a size that runs in a moment on a CPU.
  integer function pick(full, small)
    integer, intent(in) :: full, small
    character(8) :: argument
    call get_command_argument(1, argument)
    pick = merge(small, full, argument == 'small')
  end function

  ! A repeatable value in [0, 1) for each index.
  elemental real(sp) function noise(index)
    integer, intent(in) :: index
    integer(int64), parameter :: low = 2_int64**32 - 1
    integer(int64) :: bits
    bits = iand(ieor(index, 61) * (-1640531535_int64), low)
    bits = iand(ieor(bits, shiftr(bits, 15)) * (-2048144777_int64), low)
    noise = shiftr(bits, 8) / 16777216.0_sp
  end function

  ! Weighted by position, so that a misplaced element changes the sum.
  real(dp) function checksum_sp(a, n) result(total)
    integer, intent(in) :: n
    real(sp), intent(in) :: a(n)
    integer :: i
    total = 0
    do i = 1, n
      total = total + a(i) * real(1 + iand(i - 1, 1023), dp)
    end do
  end function

  real(dp) function checksum_dp(a, n) result(total)
    integer, intent(in) :: n
    real(dp), intent(in) :: a(n)
    integer :: i
    total = 0
    do i = 1, n
      total = total + a(i) * (1 + iand(i - 1, 1023))
    end do
  end function

  ! `region` is the offloaded work; `total` adds allocation, input, checksum and deallocation.
  subroutine report(sum, region, total)
    real(dp), intent(in) :: sum, region, total
    print '("checksum ", es15.9, /, "region ", f12.6, /, "total ", f12.6)', sum, region, total
  end subroutine

  ! Keeps the driver's start-up out of both figures.
  subroutine warm_up()
    !$omp target
    !$omp end target
  end subroutine
end module
