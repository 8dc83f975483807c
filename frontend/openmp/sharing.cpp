// A Clang plugin that refuses a variable which a kernel's threads must share, and Clang would copy.
//
// What is firstprivate to a `target` region alone has one copy within it. Clang gives one to each
// team, and in a combined construct to each thread. That shows only if they pass values through it:
// all of its writes are synchronised, and something looks at what another thread may have written.
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTMutationListener.h"
#include "clang/AST/StmtOpenMP.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace berth::openmp {

using namespace clang;

namespace {

// The variable that an expression is, or is a part of.
const Decl *holderOf(const Expr *Part) {
  Part = Part->IgnoreParenImpCasts();
  if (const auto *Member = dyn_cast<MemberExpr>(Part); Member && !Member->isArrow())
    return holderOf(Member->getBase());
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Part);
      Element && Element->getBase()->IgnoreParenImpCasts()->getType()->isArrayType())
    return holderOf(Element->getBase());
  const auto *Name = dyn_cast<DeclRefExpr>(Part);
  return Name ? Name->getDecl() : nullptr;
}

void forEachPart(const Stmt &Whole, llvm::function_ref<void(const Stmt &)> Visit) {
  if (const auto *Construct = dyn_cast<OMPExecutableDirective>(&Whole)) {
    if (Construct->hasAssociatedStmt())
      Visit(*Construct->getRawStmt());
    return;
  }
  for (const Stmt *Child : Whole.children())
    if (Child)
      Visit(*Child);
}

class SharingCheck {
  enum class Guard { None, OneThread, InTurn };
  // Where a statement is.
  struct Place {
    bool IsCopiedByTeam = false, IsCopiedByThread = false;
    Guard By = Guard::None;
  };

  const OMPExecutableDirective &Target;
  const NamedDecl &Variable;
  SourceLocation GuardedWrite;
  bool HasOtherWrite = false, IsObserved = false;

  template <class... Kinds> bool isListed(const OMPExecutableDirective &Construct) const {
    return llvm::any_of(Construct.clauses(), [&](const OMPClause *Part) {
      return isa<Kinds...>(Part) && !Part->isImplicit() &&
             llvm::any_of(Part->children(), [&](const Stmt *Item) {
               return holderOf(cast<Expr>(Item)) == &Variable;
             });
    });
  }

  bool hasOneTeam(const OMPExecutableDirective &Construct) const {
    const auto *Count = Construct.getSingleClause<OMPNumTeamsClause>();
    Expr::EvalResult Value;
    return Count &&
           cast<Expr>(*Count->children().begin())->EvaluateAsInt(Value, Variable.getASTContext()) &&
           Value.Val.getInt().isOne();
  }

  // Tells whether its statement is still to be looked at.
  bool enter(const OMPExecutableDirective &Construct, Place &At) {
    const OpenMPDirectiveKind Kind = Construct.getDirectiveKind();
    if (!isa<OMPTargetDirective>(Construct) &&
        isListed<OMPPrivateClause, OMPFirstprivateClause, OMPLastprivateClause, OMPReductionClause,
                 OMPLinearClause>(Construct))
      return false;
    At.IsCopiedByTeam |= isOpenMPTeamsDirective(Kind) && !hasOneTeam(Construct);
    At.IsCopiedByThread |= &Construct == &Target && isOpenMPParallelDirective(Kind);
    if (At.IsCopiedByThread && isa<OMPCriticalDirective>(Construct))
      At.By = Guard::InTurn;
    else if (At.IsCopiedByThread &&
             isa<OMPSingleDirective, OMPMasterDirective, OMPMaskedDirective>(Construct))
      At.By = Guard::OneThread;
    const auto *Atomic = dyn_cast<OMPAtomicDirective>(&Construct);
    if (!Atomic || !Atomic->getX() || holderOf(Atomic->getX()) != &Variable)
      return true;
    IsObserved |= Atomic->getV() != nullptr;
    if ((At.IsCopiedByTeam || At.IsCopiedByThread) && !Atomic->hasClausesOfKind<OMPReadClause>())
      GuardedWrite = Atomic->getBeginLoc();
    return false;
  }

  void visit(const Stmt &Whole, Place At) {
    if (const auto *Construct = dyn_cast<OMPExecutableDirective>(&Whole);
        Construct && !enter(*Construct, At))
      return;
    const auto *Binary = dyn_cast<BinaryOperator>(&Whole);
    const auto *Unary = dyn_cast<UnaryOperator>(&Whole);
    const Expr *Written = Binary && Binary->isAssignmentOp()         ? Binary->getLHS()
                          : Unary && Unary->isIncrementDecrementOp() ? Unary->getSubExpr()
                                                                     : nullptr;
    if (Written && holderOf(Written) == &Variable) {
      const bool Overwrites = Binary && !Binary->isCompoundAssignmentOp();
      // What each thread sets in its turn is a temporary.
      HasOtherWrite |= At.By == Guard::None || (At.By == Guard::InTurn && Overwrites);
      GuardedWrite = Whole.getBeginLoc();
      IsObserved |= At.By == Guard::InTurn && Unary;
    } else if (const auto *Name = dyn_cast<DeclRefExpr>(&Whole)) {
      IsObserved |= Name->getDecl() == &Variable && At.By == Guard::None;
    }
    forEachPart(Whole, [&](const Stmt &Part) { visit(Part, At); });
  }

public:
  SharingCheck(const OMPExecutableDirective &Target, const NamedDecl &Variable)
      : Target(Target), Variable(Variable) {}

  void run() {
    visit(Target, {});
    if (GuardedWrite.isInvalid() || HasOtherWrite || !IsObserved)
      return;
    DiagnosticsEngine &Report = Variable.getASTContext().getDiagnostics();
    Report.Report(GuardedWrite,
                  Report.getCustomDiagID(DiagnosticsEngine::Error,
                                         "Clang would give each team or thread its own '%0', which "
                                         "they share; give the target construct map(to: %0)"))
        << Variable.getName();
  }
};

void checkKernelsIn(const Stmt &Whole) {
  const auto *Target = dyn_cast<OMPExecutableDirective>(&Whole);
  if (!Target || !isOpenMPTargetExecutionDirective(Target->getDirectiveKind())) {
    // A lambda is a function of its own.
    if (!isa<LambdaExpr>(Whole))
      forEachPart(Whole, checkKernelsIn);
    return;
  }
  llvm::SetVector<const VarDecl *> Copied;
  for (const auto &Capture : Target->getCapturedStmt(llvm::omp::OMPD_target)->captures())
    if (Capture.capturesVariableByCopy())
      Copied.insert(Capture.getCapturedVar());
  for (const auto *Firsts : Target->getClausesOfKind<OMPFirstprivateClause>())
    for (const Stmt *Item : Firsts->children())
      if (const auto *Variable = dyn_cast_or_null<VarDecl>(holderOf(cast<Expr>(Item))))
        Copied.insert(Variable);
  for (const VarDecl *Variable : Copied)
    SharingCheck(*Target, *Variable).run();
}

class SharingChecker : public ASTConsumer, public ASTMutationListener {
  llvm::SetVector<const FunctionDecl *> WithRegions;

  ASTMutationListener *GetASTMutationListener() override { return this; }

  void CompletedTagDefinition(const TagDecl *Completed) override {
    if (const auto *Record = dyn_cast<RecordDecl>(Completed); Record && Record->isCapturedRecord())
      if (const auto *Around = dyn_cast<FunctionDecl>(Record->getDeclContext()))
        WithRegions.insert(Around);
  }

  void HandleTranslationUnit(ASTContext &Context) override {
    if (Context.getDiagnostics().hasErrorOccurred())
      return;
    for (const FunctionDecl *Function : WithRegions)
      if (Function->hasBody() && !Function->isDependentContext())
        checkKernelsIn(*Function->getBody());
  }
};

struct CheckSharing : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler, StringRef) override {
    const LangOptions &Language = Compiler.getLangOpts();
    if (!Language.OpenMPIsTargetDevice && Language.OMPTargetTriples.empty())
      return std::make_unique<ASTConsumer>();
    return std::make_unique<SharingChecker>();
  }

  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<CheckSharing> Sharing("berthsharing",
                                                        "Checks what a kernel's threads share");

} // namespace

} // namespace berth::openmp
