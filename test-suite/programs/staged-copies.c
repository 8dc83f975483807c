// Unpinned arrays of any large size and alignment arrive whole through the ring of buffers.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run BERTH_DISABLE=pin %report %t 2>&1 | FileCheck %s
// CHECK-NOT: line
// CHECK: peak_pinned_bytes 0
#include "Inputs/check.h"

static unsigned char byte_at(size_t index, int salt) { return index * 2654435761u >> 13 ^ salt; }

int main(void) {
  const size_t sizes[] = {8 << 20, (9 << 20) + 1, (21 << 20) - 3, (70 << 20) + (512 << 10) + 77};
  for (int salt = 0; salt < 4; salt++) {
    const size_t size = sizes[salt];
    unsigned char *block = calloc(size + 8, 1), *data = block + 1 + salt;
    for (size_t i = 0; i < size; i++)
      data[i] = byte_at(i, salt);
    // The bytes come back one place on, so a copy that was left out cannot pass.
    int device = omp_get_default_device(), host = omp_get_initial_device();
    void *copy = omp_target_alloc(size, device);
    EXPECT(omp_target_memcpy(copy, data, size, 0, 0, device, host), 0);
    EXPECT(omp_target_memcpy(data, copy, size, 1, 0, host, device), 0);
    for (size_t i = 0; i < size; i++)
      EXPECT(data[i + 1], byte_at(i, salt));
    EXPECT(data[-1] | data[size + 1], 0);
    omp_target_free(copy, device);
    free(block);
  }
#pragma omp target
  {
  }
}
