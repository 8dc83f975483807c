// What GCC and nvc take in a directive, and Clang refuses. The first parse gets an equivalent.
#pragma once
#include "clang/Frontend/CompilerInstance.h"

namespace berth {

// To be called before the file is read.
void acceptExtensions(clang::CompilerInstance &Compiler);

} // namespace berth
