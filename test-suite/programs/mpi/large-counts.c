// A message of a datatype with large counts moves its own bytes, and a vector's gaps stay on the device.
// RUN: %mpich -O2 %s -o %t
// RUN: %moves 1000 10000 %t
#include "../Inputs/kernels.h"
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int *a = zeros(), first[100], column[100];
  MPI_Datatype large, vector;
  MPI_Type_contiguous_c(100, MPI_INT, &large), MPI_Type_commit(&large);
  MPI_Type_vector(100, 1, 1000, MPI_INT, &vector), MPI_Type_commit(&vector);
  number(a);
  MPI_Sendrecv(a, 1, large, 0, 0, first, 1, large, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Sendrecv(a, 1, vector, 0, 0, column, 1, large, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  free(a);
  EXPECT(first[99] + column[99], 99 + 99000);
  MPI_Finalize();
}
