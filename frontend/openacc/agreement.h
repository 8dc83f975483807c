// The host's compilation and the device's each plan a file, and a kernel is right only if they
// agree. So the host leaves a digest of its plan in its IR, which the device's compilation is
// given.
#pragma once
#include "source.h"
#include "clang/Frontend/CompilerInstance.h"

namespace berth {

// To be called at the end of the file, before its code is finished.
void agreeOn(CompilerInstance &Compiler, const Plan &Planned);

} // namespace berth
