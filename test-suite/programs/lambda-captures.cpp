// A construct in a lambda sees what the lambda has captured, in its clauses and in its body.
// RUN: %build %cxx -O1 -std=c++20 -Wno-vla-cxx-extension %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

static void add(int *values, int amount) {
#pragma omp target map(values[0 : 1])
  values[0] += amount;
}

static void add_on_device(int *values, int amount) {
#pragma omp target is_device_ptr(values)
  values[0] += amount;
}

static void kinds_of_capture(int one) {
  int values[2] = {}, *pointer = values, &alias = values[1], sized[one];
  [&, one] {
#pragma omp target data map(pointer[0 : one])
    add(pointer, one), alias = 5, sized[0] = 6;
  }();
  EXPECT(values[0] * 100 + values[1] * 10 + sized[0], 156);

  auto counts = [own = pointer, &second = alias, calls = 0]() mutable {
#pragma omp target data map(own[0 : 1])
    add(own, ++calls), second = calls;
  };
  counts(), counts();
  EXPECT(values[0] * 10 + values[1], 42);
}

struct Field {
  int *values, amount;

  void step(int extra) {
    [this, extra] {
#pragma omp target data map(values[0 : 1]) use_device_ptr(values)
      add_on_device(values, amount + extra);
    }();
    [*this, &extra] {
#pragma omp target data map(values[0 : 1])
      add(values, amount * extra);
    }();
  }
};

template <class Number> static void generic_and_nested(Number one) {
  int value = 0, *pointer = &value;
  auto outer = [&](auto... amounts) {
#pragma omp target data map(pointer[0 : 1])
    {
      add(pointer, one);
      [&](auto factor) {
#pragma omp target data map(pointer[0 : 1])
#pragma omp target data map(pointer[0 : 1])
        add(pointer, factor * (amounts + ...));
      }(10);
    }
  };
  outer(1, 2), outer(4L);
  EXPECT(value, 72);
}

static void device_addresses(int offloads) {
  int values[1] = {}, *pointer = values, amount = 3;
  [&] {
#pragma omp target data map(values) use_device_ptr(pointer) if (offloads)
    offloads ? add_on_device(pointer, amount) : void(pointer[0] += amount);
#pragma omp target data map(values) use_device_addr(values) if (offloads)
    offloads ? add_on_device(values, amount) : void(values[0] += amount);
  }();
  EXPECT(values[0], 6);
  EXPECT(pointer == values, 1);
}

static void among_constructs(int count) {
  int values[4] = {}, sum = 0, amount = 2;
  [&] {
#pragma omp critical
#pragma omp target data map(values)
    {
#pragma omp target teams distribute parallel for
      for (int i = 0; i < count; i++)
        values[i] = amount;
#pragma omp target update from(values[0 : count])
#pragma omp parallel for reduction(+ : sum)
      for (int i = 0; i < count; i++)
        sum += values[i];
    }
#pragma omp task default(shared)
#pragma omp target data map(values)
    add(values, sum);
#pragma omp taskwait
  }();
  EXPECT(values[0], 10);
}

static void only_in_clauses(int count) {
  int values[4] = {}, *pointer = values, step = 2, next = 0, sum = 0;
  const int sizes[] = {count, 1};
  const auto [length, chunk] = sizes;
  [&] {
#pragma omp simd if (count > 1) aligned(pointer : 4) linear(next : step)
    for (int i = 0; i < 4; i++)
      values[i] = next, next += 2;
#pragma omp taskloop grainsize(count) shared(values) reduction(+ : sum)
    for (int i = 0; i < 4; i++)
      sum += values[i];
#pragma omp tile sizes(2)
    for (int i = 0; i < count; i++)
#pragma omp target data map(values[0 : length])
      add(values, step);
#pragma omp for schedule(dynamic, chunk)
    for (int i = 0; i < count; i++)
      values[i]++;
  }();
  EXPECT(sum * 10 + values[0], 129);
}

int main(int one, char **) {
  kinds_of_capture(one);
  int value = 0;
  Field{&value, 3}.step(4);
  EXPECT(value, 19);
  generic_and_nested(one);
  device_addresses(one), device_addresses(!one);
  among_constructs(4 * one);
  only_in_clauses(4 * one);
}
