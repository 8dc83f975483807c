// A file's `routine` directives, and its `declare` directives outside functions.
#pragma once
#include "source.h"
#include "variables.h"

namespace berth {

// The parallelism that is not taken yet. Workers and vector lanes are both a gang's threads.
struct Levels {
  bool Gangs = false, Threads = false;
};

struct Routine {
  Levels Takes;
  // What device code calls in its place.
  string Bound;
};

class Declarations {
  Source &Code;
  llvm::DenseMap<const FunctionDecl *, Routine> Routines;

public:
  // The globals that the device always has, and those of `link`.
  std::set<const VarDecl *> Resident, Linked;
  // Every variable that some data clause names whole.
  std::set<const VarDecl *> Named;
  bool IsForDevice;

  Declarations(Source &Code, bool IsForDevice) : Code(Code), IsForDevice(IsForDevice) {}

  void noteRoutine(const FunctionDecl *Function, ArrayRef<const OpenACCClause *> Written);
  void noteData(ArrayRef<const OpenACCClause *> Written);
  // These have the device's compilation emit a routine or a variable, for other files too.
  void lower(const FunctionDecl *Function, const OpenACCRoutineDeclAttr *Directive);
  void lower(const OpenACCRoutineDecl *Directive);
  void lower(const OpenACCDeclareDecl *Directive);

  const Routine *routineOf(const FunctionDecl *Function) const;
  // What the routines that a statement calls take.
  Levels calledIn(const Stmt *Whole) const;
  // Of the functions that a statement may come to call. Any other global there is an error.
  Variables linkedFrom(const Stmt *Whole) const;
};

} // namespace berth
