// usage: steps COUNT [ENDING]
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };

int main(int count, char **words) {
  const int steps = atoi(words[1]);
  int *größe = calloc(N, sizeof(int)), sum = 0;
  for (int step = 0; step < steps; step++) {
#line 100 "é \"it's\" &amp; <!--<script></script><img src=x onerror=alert(1)>.c"
#pragma omp target map(größe[0 : N])
    for (int i = 0; i < N; i++)
      größe[i]++;
    sum += größe[0];
  }
  printf("sum %d\n", sum);
  fflush(stdout);
  const char *ending = count > 2 ? words[2] : "0";
  if (strcmp(ending, "crash") == 0)
    raise(SIGKILL);
  if (strcmp(ending, "interrupt") == 0)
    kill(0, SIGINT);
  return atoi(ending);
}
