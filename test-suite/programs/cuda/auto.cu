// Under --berth-auto a kernel takes any host pointer, with no directive.
// REQUIRES: nvidia
// RUN: %build %nvcc --berth-auto -O2 %s -o %t -lcudart -s
// RUN: %run %t
// RUN: %run env BERTH_DISABLE=all %t
// RUN: %run %moves 4300000 100000 %t steps
// RUN: %run sh -c 'for name in mmap rows keep; do not %t $name 2>&1 || exit; done' | FileCheck %s
// RUN: %build %nvcc --berth-auto -O0 -fopenmp %s -o %t.O0 -lcudart -s
// RUN: %run %t.O0
#include "Inputs/device.h"
#include <sys/mman.h>
#include <thread>
#include <vector>

enum { N = 1 << 20 };

__global__ void add(const int *from, int *to, int count, int more) {
  if (thread() < count)
    to[thread()] = from[thread()] + more;
}

__global__ void scatter(const int *places, int *to, int value) { to[places[thread()]] = value; }

struct Span {
  int *begin, *end;
};

__global__ void increment(Span span) {
  for (int *at = span.begin + threadIdx.x; at < span.end; at += blockDim.x)
    ++*at;
}

__global__ void sum(const int *from, int *total) { atomicAdd(total, from[thread()]); }
__global__ void first_of_rows(int **rows) { rows[0][0] = 1; }
__global__ void keep(int **table, int *pointer) { *table = pointer; }

// The array goes up once, and one element comes back for each step.
void steps() {
  int *x = (int *)calloc(N, sizeof(int));
  for (int step = 1; step <= 20; step++) {
    add<<<N / 256, 256>>>(x, x, N, 1);
    cudaDeviceSynchronize();
    EXPECT(x[N / 2], step);
    x[step] = 0;
  }
  free(x);
}

int global[1000];
const int constants[4] = {3, 1, 2, 0};

void kinds() {
  int local[1000], total = 0, *device = on_device(1000), *pinned;
  OK(cudaMallocHost(&pinned, 4000));
  std::vector<int> vector(1000, 1);
  add<<<4, 256>>>(vector.data(), local, 1000, 1);
  add<<<4, 256>>>(local, device, 1000, 1);
  add<<<4, 256>>>(device, pinned, 1000, 1);
  add<<<4, 256>>>(pinned, global, 1000, 1);
  scatter<<<1, 4>>>(constants, global + 10, 0);
  increment<<<1, 32>>>({global + 500, global + 1000});
  sum<<<10, 100>>>(global, &total);
  EXPECT(total, 5 * 1000 - 5 * 4 + 500);
  EXPECT(count_other(local, 1000, 2) + count_other(global + 500, 500, 6), 0);
  OK(cudaMemcpy(device, global, sizeof global, cudaMemcpyHostToDevice));
  EXPECT(read_device(device + 999), 6);
}

// The last block of each launch reaches into the next part, and leaves it alone.
void parts() {
  std::vector<int> from(10000, 1), to(10000, 0);
  for (int part = 9; part >= 0; part--)
    add<<<4, 256>>>(&from[part * 1000], &to[part * 1000], 1000, part);
  for (int part = 0; part < 10; part++)
    EXPECT(count_other(&to[part * 1000], 1000, part + 1), 0);
}

void beside_directives() {
  int mapped[64], unmapped[64];
  fill(unmapped, 64, 1);
#pragma memcuda map(mapped)
  add<<<1, 64>>>(unmapped, mapped, 64, 1);
  mapped[0] = 9;
  add<<<1, 64>>>(mapped, unmapped, 64, 1);
#pragma memcuda unmap(mapped)
  EXPECT(count_other(unmapped, 64, 3) + mapped[0], 9);
}

// Each thread's kernels may write anywhere in one array, and write only that thread's elements.
void threads() {
  std::vector<int> all(4 * 64);
  std::vector<std::thread> workers;
  for (int number = 0; number < 4; number++)
    workers.emplace_back([&all, number] {
      std::vector<int> places(32);
      for (int i = 0; i < 32; i++)
        places[i] = 8 * i + number;
      for (int round = 1; round <= 50; round++) {
        scatter<<<1, 32>>>(places.data(), all.data(), round);
        OK(cudaDeviceSynchronize());
        all[4 + number]++;
      }
    });
  for (std::thread &one : workers)
    one.join();
  EXPECT(count_other(all.data(), 8, 50), 0);
}

int main(int count, char **arguments) {
  const char *name = count > 1 ? arguments[1] : "";
  int *row = new int[4], *rows[] = {row};
  if (!strcmp(name, "mmap")) {
    int *pages = (int *)mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    // CHECK: auto.cu:[[@LINE+1]]: kernel add:{{.*}} 'pages' (0x{{.*}}) points to host memory of unknown extent
    add<<<1, 1>>>(pages, row, 1, 1);
  } else if (!strcmp(name, "rows")) {
    // CHECK: auto.cu:[[@LINE+1]]: kernel first_of_rows:{{.*}} 'rows' holds host pointers
    first_of_rows<<<1, 1>>>(rows);
  } else if (!strcmp(name, "keep")) {
    // CHECK: auto.cu:[[@LINE+1]]: kernel keep:{{.*}} may store the host pointer 'row'
    keep<<<1, 1>>>((int **)on_device(2), row);
  }
  steps();
  if (count > 1)
    return 0;
  kinds();
  parts();
  beside_directives();
  threads();
}
