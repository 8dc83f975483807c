// The data that a kernel uses and no clause names.
#pragma once
#include "nests.h"

namespace berth {

// OpenMP's own rules copy arrays and structures. This adds what they lack, for data that is absent:
// the elements that the kernel is sure to reach through a pointer, and the structure that a pointer
// member is taken from, with that attached. `Own` are the pointers that clauses make private or
// call device pointers. Returns the code that enters them if `Condition` holds, until the end of
// the block.
string enterImplicit(const Setting &In, ArrayRef<const Stmt *> Kernel, const Variables &Own,
                     const string &Condition, bool GuessesSections);

} // namespace berth
