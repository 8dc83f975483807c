// A kernel's results outlive the frame that it was launched from, wherever the language says that they do.
// RUN: %build %cxx -O2 %s -o %t -Wno-openmp-mapping
// RUN: %run %t %t.log
#define N 1000
#include "Inputs/kernels.h"
#include <fstream>

struct Table {
  int values[N];
};

// It is not trivial, so it is passed and returned through a pointer to the caller's memory.
struct Counted : Table {
  int *copies;
  Counted(int *copies) : Table{}, copies(copies) {}
  Counted(const Counted &other) : Table(other), copies(other.copies) {}
  ~Counted() { *copies += values[N - 1]; }
};

[[gnu::noinline]] Table returned(int amount) {
  Table table = {};
  add(table.values, amount);
  return table;
}

[[gnu::noinline]] static Table passed_on(Table table) {
  add(table.values, 1);
  return table;
}

[[gnu::noinline]] static void destroyed_by_caller(Counted counted) { add(counted.values, 7); }

// The library writes these members, which a copy back of the whole structure must not undo.
struct Logger {
  std::ofstream stream;
  char characters[4096];
  int values[N];
};

static void scatter(Logger &logger, int step) {
  char *bytes = (char *)&logger;
  const long offset = (char *)logger.values - bytes;
#pragma omp target map(bytes[ : sizeof logger])
  for (int i = 1; i < N; i *= 3)
    ((int *)(bytes + offset))[i] = step;
}

static void streams_in_mapped_memory(const char *path) {
  Logger logger;
  logger.stream.open(path);
  for (int step = 1; step < 4; step++) {
    scatter(logger, step);
    logger.stream << step;
  }
  logger.stream.close();
  FILE *file = fopen(path, "a+");
  setvbuf(file, logger.characters, _IOFBF, sizeof logger.characters);
  for (int step = 4; step < 7; step++) {
    scatter(logger, step);
    fprintf(file, "%d", step);
  }
  rewind(file);
  int number = 0;
  EXPECT(fscanf(file, "%d", &number), 1);
  EXPECT(number, 123456);
  fclose(file);
}

int main(int, char **argv) {
  Table table = returned(2);
  EXPECT(table.values[N - 1], 2);
  EXPECT(passed_on(returned(3)).values[5], 4);
  EXPECT(passed_on(table).values[0] + table.values[0], 5);
  int seen = 0;
  destroyed_by_caller(Counted(&seen));
  EXPECT(seen, 7);
  streams_in_mapped_memory(argv[1]);
}
