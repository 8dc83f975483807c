// RUN: %build %cxx -O2 %s -o %t -Wno-openmp-mapping
// RUN: %run %t
// RUN: %run env OMP_TARGET_OFFLOAD=default CUDA_VISIBLE_DEVICES=-1 BERTH_CPU_DEVICES=0 %t
#include "Inputs/check.h"
#include <berth/managed.h>
#include <vector>

struct alignas(128) Node : berth::managed {
  int value;
  Node *next;
  Node(int value, Node *next) : value(value), next(next) {}
};

int main() {
  Node *list = nullptr;
  for (int i = 1; i <= 100; i++)
    list = new Node(i, list);
  std::vector<int, berth::managed_allocator<int>> values(1 << 20);
#pragma omp target
  for (Node *node = list; node; node = node->next)
    node->value *= 2, values[node->value] = node->value;
  EXPECT(list->value + values[200], 400);
  EXPECT((size_t)list % 128, 0);
  while (list) {
    Node *next = list->next;
    delete list;
    list = next;
  }
  bool threw = false;
  try {
    values.reserve(values.max_size());
  } catch (const std::bad_alloc &) {
    threw = true;
  }
  EXPECT(threw, 1);
}
