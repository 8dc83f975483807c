module gas
  implicit none
  private
  public :: pressure
contains
  elemental real(8) function pressure(density)
    real(8), intent(in) :: density
    pressure = square(density)
  end function

  pure real(8) function square(x)
    real(8), intent(in) :: x
    square = x * x
  end function
end module
