// A CPU-only halo code is lifted, though its loops write only the inside of a grid whose edges arrive meanwhile.
// RUN: %mpicc -O2 --berth-auto %s -o %t
// RUN: %mpirun 2 env OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive BERTH_AUTO=never %t > %t.expected
// RUN: rm -f %t.?.json
// RUN: %mpirun 2 env OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive BERTH_AUTO=always BERTH_REPORT=%t.json %t \
// RUN:   | diff %t.expected -
// RUN: FileCheck %s --implicit-check-not=because < %t.0.json
// CHECK: "launches": 20,
#include "../Inputs/show.h"
#include <mpi.h>

enum { SIDE = 64, STEPS = 10 };

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *old = numbers(SIDE * SIDE, rank), *new = numbers(SIDE * SIDE, 2), edge[SIDE];
  MPI_Datatype column;
  MPI_Type_vector(SIDE, 1, SIDE, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  for (int step = 0; step < STEPS; step++) {
    MPI_Request request;
    MPI_Irecv(new, 1, column, 1 - rank, 0, MPI_COMM_WORLD, &request);
#pragma omp parallel for
    for (int row = 1; row < SIDE - 1; row++)
      for (int at = row * SIDE + 1; at < row * SIDE + SIDE - 1; at++)
        new[at] = (int)(old[at - 1] + old[at + 1] + old[at - SIDE] + old[at + SIDE]) % 101;
#pragma omp parallel for
    for (int row = 0; row < SIDE; row++)
      edge[row] = old[row * SIDE + SIDE - 2];
    MPI_Send(edge, SIDE, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    double *swapped = old;
    old = new, new = swapped;
  }
  if (rank == 0)
    SHOW(old, SIDE * SIDE);
  MPI_Finalize();
}
