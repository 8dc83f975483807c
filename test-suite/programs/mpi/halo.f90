! Messages from Fortran move only their own bytes, with `use mpi` from an MPI that gfortran has built.
! REQUIRES: llvm22
! RUN: rm -rf %t.d && mkdir %t.d && cd %t.d
! RUN: env OMPI_FC=berth-fc mpif90 -O2 -fopenmp --berth-device=cpu %s -o open-mpi
! RUN: env MPICH_FC=berth-fc mpif90.mpich -fopenmp --berth-device=cpu %s -o mpich
!
! The grid has 532512 bytes. Each of the 20 steps sends two columns of 2064 and receives two.
! RUN: %mpirun 2 env BERTH_REPORT=open-mpi.json ./open-mpi
! RUN: %python %S/Inputs/rank_moves.py 640000 200000 open-mpi.0.json open-mpi.1.json
! RUN: mpirun.mpich -n 2 env BERTH_REPORT=mpich.json ./mpich
! RUN: %python %S/Inputs/rank_moves.py 640000 200000 mpich.0.json mpich.1.json
program halo
  use mpi
  implicit none
  integer, parameter :: n = 258
  real(8), allocatable :: u(:, :)
  real(8) :: total
  integer :: rank, other, step, i, error, requests(2), status(MPI_STATUS_SIZE), absolute
  integer(MPI_ADDRESS_KIND) :: address

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  other = 1 - rank
  allocate (u(n, n), source=real(rank, 8))
  call MPI_Get_address(u(1, 2), address, error)
  call MPI_Type_create_hindexed(1, [n], [address], MPI_DOUBLE_PRECISION, absolute, error)
  call MPI_Type_commit(absolute, error)
  do step = 1, 20
    call MPI_Irecv(u(:, 1), n, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(u(:, n - 1), n, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, requests(2), error)
    call MPI_Sendrecv(MPI_BOTTOM, 1, absolute, other, 1, u(:, n), n, MPI_DOUBLE_PRECISION, other, 1, MPI_COMM_WORLD, status, error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    total = 0
    !$omp target teams distribute parallel do reduction(+: total)
    do i = 1, n
      u(i, 2) = u(i, 2) + u(i, 1)
      u(i, n - 1) = u(i, n - 1) + u(i, n)
      total = total + u(i, 2) + u(i, n - 1)
    end do
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    if (total /= n * 2d0**(step + 1)) error stop 'wrong sum'
  end do
  deallocate (u)
  call MPI_Finalize(error)
end program
