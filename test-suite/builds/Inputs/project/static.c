#include "sum.h"

void from_static(void) { SUM("static"); }
