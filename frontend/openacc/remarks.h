// What `-Rpass=berth` and `-Rpass-missed=berth` say of OpenACC's directives.
#pragma once
#include "clang.h"

namespace clang {
class CompilerInstance;
} // namespace clang

namespace berth {

// docs/remarks.md explains each.
namespace id {
constexpr StringRef Loop = "AccLoop";
constexpr StringRef Sizes = "AccSizes";
constexpr StringRef Cache = "AccCache";
} // namespace id

struct Remark {
  unsigned Place;
  bool IsMissed;
  string Text, Id;

  auto operator<=>(const Remark &) const = default;
};

void report(CompilerInstance &Compiler, const Remark &One, SourceLocation At);

} // namespace berth
