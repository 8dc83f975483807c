// Gives a loop's counter the last value that it has in a serial run.
//
// For a non-rectangular loop, Clang adds the most iterations that the loop ever has to a start that
// it computes from the outer counter's value after its loop. This runs the loops with no body
// instead, which LLVM mostly turns into a formula. Clang evaluates it only for a counter that
// outlives the construct.
#include "tree.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclOpenMP.h"
#include "clang/AST/ExprCXX.h"

namespace berth::openmp {

using namespace clang;

namespace {

// The value, if the code is an assignment to the variable.
const Expr *assignedTo(const VarDecl &Variable, const Stmt *Code) {
  const auto *Operation = dyn_cast_or_null<BinaryOperator>(Code);
  const bool Assigns =
      Operation && Operation->getOpcode() == BO_Assign && isUseOf(Operation->getLHS(), Variable);
  return Assigns ? Operation->getRHS() : nullptr;
}

// It uses the variable's value, and not its address.
bool readsOrSteps(const Stmt &Code, const VarDecl &Variable) {
  if (const auto *Cast = dyn_cast<ImplicitCastExpr>(&Code))
    return Cast->getCastKind() == CK_LValueToRValue && isUseOf(Cast->getSubExpr(), Variable);
  const auto *Step = dyn_cast<UnaryOperator>(&Code);
  return Step && Step->isIncrementDecrementOp() && isUseOf(Step->getSubExpr(), Variable);
}

struct ReadFinder {
  const VarDecl &Counter;
  const OMPLoopDirective &Construct;

  // `IsSet` holds within a loop that starts by assigning the counter.
  bool mayRead(const Stmt *Code, bool IsSet) const {
    if (!Code || (IsSet && readsOrSteps(*Code, Counter)))
      return false;
    if (isUseOf(Code, Counter) || (IsSet && (Code == &Construct || isa<LabelStmt>(Code))))
      return true;
    if (const Expr *Value = assignedTo(Counter, Code))
      return mayRead(Value, IsSet);
    if (const auto *Step = dyn_cast<CompoundAssignOperator>(Code);
        Step && IsSet && isUseOf(Step->getLHS(), Counter))
      return mayRead(Step->getRHS(), IsSet);
    if (const auto *Loop = dyn_cast<ForStmt>(Code); Loop && assignedTo(Counter, Loop->getInit()))
      return mayRead(Loop->getInit(), IsSet) || mayRead(Loop->getCond(), true) ||
             mayRead(Loop->getInc(), true) || mayRead(Loop->getBody(), true);
    const auto readsIn = [&](const Stmt *Part) { return mayRead(Part, IsSet); };
    const auto *Directive = dyn_cast<OMPExecutableDirective>(Code);
    if (!Directive)
      return llvm::any_of(Code->children(), readsIn);
    const auto readsInClause = [&](const OMPClause *Part) {
      return !Part->isImplicit() && !isa<OMPPrivateClause, OMPLastprivateClause>(Part) &&
             llvm::any_of(Part->children(), readsIn);
    };
    return llvm::any_of(Directive->clauses(), readsInClause) ||
           (Directive->hasAssociatedStmt() && readsIn(Directive->getRawStmt()));
  }
};

bool isLive(const VarDecl &Counter, const OMPLoopDirective &Construct,
            const FunctionDecl &Function) {
  return !Counter.hasLocalStorage() || Counter.getType()->isReferenceType() ||
         Counter.getDeclContext()->getNonClosureAncestor() != &Function ||
         ReadFinder{Counter, Construct}.mayRead(Function.getBody(), false);
}

// `clauses.cpp` names each counter of a `loop` construct in a clause, which would slow its kernel.
void dropUnread(OMPLoopDirective &Construct, const FunctionDecl &Function) {
  const auto isUnread = [&](const Stmt *Item) {
    const auto *Use = dyn_cast<DeclRefExpr>(Item);
    const auto *Counter = Use ? dyn_cast<VarDecl>(Use->getDecl()) : nullptr;
    return Counter && !isLive(*Counter->getCanonicalDecl(), Construct, Function);
  };
  SmallVector<OMPClause *> Clauses(Construct.clauses());
  llvm::erase_if(Clauses, [&](const OMPClause *Part) {
    return isa<OMPLastprivateClause>(Part) && llvm::all_of(Part->children(), isUnread);
  });
  ClauseSetter::set(Construct, Clauses, Construct.getAssociatedStmt(), Function.getASTContext());
}

// From the outermost on, with null for a loop over a range.
SmallVector<ForStmt *> loopsOf(OMPLoopDirective &Construct) {
  SmallVector<ForStmt *> Loops;
  OMPLoopBasedDirective::doForAllLoops(Construct.getRawStmt(), true, Construct.getLoopsNumber(),
                                       [&](unsigned, Stmt *Loop) {
                                         Loops.push_back(dyn_cast<ForStmt>(Loop));
                                         return false;
                                       });
  return Loops;
}

// Clang keeps a loop's start in a reference. That is left unbound where an iterator's `operator=`
// takes the start as an rvalue, as in `for (it = v.begin(); ...)`.
void bindStarts(OMPLoopDirective &Construct, const ASTContext &Context) {
  SmallVector<Expr *> Starts;
  const SmallVector<ForStmt *> Loops = loopsOf(Construct);
  for (ForStmt *Loop : llvm::reverse(Loops)) {
    auto *Init = Loop ? dyn_cast_or_null<Expr>(Loop->getInit()) : nullptr;
    auto *Call = Init ? dyn_cast<CXXOperatorCallExpr>(Init->IgnoreImplicit()) : nullptr;
    if (Call && Call->getArg(1)->isXValue())
      Starts.push_back(Call->getArg(1));
  }
  if (Starts.empty() || !Construct.getPreInits())
    return;
  Stmt *All = Construct.getPreInits();
  auto *Block = dyn_cast<CompoundStmt>(All);
  for (Stmt *Step : Block ? ArrayRef(Block->body_begin(), Block->size()) : ArrayRef(All))
    if (auto *Declarations = dyn_cast<DeclStmt>(Step))
      for (Decl *Declared : Declarations->decls()) {
        auto *Kept = dyn_cast<OMPCapturedExprDecl>(Declared);
        if (!Kept || Kept->hasInit() || Starts.empty())
          continue;
        Expr *Start = Starts.pop_back_val();
        if (auto *Temporary = dyn_cast<MaterializeTemporaryExpr>(Start))
          Temporary->setExtendingDecl(Kept, 0);
        Kept->setInit(ExprWithCleanups::Create(Context, Start, true, {}));
      }
}

} // namespace

SmallVector<VarDecl *> liveCounters(const OMPExecutableDirective &Target,
                                    const FunctionDecl &Function) {
  const auto *Construct = dyn_cast<OMPLoopDirective>(&Target);
  const OpenMPDirectiveKind Kind = Target.getDirectiveKind();
  SmallVector<VarDecl *> Live;
  if (!Construct || !(isOpenMPSimdDirective(Kind) || isOpenMPGenericLoopDirective(Kind)))
    return Live;
  for (Expr *Use : Construct->counters()) {
    auto *Counter = cast<VarDecl>(cast<DeclRefExpr>(Use)->getDecl())->getCanonicalDecl();
    if (isLive(*Counter, *Construct, Function))
      Live.push_back(Counter);
  }
  return Live;
}

void correctCounters(OMPLoopDirective &Construct, const FunctionDecl &Function) {
  const ASTContext &Context = Function.getASTContext();
  bindStarts(Construct, Context);
  if (isOpenMPGenericLoopDirective(Construct.getDirectiveKind()))
    dropUnread(Construct, Function);
  if (llvm::none_of(Construct.finals_conditions(), [](const Expr *Test) { return Test; }))
    return;
  const SmallVector<ForStmt *> Loops = loopsOf(Construct);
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

} // namespace berth::openmp
