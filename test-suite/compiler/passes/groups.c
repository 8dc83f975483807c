// RUN: %device %s %remarks | grep '\[Spread\]\|\[Coalesce\].*block\|block.*\[Coalesce\]' | sort -t: -k2,2n | FileCheck %s
// RUN: %device %s -fverify-intermediate-code | FileCheck %s --check-prefix=PTX
// RUN: %device %s -ffast-math %remarks | grep 'rounds_exactly.*group of threads shares this loop \['
// RUN: %device %s 2>&1 | not grep "not vectorized"
// RUN: %device %s --berth-disable=spread | not grep shfl.sync.bfly

#define ROWS(directive) _Pragma(#directive) for (int i = 0; i < n; i++)
#define FLAT ROWS(omp target teams distribute parallel for)
#define TEAMS ROWS(omp target teams distribute)
#define ROW for (int j = starts[i]; j < starts[i + 1]; j++)
#define KERNEL(name) void name(int n, int *starts, int *columns, float *in, float *out)

// CHECK: sparse_row:{{.*}} a group of threads shares this loop
// PTX-LABEL: .entry {{.*}}sparse_row{{.*}}_fast0(
// PTX: shfl.sync.bfly
KERNEL(sparse_row) {
  FLAT {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    ROW sum += in[columns[j]];
    out[i] = sum;
  }
}

// CHECK: rounds_exactly:{{.*}} a group of threads shares this loop, and adds up in the source's order
KERNEL(rounds_exactly) {
  FLAT {
    float sum = 0;
    ROW sum += in[j];
    out[i] = sum;
  }
}

// CHECK: two_steps:{{.*}} runs this whole loop, because its sum may not be reordered
KERNEL(two_steps) {
  FLAT {
    float sum = 0;
    ROW sum = sum + in[j] + columns[j];
    out[i] = sum;
  }
}

// CHECK: forward_dependence:{{.*}} because one round may touch what another writes
KERNEL(forward_dependence) {
  FLAT {
#pragma omp simd
    ROW out[j + 1] = in[j], columns[j] = out[j];
  }
}

// CHECK: rectangle:{{.*}} this loop is spread over threads too
KERNEL(rectangle) {
  TEAMS {
#pragma omp parallel for
    for (int j = 0; j < n; j++)
      out[columns[i * n + j]] = in[j];
  }
}

// CHECK: collapsed_loop:{{.*}} this loop is spread over threads too
KERNEL(collapsed_loop) {
  ROWS(omp target teams loop) {
#pragma omp loop collapse(2)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        out[(i * n + j) * n + k] += 1;
  }
}

// Spread over more threads, the rounds would each read the pivot anew.
// CHECK: pivot:{{.*}} a group of threads shares this loop
KERNEL(pivot) {
  TEAMS {
    float first = out[i * n];
#pragma omp parallel for
    for (int j = 0; j < n; j++)
      out[i * n + j] /= first;
  }
}

// CHECK: one_lane_finds:{{.*}} a block of threads runs each iteration of distribute, because a round uses a value
KERNEL(one_lane_finds) {
  TEAMS {
    int found = -1;
#pragma omp parallel for
    ROW if (in[j] == 7) found = j;
    out[i] = found;
  }
}

// CHECK: takes_a_ticket:{{.*}} because the iteration has a call with effects, or uses an atomic's value
KERNEL(takes_a_ticket) {
  TEAMS {
    int ticket;
#pragma omp atomic capture
    ticket = columns[0]++;
#pragma omp parallel for
    ROW out[j] = ticket;
  }
}

// CHECK: chunked:{{.*}} because its schedule has a chunk size
KERNEL(chunked) {
  TEAMS {
#pragma omp parallel for schedule(static, 4)
    ROW out[j] = in[j];
  }
}

// CHECK: tile:{{.*}} a group of threads shares this loop
KERNEL(tile) {
  TEAMS {
    float tile[256];
#pragma omp parallel for
    for (int j = 0; j < 256; j++)
      tile[j] = in[i + j];
    out[i] = tile[columns[i]];
  }
}

// CHECK: table:{{.*}} because a team's array outlives an iteration
KERNEL(table) {
#pragma omp target teams
  {
    float table[256];
    for (int j = 0; j < 256; j++)
      table[j] = in[j];
#pragma omp distribute
    for (int i = 0; i < n; i++) {
#pragma omp parallel for
      ROW out[j] = table[columns[j]];
    }
  }
}

// CHECK: counted:{{.*}} a group of threads shares this loop
KERNEL(counted) {
  int threads = starts[0];
  TEAMS {
#pragma omp parallel for num_threads(threads)
    ROW out[j] = in[j];
  }
}

// CHECK: count_by_row:{{.*}} because its if or num_threads clause may leave it one thread
KERNEL(count_by_row) {
  TEAMS {
#pragma omp parallel for num_threads(columns[i])
    ROW out[j] = in[j];
  }
}

// CHECK: within_a_thread:{{.*}} a group of threads shares this loop
KERNEL(within_a_thread) {
  FLAT {
    float sum = 0;
#pragma omp parallel for reduction(+ : sum)
    ROW sum += in[j];
    out[i] = sum;
  }
}
