// Warns where every thread of a kernel's parallel region assigns one shared scalar or pointer.
// Ports from CUDA do that with a variable that each thread had for itself there.
#include "tree.h"
#include "clang/AST/ASTContext.h"

namespace berth::openmp {

using namespace clang;

namespace {

// It may end the iteration of the loop around it.
bool skips(const Stmt *Code) {
  return Code && !isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(Code) &&
         (isa<ContinueStmt, GotoStmt>(Code) || llvm::any_of(Code->children(), skips));
}

struct RaceFinder {
  const ASTContext &Context;
  const CapturedStmt &Kernel, &Parallel;
  llvm::SmallPtrSet<const Decl *, 4> Exempt;

  // An unmapped variable from outside the kernel is `sharing.cpp`'s.
  bool isShared(const VarDecl &Variable) const {
    const auto isCopied = [&](const CapturedStmt::Capture &Capture) {
      return Capture.capturesVariableByCopy() && Capture.getCapturedVar() == &Variable;
    };
    return Variable.getType().getNonReferenceType()->isScalarType() &&
           Parallel.capturesVariable(&Variable) && llvm::none_of(Kernel.captures(), isCopied);
  }

  void checkAssignment(const BinaryOperator &Assignment) {
    const auto *Target = dyn_cast<DeclRefExpr>(Assignment.getLHS()->IgnoreParens());
    const auto *Variable = Target ? dyn_cast<VarDecl>(Target->getDecl()) : nullptr;
    if (!Variable || !isShared(*Variable->getCanonicalDecl()) || !Exempt.insert(Variable).second)
      return;
    DiagnosticsEngine &Report = Context.getDiagnostics();
    Report.Report(Target->getLocation(),
                  Report.getCustomDiagID(DiagnosticsEngine::Warning,
                                         "every thread of this region writes '%0', which they "
                                         "share; declare it within the region, or make it private"))
        << Variable->getName();
  }

  void visitConstruct(const OMPExecutableDirective &Construct) {
    for (const OMPClause *Part : Construct.clauses())
      if (isa<OMPPrivateClause, OMPFirstprivateClause, OMPLastprivateClause, OMPReductionClause,
              OMPLinearClause>(Part))
        for (const Stmt *Item : Part->children())
          if (const auto *Use = dyn_cast_or_null<DeclRefExpr>(Item))
            Exempt.insert(Use->getDecl());
    const auto *Loop = dyn_cast<OMPLoopDirective>(&Construct);
    visit(Loop ? Loop->getBody() : Construct.getRawStmt());
  }

  // Only what runs under no condition. To store one constant is harmless, but for a loop's start.
  void visit(const Stmt *Code) {
    if (const auto *Block = dyn_cast_or_null<CompoundStmt>(Code)) {
      for (const Stmt *Next : Block->body()) {
        if (skips(Next))
          break;
        visit(Next);
      }
    } else if (const auto *Loop = dyn_cast_or_null<ForStmt>(Code)) {
      if (const auto *Start = dyn_cast_or_null<BinaryOperator>(Loop->getInit());
          Start && Start->isAssignmentOp())
        checkAssignment(*Start);
    } else if (const auto *Inner = dyn_cast_or_null<OMPForDirective>(Code)) {
      visitConstruct(*Inner);
    } else if (const auto *Assignment = dyn_cast_or_null<BinaryOperator>(Code)) {
      if (Assignment->isCompoundAssignmentOp() ||
          (Assignment->isAssignmentOp() && !Assignment->getRHS()->isEvaluatable(Context)))
        checkAssignment(*Assignment);
    }
  }
};

void findRaces(const Stmt *Code, const CapturedStmt &Kernel, const ASTContext &Context) {
  const auto *Construct = dyn_cast_or_null<OMPExecutableDirective>(Code);
  if (Construct && isOpenMPParallelDirective(Construct->getDirectiveKind())) {
    const auto *Threads = Construct->getSingleClause<OMPNumThreadsClause>();
    const auto Count =
        Threads ? Threads->getNumThreads()->getIntegerConstantExpr(Context) : std::nullopt;
    const auto Leaves = llvm::omp::getLeafConstructs(Construct->getDirectiveKind());
    const auto isFalse = [&](const OMPIfClause *If) {
      bool Holds = true;
      return If->getCondition()->EvaluateAsBooleanCondition(Holds, Context) && !Holds;
    };
    const bool HasOneThread =
        (Count && *Count == 1) ||
        llvm::any_of(Construct->getClausesOfKind<OMPIfClause>(), isFalse) ||
        llvm::any_of(Leaves, [](auto Leaf) {
          using namespace llvm::omp;
          return Leaf == OMPD_master || Leaf == OMPD_masked || Leaf == OMPD_sections;
        });
    if (!HasOneThread)
      RaceFinder{Context, Kernel, *Construct->getInnermostCapturedStmt(), {}}.visitConstruct(
          *Construct);
  } else if (Construct && Construct->hasAssociatedStmt()) {
    findRaces(Construct->getRawStmt(), Kernel, Context);
  } else if (Code) {
    for (const Stmt *Child : Code->children())
      findRaces(Child, Kernel, Context);
  }
}

} // namespace

void warnOfRaces(const OMPExecutableDirective &Target, const ASTContext &Context) {
  findRaces(&Target, *Target.getCapturedStmt(llvm::omp::OMPD_target), Context);
}

} // namespace berth::openmp
