/* What the programs from random_programs.py share. */
#include <omp.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef unsigned word;

static word hash;
static jmp_buf jump;
static word *at_exit_array;
static int at_exit_count;

static inline void note(word value) { hash = hash * 31 + value; }

static inline void fill(word *a, int n, word seed) {
  for (int i = 0; i < n; i++)
    a[i] = (i + seed) * 2654435761u >> 7;
}

static inline void note_all(const word *a, int n) {
  for (int i = 0; i < n; i++)
    note(a[i]);
}

static __attribute__((noinline)) void shuffle(word *a, int n) {
  note(a[n / 2]);
  a[n / 3] += a[n - 1];
}

/* The compiler cannot see what this calls. */
static void (*volatile hidden)(word *, int) = shuffle;

static void *in_thread(void *element) {
  note(++*(word *)element);
  return 0;
}

static inline void through_thread(word *element) {
  pthread_t thread;
  pthread_create(&thread, 0, in_thread, element);
  pthread_join(thread, 0);
}

static inline void through_pipe(word *to, const word *from, int n) {
  int ends[2];
  if (pipe(ends) || write(ends[1], from, 4 * n) != 4 * n || read(ends[0], to, 4 * n) != 4 * n)
    abort();
  close(ends[0]), close(ends[1]);
}

static void print_at_exit(void) {
  note_all(at_exit_array, at_exit_count);
  printf("exit %u\n", hash);
}

#ifdef PLANT_FAULT
/* Stands in for the runtime's, and forgets what host loops touch. */
extern "C" __attribute__((used)) void __berth_host_sweep(const char *, int, long, long, long, long,
                                                         long, long, long, long) {}
#endif
