// How fast 256 MiB of mapped memory moves, by where it comes from, against the driver's own pinned
// memory, which is what cudaMallocHost returns.
#include "../workloads/workload.h"
#include <dlfcn.h>
#include <sys/mman.h>

enum { BYTES = 256 << 20, ROUNDS = 9 };

static int ascending(const void *first, const void *second) {
  return (*(const double *)first > *(const double *)second) -
         (*(const double *)first < *(const double *)second);
}

// In GB/s, from the median round.
#define RATE(result, ...)                                                                          \
  do {                                                                                             \
    double seconds[ROUNDS];                                                                        \
    for (int round = 0; round < ROUNDS; round++) {                                                 \
      double start = now();                                                                        \
      __VA_ARGS__;                                                                                 \
      seconds[round] = now() - start;                                                              \
    }                                                                                              \
    qsort(seconds, ROUNDS, sizeof *seconds, ascending);                                            \
    (result) = 1e-9 * BYTES / seconds[ROUNDS / 2];                                                 \
  } while (0)

struct Rates {
  const char *name;
  double up, down;
};

#define DRIVER(name, types, ...)                                                                   \
  if (((int(*) types)dlsym(driver, name))(__VA_ARGS__) != 0)                                       \
  fprintf(stderr, "%s failed\n", name), exit(1)

static struct Rates measure_driver(void) {
  struct Rates rates = {"cudaMallocHost"};
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *host, *device;
  DRIVER("cuDevicePrimaryCtxRetain", (void **, int), &context, 0);
  DRIVER("cuCtxSetCurrent", (void *), context);
  DRIVER("cuMemAllocHost_v2", (void **, size_t), &host, BYTES);
  DRIVER("cuMemAlloc_v2", (void **, size_t), &device, BYTES);
  RATE(rates.up, DRIVER("cuMemcpyHtoD_v2", (void *, void *, size_t), device, host, BYTES));
  RATE(rates.down, DRIVER("cuMemcpyDtoH_v2", (void *, void *, size_t), host, device, BYTES));
  return rates;
}

static struct Rates measure(const char *name, char *data) {
  double up, down;
  memset(data, 1, BYTES);
#pragma omp target data map(alloc : data[ : BYTES])
  {
    RATE(up, _Pragma("omp target update to(data[:BYTES])"));
    RATE(down, _Pragma("omp target update from(data[:BYTES])"));
  }
  return (struct Rates){name, up, down};
}

int main(void) {
  void *(*volatile unseen_malloc)(size_t) = malloc;
  WARM_UP();
  struct Rates all[5] = {
      measure("malloc", malloc(BYTES)),
      measure("calloc", calloc(1, BYTES)),
      measure("malloc, unseen by Berth", unseen_malloc(BYTES)),
      measure("mmap, staged",
              mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
  };
  // Berth pins nothing once the program has opened the driver itself.
  const struct Rates best = all[4] = measure_driver();
  for (const struct Rates *rates = all; rates < all + 5; rates++)
    printf("%-24s up %5.1f GB/s (%3.0f%%)  down %5.1f GB/s (%3.0f%%)\n", rates->name, rates->up,
           100 * rates->up / best.up, rates->down, 100 * rates->down / best.down);
}
