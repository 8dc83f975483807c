// Decides whether a loop runs in parallel, with which loops within it, and what becomes of its
// variables.
#pragma once
#include "declarations.h"
#include "dependence.h"
#include "items.h"

namespace berth {

// By the text of the item, with OpenMP's operator.
using Reductions = std::map<string, string>;

Reductions reductionsOf(const Source &Code, const Clauses &Of);

// Where a loop is: in a compute construct, or in a routine.
struct Setting {
  Source &Code;
  const Function &Around;
  const Declarations &File;
  // `Invalid` in a routine.
  OpenACCDirectiveKind Kind;
  // No value of a scalar outlives this, unless it is null or the scalar is `Shared`.
  const Stmt *Limit = nullptr;
  // The scalars of which the device has one copy.
  Variables Shared;
  // Those of the constructs and loops around.
  Reductions Reduced;
  // The items of the data clauses around, the innermost last.
  Items Visible;
  std::function<bool(const VarDecl *)> IsOnHost = [](const VarDecl *) { return false; };

  // The variables that the construct declares.
  Variables Local = {};

  const Item *sectionOf(const string &Array) const;
};

// Loops whose iterations are shared out together.
struct Nest {
  SmallVector<Loop> Loops;
  SmallVector<const Stmt *> Fors;
  // It runs in order unless all of these hold at the launch.
  std::set<string> Checks;
  bool HasCheckedOverlap = false;
  Variables Private, FirstPrivate, LastPrivate;
  // Private sections of pointers.
  SmallVector<const Expr *> Sections;
  Reductions Reduced;

  const Stmt *body() const { return bodyOf(Fors.back()); }
};

// For a loop that runs in order, `Reason` says why, unless the program asked for that.
struct Verdict {
  optional<Nest> Parallel;
  string Reason;
};

Verdict consider(const Setting &In, const Loop &Outer);

} // namespace berth
