#include "sum.h"

int main(void) { SUM("alone"); }
