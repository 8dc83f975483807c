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

int main(void) {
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
