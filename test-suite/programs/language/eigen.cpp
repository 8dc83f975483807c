// Eigen works in a kernel with no macro of its own, and its types keep the host's layout.
// REQUIRES: eigen
// RUN: %build %cxx -O2 -isystem /usr/include/eigen3 -Wno-openmp-mapping %s -o %t
// RUN: %run %t
#include "../Inputs/check.h"
#include <Eigen/Core>

struct Body {
  char name;
  Eigen::Vector4d place;
};

int main() {
  const Body body{'a', {1, 2, 3, 4}};
  double out[8];
#pragma omp target teams distribute parallel for map(to : body) map(from : out)
  for (int k = 0; k < 8; k++)
    out[k] =
        (k * Eigen::Matrix4d::Identity() * body.place).dot(Eigen::Vector4d::Ones()) + sizeof body;
  EXPECT(out[2], 20 + sizeof body);
}
