// A variable that is firstprivate to `target` alone gets a cell only if a copy could show. Each
// whose name starts with `shared_` has one, and no other.
// RUN: %host -std=c++20 -Xclang -disable-llvm-passes %s | grep -o '^@[^ ]*__berth_cell_[a-z_]*' \
// RUN:   | sed 's/.*__berth_cell_//' | sort -u > %t.cells
// RUN: grep -o 'shared_[a-z][a-z_]*' %s | sort -u | diff - %t.cells
// RUN: %device -std=c++20 -emit-llvm -fverify-intermediate-code %s > /dev/null
// RUN: not %device -std=c++20 -DCONSTRUCTED %s 2>&1 | FileCheck %s --implicit-check-not=error:
#include <algorithm>
#include <cmath>
#include <omp.h>

#pragma omp declare target
int elsewhere(int);
void writes_elsewhere(int *);
int reads_elsewhere(const int &);
void lock_elsewhere();
static void produce(int *to, int value);
static void produce_if(int &to, bool condition);
static int take(int *counter);
static void wait_for_all();
#pragma omp end declare target

void atomics(int *a, int shared_captured, int shared_by_callee, int shared_builtin,
             int shared_stored, int shared_published) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 9; i++) {
#pragma omp atomic capture
    a[i] = shared_captured++;
    a[i] += take(&shared_by_callee);
    a[i] += __atomic_fetch_add(&shared_builtin, 1, __ATOMIC_RELAXED);
#pragma omp atomic write
    shared_stored = i;
    a[i] += shared_stored;
  }
#pragma omp target teams
  if (omp_get_team_num() == 0) {
    shared_published = 1;
#pragma omp atomic write release
    a[0] = 1;
  } else if (__atomic_load_n(a, __ATOMIC_ACQUIRE)) {
    a[1] = shared_published;
  }
}

void barriers(int *a, int shared_single, int shared_branch, int shared_maybe, int shared_pointed,
              int shared_sum, int shared_last, int shared_lambda, int shared_orphaned) {
#pragma omp target parallel
  {
#pragma omp single
    shared_single = 1;
    const bool is_first = omp_get_thread_num() == 0;
    int *pointer = &shared_pointed;
    const auto set = [&](auto value) { shared_lambda = value; };
    if (is_first)
      shared_branch = 1, *pointer = 1, set(1);
    produce_if(shared_maybe, is_first);
#pragma omp for reduction(+ : shared_sum) lastprivate(shared_last)
    for (int i = 0; i < 9; i++)
      shared_sum += shared_last = i;
    a[omp_get_thread_num()] = shared_single + shared_branch + shared_maybe + shared_pointed +
                              shared_sum + shared_last + shared_lambda;
  }
#pragma omp target parallel
  {
#pragma omp masked
    shared_orphaned = 1;
    wait_for_all();
    a[omp_get_thread_num()] = shared_orphaned;
  }
}

// Each read follows the thread's own write, but another's write may come between.
void overwritten(int *a, omp_lock_t *lock, int shared_critical, int shared_locked,
                 int shared_unseen, int shared_waited) {
#pragma omp target parallel
  {
#pragma omp critical
    shared_critical = omp_get_thread_num();
    omp_set_lock(lock);
    shared_locked = omp_get_thread_num();
    omp_unset_lock(lock);
#pragma omp barrier
    a[omp_get_thread_num()] = shared_critical + shared_locked;
  }
#pragma omp target parallel
  {
    lock_elsewhere();
    shared_unseen = omp_get_thread_num();
    lock_elsewhere();
    a[omp_get_thread_num()] = shared_unseen;
  }
#pragma omp target parallel
  {
    while (__atomic_load_n(a, __ATOMIC_ACQUIRE) != omp_get_thread_num())
      ;
    shared_waited = omp_get_thread_num();
    __atomic_fetch_add(a, 1, __ATOMIC_RELEASE);
#pragma omp barrier
    a[1 + omp_get_thread_num()] = shared_waited;
  }
}

void in_a_library(int *a, unsigned shared_seed) {
#pragma omp target parallel for
  for (int i = 0; i < 9; i++)
#pragma omp critical
    a[i] = rand_r(&shared_seed);
}

void escapes(const int **addresses, int shared_compared, int shared_given) {
#pragma omp target parallel for
  for (int i = 0; i < 9; i++)
    addresses[i] = &shared_compared, writes_elsewhere(&shared_given);
}

// These may need it, for all that this file shows.
void out_of_sight(int *a, int shared_referred, int shared_guarded, int shared_late) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 9; i++) {
    lock_elsewhere();
    shared_guarded = i;
    a[i] = reads_elsewhere(shared_referred) + shared_guarded;
  }
#pragma omp target teams distribute parallel for schedule(static, 2)
  for (int i = 0; i < 8; i++)
    if (i % 2 == 0) {
      while (__atomic_load_n(a, __ATOMIC_ACQUIRE) != i)
        ;
    } else {
      shared_late = i;
      __atomic_fetch_add(a, 2, __ATOMIC_RELEASE);
      while (__atomic_load_n(a, __ATOMIC_ACQUIRE) != 8)
        ;
      a[i] = shared_late;
    }
}

void only_read(int *a, int n, int bound, int captured) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) {
#pragma omp critical
    a[0] += std::min(i, bound) + [&] { return captured; }();
  }
}

void temporaries(int *a, int *row, int t, int u, int j, int k, int result, int chosen, double whole) {
  int sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < 9; i++) {
    for (j = 0; j < i; j++)
      t = a[j];
#pragma omp atomic
    a[0] += t;
    sum += t + j;
  }
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 9; i++) {
    t = i, u = 2 * t, row = a + i;
    produce(&result, u);
    modf(u / 2.0, &whole);
    switch (i) {
    case 0:
      chosen = 1;
      break;
    case 1:
      continue;
    default:
      chosen = 2;
    }
    for (j = 0; j < 9; j++)
      *row += elsewhere(j) + reads_elsewhere(t) + u + result + whole + chosen;
  }
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 9; i++)
    for (j = 0; j < 9; j++) {
      t = a[i + j];
#pragma omp critical
      a[0] = t > a[0] ? t : a[0];
      for (k = 0; k < t; k++) {
#pragma omp critical
        a[1] += k;
      }
    }
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 9; i++) {
#pragma omp critical
    t = a[0]++;
    a[t] = i;
  }
#pragma omp target parallel
  {
    t = 0;
#pragma omp single
    for (j = 0; j < 9; j++)
      a[j] = 0;
#pragma omp for
    for (j = 0; j < 9; j++)
      t += a[j];
#pragma omp critical
    a[9] += t;
  }
#pragma omp target teams distribute
  for (int i = 0; i < 9; i++) {
    t = 0;
#pragma omp parallel for
    for (j = 0; j < 9; j++)
#pragma omp atomic
      t++;
    a[i] = t;
  }
}

// Clang's own code is right for these.
void not_copied(int *a, int mapped, int own, int by_default, int one_team) {
#pragma omp target teams distribute parallel for map(to : mapped) firstprivate(own)
  for (int i = 0; i < 9; i++)
    a[i] = take(&mapped) + take(&own);
#pragma omp target parallel default(firstprivate)
  take(&by_default);
#pragma omp target
#pragma omp teams firstprivate(own)
  take(&own);
#pragma omp target
#pragma omp parallel
  take(&one_team);
}

struct Polynomial {
  int factors[4];
  ~Polynomial() {}
  int at(int x) const {
    int sum = 0;
    for (const int *factor = factors; factor != factors + 4; ++factor)
      sum = sum * x + *factor;
    return sum;
  }
};

void walked(int *a, Polynomial polynomial) {
#pragma omp target firstprivate(polynomial)
#pragma omp teams
  a[omp_get_team_num()] = polynomial.at(3);
}

#ifdef CONSTRUCTED
struct Counter {
  int count = 0;
  Counter() = default;
  Counter(const Counter &) {}
};

void constructed(Counter counter) {
  // CHECK: [[#@LINE+1]]:1: error: Clang would construct one 'counter' for each team or thread, though they share it; map a copy of it with map(to:)
#pragma omp target firstprivate(counter)
#pragma omp teams
  take(&counter.count);
}
#endif

static void produce(int *to, int value) { *to = value; }

static void produce_if(int &to, bool condition) {
  if (condition)
    to = 1;
}

static int take(int *counter) {
  int old;
#pragma omp atomic capture
  old = (*counter)++;
  return old;
}

static void wait_for_all() {
#pragma omp barrier
}
