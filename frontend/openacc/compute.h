// Lowers `parallel`, `serial` and `kernels` onto OpenMP's `target` constructs.
#pragma once
#include "nests.h"

namespace berth {

// What the directives around a construct have said.
struct Scope {
  Items Visible;
  Variables DevicePointers;
  optional<OpenACCDefaultClauseKind> Default;

  // Adds the clauses that need no code.
  void note(const Clauses &Of);
};

void lowerCompute(Source &Code, const Function &Around, const Declarations &File, Scope Outer,
                  const OpenACCConstructStmt *Construct);

} // namespace berth
