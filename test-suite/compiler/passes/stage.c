// RUN: %device %s %remarks | FileCheck %s --implicit-check-not="is staged"
// RUN: %device %s -fverify-intermediate-code --berth-disable=constant | FileCheck %s --check-prefix=PTX
// RUN: %device %s --berth-disable=stage | not grep "ld.shared"

#define ROWS _Pragma("omp target teams distribute parallel for") for (int i = 0; i < n; i++)
#define ROUNDS for (int k = 0; k < n; k++)

// Four warps have 32 rows of 33 floats each.
// CHECK: walks_a_row:{{.*}} this read of 'b' is staged in shared memory
// PTX-LABEL: .entry {{.*}}_walks_a_row_{{.*}}_fast0(
// PTX: .maxntid 128
// PTX: .shared {{.*}}[16896]
// PTX: bar.warp.sync
// PTX-COUNT-32: st.shared
// PTX: bar.warp.sync
// PTX: ld.shared
void walks_a_row(float *a, float *b, int n) { ROWS ROUNDS a[i] += b[i * n + k]; }

// CHECK: reads_one_element:{{.*}} this read of 'b' is staged in shared memory
// PTX-LABEL: .entry {{.*}}_reads_one_element_{{.*}}_fast0(
// PTX: ld.shared.v4
void reads_one_element(float *a, float *b, int n) { ROWS ROUNDS a[i] += b[k] * i; }

// Staging would read what the loop does not.
void reads_on_a_condition(float *a, float *b, int n) { ROWS ROUNDS if (k % 3) a[i] += b[i * n + k]; }
void leaves_early(float *a, float *b, int n) { ROWS for (int k = 0; k < n && b[k] > 0; k++) a[i] += 1; }

void is_coalesced_already(float *a, float *b, int n) { ROWS ROUNDS a[i] += b[k * n + i]; }
void has_rows_of_its_own_length(float *a, float *b, int n) { ROWS for (int k = 0; k < i; k++) a[i] += b[k]; }
void reads_what_it_writes(float *a, int n) { ROWS ROUNDS a[i * n + k] += a[i * n + k + 9]; }

// CHECK: parts_the_warp:{{.*}} not staged, because neighbouring iterations may take different branches
void parts_the_warp(float *a, float *b, int n) { ROWS if (i % 2) ROUNDS a[i] += b[i * n + k]; }

// CHECK-COUNT-2: reads_neighbours:{{.*}} this read of 'b' is staged in shared memory
void reads_neighbours(float *a, float *b, int n) { ROWS ROUNDS a[i] += b[k + 1] * b[k] * i; }
