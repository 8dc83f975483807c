// A halo exchange with no data region moves each grid once, and then only halos.
// RUN: %mpicc -O2 %s -o %t
// RUN: %mpicxx -O2 -x c++ %s -o %t.cxx
// RUN: %mpirun 2 env BERTH_DISABLE=all %t > %t.expected
//
// A grid has 532512 bytes and a row 2064. Each of the 20 steps sends two rows and receives two.
// DEFINE: %{up} = 1160000
// DEFINE: %{down} = 720000
// DEFINE: %{moves} = %python %S/Inputs/rank_moves.py %{up} %{down} %t.0.json %t.1.json
// RUN: for way in blocking waiting overlapping polling; do \
// RUN:   rm -f %t.?.json && %mpirun 2 env BERTH_REPORT=%t.json %t $way | diff %t.expected - && \
// RUN:   %{moves} || exit; \
// RUN: done
// RUN: %mpirun 2 env BERTH_REPORT=%t.json %t.cxx overlapping | diff %t.expected -
// RUN: %{moves}
// RUN: %mpirun 2 env BERTH_CHECK=1 %t overlapping | diff %t.expected -
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 258, STEPS = 20 };

static void relax(const double *u, double *v, int first, int last) {
#pragma omp target teams distribute parallel for collapse(2) map(to : u[ : N * N]) map(v[ : N * N])
  for (int i = first; i <= last; i++)
    for (int j = 1; j < N - 1; j++)
      v[i * N + j] =
          (u[(i - 1) * N + j] + u[(i + 1) * N + j] + u[i * N + j - 1] + u[i * N + j + 1]) / 4;
}

static void start(double *u, int other, MPI_Request *requests) {
  MPI_Irecv(u, N, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(u + (N - 1) * N, N, MPI_DOUBLE, other, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(u + (N - 2) * N, N, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(u + N, N, MPI_DOUBLE, other, 1, MPI_COMM_WORLD, &requests[3]);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  const char way = argc > 1 ? argv[1][0] : 'b';
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int other = 1 - rank;
  double *u = (double *)malloc(N * N * sizeof *u), *v = (double *)malloc(N * N * sizeof *v);
  for (int i = 0; i < N * N; i++)
    u[i] = v[i] = (i * 7 + rank * 13) % 101;

  double probes = 0;
  for (int step = 0; step < STEPS; step++) {
    MPI_Request requests[4];
    if (way == 'b') {
      MPI_Sendrecv(u + (N - 2) * N, N, MPI_DOUBLE, other, 0, u, N, MPI_DOUBLE, other, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      for (int turn = 0; turn < 2; turn++)
        if (turn == rank)
          MPI_Send(u + N, N, MPI_DOUBLE, other, 1, MPI_COMM_WORLD);
        else
          MPI_Recv(u + (N - 1) * N, N, MPI_DOUBLE, other, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      start(u, other, requests);
    }
    if (way == 'w')
      for (int i = 0; i < 4; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    relax(u, v, 2, N - 3);
    if (way == 'o')
      MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int i = 0, index; way == 'p' && i < 4; i++)
      MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE);
    relax(u, v, 1, 1);
    relax(u, v, N - 2, N - 2);
    double probe;
    MPI_Allreduce(&v[N + 5], &probe, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    probes += probe;
    double *old = u;
    u = v;
    v = old;
  }

  double sum = 0, total;
  for (int i = N; i < (N - 1) * N; i++)
    sum += u[i] * (i % 17);
  free(u);
  free(v);
  MPI_Reduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0)
    printf("%.17g %.17g\n", probes, total);
  MPI_Finalize();
}
