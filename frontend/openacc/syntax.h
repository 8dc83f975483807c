// Questions about the shape of statements, loops and clauses.
#pragma once
#include "clang.h"

namespace berth {

// Also the body of an OpenMP construct, and none that is absent.
SmallVector<const Stmt *> childrenOf(const Stmt *Parent);
// Whether the statement or one within it is `Wanted`.
bool holds(const Stmt *Whole, llvm::function_ref<bool(const Stmt *)> Wanted);
void forEach(const Stmt *Whole, llvm::function_ref<void(const Stmt *)> Visit);
// The innermost statement that ends where this one does.
const Stmt *lastStatement(const Stmt *Whole);
// Without the braces around a single statement.
const Stmt *unbraced(const Stmt *Whole);
// Whether a `break`, or a `continue` too, may leave the statement.
bool jumpsOut(const Stmt *Whole, bool CountsContinue = true);

// Without what Clang adds, such as the variant of a function that it calls on the device.
const Expr *asWritten(const Expr *Value);
// The variable that an expression is just the name of.
const VarDecl *variableOf(const Expr *Name);
// The variable that an element, a section or a member is taken from.
const VarDecl *rootOf(const Expr *Part);
bool isScalar(const VarDecl *Variable);

// The clauses of a directive that apply to the device.
class Clauses {
  SmallVector<const OpenACCClause *> All;

public:
  Clauses() = default;
  explicit Clauses(ArrayRef<const OpenACCClause *> Written);

  auto begin() const { return All.begin(); }
  auto end() const { return All.end(); }

  template <class Kind> SmallVector<const Kind *> each() const {
    SmallVector<const Kind *> Found;
    for (const OpenACCClause *One : All)
      if (const auto *Wanted = dyn_cast<Kind>(One))
        Found.push_back(Wanted);
    return Found;
  }

  template <class Kind> const Kind *find() const {
    const auto Found = each<Kind>();
    return Found.empty() ? nullptr : Found.back();
  }

  template <class... Kinds> bool has() const { return (find<Kinds>() || ...); }

  template <class Kind> SmallVector<const Expr *> items() const {
    SmallVector<const Expr *> Found;
    for (const Kind *One : each<Kind>())
      llvm::append_range(Found, One->getVarList());
    return Found;
  }
};

// `for (Counter = Start; Counter Test Bound; Counter += Step)`, with an integer counter.
struct Header {
  const VarDecl *Counter;
  const Expr *Start, *Bound;
  // Null for 1.
  const Expr *Step;
  bool Rises, ReachesBound;
};

optional<Header> headerOf(const Stmt *For);
// The variable that a `for` starts by setting, whatever else it does.
const VarDecl *counterOf(const Stmt *For);
const Stmt *bodyOf(const Stmt *For);

struct Loop {
  // Null for one with no directive.
  const OpenACCConstructStmt *Construct;
  const Stmt *For;
  Clauses Own;

  const Stmt *whole() const { return Construct ? Construct : For; }
  // The `for` statements that `collapse` or `tile` takes, or else the one.
  SmallVector<const Stmt *> associated() const;
  // Its private items and its counters.
  SmallVector<const VarDecl *> privates() const;
};

// For a `loop` construct, a combined one or a `for`.
optional<Loop> loopOf(const Stmt *Whole);

} // namespace berth
