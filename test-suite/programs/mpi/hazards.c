// MPI's calls see current data, in every way that they can reach it.
// RUN: %mpicc -O2 %s -o %t
// RUN: %mpirun 2 env BERTH_REPORT=%t.json %t
// RUN: %mpicc -O2 -DWINDOW %s -o %t.window
// RUN: %mpirun 2 --mca osc pt2pt %t.window
// Of the 2 MiB matrix, only the column comes back.
// RUN: FileCheck %s < %t.0.json
// CHECK: "bytes_to_host": 4096,
// CHECK-NOT: "at"
// CHECK: "name": "matrix
#include "../Inputs/check.h"
#include <fcntl.h>
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 512 };
static int rank, other, table[N];

static void fill(int *a, int value) {
#pragma omp target teams distribute parallel for map(from : a[ : N])
  for (int i = 0; i < N; i++)
    a[i] = value + i;
}

static int total(const int *a) {
  int sum = 0;
#pragma omp target teams distribute parallel for map(to : a[ : N]) reduction(+ : sum)
  for (int i = 0; i < N; i++)
    sum += a[i] - i;
  return sum;
}

static void short_message_keeps_the_rest(int *a, int *b) {
  fill(a, rank);
  fill(b, 10);
  MPI_Sendrecv(a, 2, MPI_INT, other, 0, b, N, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  EXPECT(total(b), 2 * other + (N - 2) * 10);
}

static void column_is_a_vector(void) {
  double *matrix = malloc(N * N * sizeof *matrix), column[N];
  MPI_Datatype type;
  MPI_Type_vector(N, 1, N, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
#pragma omp target teams distribute parallel for map(from : matrix[ : N * N])
  for (int i = 0; i < N * N; i++)
    matrix[i] = i + rank;
  MPI_Sendrecv(matrix + 3, 1, type, other, 0, column, N, MPI_DOUBLE, other, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  free(matrix);
  for (int i = 0; i < N; i++)
    EXPECT(column[i], i * N + 3 + other);
}

static void datatype_starts_elsewhere(int *a) {
  MPI_Aint address;
  MPI_Datatype type;
  MPI_Get_address(a + 400, &address);
  MPI_Type_create_hindexed_block(1, 2, &address, MPI_INT, &type);
  MPI_Type_commit(&type);
  fill(a, rank);
  MPI_Bcast(MPI_BOTTOM, 1, type, 1, MPI_COMM_WORLD);
  EXPECT(total(a), rank * (N - 2) + 2);
}

static void reduction_in_place(int *a) {
  fill(a, rank);
  MPI_Allreduce(MPI_IN_PLACE, a, N, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  EXPECT(total(a), N);
}

static void look_up(void *in, void *out, int *count, MPI_Datatype *type) { *(int *)out = table[300]; }

static void operation_reads_mapped_data(void) {
  MPI_Op operation;
  MPI_Op_create(look_up, 1, &operation);
  fill(table, 7);
  int result;
  MPI_Allreduce(&rank, &result, 1, MPI_INT, operation, MPI_COMM_WORLD);
  EXPECT(result, 307);
}

static void request_from_unseen_code(int *a, int *b) {
  typeof(MPI_Irecv) *volatile receive = MPI_Irecv;
  MPI_Request request;
  fill(b, 0);
  receive(b, N, MPI_INT, other, 0, MPI_COMM_WORLD, &request);
  fill(a, rank + 1);
  total(b);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Send(a, N, MPI_INT, other, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(total(b), N * (other + 1));
}

static void late_copy_back_spares_a_message(int *a, int flushes) {
  const int sent = 77 + flushes;
  MPI_Request request;
  MPI_Irecv(a, 1, MPI_INT, other, 0, MPI_COMM_WORLD, &request);
  if (flushes)
    getpid();
#pragma omp target map(a[ : N])
  for (int i = 1; i < N; i *= 3)
    a[i % N] = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Ssend(&sent, 1, MPI_INT, other, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(a[0], sent);
}

static void device_address_waits_for_its_kernel(int *a) {
  int *device = omp_target_alloc(N * sizeof *device, 0);
#pragma omp target teams distribute parallel for is_device_ptr(device)
  for (int i = 0; i < N; i++)
    device[i] = i + rank;
  MPI_Sendrecv(device, N, MPI_INT, other, 0, a, N, MPI_INT, other, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  EXPECT(total(a), N * other);
}

static void barrier_publishes_shared_memory(const char *path) {
  const int file = open(path, O_RDWR | O_CREAT, 0600);
  EXPECT(ftruncate(file, 2 * sizeof table), 0);
  int *both = mmap(0, 2 * sizeof table, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  unlink(path);
  fill(both + rank * N, rank + 5);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT(both[other * N], other + 5);
  MPI_Barrier(MPI_COMM_WORLD);
}

#ifdef WINDOW
static void barrier_publishes_a_window(int *a) {
  MPI_Win window;
  MPI_Win_create(a, N * sizeof *a, sizeof *a, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  fill(a, 40);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    int got;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    MPI_Get(&got, 1, MPI_INT, 1, 2, 1, MPI_INT, window);
    MPI_Win_unlock(1, window);
    EXPECT(got, 42);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_free(&window);
}
#endif

static void wait_at_exit(void) {
  int got;
  MPI_Request request;
  MPI_Irecv(&got, 1, MPI_INT, other, 0, MPI_COMM_WORLD, &request);
  fill(table, 9);
  MPI_Send(table, 1, MPI_INT, other, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
  if (got != 9)
    _exit(1);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  other = 1 - rank;
  int *a = calloc(N, sizeof *a), *b = calloc(N, sizeof *b);
  char path[4096];
  snprintf(path, sizeof path, "%s.shared", argv[0]);
  column_is_a_vector();
  short_message_keeps_the_rest(a, b);
  datatype_starts_elsewhere(a);
  reduction_in_place(a);
  operation_reads_mapped_data();
  request_from_unseen_code(a, b);
  late_copy_back_spares_a_message(a, 0);
  late_copy_back_spares_a_message(a, 1);
  device_address_waits_for_its_kernel(a);
  barrier_publishes_shared_memory(path);
#ifdef WINDOW
  barrier_publishes_a_window(a);
#endif
  atexit(wait_at_exit);
}
