// The program's own code sees current data when MPI calls it, when it stands in front of MPI, and when
// a message wakes it.
// RUN: for kind in HANDLER OPERATION THREAD; do %mpicc -O2 -D$kind %s -o %t && %mpirun 2 %t || exit; done
// RUN: %mpicc -O2 -DWRAPPER -fPIC -shared %s -o %t.so && %mpicc -O2 -DWRAPPED %s -rdynamic -o %t
// RUN: %mpirun 2 env LD_PRELOAD=%t.so %t
// RUN: %mpich -O2 -DHANDLER %s -o %t && %t
#include <mpi.h>

extern int state[1000], seen;

#ifdef WRAPPER
int MPI_Barrier(MPI_Comm all) { return seen = state[500], PMPI_Barrier(all); }
#else
#define N 1000
#include "../Inputs/kernels.h"
#include <pthread.h>

int state[N], seen;

static void checkpoint(MPI_Comm *all, int *code, ...) { seen = state[500]; }

static void look_up(void *in, void *out, int *count, MPI_Datatype *type) {
  *(int *)out = state[500];
}

static void *listen(void *token) {
  MPI_Recv(token, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  seen = state[500];
  MPI_Send(token, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
  return 0;
}

int main(int argc, char **argv) {
  int rank, level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#if defined(HANDLER)
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(checkpoint, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  add(state, 10);
  MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
#elif defined(OPERATION)
  // The root applies the operation while it waits for the other rank's message.
  MPI_Op operation;
  MPI_Request request;
  int token = 0;
  MPI_Op_create(look_up, 1, &operation);
  if (rank == 0) {
    MPI_Ireduce(&rank, &seen, 1, MPI_INT, operation, 0, MPI_COMM_WORLD, &request);
    add(state, 10);
    MPI_Sendrecv_replace(&token, 1, MPI_INT, 1, 0, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    add(state, seen = 10);
    MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Ireduce(&rank, 0, 1, MPI_INT, operation, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (const double start = MPI_Wtime(); MPI_Wtime() < start + 0.05;) {
    }
    MPI_Send(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
#elif defined(THREAD)
  pthread_t listener;
  pthread_create(&listener, 0, listen, &level);
  add(state, 10);
  MPI_Sendrecv_replace(&rank, 1, MPI_INT, 0, 0, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  pthread_join(listener, 0);
#else
  add(state, 10);
  MPI_Barrier(MPI_COMM_WORLD);
#endif
  MPI_Finalize();
  EXPECT(seen, 10);
}
#endif
