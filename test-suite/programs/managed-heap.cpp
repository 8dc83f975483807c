// Ordinary containers and linked structures work in a kernel, and any library can free them.
// RUN: %build %cxx -O2 --berth-memory=managed %s -o %t -Wno-openmp-mapping
// RUN: %build %cxx -O0 --berth-memory=managed %s -o %t.debug -Wno-openmp-mapping
// RUN: %run %t
// RUN: %run %t.debug
#include "Inputs/check.h"
#include <cstring>
#include <list>
#include <malloc.h>
#include <vector>

static int is_managed(void *memory) { return omp_target_is_accessible(memory, 1, 0); }

int main() {
  std::vector<std::vector<int>> rows(100, std::vector<int>(1000, 1));
  std::list<int> factors = {2, 3};
  const int *last = &factors.back();
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 100; i++)
    rows[i][i] *= *last * i;
  EXPECT(rows[99][99], 297);

  char *text = (char *)calloc(4, 1), *aligned = (char *)aligned_alloc(4096, 4096), *page;
  EXPECT(posix_memalign((void **)&page, 1 << 20, 10), 0);
  EXPECT(is_managed(text) && is_managed(aligned) && is_managed(page), 1);
  EXPECT((size_t)aligned % 4096 + (size_t)page % (1 << 20) + text[3], 0);
  // The C library grows the block itself.
  char line[] = "a line that is longer than the block that is to hold it\n";
  size_t room = 4;
  FILE *file = fmemopen(line, strlen(line), "r");
  EXPECT(getline(&text, &room, file), strlen(line));
  fclose(file);
  text = (char *)realloc(text, 5 << 20);
#pragma omp target
  text[0] = 'A';
  EXPECT(strncmp(text, "A line", 6), 0);
  EXPECT(is_managed(text) && malloc_usable_size(text) >= 5 << 20, 1);
  void (*volatile foreign_free)(void *) = free;
  foreign_free(text), foreign_free(aligned), foreign_free(page);
}
