/* What the programs from random_programs.py share. PART chooses one of their three files: 0 has main, 1 is
   also built by Berth, and 2 has no directive, and may be foreign. Without PART, all is one file, for the
   oracle. */
#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <pthread.h>
#include <setjmp.h>
#include <sstream>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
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

static inline void through_vectors(const iovec *to_and_from) {
  int ends[2];
  if (pipe(ends) || writev(ends[1], to_and_from + 1, 1) < 0 || readv(ends[0], to_and_from, 1) < 0)
    abort();
  close(ends[0]), close(ends[1]);
}

static inline int compare(const void *left, const void *right) {
  return *(const word *)left < *(const word *)right ? -1 : *(const word *)left > *(const word *)right;
}

/* One thread tells another that it may go on. */
struct Flag {
  std::atomic<bool> is_up{false};
  void raise() { is_up.store(true, std::memory_order_release); }
  void await() {
    while (!is_up.load(std::memory_order_acquire))
      std::this_thread::yield();
  }
};

struct Condition {
  std::mutex lock;
  std::condition_variable change;
  bool is_up = false;
  void raise() { std::lock_guard<std::mutex>{lock}, is_up = true, change.notify_one(); }
  void await() {
    std::unique_lock<std::mutex> held(lock);
    change.wait(held, [&] { return is_up; });
  }
};

struct Pipe {
  int ends[2], status = pipe(ends);
  ~Pipe() { close(ends[0]), close(ends[1]); }
  void raise() { write(ends[1], "", 1); }
  void await() { read(ends[0], &status, 1); }
};

static inline void print_at_exit(void) {
  note_all(at_exit_array, at_exit_count);
  printf("exit %u\n", hash);
}

template <int N> struct Record {
  word values[N];
};

#if defined(PLANT_FAULT) && IN(2)
/* These functions get the bytes that mark checked code, and no checks. */
#define PREFIX "unchecked_"
__asm__(".pushsection .text; .irp name, foreign, foreign_view, recall;"
        ".quad __berth_checks - \\name; .ascii \"\\xcc\\xcc\", \"Berth2\";"
        ".globl \\name; \\name: jmp unchecked_\\name; .endr; .popsection");
#else
#define PREFIX ""
#endif

/* The foreign file's functions. Two have names of the C library's, and one of those its prototype too. */
struct View {
  word *start;
  int n;
};
extern View remembered;
struct Visitor {
  word *start;
  virtual void visit(int n);
};
void foreign(word *a, int n) __asm__(PREFIX "foreign");
void foreign_view(const View *view) __asm__(PREFIX "foreign_view");
void remember(word *a, int n);
void recall(void) __asm__(PREFIX "recall");
void call_back(void (*function)(word *, int), word *a, int n);
void other_prototype(word *a, int n) __asm__("srand48");
long same_prototype(void) __asm__("mrand48");

#if IN(2)
View remembered;
void Visitor::visit(int n) { shuffle(start, n); }
void foreign(word *a, int n) { shuffle(a, n); }
void foreign_view(const View *view) { shuffle(view->start, view->n); }
void remember(word *a, int n) { remembered = {a, n}; }
void recall(void) { foreign_view(&remembered); }
void call_back(void (*function)(word *, int), word *a, int n) { function(a, n), shuffle(a, n); }
void other_prototype(word *a, int n) { shuffle(a, n); }
long same_prototype(void) { return remembered.start[remembered.n / 2]++; }
#endif
