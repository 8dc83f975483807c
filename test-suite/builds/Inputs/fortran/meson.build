project('sums', 'fortran', 'c')

openmp = dependency('openmp', language: 'fortran')
sums = static_library('sums', 'sums.F90', 'terms.f90', dependencies: openmp)
executable('main', 'main.f90', 'doubled.c', link_with: sums, link_language: 'fortran')
