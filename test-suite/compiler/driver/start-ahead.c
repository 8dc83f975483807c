// The driver starts beside the program's set-up, unless the program could tell.
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %S/Inputs/mock-driver libcuda.so.1 none -DTELLS && export LD_LIBRARY_PATH=%t
// DEFINE: %{cc} = berth-cc -O1 -fopenmp --offload-arch=sm_86 %s
// RUN: %{cc} -DUSES=puts -o plain && ./plain 600 | grep -x 'started 1'
// RUN: env BERTH_DISABLE=start-ahead ./plain 2 | grep -x 'started 0'
// RUN: env OMP_TARGET_OFFLOAD=disabled ./plain 2 | grep -x 'started 0'
// RUN: for function in fork setenv dlopen strtok; do \
// RUN:   %{cc} -DUSES=$function -o refused && ./refused 2 | grep -x 'started 0' || exit; done
//
// A driver that is too old is no error until a construct needs it.
// RUN: %S/Inputs/mock-driver libcuda.so.1 GetId -DTELLS && ./plain 600 | grep -x 'started 1'
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *volatile imported;

int main(int count, char **words) {
  imported = USES;
  for (int tenths = atoi(words[1]); tenths > 0 && access("started", F_OK) != 0; tenths--)
    usleep(100000);
  printf("started %d\n", access("started", F_OK) == 0);
  unlink("started");
  if (count > 2) {
#pragma omp target map(count)
    count++;
  }
}
