// One launch stands for a team only if no result can show which thread ran which iteration. Of this file's
// regions, the first all get one, those under BY_SHARE one for each thread, and the last stay on the host, but for
// those under UNPROVED, whose kernels check their scratch space.
//
// RUN: %host --berth-auto -w %s %remarks | FileCheck %s --check-prefix=LIFTED --implicit-check-not='stays on the host' --implicit-check-not='it checks'
// RUN: %host --berth-auto -w -DUNPROVED %s %remarks | grep -c 'it checks that each iteration writes' | grep -x 12
// RUN: %host --berth-auto -w -DREFUSED %s %remarks | FileCheck %s --check-prefix=HOST --implicit-check-not='can run on'
// RUN: %host --berth-auto -w %s | not grep 'has_totals\\22:true'
// RUN: %host --berth-auto -w -DBY_SHARE %s | grep -c 'has_totals\\22:true' | grep -x 14
// LIFTED-COUNT-38: can run on the device
// HOST-COUNT-33: stays on the host

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#define PRAGMA(text) _Pragma(#text)
#define ATOMIC PRAGMA(omp atomic)
#define CRITICAL PRAGMA(omp critical)
#define EACH for (int i = 0; i < n; i++)
#define UP_TO(end) for (int j = 0; j < end; j++)
#define DATA double *a, int *k, float *f, int n, int m, int q

#define REDUCE(name, type, start, operator, ...) \
  type name(DATA) { type s = start; PRAGMA(omp parallel for reduction(operator: s)) EACH { __VA_ARGS__; } return s; }
#define REDUCE_ARRAY(name, operator, ...) \
  void name(DATA, int *h) { PRAGMA(omp parallel for reduction(operator: h[:50])) EACH { __VA_ARGS__; } }
#define FOLD(name, type, start, fold, ...) \
  void name(DATA, type *t, double *d) { PRAGMA(omp parallel) { type s = start; PRAGMA(omp for nowait) EACH { __VA_ARGS__; } fold; } }
#define SCRATCH(name, ...) \
  void name(DATA) { double t[64]; PRAGMA(omp parallel for private(t)) EACH { __VA_ARGS__; } }
#define LAST(name, ...) \
  int name(DATA) { int x = 0, t[4] = {0}; PRAGMA(omp parallel for firstprivate(x, t) lastprivate(x, t)) EACH { __VA_ARGS__; } return x + t[m]; }

#pragma omp declare reduction(odd : int : omp_out += omp_in) initializer(omp_priv = 1)

#if !defined(REFUSED) && !defined(BY_SHARE) && !defined(UNPROVED)

REDUCE(difference, double, 0, +, s -= a[i])
REDUCE(fused, double, 0, +, s += a[i]*a[i])
REDUCE(narrow_sum, float, 0, +, s += a[i]*2)
REDUCE(skipping, double, 0, +, if (k[i]) continue; if (a[i] > 3) continue; s += a[i])
REDUCE(nested, double, 0, +, UP_TO(m) { if (k[j]) break; for (int l = 0; l < j; l++) s += a[l]; })
REDUCE(by_cases, int, 0, +, switch (k[i]) { case 0: s += 2; break; case 1: s -= k[i+1]; break; case 5: s++; default: s += 9; })
REDUCE(short_sum, short, 0, +, s += k[i])
REDUCE(product, long, 1, *, if (k[i]) s *= 2; else s *= 3)
REDUCE(greatest, double, 0, max, if (a[i] > s) s = a[i])
REDUCE(greatest_if, double, 0, max, if (k[i] && a[i] > s) s = a[i])
REDUCE(greatest_and, double, 0, max, if (a[i] > s && k[i]) s = a[i])
REDUCE(narrow_greatest, float, 0, max, if (a[i] > s) s = a[i])
REDUCE(first_place, int, INT_MAX, min, if (a[i] == 3 && i < s) s = i)
REDUCE(any, bool, 0, ||, s = s || a[i] > 0)
REDUCE(set_if, bool, 0, ||, if (a[i] > 0) s = true)
REDUCE(any_bits, int, 0, ||, s |= k[i])
REDUCE(changed, int, 0, |, if (a[i] > 0) { a[i] = 0; s = 1; })
REDUCE(until_found, bool, 0, ||, if (s) continue; if (a[i] > 0) s = true)
REDUCE(all, int, 1, &&, s = s && a[i] > 0 && k[i])
REDUCE(clear_if, bool, 1, &&, if (a[i] > 0) s = false)
REDUCE(parity, long, 0, ^, s ^= k[i])
FOLD(atomic_sum, double, 0, ATOMIC *t += s, s += a[i])
FOLD(widened, float, 0, ATOMIC *d += s, s += a[i])
FOLD(locked_product, double, 1, CRITICAL *t *= s, s *= a[i])
FOLD(any_start, int, k[0], CRITICAL if (*t < s) *t = s, if (k[i] > s) s = k[i])
FOLD(flag, int, 0, CRITICAL if (s) *t = 1, if (k[i]) s = 1)
SCRATCH(backwards, UP_TO(m) t[j] = j; UP_TO(m) a[i] += t[m-1-j])
SCRATCH(filled, UP_TO(64) t[j] = j; a[i] = t[k[i]])
SCRATCH(from_one, for (int j = 1; j <= m; j++) t[j] = j; for (int j = m; j >= 1; j--) a[i] += t[j])
SCRATCH(cleared, memset(t, 0, sizeof t); UP_TO(m) t[k[i+j]]++; a[i] = t[3])
SCRATCH(recurrence, t[0] = a[i]; for (int j = 1; j < m; j++) t[j] = t[j-1] * 2; UP_TO(m) a[i] += t[j])
SCRATCH(own_length, int e = k[i]; for (int j = 0; j < e; j++) t[j] = j; for (int j = 0; j < e; j++) a[i] += t[j])
REDUCE_ARRAY(histogram, max, if (i > h[k[i]]) h[k[i]] = i)
SCRATCH(own_stack, int stack[9], top = 0; for (stack[top++] = i; top; a[i] += stack[--top]))
LAST(last_values, x = k[i]; UP_TO(4) t[j] = i + j)
REDUCE(start_alone, int, 0, odd, k[i] = 0)

void skips_loop(DATA) {
#pragma omp parallel
  {
    int s = 1;
    if (m) {
      s = 0;
#pragma omp for nowait
      EACH s += i;
    }
    ATOMIC *k += s;
  }
}

// The launch finds that its threads differ.
void set_by_one(DATA) {
#pragma omp parallel
  {
    double t[4] = {0};
#pragma omp single
    t[m] = 1;
#pragma omp for
    EACH a[i] = t[i % 4];
  }
}

#elif defined(BY_SHARE)

FOLD(start_not_neutral, double, 1, ATOMIC *t += s, s += a[i])
FOLD(start_unknown, double, m, ATOMIC *t += s, s += a[i])
FOLD(root_of_sum, double, 0, ATOMIC *t += sqrt(s), s += a[i])
FOLD(greatest_sum, double, 0, CRITICAL *t = fmax(*t, s), s += a[i])
FOLD(last_wins, double, 0, CRITICAL *t = s, s += a[i])
FOLD(counts_flags, int, 0, ATOMIC *t += s, if (k[i]) s = 1)
FOLD(as_index, int, 0, ATOMIC t[s]++, s++)
FOLD(capped, int, 0, CRITICAL if (*t < 100) *t += s, s++)
FOLD(capped_by_other, int, 0, CRITICAL if (t[1] < 100) t[0] += s, s++)
FOLD(running_totals, int, 0, CRITICAL { t[0] += s; t[1] += t[0]; }, s++)
FOLD(with_companion, int, 0, CRITICAL if (s > *t) { *t = s; d[0] = 1; }, if (k[i] > s) s = k[i])
FOLD(unlocked, int, 0, *t += s, s++)
FOLD(sum_as_flag, int, 0, CRITICAL if (s) *t = 1, s += k[i])

void folds_may_meet(DATA) {
#pragma omp parallel
  {
    int sum = 0, product = 1;
#pragma omp for nowait
    EACH sum += i, product *= i | 1;
    CRITICAL k[0] += sum, k[m] *= product;
  }
}

#elif defined(UNPROVED)

SCRATCH(one_past, UP_TO(m) t[j] = j; for (int j = 0; j <= m; j++) a[i] += t[j])
SCRATCH(other_length, UP_TO(m) t[j] = j; for (int j = 0; j < q; j++) a[i] += t[j])
SCRATCH(all_but_one, for (int j = 0; j < 63; j++) t[j] = j; a[i] = t[k[i]])
SCRATCH(every_other, for (int j = 0; j < 64; j += 2) t[j] = j; a[i] = t[k[i]])
SCRATCH(now_and_then, UP_TO(64) if (k[j]) t[j] = j; a[i] = t[k[i]])
SCRATCH(left_early, UP_TO(64) { if (k[j]) break; t[j] = j; } a[i] = t[k[i]])
SCRATCH(ahead, for (int j = 0; j < 63; j++) t[j] = a[i] + t[j+1]; a[i] = t[0])
SCRATCH(no_first, for (int j = 1; j < 64; j++) t[j] = a[i] + t[j-1]; a[i] = t[k[i]])
SCRATCH(may_be_empty, UP_TO(m) t[j] = a[i]; a[i] = t[0])
SCRATCH(other_index, t[k[i]] = 1; a[i] = t[k[i+1]])
SCRATCH(read_first, UP_TO(64) { a[i] += t[j]; t[j] = a[j]; })
SCRATCH(may_not_run, for (int r = 0; r < q; r++) UP_TO(64) t[j] = a[j+r]; a[i] = t[k[i]])

#else

#pragma omp declare reduction(avg : double : omp_out = (omp_out + omp_in) / 2) initializer(omp_priv = 0)
#pragma omp declare reduction(cnt : int : omp_out += omp_in + 1) initializer(omp_priv = 0)
#pragma omp declare reduction(sub : int : omp_out -= omp_in) initializer(omp_priv = 0)

REDUCE(assigned, int, 0, +, s = k[i])
REDUCE(alternating, int, 0, +, s = k[i] - s)
REDUCE(truncated, int, 0, +, s += a[i])
REDUCE(saturating, int, 0, +, if (s < 10) s++)
REDUCE(flag_as_sum, int, 0, +, if (k[i]) s = 1)
REDUCE(reset, int, 0, +, if (k[i]) s = 0; s++)
REDUCE(running, int, 0, +, k[i] = s++)
REDUCE(decaying, double, 0, +, s = s * 0.5 + a[i])
REDUCE(other_extreme, int, 0, max, if (k[i] < s) s = k[i])
REDUCE(with_its_place, int, 0, max, if (k[i] > s) { s = k[i]; a[0] = i; })
REDUCE(either, double, 0, max, if (a[i] > s) s = a[i]; else if (f[i] > s) s = f[i])
REDUCE(by_magnitude, double, 0, max, if (fabs(a[i]) > fabs(s)) s = a[i])
REDUCE(last_sign, int, 0, ||, if (k[i] > 0) s = 1; else if (k[i] < 0) s = 0)
REDUCE(early_end, int, 0, +, UP_TO(m) { s += k[j]; if (s > 100) break; })
REDUCE(first_found, int, 0, min, if (k[i] && s == INT_MAX) s = k[i])
REDUCE(start_of_one, int, 0, odd, s += k[i])
REDUCE(averaging, double, 0, avg, s += k[i])
REDUCE(counting_folds, int, 0, cnt, s += k[i])
REDUCE(subtracting, int, 0, sub, s += k[i])
REDUCE_ARRAY(overwritten, +, h[k[i]] = i)
REDUCE_ARRAY(from_another, +, h[k[i]] = h[k[i+1]] + 1)
REDUCE_ARRAY(lost_update, +, int t = h[k[i]]; h[k[i+1]]++; h[k[i]] = t + 1)
REDUCE_ARRAY(looked_at, +, h[k[i]]++; k[i] = h[3])
REDUCE_ARRAY(set_once, +, if (!h[k[i]]) h[k[i]] = 1)
REDUCE_ARRAY(array_of_ones, odd, h[k[i]]++)
REDUCE_ARRAY(other_width, +, ((char *)h)[k[i]]++)
LAST(last_that_was_set, if (k[i]) x = i)
LAST(last_threads_sum, x += k[i])
LAST(last_window, t[i % 4] = k[i])
SCRATCH(waits_in_turns, int seen; do { CRITICAL seen = k[i]; } while (!seen); k[i + 1] = 1)
SCRATCH(waits_by_exchange, while (!__sync_bool_compare_and_swap(k, i, i + 1)))

int part_for_later(DATA) {
  int s = 0;
#pragma omp parallel reduction(+ : s)
  {
#pragma omp for
    EACH s += k[i];
#pragma omp for
    EACH k[i] = s;
  }
  return s;
}

#endif
