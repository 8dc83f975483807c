// RUN: %build %cc -O2 %s -o %t
// RUN: %run env BERTH_REPORT="%t é.json" %t
// RUN: %run %python -m json.tool "%t é.json" | FileCheck %s
// RUN: %run test -z "$(%t 2>&1)"
// CHECK:      "arrays": [
// CHECK:        "asked_to_device": 400,
// CHECK-NEXT:   "asked_to_host": 400,
// CHECK-NEXT:   "at": "{{.*}}report.c:[[#@LINE+25]]",
// CHECK-NEXT:   "bytes_to_device": 400,
// CHECK-NEXT:   "bytes_to_host": 400,
// CHECK-NEXT:   "forced_back_by": {
// CHECK-NEXT:     "{{.*}}report.c:[[#@LINE+23]]": 400
// CHECK-NEXT:   },
// CHECK-NEXT:   "name": "a"
// CHECK:      "main:[[#@LINE+18]]": {
// CHECK:      "totals": {
// CHECK-NEXT:   "bytes_not_copied_back": 0,
// CHECK-NEXT:   "bytes_staged": 1200,
// CHECK-NEXT:   "bytes_to_device": 800,
// CHECK-NEXT:   "bytes_to_host": 400,
// CHECK-NEXT:   "copies": 3,
// CHECK-NEXT:   "copies_batched": 2,
// CHECK-NEXT:   "launches": 1,
// CHECK-NEXT:   "launches_replayed": 0,
// CHECK-NEXT:   "peak_device_bytes": 2097152,
// CHECK-NEXT:   "peak_mapped_bytes": 800,
// CHECK-NEXT:   "peak_pinned_bytes": 0
// CHECK:      "version": 1

int main(void) {
  int a[100] = {0}, b[100] = {1};

#pragma omp target map(a) map(to : b)
  a[0] = b[0];
  __asm__ volatile("" ::: "memory");
  return a[0] != 1;
}
