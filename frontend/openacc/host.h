// Lowers all the directives of a file, and those that only the host runs.
#pragma once
#include "source.h"

namespace berth {

void lowerFile(ASTContext &Context, Source &Code);

} // namespace berth
