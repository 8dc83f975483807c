// The ranks of a machine take its devices in turn, unless the program chooses.
// RUN: export BERTH_CPU_DEVICES=2
// RUN: %mpicc -O2 %s -o %t
// RUN: %mpirun 3 %t | sort | FileCheck %s --check-prefix=SPREAD
// RUN: %mpirun 2 env OMP_DEFAULT_DEVICE=0 %t | sort | FileCheck %s --check-prefix=KEPT
// RUN: %if llvm22 %{ %mpicc -O2 -fopenacc -DACC %s -o %t.acc && \
// RUN:   %mpirun 3 %t.acc | sort | FileCheck %s --check-prefix=SPREAD %}
//
// A launcher's variables are all that it takes.
// DEFINE: %{second} = env OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=1
// RUN: for choice in CLAUSE ROUTINE SETTER; do \
// RUN:   %cc -O2 -DALONE -D$choice %s -o %t.chooses && %{second} %t.chooses | grep "0: 0 0" || exit; \
// RUN: done
// RUN: %cc -O2 -DALONE %s -o %t.alone && %{second} %t.alone | grep "0: 1 1"
// RUN: echo 'int omp_get_default_device(); int f() { return omp_get_default_device(); }' | \
// RUN:   clang -c -x c - -o %t.plain.o
// RUN: %cc -O2 -DALONE %s %t.plain.o -o %t.mixed && %{second} %t.mixed | grep "0: 0 0"
//
// SPREAD: 0: 0 0
// SPREAD: 1: 1 1
// SPREAD: 2: 0 0
// KEPT: 0: 0 0
// KEPT: 1: 0 0
#include <omp.h>
#include <stdio.h>
#ifndef ALONE
#include <mpi.h>
#endif
#ifdef ACC
#include <openacc.h>
#endif

int main(int argc, char **argv) {
  int rank = 0, ran_on = -1;
#ifndef ALONE
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
#ifdef ACC
  const int told = acc_get_device_num(acc_device_default);
#pragma acc serial copyout(ran_on)
  ran_on = omp_get_device_num();
#else
  const int told = omp_get_default_device();
  omp_target_free(omp_target_alloc(8, told), told);
#pragma omp target map(from : ran_on)
  ran_on = omp_get_device_num();
#endif
  printf("%d: %d %d\n", rank, told, ran_on);
#if defined(CLAUSE)
#pragma omp target enter data device(0) map(to : rank)
#elif defined(ROUTINE)
  omp_target_alloc(8, 0);
#elif defined(SETTER)
  omp_set_default_device(0);
#endif
#ifndef ALONE
  MPI_Finalize();
#endif
}
