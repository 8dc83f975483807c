#include "kernels.h"
#include "steps.h"

void step(int *a) { add(a, 1); }
