/* Code in other files. step.cpp offloads, and sensor.cpp has no directive. */
#include <functional>

struct Sensor {
  int *a;
  virtual int read() const;
  virtual ~Sensor();
};

extern int *watched;

// The linker keeps the copy that offloads, also for the file that has no OpenMP.
[[gnu::noinline]] inline void add_to_first(int *a) {
#pragma omp target map(a[ : 1])
  a[0]++;
}

int sum_of_firsts(int *a, int steps);
void step(int *a);
int read_watched();
int read_through(const Sensor &sensor);
void call_twice(const std::function<void()> &action, int *a);
