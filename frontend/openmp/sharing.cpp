// Makes a kernel's teams and threads share a variable that is firstprivate to `target` alone.
//
// Clang gives a copy to each team, and in a combined construct to each thread. Where the program
// could tell, the inner regions capture the variable by reference instead. On a processor, the
// `target` region runs once and holds the one copy. On a GPU, each team or thread runs that region:
//
// - What the kernel gets by reference is already the runtime's copy, so it uses that in place.
// - What it gets by value moves to a cell, which is the runtime's copy of a zeroed firstprivate
//   variable. The kernel fills the cell, since only it knows a pointer's device address, and since
//   the host's variable may be gone when a `nowait` region starts.
//
// Cells are the kernel's last arguments, so a device whose code needs fewer ignores the others.
//
// The counter of a combined `target simd` or `target teams loop` is shared with the host too, since
// Clang gives its last value to a firstprivate copy.
#include "tree.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/TargetInfo.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace berth::openmp {

using namespace clang;

namespace {

// The outermost constructs of a kind. A lambda is a function of its own.
void forEachConstruct(Stmt &Whole, bool (*IsOfKind)(OpenMPDirectiveKind),
                      llvm::function_ref<void(OMPExecutableDirective &)> Visit) {
  auto *Construct = dyn_cast<OMPExecutableDirective>(&Whole);
  if (Construct && IsOfKind(Construct->getDirectiveKind()))
    Visit(*Construct);
  else if (Construct && Construct->hasAssociatedStmt())
    forEachConstruct(*Construct->getRawStmt(), IsOfKind, Visit);
  else
    for (Stmt *Child : Whole.children())
      if (const auto *Lambda = dyn_cast<LambdaExpr>(&Whole);
          Child && !(Lambda && Child == Lambda->getBody()))
        forEachConstruct(*Child, IsOfKind, Visit);
}

// Where an inner region shares what a region has by value, Clang moves that to the team's memory.
// For a reference it moves the address, and then takes that for the value. Without the field's
// attribute it leaves the variable in the frame, and `team_code.rs` moves it.
void keepReferencesInFrame(OMPExecutableDirective &Construct) {
  if (!Construct.hasAssociatedStmt())
    return;
  for (auto *Region = dyn_cast<CapturedStmt>(Construct.getAssociatedStmt()); Region;
       Region = dyn_cast<CapturedStmt>(Region->getCapturedStmt()))
    for (auto [Capture, Field] :
         llvm::zip(Region->captures(), Region->getCapturedRecordDecl()->fields()))
      if (Capture.capturesVariableByCopy() &&
          Capture.getCapturedVar()->getType()->isReferenceType())
        Field->dropAttr<OMPCaptureKindAttr>();
  forEachConstruct(
      *Construct.getRawStmt(), [](OpenMPDirectiveKind) { return true; }, keepReferencesInFrame);
}

class Sharer {
  OMPExecutableDirective &Target;
  FunctionDecl &Function;
  ASTContext &Context = Function.getASTContext();
  const SourceLocation At = Target.getBeginLoc();
  const bool IsOnGpu = Context.getTargetInfo().getTriple().isNVPTX();
  // The region of a `nowait` construct's task, and within it that of the kernel.
  CapturedStmt *Task = cast<CapturedStmt>(Target.getAssociatedStmt());
  CapturedStmt *Kernel = cast<CapturedStmt>(Task->getCapturedStmt());
  SmallVector<OMPClause *> Clauses{Target.clauses()};

  Expr *use(VarDecl &Variable, bool IsCaptured = false) const {
    return DeclRefExpr::Create(Context, {}, {}, &Variable, IsCaptured, At, Variable.getType(),
                               VK_LValue);
  }

  Expr *unary(UnaryOperatorKind Kind, Expr *Operand, QualType Type, ExprValueKind Category) const {
    return UnaryOperator::Create(Context, Operand, Kind, Type, Category, OK_Ordinary, At, false,
                                 {});
  }

  Expr *addressOf(Expr *Object) const {
    return unary(UO_AddrOf, Object, Context.getPointerType(Object->getType()), VK_PRValue);
  }

  // `*__berth_share(&Cell, &Own, sizeof Own, IsAmongThreads)`, which `runtime/device/sharing.c`
  // defines.
  Expr *movedTo(VarDecl &Cell, Expr *Own) const {
    const QualType Size = Context.getSizeType(), Pointer = Context.getPointerType(Own->getType());
    const llvm::APInt Bytes(64, Context.getTypeSizeInChars(Own->getType()).getQuantity());
    const llvm::APInt IsAmongThreads(64, isOpenMPParallelDirective(Target.getDirectiveKind()) &&
                                             !hasTeamChunks(Target));
    Expr *Arguments[] = {addressOf(use(Cell, true)), addressOf(Own),
                         IntegerLiteral::Create(Context, Bytes, Size, At),
                         IntegerLiteral::Create(Context, IsAmongThreads, Size, At)};
    const QualType Type = Context.getFunctionType(
        Pointer, {Arguments[0]->getType(), Pointer, Size, Size}, FunctionProtoType::ExtProtoInfo());
    auto *InC = LinkageSpecDecl::Create(Context, Context.getTranslationUnitDecl(), At, At,
                                        LinkageSpecLanguageIDs::C, false);
    auto *Share = FunctionDecl::Create(Context, InC, At, At, &Context.Idents.get("__berth_share"),
                                       Type, nullptr, SC_Extern);
    Share->setParams(llvm::map_to_vector(Arguments, [&](const Expr *Argument) {
      return ParmVarDecl::Create(Context, Share, At, At, nullptr, Argument->getType(), nullptr,
                                 SC_None, nullptr);
    }));
    Expr *Callee =
        addressOf(DeclRefExpr::Create(Context, {}, {}, Share, false, At, Type, VK_LValue));
    return unary(UO_Deref,
                 CallExpr::Create(Context, Callee, Arguments, Pointer, VK_PRValue, At, {}),
                 Own->getType(), VK_LValue);
  }

  // Where a combined construct falls back to the host, nothing else copies the host's variable.
  Expr *copyOf(Expr *Original) const {
    const QualType Type = Original->getType();
    Expr *Value = ImplicitCastExpr::Create(Context, Type, CK_LValueToRValue, Original, nullptr,
                                           VK_PRValue, {});
    return new (Context) CompoundLiteralExpr(At, Context.getTrivialTypeSourceInfo(Type, At), Type,
                                             VK_LValue, Value, false);
  }

  CapturedStmt *withCapture(CapturedStmt &Region, Stmt *Body, VarDecl &Variable) const {
    SmallVector<CapturedStmt::Capture> Captures(Region.captures());
    SmallVector<Expr *> Values(Region.capture_inits());
    Captures.emplace_back(At, CapturedStmt::VCK_ByRef, &Variable);
    Values.push_back(use(Variable));
    auto *Record = const_cast<RecordDecl *>(Region.getCapturedRecordDecl());
    FieldDecl *Field = FieldDecl::Create(Context, Record, At, At, nullptr,
                                         Context.getLValueReferenceType(Variable.getType()),
                                         nullptr, nullptr, false, ICIS_NoInit);
    Field->setAccess(AS_private);
    Record->addDecl(Field);
    Region.getCapturedDecl()->setBody(Body);
    return CapturedStmt::Create(Context, Body, CR_OpenMP, Captures, Values,
                                Region.getCapturedDecl(), Record);
  }

  VarDecl &addCell(const VarDecl &Variable) {
    IdentifierInfo &Name = Context.Idents.get("__berth_cell_" + Variable.getName().str());
    const auto declare = [&](StorageClass Storage) -> VarDecl & {
      return *VarDecl::Create(Context, &Function, At, At, &Name, Context.UnsignedInt128Ty, nullptr,
                              Storage);
    };
    VarDecl &Cell = declare(SC_Static), &Copy = declare(SC_None);
    Copy.setInit(new (Context) ImplicitValueInitExpr(Copy.getType()));
    if (!IsOnGpu)
      Clauses.push_back(OMPFirstprivateClause::Create(Context, {}, {}, {}, use(Cell), use(Copy),
                                                      use(declare(SC_None)), nullptr));
    Kernel = withCapture(*Kernel, Kernel->getCapturedStmt(), Cell);
    Task = withCapture(*Task, Kernel, Cell);
    return Cell;
  }

  void dropFromFirstprivate(const VarDecl &Variable) {
    for (OMPClause *&Part : Clauses) {
      auto *Old = dyn_cast<OMPFirstprivateClause>(Part);
      if (!Old)
        continue;
      SmallVector<Expr *> Items, Copies, Sources;
      for (auto [Item, Copy, Source] :
           llvm::zip(llvm::make_range(Old->varlist_begin(), Old->varlist_end()),
                     Old->private_copies(), Old->inits()))
        if (!isUseOf(Item, Variable))
          Items.push_back(Item), Copies.push_back(Copy), Sources.push_back(Source);
      Part = OMPFirstprivateClause::Create(Context, Old->getBeginLoc(), Old->getLParenLoc(),
                                           Old->getEndLoc(), Items, Copies, Sources,
                                           Old->getPreInitStmt());
    }
  }

  // Each region of the construct copies a firstprivate variable whose field is a reference. So
  // where the variable stays in that clause, the field is a pointer.
  void captureByReference(CapturedStmt &Region, VarDecl &Variable, bool StaysInClause) const {
    const QualType Type = Variable.getType().getNonReferenceType();
    for (auto [Capture, Field] :
         llvm::zip(Region.captures(), Region.getCapturedRecordDecl()->fields()))
      if (capturedBy(Capture) == &Variable) {
        Capture = {Capture.getLocation(), CapturedStmt::VCK_ByRef, &Variable};
        Field->setType(StaysInClause ? Context.getPointerType(Type)
                                     : Context.getLValueReferenceType(Type));
      }
  }

  static VarDecl *capturedBy(const CapturedStmt::Capture &Capture) {
    return Capture.capturesVariable() || Capture.capturesVariableByCopy() ? Capture.getCapturedVar()
                                                                          : nullptr;
  }

  bool isFirstprivate(const VarDecl &Variable) const {
    return llvm::any_of(Target.getClausesOfKind<OMPFirstprivateClause>(), [&](const auto *Part) {
      return std::any_of(Part->varlist_begin(), Part->varlist_end(),
                         [&](const Expr *Item) { return isUseOf(Item, Variable); });
    });
  }

  void refuse(const VarDecl &Variable) const {
    DiagnosticsEngine &Report = Context.getDiagnostics();
    Report.Report(At, Report.getCustomDiagID(
                          DiagnosticsEngine::Error,
                          "Clang would construct one '%0' for each team or thread, though they "
                          "share it; map a copy of it with map(to:)"))
        << Variable.getName();
  }

  // `Outermost` is the first region within the kernel's.
  void share(VarDecl &Variable, bool IsByValue, CapturedStmt &Outermost) {
    const bool IsCombined = Kernel->getCapturedStmt() == &Outermost;
    const QualType Type = Variable.getType().getNonReferenceType();
    if (!IsByValue && (IsOnGpu || IsCombined) &&
        (!Type.isTriviallyCopyableType(Context) || (IsCombined && !Type->isConstantSizeType())))
      return refuse(Variable);
    // The host needs the clause to map what goes by reference.
    const bool StaysInClause = IsByValue ? !IsCombined : !IsOnGpu;
    if (!StaysInClause)
      dropFromFirstprivate(Variable);
    for (CapturedStmt *Region = IsCombined ? &Outermost : nullptr; Region;
         Region = dyn_cast<CapturedStmt>(Region->getCapturedStmt()))
      captureByReference(*Region, Variable, StaysInClause);
    VarDecl *Cell = IsByValue ? &addCell(Variable) : nullptr;
    for (auto [Capture, Value] : llvm::zip(Outermost.captures(), Outermost.capture_inits())) {
      if (capturedBy(Capture) != &Variable)
        continue;
      if (IsOnGpu && IsByValue)
        Value = movedTo(*Cell, Value);
      else if (!IsOnGpu && !IsByValue && IsCombined)
        Value = copyOf(Value);
    }
  }

  void shareIn(const OMPExecutableDirective &Region, Stmt &Outermost) {
    // `addCell` leaves these captures as they are.
    for (const CapturedStmt::Capture &Capture : Kernel->captures()) {
      VarDecl *Variable = capturedBy(Capture);
      const bool IsByValue = Capture.capturesVariableByCopy();
      if (Variable && (IsByValue || isFirstprivate(*Variable)) && needsSharing(Region, *Variable)) {
        share(*Variable, IsByValue, cast<CapturedStmt>(Outermost));
        ClauseSetter::set(Target, Clauses, Task, Context);
      }
    }
  }

  // Clang maps what a region has by reference, and no clause names, in both directions.
  void mapBack(VarDecl &Variable) {
    const auto isNamed = [&](const OMPClause *Part) {
      return !Part->isImplicit() &&
             isa<OMPPrivateClause, OMPFirstprivateClause, OMPMapClause>(Part) &&
             llvm::any_of(Part->children(), [&](auto *Item) { return isUseOf(Item, Variable); });
    };
    if (llvm::any_of(Clauses, isNamed))
      return;
    dropFromFirstprivate(Variable);
    for (CapturedStmt *Region = Task; Region;
         Region = dyn_cast<CapturedStmt>(Region->getCapturedStmt()))
      captureByReference(*Region, Variable, false);
    ClauseSetter::set(Target, Clauses, Task, Context);
  }

public:
  Sharer(OMPExecutableDirective &Target, FunctionDecl &Function)
      : Target(Target), Function(Function) {}

  void run() {
    for (VarDecl *Counter : liveCounters(Target, Function))
      mapBack(*Counter);
    if (IsOnGpu)
      keepReferencesInFrame(Target);
    Stmt &Within = *Kernel->getCapturedStmt();
    if (isa<CapturedStmt>(Within))
      return shareIn(Target, Within);
    forEachConstruct(Within, isOpenMPTeamsDirective, [&](OMPExecutableDirective &Teams) {
      shareIn(Teams, *Teams.getAssociatedStmt());
    });
  }
};

} // namespace

void shareVariables(FunctionDecl &Function) {
  forEachConstruct(*Function.getBody(), isOpenMPTargetExecutionDirective,
                   [&](OMPExecutableDirective &Target) {
                     // The threads of a bare kernel have their own arguments, as in CUDA.
                     if (!Target.hasClausesOfKind<OMPXBareClause>())
                       Sharer(Target, Function).run();
                   });
}

} // namespace berth::openmp
