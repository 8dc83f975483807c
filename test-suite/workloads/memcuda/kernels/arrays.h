/* Choosing a size, and making and checking the host's arrays. */
#pragma once
#include "../../workload.h"
#include "sizes.h"

static inline int pick(int argc, char **argv, Size size) {
  return pick(argc, argv, size.full, size.small);
}

static inline int blocks_for(int n, int per_block) { return (n + per_block - 1) / per_block; }

/* Values in [low, high), from the indices of noise() that start at `first`. */
static inline float *random_floats(long n, unsigned first, float low, float high) {
  float *a = (float *)malloc(sizeof(float) * n);
  for (long i = 0; i < n; i++) a[i] = low + (high - low) * noise(first + i);
  return a;
}

/* All bits set, which is a NaN in a float: a result that never arrives spoils the checksum. It also
   keeps the first touch of each page out of the region. */
template <class T> static T *blank(long n) {
  return (T *)memset(malloc(sizeof(T) * n), 0xff, sizeof(T) * n);
}

/* Batches of counts are so alike that a sum would hide a stale one. A hash of nine digits does not,
   and report() prints it whole. */
static inline double hash_counts(const unsigned *a, long n) {
  unsigned long hash = 0;
  for (long i = 0; i < n; i++) hash = (hash * 1000003 + a[i]) % 999999937;
  return hash;
}
