#include "sum.h"

void from_static(void);
void from_shared(void);

int main(void) {
  SUM("main");
  from_static();
  from_shared();
}
