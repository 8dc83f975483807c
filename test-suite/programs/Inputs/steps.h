/* Code in other files. step.cpp offloads, and sensor.cpp has no directive. */
#include <functional>

struct Sensor {
  int *a;
  virtual int read() const;
  virtual ~Sensor();
};

extern int *watched;

void step(int *a);
int read_watched();
int read_through(const Sensor &sensor);
void call_twice(const std::function<void()> &action, int *a);
