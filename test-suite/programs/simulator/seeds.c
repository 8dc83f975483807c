// A seed decides the order of blocks and of warps, and a race loses updates as on a GPU.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run for seed in 1 2; do env BERTH_SIM_SEED=$seed %t > %t.$seed || exit; done
// RUN: %run env BERTH_SIM_SEED=1 %t | diff %t.1 -
// RUN: %run for order in blocks warps; do grep $order %t.1 | not grep -F -x -f - %t.2 || exit; done
#include "../Inputs/check.h"

static void show_order(const char *name, int teams, int threads) {
  int order[16], count = 0;
#pragma omp target teams num_teams(teams) thread_limit(threads) map(order, count)
#pragma omp parallel
  if (omp_get_thread_num() % 32 == 0) {
    int place;
#pragma omp atomic capture
    place = count++;
    order[place] = omp_get_team_num() + omp_get_thread_num() / 32;
  }
  EXPECT(count, 16);
  printf("%s", name);
  for (int place = 0; place < count; place++)
    printf(" %d", order[place]);
  puts("");
}

int main(void) {
  show_order("blocks", 16, 32);
  show_order("warps", 1, 512);
  int racing = 0;
#pragma omp target parallel num_threads(32) map(racing)
  racing++;
  EXPECT(racing, 1);
}
