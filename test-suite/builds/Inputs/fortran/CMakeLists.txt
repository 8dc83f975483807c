cmake_minimum_required(VERSION 3.18)
project(Sums Fortran C)

add_library(sums STATIC sums.F90 terms.f90)
add_executable(main main.f90 doubled.c)
target_link_libraries(main PRIVATE sums)

if(NOT CMAKE_Fortran_FLAGS MATCHES -stdpar)
  find_package(OpenMP REQUIRED COMPONENTS Fortran)
  target_link_libraries(sums PRIVATE OpenMP::OpenMP_Fortran)
endif()
