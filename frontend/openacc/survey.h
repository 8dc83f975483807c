// The first parse of a file, in which Clang checks its OpenACC directives.
#pragma once
#include "source.h"
#include "clang/Frontend/CompilerInstance.h"

namespace berth {

// Parses the main file of `Main` anew. There is no plan if that has printed an error.
optional<Plan> survey(CompilerInstance &Main, llvm::function_ref<void(Preprocessor &)> Prepare);

} // namespace berth
