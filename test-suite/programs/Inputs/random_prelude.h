/* What the programs from random_programs.py share. PART chooses one of their three files: 0 has main, 1 is
   also built by Berth, and 2 is foreign. Without PART, all is one file, for the oracle. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <thread>
#include <unistd.h>

typedef unsigned word;

#ifdef PART
#define IN(part) (PART == part)
#else
#define IN(part) 1
#include "random_oracle.h"
#endif
#ifdef _OPENMP
#include <omp.h>
#endif

inline word hash;
inline jmp_buf jump;
inline word *at_exit_array;
inline int at_exit_count;

static inline void note(word value) { hash = hash * 31 + value; }

static inline void fill(word *a, int n, word seed) {
  for (int i = 0; i < n; i++)
    a[i] = (i + seed) * 2654435761u >> 7;
}

static inline void note_all(const word *a, int n) {
  for (int i = 0; i < n; i++)
    note(a[i]);
}

static __attribute__((noinline, unused)) void shuffle(word *a, int n) {
  note(a[n / 2]);
  a[n / 3] += a[n - 1];
}

/* The compiler cannot see what this calls. */
inline void (*volatile hidden)(word *, int) = shuffle;

static inline void *in_thread(void *element) {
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

static inline void print_at_exit(void) {
  note_all(at_exit_array, at_exit_count);
  printf("exit %u\n", hash);
}

template <int N> struct Record {
  word values[N];
};

/* The foreign file's functions. Two have names of the C library's, and one of those its prototype too. */
struct View {
  word *start;
  int n;
};
extern View remembered;
void foreign(word *a, int n);
void foreign_view(const View *view);
void remember(word *a, int n);
void recall(void);
void call_back(void (*function)(word *, int), word *a, int n);
void other_prototype(word *a, int n) __asm__("srand48");
long same_prototype(void) __asm__("mrand48");

#if IN(2)
View remembered;
void foreign(word *a, int n) { shuffle(a, n); }
void foreign_view(const View *view) { shuffle(view->start, view->n); }
void remember(word *a, int n) { remembered = {a, n}; }
void recall(void) { foreign_view(&remembered); }
void call_back(void (*function)(word *, int), word *a, int n) { function(a, n), shuffle(a, n); }
void other_prototype(word *a, int n) { shuffle(a, n); }
long same_prototype(void) { return remembered.start[remembered.n / 2]++; }
#endif

#if defined(PLANT_FAULT) && IN(2)
/* Stands in for the runtime's, and forgets what host loops touch. */
extern "C" void __berth_check_sweep() {}
#endif
