// Finds whether a region's threads may hand values to each other through a variable, or may compare
// its address. Here a "thread" is whatever Clang gives a copy: a team, or a thread.
//
// It follows one thread through the region and its callees, along with the references and pointers
// to the variable. A copy is as good as the variable if nothing writes it or nothing synchronises,
// or if each read follows the thread's own write and no other thread's write can be ordered between
// the two. So a temporary that lacks a `private` clause keeps its copies, though it is a race.
//
// A function that is not defined in the file may synchronise, and may do anything with an address,
// const or not. Where only that makes a variable shared, `shared_cells.rs` looks again once the
// function is there.
#include "tree.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DeclOpenMP.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/AST/StmtVisitor.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/Support/SaveAndRestore.h"

namespace berth::openmp {

using namespace clang;

namespace {

// Whether an lvalue is in the variable, or a pointer points into it.
enum class Alias { No, May, Must };

// What holds for a thread at a point, on the worst path to it.
struct Path {
  // Its own write is stale once it may have acquired another thread's.
  enum Write { Unreachable, Fresh, Stale, Unwritten } Own = Unreachable;
  // To wait for another thread, it must synchronise and then branch.
  enum Order { Unordered, Synchronised, Waited } After = Unordered;
  int Locks = 0;

  void join(const Path &Other) {
    if (Own == Unreachable)
      *this = Other;
    // Only what precedes a thread's first write matters, so a path that has written adds no order.
    else if (Other.Own != Unreachable)
      *this = {std::max(Own, Other.Own),
               std::max(Own == Unwritten ? After : Unordered,
                        Other.Own == Unwritten ? Other.After : Unordered),
               std::max(Locks, Other.Locks)};
  }
};

// The variables that such clauses list, also as an array's section.
template <class... Kinds>
SmallVector<const Decl *> listedIn(const OMPExecutableDirective &Construct,
                                   bool WithImplicit = true) {
  SmallVector<const Decl *> All;
  for (const OMPClause *Part : Construct.clauses())
    if (isa<Kinds...>(Part) && (WithImplicit || !Part->isImplicit()))
      for (const Stmt *Item : Part->children()) {
        while (isa_and_nonnull<ArraySectionExpr, ArraySubscriptExpr>(Item)) {
          const Expr *Base = cast<Expr>(*Item->child_begin())->IgnoreParenImpCasts();
          Item = Base->getType()->isPointerType() ? nullptr : Base;
        }
        if (const auto *Use = dyn_cast_or_null<DeclRefExpr>(Item))
          All.push_back(Use->getDecl()->getCanonicalDecl());
      }
  return All;
}

SmallVector<const Decl *> privatesOf(const OMPExecutableDirective &Construct) {
  // What is implicitly firstprivate on a combined construct is so for `target` alone.
  auto All = listedIn<OMPPrivateClause, OMPFirstprivateClause, OMPLastprivateClause,
                      OMPReductionClause, OMPLinearClause>(
      Construct, !isOpenMPTargetExecutionDirective(Construct.getDirectiveKind()));
  if (const auto *Loop = dyn_cast<OMPLoopDirective>(&Construct))
    for (const Expr *Counter : Loop->counters())
      if (const auto *Use = dyn_cast_or_null<DeclRefExpr>(Counter))
        All.push_back(Use->getDecl()->getCanonicalDecl());
  return All;
}

QualType objectTypeOf(const Expr &Value) {
  return Value.isGLValue() ? Value.getType() : Value.getType()->getPointeeType();
}

bool isReadOnly(const Expr &Value) {
  const QualType Type = objectTypeOf(Value);
  return !Type.isNull() && Type.isConstQualified();
}

class Handovers : public ConstStmtVisitor<Handovers, Alias> {
  friend StmtVisitorBase<llvm::make_const_ptr, Handovers, Alias>;

  struct Argument {
    const Expr *Value;
    Alias Is;
  };
  // What belongs to one call of a function.
  struct Frame {
    // `this` is the pointer whose key is null.
    llvm::SmallDenseMap<const Decl *, Alias> Objects, Pointers;
    Path AtSwitch, AtBreak, AtContinue, AtGoto, AtReturn;
    bool ReturnsAlias = false;
  };
  // How a callee that does not get the variable synchronises, if it does.
  using Summaries = llvm::DenseMap<std::pair<const Decl *, unsigned>, std::optional<Path>>;

  const VarDecl &Variable;
  const ASTContext &Context = Variable.getASTContext();
  Summaries Callees;
  Frame Here;
  Path Now{Path::Unwritten};
  llvm::SmallPtrSet<const Decl *, 8> Active;
  // Whether a barrier here joins threads that have different copies.
  bool BarriersCount = false;
  unsigned Synchronisations = 0;
  bool Escapes = false, IsWritten = false, HasOrderedWrite = false;
  bool HasUnwrittenRead = false, HasStaleRead = false;
  // Its address has gone out of sight as a pointer to const.
  bool IsLent = false;
  // What each thread runs: the region, or the body of its loop.
  const Stmt *Share = nullptr;
  bool EachShareWrites = false;

  // Events.

  void read() {
    HasUnwrittenRead |= Now.Own == Path::Unwritten;
    HasStaleRead |= Now.Own == Path::Stale;
  }

  void write(Alias Is = Alias::May, QualType Type = {}) {
    IsWritten = true;
    HasOrderedWrite |= Now.Own == Path::Unwritten && (Now.Locks > 0 || Now.After == Path::Waited);
    if (Is == Alias::Must && Now.Own != Path::Unreachable &&
        Context.hasSameUnqualifiedType(Type, Variable.getType().getNonReferenceType()))
      Now.Own = Path::Fresh;
  }

  void makeStale() { Now.Own = Now.Own == Path::Fresh ? Path::Stale : Now.Own; }

  void synchronise(Path::Order After = Path::Synchronised, int Locks = 0) {
    Synchronisations++;
    makeStale();
    Now.After = std::max(Now.After, After);
    Now.Locks += Locks;
  }

  // This shows the thread no write that it has not seen.
  void release() {
    const llvm::SaveAndRestore Own(Now.Own);
    synchronise(Path::Synchronised, -1);
  }

  void branch() {
    if (Now.After == Path::Synchronised && Now.Locks <= 0)
      Now.After = Path::Waited;
  }

  // The address goes where it cannot be followed.
  void escape(const Expr &Value, Alias Is, bool MayBeCompared = false) {
    if (Is == Alias::No)
      return;
    Escapes |= !isReadOnly(Value) ||
               (MayBeCompared && Variable.getType().getNonReferenceType()->isScalarType());
    lend();
  }

  void lend() { read(), HasStaleRead = IsLent = true; }

  // Statements.

  Alias visit(const Stmt *Whole) {
    const Alias Is = evaluate(Whole);
    if (Whole == Share)
      EachShareWrites = Now.Own != Path::Unwritten && Here.AtContinue.Own != Path::Unwritten;
    return Is;
  }

  Alias evaluate(const Stmt *Whole) {
    const auto *Value = dyn_cast_or_null<Expr>(Whole);
    if (!Value)
      return Whole ? Visit(Whole) : Alias::No;
    const Alias Is = Visit(Value->IgnoreParens());
    if (Value->isGLValue() && Value->getType()->isAtomicType()) {
      synchronise();
      if (Is != Alias::No)
        read();
    }
    return Is;
  }

  // Its value is that of its last part.
  Alias VisitStmt(const Stmt *Whole) {
    Alias Last = Alias::No;
    for (const Stmt *Child : Whole->children())
      Last = visit(Child);
    return Last;
  }

  // It follows a pointer that only steps through the variable.
  void visitForEffect(const Stmt *Whole) {
    const auto *Unary = dyn_cast_or_null<UnaryOperator>(Whole);
    const auto *Use = Unary && Unary->isIncrementDecrementOp()
                          ? dyn_cast<DeclRefExpr>(Unary->getSubExpr())
                          : nullptr;
    const Decl *Pointer = Use ? Use->getDecl()->getCanonicalDecl() : nullptr;
    if (Pointer && Here.Pointers.lookup(Pointer) != Alias::No)
      Here.Pointers[Pointer] = Alias::May;
    else
      visit(Whole);
  }

  Alias either(const Stmt *First, const Stmt *Second) {
    branch();
    Path Other = Now;
    const Alias InFirst = visit(First);
    std::swap(Now, Other);
    const Alias InSecond = visit(Second);
    Now.join(Other);
    return InFirst == InSecond ? InFirst : Alias::May;
  }

  Alias VisitIfStmt(const IfStmt *If) {
    visit(If->getInit()), visit(If->getConditionVariableDeclStmt()), visit(If->getCond());
    return either(If->getThen(), If->getElse()), Alias::No;
  }

  Alias loop(std::array<const Stmt *, 2> Test, std::array<const Stmt *, 2> Body, const Stmt *Step,
             bool TestsFirst = true) {
    const llvm::SaveAndRestore Breaks(Here.AtBreak, {}), Continues(Here.AtContinue, {});
    const Path Entry = Now;
    const unsigned Before = Synchronisations;
    const auto test = [&] {
      visit(Test[0]), visit(Test[1]);
      Here.AtBreak.join(Test[1] ? Now : Path());
    };
    if (TestsFirst)
      test();
    visit(Body[0]), visit(Body[1]);
    Now.join(Here.AtContinue);
    visitForEffect(Step), test();
    Now = Here.AtBreak;
    if (Synchronisations == Before)
      return Alias::No;
    // A write from before the loop is stale in the second iteration.
    if (Entry.Own == Path::Fresh)
      return Now = Entry, makeStale(), loop(Test, Body, Step, TestsFirst);
    // A first write in a later iteration follows whatever the earlier ones did.
    if (Now.Locks > Entry.Locks)
      Now.After = Path::Waited;
    if (Entry.Own == Path::Unwritten && Now.Own == Path::Unwritten && Now.After > Entry.After)
      return Now.Locks = Entry.Locks, loop(Test, Body, Step, TestsFirst);
    // A loop that does not count may be a wait.
    if (!Step)
      branch();
    return Alias::No;
  }

  Alias VisitForStmt(const ForStmt *For) {
    visit(For->getInit());
    return loop({For->getConditionVariableDeclStmt(), For->getCond()}, {For->getBody()},
                For->getInc());
  }

  Alias VisitCXXForRangeStmt(const CXXForRangeStmt *For) {
    visit(For->getInit()), visit(For->getRangeStmt());
    visit(For->getBeginStmt()), visit(For->getEndStmt());
    return loop({nullptr, For->getCond()}, {For->getLoopVarStmt(), For->getBody()}, For->getInc());
  }

  Alias VisitWhileStmt(const WhileStmt *While) {
    return loop({While->getConditionVariableDeclStmt(), While->getCond()}, {While->getBody()}, {});
  }

  Alias VisitDoStmt(const DoStmt *Do) {
    return loop({nullptr, Do->getCond()}, {Do->getBody()}, {}, false);
  }

  Alias VisitSwitchStmt(const SwitchStmt *Switch) {
    visit(Switch->getInit()), visit(Switch->getConditionVariableDeclStmt());
    visit(Switch->getCond()), branch();
    const SwitchCase *Case = Switch->getSwitchCaseList();
    while (Case && !isa<DefaultStmt>(Case))
      Case = Case->getNextSwitchCase();
    const llvm::SaveAndRestore Breaks(Here.AtBreak, Case ? Path() : Now);
    const llvm::SaveAndRestore Cases(Here.AtSwitch, std::exchange(Now, {}));
    visit(Switch->getBody());
    return Now.join(Here.AtBreak), Alias::No;
  }

  Alias jump(Path &To) { return To.join(std::exchange(Now, {})), Alias::No; }
  Alias VisitBreakStmt(const BreakStmt *) { return jump(Here.AtBreak); }
  Alias VisitContinueStmt(const ContinueStmt *) { return jump(Here.AtContinue); }
  Alias VisitGotoStmt(const GotoStmt *) { return jump(Here.AtGoto); }
  Alias VisitIndirectGotoStmt(const IndirectGotoStmt *Goto) {
    return VisitStmt(Goto), jump(Here.AtGoto);
  }
  Alias VisitSwitchCase(const SwitchCase *Case) { return Now.join(Here.AtSwitch), VisitStmt(Case); }
  Alias VisitLabelStmt(const LabelStmt *Label) {
    return Now.join(Here.AtGoto), makeStale(), VisitStmt(Label);
  }

  Alias VisitReturnStmt(const ReturnStmt *Return) {
    Here.ReturnsAlias |= visit(Return->getRetValue()) != Alias::No;
    return jump(Here.AtReturn);
  }

  static void bind(Frame &In, const VarDecl &Name, Alias Is) {
    auto &Names = Name.getType()->isReferenceType() ? In.Objects : In.Pointers;
    Names[Name.getCanonicalDecl()] = Is;
  }

  Alias VisitDeclStmt(const DeclStmt *Declarations) {
    for (const Decl *Declared : Declarations->decls())
      if (const auto *Local = dyn_cast<VarDecl>(Declared))
        bind(Here, *Local, visit(Local->getInit()));
    return Alias::No;
  }

  Alias VisitAsmStmt(const AsmStmt *Assembly) {
    if (Assembly->getNumClobbers() > 0)
      synchronise();
    for (const Stmt *Operand : Assembly->children())
      access(Argument{cast<Expr>(Operand), visit(Operand)});
    return Alias::No;
  }

  // OpenMP's constructs.

  bool isOrdered(const OMPAtomicDirective &Atomic) const {
    const auto lists = [](const auto &Clauses, auto... Kinds) {
      return llvm::any_of(Clauses,
                          [&](auto *Part) { return ((Part->getClauseKind() == Kinds) || ...); });
    };
    using namespace llvm::omp;
    if (lists(Atomic.clauses(), OMPC_seq_cst, OMPC_acq_rel, OMPC_acquire, OMPC_release))
      return true;
    if (lists(Atomic.clauses(), OMPC_relaxed))
      return false;
    for (const Decl *Declared : Context.getTranslationUnitDecl()->noload_decls())
      if (const auto *Requires = dyn_cast<OMPRequiresDecl>(Declared))
        for (const OMPClause *Part : Requires->clauselists())
          if (const auto *Default = dyn_cast<OMPAtomicDefaultMemOrderClause>(Part))
            return Default->getAtomicDefaultMemOrderKind() != OMPC_ATOMIC_DEFAULT_MEM_ORDER_relaxed;
    return false;
  }

  Alias VisitOMPAtomicDirective(const OMPAtomicDirective *Atomic) {
    if (visit(Atomic->getX()) != Alias::No)
      synchronise(), read();
    visit(Atomic->getRawStmt());
    if (isOrdered(*Atomic))
      synchronise();
    return Alias::No;
  }

  Alias exclusive(const Stmt *Body) {
    return synchronise(Path::Unordered, 1), visit(Body), release(), Alias::No;
  }

  Alias VisitOMPCriticalDirective(const OMPCriticalDirective *Critical) {
    return exclusive(Critical->getRawStmt());
  }

  Alias VisitOMPOrderedDirective(const OMPOrderedDirective *Ordered) {
    if (Ordered->hasAssociatedStmt())
      return exclusive(Ordered->getRawStmt());
    return synchronise(Path::Waited), Alias::No;
  }

  Alias VisitOMPFlushDirective(const OMPFlushDirective *) { return synchronise(), Alias::No; }

  template <class... Kinds> bool lists(const OMPExecutableDirective &Construct) const {
    return llvm::any_of(listedIn<Kinds...>(Construct),
                        [&](const Decl *Item) { return Here.Objects.lookup(Item) != Alias::No; });
  }

  void visitBody(const OMPExecutableDirective &Construct) {
    const OpenMPDirectiveKind Kind = Construct.getDirectiveKind();
    const llvm::SaveAndRestore Objects(Here.Objects);
    for (const Decl *Private : privatesOf(Construct))
      Here.Objects.erase(Private);
    const llvm::SaveAndRestore Barriers(BarriersCount);
    const Path Before = Now;
    if (isOpenMPParallelDirective(Kind))
      BarriersCount = isa<OMPTargetParallelDirective>(Construct);
    const bool SomeSkipIt =
        isa<OMPSectionDirective, OMPSectionsDirective, OMPTaskDirective>(Construct) ||
        (BarriersCount &&
         isa<OMPSingleDirective, OMPMasterDirective, OMPMaskedDirective>(Construct));
    visit(Construct.getRawStmt());
    Now.After = std::max(Now.After, Before.After);
    Now.join(SomeSkipIt ? Before : Path());
  }

  Alias VisitOMPExecutableDirective(const OMPExecutableDirective *Construct) {
    for (const OMPClause *Part : Construct->clauses()) {
      if (const auto *Computed = OMPClauseWithPreInit::get(Part))
        visit(Computed->getPreInitStmt());
      for (const Stmt *Child : Part->children())
        if (const auto *Value = dyn_cast_or_null<Expr>(Child); Value && Value->isPRValue())
          visit(Value);
    }
    if (lists<OMPFirstprivateClause, OMPReductionClause, OMPLinearClause>(*Construct))
      read();
    if (Construct->hasAssociatedStmt())
      visitBody(*Construct);
    if (lists<OMPLastprivateClause, OMPReductionClause, OMPLinearClause>(*Construct))
      write();
    const OpenMPDirectiveKind Kind = Construct->getDirectiveKind();
    const bool HasBarrier =
        isa<OMPBarrierDirective, OMPScopeDirective, OMPGenericLoopDirective>(Construct) ||
        (isOpenMPWorksharingDirective(Kind) && !isOpenMPParallelDirective(Kind));
    if (BarriersCount && HasBarrier && !Construct->hasClausesOfKind<OMPNowaitClause>())
      synchronise(Path::Unordered);
    return Alias::No;
  }

  // Expressions.

  Alias VisitExpr(const Expr *Whole) {
    if (isa<FullExpr, ExtVectorElementExpr>(Whole))
      return VisitStmt(Whole);
    for (const Stmt *Child : Whole->children())
      if (const Alias Is = visit(Child); Is != Alias::No)
        escape(*cast<Expr>(isa<Expr>(Child) ? Child : Whole), Is);
    return Alias::No;
  }

  Alias VisitUnaryExprOrTypeTraitExpr(const Expr *) { return Alias::No; }
  Alias VisitOpaqueValueExpr(const OpaqueValueExpr *Value) { return visit(Value->getSourceExpr()); }
  Alias VisitPseudoObjectExpr(const PseudoObjectExpr *Call) { return visit(Call->getResultExpr()); }
  Alias VisitCXXDefaultArgExpr(const CXXDefaultArgExpr *Value) { return visit(Value->getExpr()); }
  Alias VisitCXXDefaultInitExpr(const CXXDefaultInitExpr *Value) { return visit(Value->getExpr()); }
  Alias VisitCXXThisExpr(const CXXThisExpr *) { return Here.Pointers.lookup(nullptr); }

  Alias VisitDeclRefExpr(const DeclRefExpr *Use) {
    if (const auto *Binding = dyn_cast<BindingDecl>(Use->getDecl()))
      return visit(Binding->getBinding());
    const Decl *Used = Use->getDecl()->getCanonicalDecl();
    // This is a use of a pointer other than a load, so the pointer may change or be passed on.
    if (Here.Pointers.lookup(Used) != Alias::No) {
      Escapes |= !Use->getType()->getPointeeType().isConstQualified();
      lend();
    }
    return Here.Objects.lookup(Used);
  }

  Alias VisitCastExpr(const CastExpr *Cast) {
    const Expr *Operand = Cast->getSubExpr();
    const bool Loads =
        Cast->getCastKind() == CK_LValueToRValue || Cast->getCastKind() == CK_LValueToRValueBitCast;
    if (const auto *Use = dyn_cast<DeclRefExpr>(Operand->IgnoreParens()); Use && Loads)
      if (const Alias Is = Here.Pointers.lookup(Use->getDecl()->getCanonicalDecl());
          Is != Alias::No)
        return Is;
    const Alias Is = visit(Operand);
    if (Loads && Is != Alias::No)
      read();
    else if (Cast->isGLValue() || Cast->getType()->isPointerType())
      return Is;
    else if (Cast->getCastKind() != CK_ToVoid && Cast->getCastKind() != CK_PointerToBoolean)
      escape(*Operand, Is, true);
    return Alias::No;
  }

  Alias VisitMemberExpr(const MemberExpr *Member) {
    const Alias Is = visit(Member->getBase());
    const auto *Field = dyn_cast<FieldDecl>(Member->getMemberDecl());
    return Field && !Field->getType()->isReferenceType() ? Is : Alias::No;
  }

  Alias VisitArraySubscriptExpr(const ArraySubscriptExpr *Element) {
    return visit(Element->getIdx()), visit(Element->getBase());
  }

  Alias VisitAbstractConditionalOperator(const AbstractConditionalOperator *Choice) {
    return visit(Choice->getCond()), either(Choice->getTrueExpr(), Choice->getFalseExpr());
  }

  Alias assign(const Expr &Whole, const Expr &Object, bool Reads) {
    const Alias Is = visit(&Object);
    if (Is != Alias::No && Reads)
      read();
    if (Is != Alias::No)
      write(Is, Object.getType());
    return Whole.isGLValue() ? Is : Alias::No;
  }

  Alias VisitUnaryOperator(const UnaryOperator *Unary) {
    if (Unary->isIncrementDecrementOp())
      return assign(*Unary, *Unary->getSubExpr(), true);
    const Alias Is = visit(Unary->getSubExpr());
    return Unary->getOpcode() == UO_LNot ? Alias::No : Is;
  }

  Alias VisitBinaryOperator(const BinaryOperator *Binary) {
    const Expr *Left = Binary->getLHS(), *Right = Binary->getRHS();
    if (Binary->isAssignmentOp()) {
      escape(*Right, visit(Right), true);
      return assign(*Binary, *Left, Binary->isCompoundAssignmentOp());
    }
    const Alias InLeft = visit(Left);
    if (Binary->isLogicalOp())
      return either(Right, nullptr), Alias::No;
    const Alias InRight = visit(Right);
    if (Binary->isCommaOp())
      return InRight;
    // To compare addresses with another thread, one of the two must first let its own escape.
    const bool IsAddress = Binary->isGLValue() || Binary->getType()->isPointerType();
    return IsAddress ? std::max(InLeft, InRight) : Alias::No;
  }

  Alias VisitAtomicExpr(const AtomicExpr *Atomic) {
    const auto Order = Atomic->getOrder()->getIntegerConstantExpr(Context);
    if (visit(Atomic->getPtr()) != Alias::No) {
      synchronise(), read();
      if (!Atomic->getOpAsString().contains("load"))
        write();
    }
    for (const Stmt *Operand : llvm::drop_begin(Atomic->children()))
      if (visit(Operand) != Alias::No)
        read(), write();
    if (!Order || !Order->isZero())
      synchronise();
    return Alias::No;
  }

  // Its body may run at any later time, and under any lock.
  Alias VisitLambdaExpr(const LambdaExpr *Lambda) {
    Frame Inside{Here.Objects, Here.Pointers, {}, {}, {}, {}, {}};
    for (const auto [Capture, Value] : llvm::zip(Lambda->captures(), Lambda->capture_inits())) {
      const Alias Is = visit(Value);
      if (const auto *Name =
              Capture.capturesVariable() ? dyn_cast<VarDecl>(Capture.getCapturedVar()) : nullptr) {
        const bool IsCopy = Capture.getCaptureKind() == LCK_ByCopy;
        Inside.Objects.erase(Name);
        (IsCopy ? Inside.Pointers : Inside.Objects)[Name] = Is;
      }
    }
    SmallVector<const FunctionDecl *> Calls{Lambda->getCallOperator()};
    if (const FunctionTemplateDecl *Generic = Lambda->getDependentCallOperator())
      Calls.assign(Generic->spec_begin(), Generic->spec_end());
    for (const FunctionDecl *Call : Calls) {
      const llvm::SaveAndRestore Later(Now);
      makeStale(), Now.After = Path::Waited;
      if (Call->hasBody() && run(*Call->getDefinition(), Inside) != Alias::No)
        Escapes |= !Call->getReturnType()->getPointeeType().isConstQualified();
    }
    return Alias::No;
  }

  // Calls.

  Alias VisitCallExpr(const CallExpr *Call) {
    const FunctionDecl *Callee = Call->getDirectCallee();
    const auto *Method = dyn_cast_or_null<CXXMethodDecl>(Callee);
    SmallVector<const Expr *> Values(Call->arguments());
    const auto *OfMember = dyn_cast<CXXMemberCallExpr>(Call);
    if (OfMember)
      Values.insert(Values.begin(), OfMember->getImplicitObjectArgument());
    else if (!Callee)
      visit(Call->getCallee());
    const bool HasObject = OfMember || (Method && isa<CXXOperatorCallExpr>(Call) &&
                                        !Method->isExplicitObjectMemberFunction());
    const bool IsVirtual = Method && Method->isVirtual() && !Values.empty() &&
                           !Method->getDevirtualizedMethod(Values.front(), false);
    const Alias Is = call(IsVirtual ? nullptr : Callee, Values, HasObject);
    return Call->isGLValue() || Call->getType()->isPointerType() ? Is : Alias::No;
  }

  Alias VisitCXXConstructExpr(const CXXConstructExpr *Construction) {
    const CXXConstructorDecl *Constructor = Construction->getConstructor();
    call(Constructor, SmallVector<const Expr *>(Construction->arguments()), false);
    // The destructor runs later, so it releases no lock here.
    const llvm::SaveAndRestore Locks(Now.Locks);
    if (const CXXDestructorDecl *Destructor = Constructor->getParent()->getDestructor())
      call(Destructor, {}, false);
    return Alias::No;
  }

  Alias call(const FunctionDecl *Callee, ArrayRef<const Expr *> Values, bool HasObject) {
    SmallVector<Argument> Arguments;
    Alias Passed = Alias::No;
    for (const Expr *Value : Values) {
      Arguments.push_back({Value, visit(Value)});
      Passed = std::max(Passed, Arguments.back().Is);
    }
    // Such as `std::move`.
    if (Callee && Callee->getBuiltinID() && Callee->isInStdNamespace())
      return Passed;
    const FunctionDecl *Definition = nullptr;
    if (Callee && !Callee->isTrivial() && Callee->hasBody(Definition) &&
        !Active.contains(Definition))
      return Passed == Alias::No ? summarised(*Definition)
                                 : inlined(*Definition, Arguments, HasObject);
    if (Callee && !Definition && isLibrary(*Callee))
      return library(Callee->getIdentifier() ? Callee->getName() : "", Arguments),
             std::min(Passed, Alias::May);
    synchronise(Path::Waited);
    for (const auto &[Value, Is] : Arguments)
      escape(*Value, Is);
    return Alias::No;
  }

  // It keeps no pointer, and its name tells whether it synchronises.
  bool isLibrary(const FunctionDecl &Callee) const {
    const IdentifierInfo *Name = Callee.getIdentifier();
    const auto startsWith = [&](StringRef Start) {
      return Name && Name->getName().starts_with(Start);
    };
    const bool IsOfSystem =
        Context.getSourceManager().isInSystemHeader(Callee.getFirstDecl()->getLocation());
    return Callee.isTrivial() || Callee.isImplicit() || Callee.getBuiltinID() ||
           Callee.hasAttr<ConstAttr>() || Callee.hasAttr<PureAttr>() || startsWith("omp_") ||
           (IsOfSystem && ((Name && Name->getBuiltinID()) || Callee.isNoReturn() ||
                           startsWith("__nv_") || startsWith("__assert")));
  }

  void library(StringRef Name, ArrayRef<Argument> Arguments) {
    const auto hasOneOf = [&](std::initializer_list<StringRef> Words) {
      return llvm::any_of(Words, [&](StringRef Word) { return Name.contains_insensitive(Word); });
    };
    const bool IsLock = Name.starts_with("omp_") && Name.ends_with("_lock");
    if (IsLock && Name.contains("_unset"))
      release();
    else if (IsLock && hasOneOf({"_set", "_test"}))
      synchronise(Path::Unordered, 1);
    else if (hasOneOf({"sync", "fence", "bar", "atom"}))
      synchronise();
    access(Arguments, hasOneOf({"sincos", "modf", "frexp", "remquo", "memcpy", "memset"}));
  }

  // With `AreResults`, what is not const is only written.
  void access(ArrayRef<Argument> Arguments, bool AreResults = false) {
    for (const auto &[Value, Is] : Arguments) {
      if (Is != Alias::No && (!AreResults || isReadOnly(*Value)))
        read();
      if (Is != Alias::No && !isReadOnly(*Value))
        write(Is, objectTypeOf(*Value));
    }
  }

  Alias inlined(const FunctionDecl &Callee, ArrayRef<Argument> Arguments, bool HasObject) {
    Frame Inside;
    if (HasObject) {
      const Alias Is = Arguments.front().Is;
      const auto *Class = cast<CXXRecordDecl>(Callee.getParent());
      if (!Class->isLambda())
        Inside.Pointers[nullptr] = Is;
      for (const LambdaCapture &Capture : Class->captures())
        if (Capture.getCaptureKind() == LCK_ByCopy)
          Inside.Objects[Capture.getCapturedVar()] = std::min(Is, Alias::May);
    }
    for (const auto [Index, Next] : llvm::enumerate(Arguments.drop_front(HasObject)))
      if (Index < Callee.getNumParams())
        bind(Inside, *Callee.getParamDecl(Index), Next.Is);
      else
        escape(*Next.Value, Next.Is);
    return run(Callee, Inside);
  }

  Alias summarised(const FunctionDecl &Callee) {
    const Summaries::key_type Key{&Callee, BarriersCount};
    if (!Callees.contains(Key)) {
      const llvm::SaveAndRestore Start(Now, {Path::Unwritten});
      const llvm::SaveAndRestore Count(Synchronisations, 0U);
      run(Callee, Frame());
      Callees[Key] = Synchronisations ? std::optional(Now) : std::nullopt;
    }
    if (const auto Effect = Callees.lookup(Key))
      synchronise(Effect->After, Effect->Locks);
    return Alias::No;
  }

  Alias run(const FunctionDecl &Callee, const Frame &Inside) {
    const llvm::SaveAndRestore Caller(Here, Inside);
    Active.insert(&Callee);
    if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Callee))
      for (const CXXCtorInitializer *Member : Constructor->inits())
        escape(*Member->getInit(), visit(Member->getInit()));
    visit(Callee.getBody());
    Active.erase(&Callee);
    Now.join(Here.AtReturn);
    return Here.ReturnsAlias ? Alias::May : Alias::No;
  }

public:
  explicit Handovers(const VarDecl &Variable) : Variable(Variable) {}

  bool occurIn(const OMPExecutableDirective &Region) {
    Here.Objects[&Variable] = Alias::Must;
    const auto *Loop = dyn_cast<OMPLoopDirective>(&Region);
    Share = Loop ? Loop->getBody() : Region.getRawStmt();
    visitBody(Region);
    // Then a second thread would race with the first, whatever is done with the address.
    const bool IsTemporary = EachShareWrites && !HasUnwrittenRead && !HasOrderedWrite;
    // A thread's copy does not last from one such chunk to the next.
    const bool IsCarried = IsWritten && HasUnwrittenRead && hasTeamChunks(Region);
    return Escapes || IsCarried || (IsLent && !IsTemporary) ||
           (IsWritten && Synchronisations > 0 &&
            (HasUnwrittenRead || (HasStaleRead && HasOrderedWrite)));
  }
};

} // namespace

bool hasTeamChunks(const OMPExecutableDirective &Region) {
  const auto *Schedule = Region.getSingleClause<OMPDistScheduleClause>();
  return Schedule && Schedule->getChunkSize() &&
         isOpenMPParallelDirective(Region.getDirectiveKind());
}

bool needsSharing(const OMPExecutableDirective &Region, const VarDecl &Variable) {
  using llvm::omp::DefaultKind;
  const auto *Default = Region.getSingleClause<OMPDefaultClause>();
  const bool IsPrivateByDefault =
      Default && (Default->getDefaultKind() == DefaultKind::OMP_DEFAULT_private ||
                  Default->getDefaultKind() == DefaultKind::OMP_DEFAULT_firstprivate);
  if (IsPrivateByDefault && !llvm::is_contained(listedIn<OMPSharedClause>(Region), &Variable))
    return false;
  return Handovers(Variable).occurIn(Region);
}

} // namespace berth::openmp
