#include "syntax.h"
#include "clang/AST/StmtOpenMP.h"

namespace berth {

SmallVector<const Stmt *> childrenOf(const Stmt *Parent) {
  if (const auto *Region = dyn_cast<CapturedStmt>(Parent))
    return {Region->getCapturedStmt()};
  if (const auto *Variant = dyn_cast<PseudoObjectExpr>(Parent))
    return {Variant->getSyntacticForm()};
  SmallVector<const Stmt *> Children(Parent->children());
  llvm::erase(Children, nullptr);
  return Children;
}

bool holds(const Stmt *Whole, llvm::function_ref<bool(const Stmt *)> Wanted) {
  return Whole && (Wanted(Whole) || llvm::any_of(childrenOf(Whole), [&](const Stmt *Child) {
                     return holds(Child, Wanted);
                   }));
}

void forEach(const Stmt *Whole, llvm::function_ref<void(const Stmt *)> Visit) {
  holds(Whole, [&](const Stmt *One) { return Visit(One), false; });
}

const Stmt *lastStatement(const Stmt *Whole) {
  const bool EndsWithChild =
      isa<ForStmt, CXXForRangeStmt, WhileStmt, IfStmt, SwitchStmt, SwitchCase, LabelStmt,
          AttributedStmt, OpenACCComputeConstruct, OpenACCLoopConstruct, OpenACCCombinedConstruct,
          OpenACCDataConstruct, OpenACCHostDataConstruct, OpenACCAtomicConstruct,
          OMPExecutableDirective, CapturedStmt>(Whole);
  const auto Children = childrenOf(Whole);
  return EndsWithChild && !Children.empty() ? lastStatement(Children.back()) : Whole;
}

const Stmt *unbraced(const Stmt *Whole) {
  const auto *Block = dyn_cast<CompoundStmt>(Whole);
  return Block && Block->size() == 1 ? unbraced(Block->body_front()) : Whole;
}

static bool jumpsOut(const Stmt *Whole, bool Breaks, bool Continues) {
  if (isa<BreakStmt, ContinueStmt>(Whole))
    return isa<BreakStmt>(Whole) ? Breaks : Continues;
  if (isa<ForStmt, CXXForRangeStmt, WhileStmt, DoStmt>(Whole))
    return false;
  return llvm::any_of(childrenOf(Whole), [&](const Stmt *Child) {
    return jumpsOut(Child, Breaks && !isa<SwitchStmt>(Whole), Continues);
  });
}

bool jumpsOut(const Stmt *Whole, bool CountsContinue) {
  return jumpsOut(Whole, true, CountsContinue);
}

const Expr *asWritten(const Expr *Value) {
  const Expr *Inner = Value->IgnoreImplicit()->IgnoreParenImpCasts();
  if (const auto *Variant = dyn_cast<PseudoObjectExpr>(Inner))
    Inner = Variant->getSyntacticForm();
  return Inner == Value ? Value : asWritten(Inner);
}

const VarDecl *variableOf(const Expr *Name) {
  const auto *Reference = dyn_cast_or_null<DeclRefExpr>(Name ? Name->IgnoreParenImpCasts() : Name);
  const auto *Variable = Reference ? dyn_cast<VarDecl>(Reference->getDecl()) : nullptr;
  return Variable ? Variable->getCanonicalDecl() : nullptr;
}

const VarDecl *rootOf(const Expr *Part) {
  Part = Part->IgnoreParenImpCasts();
  if (const auto *Section = dyn_cast<ArraySectionExpr>(Part))
    return rootOf(Section->getBase());
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Part))
    return rootOf(Element->getBase());
  if (const auto *Member = dyn_cast<MemberExpr>(Part))
    return rootOf(Member->getBase());
  return variableOf(Part);
}

bool isScalar(const VarDecl *Variable) {
  return Variable->getType().getNonReferenceType()->isScalarType();
}

Clauses::Clauses(ArrayRef<const OpenACCClause *> Written) {
  // Each overrides the one before: for no type, for `*`, and for NVIDIA's.
  SmallVector<const OpenACCClause *> Groups[4];
  unsigned Group = 0;
  bool NamesOurs = false;
  for (const OpenACCClause *One : Written) {
    const auto *Types = dyn_cast<OpenACCDeviceTypeClause>(One);
    if (!Types) {
      Groups[Group].push_back(One);
      continue;
    }
    const auto isOurs = [](const DeviceTypeArgument &Type) {
      return Type.getIdentifierInfo() &&
             Type.getIdentifierInfo()->getName().ends_with_insensitive("nvidia");
    };
    Group = llvm::any_of(Types->getArchitectures(), isOurs) ? 2 : Types->hasAsterisk() ? 1 : 3;
    NamesOurs |= Group == 2;
  }
  const auto &Specific = Groups[NamesOurs ? 2 : 1];
  const auto isMode = [](const OpenACCClause *One) {
    return isa<OpenACCSeqClause, OpenACCAutoClause, OpenACCIndependentClause>(One);
  };
  llvm::copy_if(Groups[0], std::back_inserter(All), [&](const OpenACCClause *One) {
    return llvm::none_of(Specific, [&](const OpenACCClause *Other) {
      return Other->getClauseKind() == One->getClauseKind() || (isMode(One) && isMode(Other));
    });
  });
  All.append(Specific);
}

static std::pair<const VarDecl *, const Expr *> startOf(const Stmt *Whole) {
  const auto *For = dyn_cast<ForStmt>(Whole);
  const Stmt *Init = For ? For->getInit() : nullptr;
  if (const auto *Set = dyn_cast_or_null<BinaryOperator>(Init);
      Set && Set->getOpcode() == BO_Assign)
    return {variableOf(Set->getLHS()), Set->getRHS()};
  if (const auto *New = dyn_cast_or_null<DeclStmt>(Init); New && New->isSingleDecl())
    if (const auto *Counter = dyn_cast<VarDecl>(New->getSingleDecl()))
      return {Counter, Counter->getInit()};
  return {};
}

const VarDecl *counterOf(const Stmt *For) { return startOf(For).first; }

// Sets the step and the direction.
static bool readStep(const Expr *Increment, Header &Into) {
  if (const auto *Unary = dyn_cast_or_null<UnaryOperator>(Increment)) {
    Into.Rises = Unary->isIncrementOp();
    return Unary->isIncrementDecrementOp() && variableOf(Unary->getSubExpr()) == Into.Counter;
  }
  const auto *Change = dyn_cast_or_null<BinaryOperator>(Increment);
  if (!Change || variableOf(Change->getLHS()) != Into.Counter)
    return false;
  if (Change->getOpcode() == BO_Assign) {
    Change = dyn_cast<BinaryOperator>(Change->getRHS()->IgnoreParenImpCasts());
    if (!Change || !Change->isAdditiveOp() || variableOf(Change->getLHS()) != Into.Counter)
      return false;
  } else if (Change->getOpcode() != BO_AddAssign && Change->getOpcode() != BO_SubAssign) {
    return false;
  }
  Into.Step = Change->getRHS();
  Into.Rises = Change->getOpcode() == BO_Add || Change->getOpcode() == BO_AddAssign;
  return true;
}

optional<Header> headerOf(const Stmt *Whole) {
  const auto [Counter, Start] = startOf(Whole);
  if (!Counter || !Start || !Counter->getType()->isIntegerType())
    return std::nullopt;
  const auto *For = cast<ForStmt>(Whole);
  const auto *Test = dyn_cast_or_null<BinaryOperator>(
      For->getCond() ? For->getCond()->IgnoreParenImpCasts() : nullptr);
  Header Found{Counter, Start, nullptr, nullptr, false, false};
  if (!Test || !Test->isComparisonOp() || !readStep(For->getInc(), Found))
    return std::nullopt;
  const bool IsLeft = variableOf(Test->getLHS()) == Counter;
  const BinaryOperatorKind Kind =
      IsLeft ? Test->getOpcode() : BinaryOperator::reverseComparisonOp(Test->getOpcode());
  Found.Bound = IsLeft ? Test->getRHS() : Test->getLHS();
  Found.ReachesBound = Kind == (Found.Rises ? BO_LE : BO_GE);
  const bool Fits =
      Found.ReachesBound || Kind == (Found.Rises ? BO_LT : BO_GT) || (Kind == BO_NE && !Found.Step);
  if (!Fits || (!IsLeft && variableOf(Test->getRHS()) != Counter) ||
      !Found.Bound->getType()->isIntegerType())
    return std::nullopt;
  return Found;
}

const Stmt *bodyOf(const Stmt *For) { return childrenOf(For).back(); }

SmallVector<const Stmt *> Loop::associated() const {
  size_t Count = 1;
  if (const auto *Collapse = Own.find<OpenACCCollapseClause>())
    if (const auto *Constant = dyn_cast<ConstantExpr>(Collapse->getLoopCount()))
      Count = Constant->getResultAsAPSInt().getZExtValue();
  if (const auto *Tile = Own.find<OpenACCTileClause>())
    Count = std::max(Count, Tile->getSizeExprs().size());
  SmallVector<const Stmt *> Found;
  holds(For, [&](const Stmt *One) {
    if (isa<ForStmt, CXXForRangeStmt>(One))
      Found.push_back(One);
    return Found.size() == Count;
  });
  return Found;
}

SmallVector<const VarDecl *> Loop::privates() const {
  SmallVector<const VarDecl *> Found;
  for (const Expr *Item : Own.items<OpenACCPrivateClause>())
    Found.push_back(rootOf(Item));
  if (Construct)
    llvm::append_range(Found, llvm::map_range(associated(), counterOf));
  llvm::erase(Found, nullptr);
  return Found;
}

optional<Loop> loopOf(const Stmt *Whole) {
  if (isa<OpenACCLoopConstruct, OpenACCCombinedConstruct>(Whole)) {
    const auto *Construct = cast<OpenACCConstructStmt>(Whole);
    return Loop{Construct, childrenOf(Whole).back(), Clauses(Construct->clauses())};
  }
  return isa<ForStmt>(Whole) ? optional(Loop{nullptr, Whole, {}}) : std::nullopt;
}

} // namespace berth
