// What only Clang's parser knows, once it has reached a directive: values and types.
#pragma once
#include "syntax.h"

namespace berth::openmp {

struct Value {
  std::optional<int64_t> Constant;
  // It depends on a template's parameter, and may be constant in an instance.
  bool IsDependent = false;
};

// Is given the value of each expression, and the statement.
using Continuation = std::function<Tokens(ArrayRef<Value>, Run)>;

// Tokens that the parser takes as one statement, which `Then` writes. Without a statement they are
// a declaration instead, which the tokens of `Then` follow.
Tokens afterEvaluating(const Writer &Write, ArrayRef<Tokens> Expressions,
                       std::optional<Run> Statement, Continuation Then);

// A statement of which several copies may run. A static variable in it must be a constant.
Tokens forCopying(const Writer &Write, Run Statement);

} // namespace berth::openmp
