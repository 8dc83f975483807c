#include "kernels.h"

void step(int *a) { add(a, 1); }
int sensor(const int *a) { return a[9]; }
