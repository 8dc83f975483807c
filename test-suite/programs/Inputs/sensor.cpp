#include "steps.h"

int *watched;

int Sensor::read() const { return a[9]; }
Sensor::~Sensor() = default;

int read_watched() { return watched[9]; }
int read_through(const Sensor &sensor) { return sensor.read(); }

void call_twice(const std::function<void()> &action, int *a) {
  action();
  a[7] *= 2;
  action();
}
