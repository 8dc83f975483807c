// Whether the iterations of a loop use each other's memory.
#pragma once
#include "accesses.h"

namespace berth {

struct Independence {
  // Why they may, if no check could rule it out.
  string Obstacle;
  // They do not if all of these hold, as the host evaluates them before the launch.
  std::set<string> Checks;
  // The same, for what depends on whether two arrays overlap.
  std::set<string> OverlapChecks;
};

// `Found` is of the loop alone. `StartOf` gives an index at which an array is present.
Independence independenceOf(const Accesses &Found, const Surroundings &With,
                            llvm::function_ref<string(const Expr *)> StartOf);

// An access by which every iteration is sure to update the same element, with no `atomic`.
const Access *commonUpdate(const Accesses &Found);

} // namespace berth
