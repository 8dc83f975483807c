// Which parallel regions --berth-auto lifts, and why it leaves the others on the host.
//
// RUN: %host --berth-auto %s %remarks | grep 'region ' | FileCheck %s
// RUN: %host --berth-auto %s %remarks | FileCheck %s --check-prefix=LOOPS
// RUN: %device --berth-auto %s | FileCheck %s --check-prefix=PTX
// RUN: %host %s | FileCheck %s --check-prefix=OFF --implicit-check-not=__berth_region
// OFF: __kmpc_fork_call

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define EACH for (int i = 0; i < n; i++)

// CHECK: region lifted:[[#@LINE+6]] can run on the device, as kernel lifted:[[#@LINE+8]] and kernel lifted:[[#@LINE+10]]
// PTX: .entry __omp_offloading_lifted_{{.*}}_lifted_l[[#@LINE+7]]_
// PTX-NOT: fma.
// PTX: .entry __omp_offloading_lifted_{{.*}}_lifted_l[[#@LINE+7]]_
// PTX: .entry {{.*}}_fast0
void lifted(double *a, double **b, int n) {
#pragma omp parallel
  {
#pragma omp for
    EACH a[i] = a[i] * 3 + 1;
#pragma omp for
    EACH b[i][0] = a[i];
  }
}

// CHECK: region prints:{{.*}} stays on the host, because it calls 'printf', whose code is not in sight ({{.*}}lift.c:[[#@LINE+3]])
void prints(int n) {
#pragma omp parallel for
  EACH printf("%d\n", i);
}

// LOOPS: loop orphan:[[#@LINE+2]] can run on the device
void orphan(double *a, int n) {
#pragma omp for
  EACH a[i] = i;
}

// CHECK: region passed_on:{{.*}} because it writes the private 'own', whose address is passed on outside the loop
void passed_on(double *a, int n, void (*show)(double *)) {
#pragma omp parallel
  {
    double own[2];
#pragma omp for
    EACH a[i] = own[i % 2] = i;
    show(own);
  }
}

// CHECK: region indirect:{{.*}} because it calls through a pointer
void indirect(double *a, int n, double (*f)(int)) {
#pragma omp parallel for
  EACH a[i] = f(i);
}

static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// CHECK: region recursive:{{.*}} because it calls 'fibonacci', which is recursive
void recursive(int *a, int n) {
#pragma omp parallel for
  EACH a[i] = fibonacci(i);
}

// CHECK: region scratch_by_thread:{{.*}} can run on the device
void scratch_by_thread(double *partial, int n) {
#pragma omp parallel for
  EACH partial[omp_get_thread_num()] += i;
}

// CHECK: region scratch_from_heap:{{.*}} can run on the device
void scratch_from_heap(double *a, int n) {
#pragma omp parallel
  {
    double *own = malloc(n * sizeof *own);
#pragma omp for
    EACH a[i] = own[i / 2] = i;
    free(own);
  }
}

// CHECK: region outlives:{{.*}} because it allocates memory that may outlive its iteration
void outlives(double **rows, int n) {
#pragma omp parallel for
  EACH rows[i] = malloc(n);
}

// CHECK: region no_loop:{{.*}} because it has no worksharing loop
void no_loop(double *a) {
#pragma omp parallel
  a[0] = 1;
}

// CHECK: region seed_of_thread:{{.*}} because an iteration may use the 'seed' that the same thread left from an earlier one
void seed_of_thread(unsigned *a, int n, unsigned seed) {
#pragma omp parallel for firstprivate(seed)
  EACH a[i] = seed = a[i] > seed ? a[i] : seed;
}

// CHECK: region stale_private:{{.*}} because an iteration may use the 't'
void stale_private(double *a, int n) {
  double t;
#pragma omp parallel for private(t)
  EACH {
    if (a[i] > 0)
      t = a[i];
    a[i] = t;
  }
}

// CHECK: region steered:{{.*}} because an iteration may use the 'found'
void steered(int *a, int n, int found) {
#pragma omp parallel for firstprivate(found)
  EACH {
    if (found || a[i] == 3)
      a[i] = 0;
    found = i % 2;
  }
}

// CHECK: region kept_in_array:{{.*}} because an iteration may use the 'seen
void kept_in_array(int *a, int n) {
  int seen[16] = {0};
#pragma omp parallel for firstprivate(seen)
  EACH a[i] = seen[a[i]]++;
}

// CHECK: region filled_now_and_then:{{.*}} because an iteration may use the 'cache
void filled_now_and_then(int *a, int n) {
  int cache[64] = {1};
#pragma omp parallel for firstprivate(cache) schedule(static, 64)
  EACH {
    if (i % 64 == 0)
      for (int k = 0; k < 64; k++)
        cache[k] = i + k;
    a[i] = cache[i % 64];
  }
}

// CHECK: region array_for_later:
// LOOPS: loop array_for_later:{{.*}} because each thread keeps a value of its own from one loop for a later one
void array_for_later(int *a, int n) {
#pragma omp parallel
  {
    int own[100];
#pragma omp for schedule(static)
    EACH own[i] = a[n - 1 - i];
#pragma omp for schedule(static)
    EACH a[i] = own[i];
  }
}

// CHECK: region scratch_array:{{.*}} can run on the device
void scratch_array(int *a, int n, int m) {
#pragma omp parallel
  for (int round = 0, own[100]; round < 3; round++) {
#pragma omp for
    EACH {
      for (int k = 0; k < m; k++)
        own[k] = a[i] * k;
      for (int k = 0; k < m; k++)
        a[i] += own[m - 1 - k];
    }
  }
}

// CHECK: region start_not_neutral:{{.*}} can run on the device
void start_not_neutral(double *sum, int n) {
#pragma omp parallel
  {
    double own = 1;
#pragma omp for
    EACH own += i;
#pragma omp atomic
    *sum += own;
  }
}

// CHECK: region counts_threads:{{.*}} can run on the device
void counts_threads(double *a, int *threads, int n) {
#pragma omp parallel
  {
#pragma omp atomic
    ++*threads;
#pragma omp for
    EACH a[i] = 0;
  }
}

// CHECK: region counts_in_tail:{{.*}} can run on the device
void counts_in_tail(double *sum, int *threads, int n) {
#pragma omp parallel
  {
    double own = 0;
#pragma omp for
    EACH own += i;
#pragma omp critical
    *sum += own, ++*threads;
  }
}

// CHECK: region counts_by_reduction:{{.*}} because each thread adds to a reduction outside the loops
int counts_by_reduction(int n) {
  int sum = 0;
#pragma omp parallel reduction(+ : sum)
  {
#pragma omp for
    EACH sum += i;
    sum++;
  }
  return sum;
}

// CHECK: region sets_reduction:{{.*}} can run on the device
int sets_reduction(int *a, int n) {
  int threads = 0;
#pragma omp parallel reduction(+ : threads)
  {
    threads = 1;
#pragma omp for
    EACH a[i] = i;
  }
  return threads;
}

// CHECK: region kept_for_later:{{.*}} can run on the device
void kept_for_later(double *a, int n) {
#pragma omp parallel
  {
    double own = 0;
#pragma omp for
    EACH own += a[i];
#pragma omp for
    EACH a[i] = own;
  }
}

// CHECK: region waits_for_others:{{.*}} can run on the device
void waits_for_others(double *a, double *sum, int n) {
#pragma omp parallel
  {
    double own = 0;
#pragma omp for
    EACH own += a[i];
#pragma omp atomic
    sum[0] += own;
#pragma omp barrier
#pragma omp atomic
    sum[1] += own / sum[0];
  }
}

// CHECK: region master_sees_own:{{.*}} can run on the device
void master_sees_own(double *sum, int n) {
#pragma omp parallel
  {
    double own = 0;
#pragma omp for
    EACH own += i;
#pragma omp master
    *sum = own;
  }
}

// CHECK: region flushes:{{.*}} because it has a flush
void flushes(int *ready, int n) {
#pragma omp parallel for
  EACH {
    while (!ready[i]) {
#pragma omp flush
    }
    ready[i + 1] = 1;
  }
}

// CHECK: region spins:{{.*}} because an iteration waits for other threads
void spins(int *ready, int n) {
#pragma omp parallel for
  EACH {
    while (!__atomic_load_n(&ready[i], __ATOMIC_ACQUIRE))
      ;
    __atomic_store_n(&ready[i + 1], 1, __ATOMIC_RELEASE);
  }
}

// CHECK: region sections:{{.*}} because it has sections
void sections(double *a) {
#pragma omp parallel sections
  {
    a[0] = 1;
#pragma omp section
    a[1] = 2;
  }
}

// CHECK: region ordered:{{.*}} because it has an ordered loop
void ordered(double *a, int n) {
#pragma omp parallel for ordered
  EACH {
#pragma omp ordered
    a[i + 1] += a[i];
  }
}

// CHECK: region tasks:{{.*}} because it has tasks
void tasks(double *a, int n) {
#pragma omp parallel for
  EACH {
#pragma omp task
    a[i] = 1;
  }
}

int own_of_thread;
#pragma omp threadprivate(own_of_thread)

// CHECK: region thread_local:{{.*}} because it uses a thread-local variable
void thread_local(double *a, int n) {
#pragma omp parallel for
  EACH a[i] = own_of_thread;
}

// CHECK: region long_double:{{.*}} because it uses a type that a GPU lacks
void long_double(long double *a, int n) {
#pragma omp parallel for
  EACH a[i] *= 2;
}

// CHECK: region is_volatile:{{.*}} because it has a volatile access
void is_volatile(volatile int *a, int n) {
#pragma omp parallel for
  EACH a[i] = 2;
}

// CHECK: region variable_length:{{.*}} can run on the device
void variable_length(double *a, int n) {
#pragma omp parallel for
  EACH {
    double own[n];
    own[i] = i;
    a[i] = own[(int)a[i]];
  }
}

// CHECK: region variable_length_kept:{{.*}} because it has an array of variable length
void variable_length_kept(double *a, int n) {
#pragma omp parallel
  {
    double own[n];
#pragma omp for
    EACH own[i] = i;
    a[omp_get_thread_num()] = own[0];
  }
}

// CHECK: region large_kept:{{.*}} because a thread keeps more than 8192 bytes from one iteration to the next
void large_kept(int *a, int n) {
  int own[4000] = {0};
#pragma omp parallel for reduction(+ : own)
  EACH own[a[i]]++;
  a[0] = own[a[1]];
}

// CHECK: region large_private:{{.*}} can run on the device
void large_private(double *a, int n) {
#pragma omp parallel for
  EACH {
    double own[2000];
    own[i] = i;
    a[i] = own[(int)a[i]];
  }
}

// CHECK: region stores_pointer:{{.*}} because it stores a pointer
void stores_pointer(double **rows, double *block, int n) {
#pragma omp parallel for
  EACH rows[i] = block + i;
}

// CHECK: region address_as_number:{{.*}} because it uses an address as a number
void address_as_number(long *a, int n) {
#pragma omp parallel for
  EACH a[i] = (long)&a[i];
}

// CHECK: region number_as_address:{{.*}} because it makes a pointer from an integer
void number_as_address(long *a, int n) {
#pragma omp parallel for
  EACH *(char *)a[i] = 0;
}

struct Node {
  struct Node *next;
  int value;
};

// CHECK: region list:{{.*}} because it follows a chain of pointers
void list(struct Node **heads, int n) {
#pragma omp parallel for
  EACH for (struct Node *one = heads[i]; one; one = one->next) one->value++;
}
