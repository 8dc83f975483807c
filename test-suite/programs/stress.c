// Eight host threads map, update and launch at random on two devices. They share each device's
// tables, whose mappings come and go under them. scripts/race-check runs this under ThreadSanitizer.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run env BERTH_CPU_DEVICES=2 %t
#include "Inputs/check.h"
#include <pthread.h>

enum { THREADS = 8, ROUNDS = 300, DEVICES = 2, TABLES = 3, TABLE = 1000, MOST = 100000 };
static int tables[DEVICES * TABLES][TABLE], devices;

static void *work(void *argument) {
  unsigned seed = (size_t)argument;
  for (int round = 0; round < ROUNDS; round++) {
    int device = rand_r(&seed) % devices, which = rand_r(&seed) % TABLES;
    int *table = tables[device * TABLES + which];
    int n = 1 + rand_r(&seed) % (rand_r(&seed) % 8 ? 500 : MOST), first = rand_r(&seed) % n;
    int keeps_table = rand_r(&seed) % 2, keeps_own = rand_r(&seed) % 2;
    int *own = calloc(n, sizeof(int));
#pragma omp target enter data if (keeps_table) device(device) map(to : table[ : TABLE])
#pragma omp target enter data if (keeps_own) device(device) map(to : own[ : n])
    own[first] = round;
#pragma omp target update device(device) to(own[first : 1])
#pragma omp target device(device) map(table[ : TABLE], own[first : n - first])
    for (int i = first; i < n; i++)
      own[i] += table[i % TABLE];
#pragma omp target exit data if (keeps_own) device(device) map(from : own[ : n])
#pragma omp target exit data if (keeps_table) device(device) map(release : table[ : TABLE])
    for (int i = 0; i < n; i++)
      EXPECT(own[i], i < first ? 0 : which + i % TABLE + (i == first) * round);
    EXPECT(omp_target_is_present(own + first, device), 0);
    free(own);
  }
  return NULL;
}

int main(void) {
  devices = omp_get_num_devices() < DEVICES ? 1 : DEVICES;
  for (int i = 0; i < devices * TABLES * TABLE; i++)
    tables[i / TABLE][i % TABLE] = i / TABLE % TABLES + i % TABLE;
  pthread_t threads[THREADS];
  for (size_t i = 0; i < THREADS; i++)
    pthread_create(&threads[i], NULL, work, (void *)(i + 1));
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  for (int i = 0; i < devices * TABLES; i++)
    EXPECT(omp_target_is_present(tables[i], i / TABLES), 0);
}
