// The bounds and pointers in a lambda, a structure or a global count as arguments, with the values that the device has.
// RUN: %build %cxx -O2 %s -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s --check-prefixes=CHECK,%kind
// RUN: %run env BERTH_DISABLE=unpack %t | FileCheck %s
// RUN: %run env BERTH_DISABLE=keep %t | FileCheck %s
// CHECK: done
// CPU: Berth report
// GPU-DAG: {{^}} 2 1 {{.*}}forall<captured(
// GPU-DAG: {{^}} 1 1 {{.*}}forall<allocated(
// GPU-DAG: {{^}} 1 1 {{.*}}forall<handed_out(
// GPU-DAG: {{^}} 3 3 {{.*}} shift:
// GPU-DAG: {{^}} 4 4 {{.*}} step:
// GPU-DAG: {{^}} 3 3 {{.*}} fill_to_limit:
// GPU-DAG: {{^}} 2 1 {{.*}} slices:
#include "Inputs/check.h"

enum { N = 1000 };

struct View {
  int *data;
  int &operator[](int index) const { return data[index]; }
};

template <class Body> static void forall(int n, Body body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    body(i);
}

static void fill(int *array) {
  for (int i = 0; i < N; i++)
    array[i] = i;
}

// With `in` the same as `out`, the second round reads what the first has stored.
static void captured(int *in, int *out, char rounds, double scale) {
#pragma omp target data map(in[ : N], out[ : N])
  forall(N, [=](int i) {
    for (int round = 0; round < rounds; round++)
      out[i] += scale * in[i];
  });
}

static void allocated(int *host) {
  int device = omp_get_default_device(), initial = omp_get_initial_device();
  View from = {(int *)omp_target_alloc(sizeof(int) * N, device)};
  View to = {(int *)omp_target_alloc(sizeof(int) * N, device)};
  omp_target_memcpy(from.data, host, sizeof(int) * N, 0, 0, device, initial);
  forall(N, [=](int i) { to[i] = from[N - 1 - i]; });
  omp_target_memcpy(host, to.data, sizeof(int) * N, 0, 0, initial, device);
  omp_target_free(from.data, device);
  omp_target_free(to.data, device);
}

static void handed_out(int *in, int *out) {
#pragma omp target data map(to : in[ : N]) map(from : out[ : N])
#pragma omp target data use_device_ptr(in, out)
  {
    View from = {in}, to = {out};
    forall(N, [=](int i) { to[i] = 3 * from[i]; });
  }
}

struct Job {
  int *in, *out, amount;
};

static void shift(Job &job, int n) {
#pragma omp target teams distribute parallel for map(to : job) map(job.in[ : N], job.out[ : n])
  for (int i = 0; i < n; i++)
    job.out[i] = job.in[i] + job.amount;
}

struct Mesh {
  int count, *now, *next;
};

struct Model {
  Mesh *mesh;
};

static void step(Model *model) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < model->mesh->count; i++)
    model->mesh->next[i] = model->mesh->now[i] + 1;
}

// The host, a kernel and an update each change what is on the device already.
static void resident(int *a, int *b) {
  Mesh mesh = {N, a, b};
  Model model = {&mesh};
#pragma omp target data map(to : mesh) map(mesh.now[ : N], mesh.next[ : N])
#pragma omp target data map(to : model, model.mesh[ : 1])
  {
    step(&model);
    mesh.count = 0;
#pragma omp target
    {
      int *now = mesh.now;
      mesh.now = mesh.next, mesh.next = now;
    }
    step(&model);
    step(&model);
    mesh.count = 5;
#pragma omp target update to(mesh.count)
#pragma omp target
    mesh.now[4] = mesh.now[5] = 50;
    step(&model);
  }
}

// The pointer that a kernel stores lies before its section, where another block may be.
static void stored_base(int *array) {
  void *neighbours[4];
  for (void *&block : neighbours)
    block = omp_target_alloc(sizeof(int) * N / 2, omp_get_default_device());
  Mesh mesh = {N, nullptr, nullptr};
#pragma omp target data map(array[N / 2 : N / 2]) map(to : mesh)
  {
#pragma omp target map(array[N / 2 : N / 2])
    mesh.now = array;
#pragma omp target teams distribute parallel for
    for (int i = N / 2; i < mesh.count; i++)
      mesh.now[i] += 1;
  }
  for (void *block : neighbours)
    omp_target_free(block, omp_get_default_device());
}

int limit;
#pragma omp declare target(limit)

static void fill_to_limit(int *out, int value) {
#pragma omp target teams distribute parallel for collapse(2) map(out[ : N])
  for (int i = 0; i < limit; i++)
    for (int j = 0; j < 2; j++)
      out[2 * i + j] = value;
}

static void slices(int *all, int *in, int *out) {
#pragma omp target data map(all[ : N])
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N / 2; i++)
    out[i] = in[i] + 1;
}

int main() {
  static int a[N], b[N];
  fill(a), fill(b);
  captured(a, b, 2, 2);
  EXPECT(b[7], 35);
  captured(a, a, 2, 2);
  EXPECT(a[7], 63);

  fill(a);
  allocated(a);
  EXPECT(a[7], N - 8);
  handed_out(a, b);
  EXPECT(b[7], 3 * (N - 8));

  fill(a);
  Job job = {a, b, 5};
  shift(job, N);
  EXPECT(b[7], 12);
  // The device's copy is the one that counts.
#pragma omp target data map(to : job)
  {
    job.amount = 100;
    shift(job, N);
    EXPECT(b[7], 12);
#pragma omp target map(to : job)
    job.amount = 1;
    shift(job, N);
    EXPECT(b[7], 8);
  }

  fill(a);
  resident(a, b);
  EXPECT(a[4], 51);
  EXPECT(a[5], 7);
  EXPECT(b[N - 1], N);

  fill(a);
  stored_base(a);
  EXPECT(a[N - 1], N);

  fill(a);
  limit = 30;
#pragma omp target update to(limit)
  fill_to_limit(a, -1);
#pragma omp target
  limit = 20;
  fill_to_limit(a, -2);
  limit = 10;
  fill_to_limit(a, -3);
  EXPECT(a[39] + 10 * a[40] + 100 * a[60], -3 - 10 + 6000);

  fill(a);
  slices(a, a, a + N / 2);
  slices(a, a, a);
  EXPECT(a[0] + a[N - 1], 1 + N / 2);
  puts("done");
}
