project('sums', 'fortran', 'c')

# dependency('openmp') cannot read what Flang's preprocessor prints.
openmp = declare_dependency(compile_args: '-fopenmp', link_args: '-fopenmp')
sums = static_library('sums', 'sums.F90', 'terms.f90', dependencies: openmp)
executable('main', 'main.f90', 'doubled.c', link_with: sums, link_language: 'fortran')
