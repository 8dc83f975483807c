#include "sum.h"

void from_shared(void) { SUM("shared"); }
