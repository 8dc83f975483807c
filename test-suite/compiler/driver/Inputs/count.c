#include <omp.h>
#include <stdio.h>

int main(int count, char **arguments) {
  printf("%d devices\n", omp_get_num_devices());
  if (count > 1) {
#pragma omp target map(count)
    count++;
  }
}
