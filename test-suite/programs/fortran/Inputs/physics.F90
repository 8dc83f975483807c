module physics
  implicit none
  real(8), parameter :: weights(3) = [0.25d0, 0.5d0, 0.25d0]
  real(8) :: scale = SCALE
  real(8), allocatable :: offsets(:)
  !$omp declare target(scale, offsets)
contains
  real(8) function scaled(x, i)
    !$omp declare target
    real(8), intent(in) :: x
    integer, intent(in) :: i
    scaled = scale * x + offsets(i)
  end function
end module
