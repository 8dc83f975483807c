// Gives the counter of a non-rectangular loop the last value that it has in a serial run.
//
// Clang adds the most iterations that the loop ever has to a start that it computes from the outer
// counter's value after its loop. This runs the loops with no body instead, which LLVM mostly turns
// into a formula. Clang evaluates it only for a counter that outlives the construct.
#include "tree.h"
#include "clang/AST/ASTContext.h"

namespace berth::openmp {

using namespace clang;

namespace {

void correctFinals(OMPLoopDirective &Construct, const ASTContext &Context) {
  SmallVector<ForStmt *> Loops;
  OMPLoopBasedDirective::doForAllLoops(Construct.getRawStmt(), true, Construct.getLoopsNumber(),
                                       [&](unsigned, Stmt *Loop) {
                                         Loops.push_back(dyn_cast<ForStmt>(Loop));
                                         return false;
                                       });
  const SourceLocation At = Construct.getBeginLoc();
  for (size_t Depth = 0; Depth < Loops.size() && Loops[Depth]; Depth++) {
    if (!Construct.finals_conditions()[Depth])
      continue;
    Stmt *Nest = new (Context) NullStmt(At);
    for (size_t Outer = Depth + 1; Outer-- > 0;)
      Nest = new (Context) ForStmt(Context, Construct.inits()[Outer], Loops[Outer]->getCond(),
                                   nullptr, Loops[Outer]->getInc(), Nest, At, At, At);
    const_cast<Expr *&>(Construct.finals()[Depth]) = new (Context)
        StmtExpr(CompoundStmt::Create(Context, Nest, {}, At, At), Context.VoidTy, At, At, 0);
  }
}

} // namespace

void correctCounters(Stmt &Code, const ASTContext &Context) {
  if (auto *Construct = dyn_cast<OMPLoopDirective>(&Code);
      Construct &&
      llvm::any_of(Construct->finals_conditions(), [](const Expr *Test) { return Test; }))
    correctFinals(*Construct, Context);
  if (auto *Captured = dyn_cast<CapturedStmt>(&Code))
    correctCounters(*Captured->getCapturedStmt(), Context);
  for (Stmt *Child : Code.children())
    if (Child)
      correctCounters(*Child, Context);
}

} // namespace berth::openmp
