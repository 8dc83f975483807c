// Memory that a file, a second view or another process shares is current as soon as its construct ends.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t %t.data
#define _GNU_SOURCE
#define N 1024
#include "Inputs/kernels.h"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = N * sizeof(int) };
static _Alignas(BYTES) int global[N];
static int file, ends[2];

static int *view(void *at, int flags) {
  return mmap(at, BYTES, PROT_READ | PROT_WRITE, flags, file, 0);
}

// The child announces each result through a pipe, and is killed while it waits for an answer.
static void other_process(void) {
  int *shared = view(0, MAP_SHARED), *answer = mmap(0, 4, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t child = fork();
  if (!child) {
    FILE *out = fdopen(ends[1], "w");
    add(shared, 3);
    fputc('!', out), fflush(out);
    while (!__atomic_load_n(answer, __ATOMIC_ACQUIRE)) {
    }
  }
  char letter;
  EXPECT(read(ends[0], &letter, 1), 1);
  kill(child, SIGKILL), wait(0);
  EXPECT(shared[N - 1], 3);
  munmap(shared, BYTES);
}

static void second_view(int *one) {
  int *other = view(0, MAP_SHARED);
  const int before = other[7];
  add(one, 1);
  EXPECT(other[7], before + 1);
  const long sum = total(one);
  other[8] += 10;
  EXPECT(total(one), sum + 10);
}

static void written_file(void) {
  const int *private = view(0, MAP_PRIVATE), more = private[0] + 5;
  FILE *out = fdopen(file, "r+");
  long sums[2] = {};
  for (int round = 0; round < 2; round++) {
#pragma omp target teams distribute parallel for map(to : private[ : N]) reduction(+ : sums[round])
    for (int i = 0; i < N; i++)
      sums[round] += private[i];
    fwrite(&more, sizeof more, 1, out), fflush(out);
  }
  EXPECT(sums[1] - sums[0], 5);
}

static void *reader(void *values) {
  char letter;
  EXPECT(read(ends[0], &letter, 1), 1);
  return (void *)(long)((int *)values)[N - 1];
}

static void other_thread(int *values) {
  pthread_t thread;
  FILE *out = fdopen(ends[1], "w");
  pthread_create(&thread, 0, reader, values);
  add(values, 4);
  fputc('!', out), fflush(out);
  for (const double start = omp_get_wtime(); omp_get_wtime() < start + 0.05;) {
  }
  void *seen;
  pthread_join(thread, &seen);
  EXPECT(seen, 4);
}

int main(int argc, char **argv) {
  file = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
  EXPECT(ftruncate(file, BYTES) + pipe(ends), 0);
  other_process();
  second_view(view(0, MAP_SHARED));
  written_file();
  second_view(view(global, MAP_SHARED | MAP_FIXED));
  second_view(view(aligned_alloc(BYTES, BYTES), MAP_SHARED | MAP_FIXED));
  other_thread(zeros());
}
