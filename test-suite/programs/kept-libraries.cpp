// A call of the C or the C++ library flushes what its arguments lead to, and nothing else.
// RUN: %build %cxx -O2 %s -o %t -s
// RUN: %run %moves 401000 20000 %t
// RUN: %run not %t reaching 2>&1 | FileCheck %s --implicit-check-not=line
// CHECK: stopped

// These keep a pointer for a later call that is not given it.
// RUN: %build %cxx -O2 %s -DLENDS -o %t.lends -s
// RUN: %run %t.lends
#include "Inputs/kernels.h"
#include <cstring>
#include <error.h>
#include <list>
#include <map>
#include <sstream>
#include <string>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static void other_memory(int *a) {
  std::map<std::string, int> history;
  std::list<int> order;
  for (int step = 1; step <= 20; step++) {
    add(a, 1);
    std::ostringstream name;
    name << "a name that is too long for the string itself " << step;
    history[name.str()] = a[N / 2];
    order.push_back(step);
    rusage usage;
    struct stat status;
    EXPECT(getrusage(RUSAGE_SELF, &usage) + stat("/", &status), 0);
    FILE *log = fopen("/dev/null", "a");
    fprintf(log, "%d\n", a[0]);
    fclose(log);
  }
  EXPECT(history.rbegin()->second + order.size(), 9 + 20);
  free(a);
}

static void pointers_in_structures(int *a) {
  int ends[2];
  EXPECT(pipe(ends), 0);
  iovec on_stack = {a + 77, 4}, *on_heap = new iovec{a, 4};
  number(a);
  EXPECT(writev(ends[1], &on_stack, 1), 4);
  add(a, 1);
  EXPECT(readv(ends[0], on_heap, 1), 4);
  add(a, 1);
  EXPECT(a[0], 78);
}

static void pointer_past_the_end(int *a) {
  add(a, 'x');
  std::string text;
  text.replace(text.cbegin(), text.cend(), (const char *)(a + N - 1), (const char *)(a + N));
  EXPECT(text[0], 'x');
}

static void buffer_of_a_stream(int *a) {
  struct View : std::streambuf {
    View(char *start) { setg(start, start, start + 4); }
  } view((char *)a);
  std::istream stream(&view);
  int digit = 0;
  add(a, '7');
  stream >> digit;
  EXPECT(digit, 7);
}

// The string's call has what the compiler knows of `this`, which is only a least size.
struct Header {
  int bytes;
  void append_to(std::string &text) const { text.append((const char *)this, bytes); }
};

static void object_as_characters(int *a) {
  std::string text;
  add(a, 400);
  ((Header *)a)->append_to(text);
  EXPECT(text[396], a[0] - 512);
}

static void mapping_after_a_block(int *) {
  int *a = (int *)mmap(nullptr, 1 << 24, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int count = 0; count < 64; count++)
    EXPECT(strdup(std::string(200000, 1).c_str())[0], 1);
  int ends[2], first = 0;
  EXPECT(pipe(ends), 0);
  add(a, 42);
  EXPECT(write(ends[1], a, 4) + read(ends[0], &first, 4) + first, 50);
}

static void caught_exception(int *) {
  struct Large {
    int values[N];
  };
  try {
    throw Large();
  } catch (Large &caught) {
    number(caught.values);
  }
}

static int *table;

[[gnu::noinline, clang::optnone]] static void with_no_checks() { EXPECT(table[N - 1], N - 1); }

static void ends_the_program(int *a) {
  atexit(with_no_checks);
  number(table = a);
  error(a[1], 0, "stopped");
}

static void callbacks(int *a) {
  int order[] = {0, 1, 2};
  pthread_once_t once = PTHREAD_ONCE_INIT;
  number(table = a);
  pthread_once(&once, with_no_checks);
  number(a);
  qsort(order, 3, sizeof(int), [](const void *left, const void *right) {
    return table[*(int *)right] - table[*(int *)left];
  });
  EXPECT(order[0], 2);
}

static void set_text(int *a, int letters) {
#pragma omp target map(a[ : N])
  a[1] = letters;
}

static void earlier_argument(int *a) {
  strcpy((char *)a, "one two");
  strtok((char *)a, " ");
  set_text(a, 'x');
  EXPECT(*strtok(nullptr, " "), 'x');
}

#ifdef LENDS
static void loans(int *a) {
  FILE *memory = fmemopen(a, 8, "r");
  set_text(a, '5');
  int digit = 0;
  EXPECT(fseek(memory, 4, SEEK_SET) + fscanf(memory, "%d", &digit) + digit, 6);
  fclose(memory);
  putenv(strcpy((char *)a, "KEY=old"));
  set_text(a, 'x');
  EXPECT(*getenv("KEY"), 'x');
  unsetenv("KEY");
}
#endif

int main(int argc, char **) {
#ifdef LENDS
  loans(zeros());
#endif
  other_memory(zeros());
  for (auto test : {mapping_after_a_block, pointers_in_structures, pointer_past_the_end, buffer_of_a_stream, object_as_characters, caught_exception, callbacks, earlier_argument, ends_the_program})
    if (argc > 1)
      test(zeros());
}
