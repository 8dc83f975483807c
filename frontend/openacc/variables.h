// What statements do to variables: which they write, and whether a value may be read later.
//
// It follows the structure of the source. In a function with a `goto`, and for a variable whose
// address is taken, every value may be read later.
#pragma once
#include "syntax.h"

namespace berth {

using Variables = llvm::SetVector<const VarDecl *>;

// Without the variables that a `loop` directive within makes private.
struct Uses {
  Variables Named, Written, Declared;
  // Something takes their addresses.
  Variables Escaped;
  // The targets of `atomic`.
  Variables Atomic;

  Uses() = default;
  explicit Uses(const Stmt *Whole) { add(Whole); }
  explicit Uses(ArrayRef<const Stmt *> Parts);
  void add(const Stmt *Whole);
  bool isOuter(const VarDecl *Variable) const { return !Declared.contains(Variable); }
};

// What may happen first to a variable.
enum class Touch { Nothing, Read, Overwrite };

Touch firstTouch(const Stmt *Whole, const VarDecl *Variable);
// OpenMP's operator, if the statement only accumulates into the variable with it.
optional<string> accumulation(const Stmt *Whole, const VarDecl *Variable);

class Function {
  llvm::DenseMap<const Stmt *, const Stmt *> Parents;
  Uses All;
  bool HasLabels = false;

public:
  const FunctionDecl *Declaration;

  explicit Function(const FunctionDecl *Declaration);
  // Other code may use it, or have put it on the device.
  bool isExposed(const VarDecl *Variable) const;
  // Its value at the end of a statement may be read, before `Limit` ends if there is one.
  bool isLiveAfter(const Stmt *At, const VarDecl *Variable, const Stmt *Limit = nullptr) const;
  const Stmt *parentOf(const Stmt *Child) const { return Parents.lookup(Child); }
};

} // namespace berth
