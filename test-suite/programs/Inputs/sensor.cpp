#include "steps.h"

int *watched;

int Sensor::read() const { return a[9]; }
Sensor::~Sensor() = default;

int read_watched() { return watched[9]; }
int read_through(const Sensor &sensor) { return sensor.read(); }

int sum_of_firsts(int *a, int steps) {
  int sum = 0;
  for (int step = 0; step < steps; step++)
    add_to_first(a), sum += a[0];
  return sum;
}

void call_twice(const std::function<void()> &action, int *a) {
  action();
  a[7] *= 2;
  action();
}
