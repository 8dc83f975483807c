// RUN: %device %s %remarks | FileCheck %s --implicit-check-not=unrolled
// RUN: %device %s -fverify-intermediate-code | FileCheck %s --check-prefix=PTX
// RUN: %device %s --berth-disable=specialise %remarks | not grep unrolled

#define NEST _Pragma("omp target teams distribute parallel for collapse(2)") for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
#define WINDOW(first, end) for (int y = first; y < end; y++) for (int x = first; x < end; x++)
#define ADD a[i * n + j] += b[(i + y) * n + j + x]

// Four windows of 3 by 3, one below the other, cover 6 rows.
// CHECK: by_width:{{.*}} its loops are unrolled for when 'width' is 3, 5, 7, 9
// PTX-LABEL: .entry {{.*}}_by_width_{{.*}}_fast0(
// PTX-COUNT-18: ld.global.nc
// PTX-NOT: ld.global.nc
// PTX: .entry
void by_width(float *a, float *b, int n, int width) { NEST WINDOW(0, width) ADD; }

// CHECK: by_radius:{{.*}} its loops are unrolled for when 'radius' is 1, 2, 3, 4
void by_radius(float *a, float *b, int n, int radius) { NEST WINDOW(-radius, radius + 1) ADD; }

void has_one_loop(float *a, float *b, int n, int width) { NEST for (int x = 0, y = 0; x < width; x++) ADD; }
void has_two_bounds(float *a, float *b, int n, int first, int end) { NEST WINDOW(first, end) ADD; }
void loads_its_bound(float *a, float *b, int n, int *width) { NEST WINDOW(0, width[i]) ADD; }
