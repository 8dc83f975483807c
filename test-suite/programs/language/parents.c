// A kernel reaches a list item through the pointers that its map clause names.
// REQUIRES: llvm22
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t
#include "../Inputs/check.h"
#include <omp.h>

struct Field {
  int count;
  long *values;
};

struct Mesh {
  int steps;
  struct Field *field, inner, array[2];
  long fixed[4];
  int last;
};

static struct Field new_field(void) { return (struct Field){9, calloc(9, sizeof(long))}; }

static long through_constant(const struct Field *field) {
  long sum = 0;
#pragma omp target teams distribute parallel for map(to : field->values[ : 9]) reduction(+ : sum)
  for (int i = 0; i < field->count; i++)
    sum += field->values[i];
  return sum;
}

// To copy this parent back would fault.
static long table[9];
static const struct Field read_only = {9, table};

static void fill(struct Field *field) {
#pragma omp target map(field->values[ : 9])
  for (int i = 0; i < field->count; i++)
    field->values[i] = i;
}

static void beside_other_maps(void) {
  struct Mesh mesh = {3, 0, new_field(), {new_field(), new_field()}, .last = 5};
  struct Field *inner = &mesh.inner, *fields = mesh.array;
  mesh.field = fields;
#pragma omp target map(to : mesh) map(inner -> values[ : 9])
  inner->values[0] = mesh.last, inner->count = 0;
  EXPECT(10 * inner->values[0] + inner->count, 59);
#pragma omp target map(inner->values[ : 9])
  inner->values[1] = mesh.steps++;
  EXPECT(10 * inner->values[1] + mesh.steps, 34);

#pragma omp target map(fields[0].values[ : 9], fields[1].values[ : 9])
  fields[0].values[0] = fields[1].values[0] = --fields[1].count;
  EXPECT(fields[0].values[0] + fields[1].values[0] + fields[1].count, 24);

#pragma omp target map(mesh.field->values[ : 9])
  mesh.field->values[2] = mesh.last;
#pragma omp target map(mesh.inner.values[ : 9])
  mesh.inner.values[2] = ++mesh.last;
  EXPECT(fields[0].values[2] + inner->values[2] + mesh.last, 17);
}

int main(void) {
  fill((struct Field *)&read_only);
  EXPECT(table[8], 8);
  beside_other_maps();

  struct Mesh *mesh = calloc(1, sizeof *mesh);
  struct Field outer = new_field(), *fields = mesh->array;
  *mesh = (struct Mesh){0, &outer, new_field(), {new_field(), new_field()}, .last = 5};

#pragma omp target teams distribute parallel for map(mesh->field->values[ : 9])
  for (int i = 0; i < mesh->field->count; i++)
    mesh->field->values[i] = i + mesh->last;
  EXPECT(through_constant(&outer), 81);

#pragma omp target map(mesh->inner.values[ : 9], mesh->array[1].values[ : 9])
  mesh->inner.values[1] = mesh->array[1].values[2] = ++mesh->steps;
  EXPECT(mesh->inner.values[1] + mesh->array[1].values[2] + mesh->steps, 3);

#pragma omp target map(fields[1].values[ : 9])
  fields[1].values[3] = fields[1].count;
  EXPECT(fields[1].values[3], 9);

  // Beside a member that is named, only the pointer comes along.
#pragma omp target map(to : mesh->steps) map(mesh -> inner.values[ : 9])
  mesh->inner.values[4] = ++mesh->steps;
  EXPECT(10 * mesh->inner.values[4] + mesh->steps, 21);

  // An array within the object needs no other part of it, and a part that is present stays alone.
#pragma omp target map(mesh->fixed[ : 4])
  mesh->fixed[1] = 6;
#pragma omp target data map(mesh->inner)
  {
#pragma omp target map(mesh->inner.values[ : 9])
    mesh->inner.values[5] = 7;
  }
  EXPECT(mesh->fixed[1] + mesh->inner.values[5], 13);

  long **rows = malloc(2 * sizeof *rows);
  rows[0] = outer.values, rows[1] = mesh->inner.values;
#pragma omp target map(rows[0 : 1][0 : 9])
  rows[0][8] = 3;
#pragma omp target map(rows[1][ : 9])
  rows[1][8] = 4;
  EXPECT(rows[0][8] * rows[1][8], 12);
  EXPECT(omp_target_is_present(mesh, omp_get_default_device()), 0);
}
