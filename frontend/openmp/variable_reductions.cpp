// Turns a GPU's reduction over an array of variable length into atomic updates of the array itself.
//
// Clang generates wrong code for it, and a copy for each of a GPU's threads would not fit anyway.
// The construct must do nothing with the array but update its elements. `variable_reductions.rs`
// refuses the rest.
#include "tree.h"
#include "clang/AST/ASTContext.h"

namespace berth::openmp {

using namespace clang;

namespace {

const VarDecl *arrayOf(const Expr *Part) {
  Part = Part->IgnoreParenImpCasts();
  if (const auto *Section = dyn_cast<ArraySectionExpr>(Part))
    return arrayOf(Section->getBase());
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Part))
    return arrayOf(Element->getBase());
  const auto *Use = dyn_cast<DeclRefExpr>(Part);
  return Use ? dyn_cast<VarDecl>(Use->getDecl()->getCanonicalDecl()) : nullptr;
}

// The operator of a plain reduction. One with `-` adds.
OverloadedOperatorKind operatorOf(const OMPReductionClause &Clause) {
  const auto isDeclared = [](const Expr *Combiner) { return isa<CallExpr>(Combiner); };
  if (Clause.getModifierLoc().isValid() || llvm::any_of(Clause.reduction_ops(), isDeclared))
    return OO_None;
  const OverloadedOperatorKind Kind = Clause.getNameInfo().getName().getCXXOverloadedOperator();
  return Kind == OO_Minus ? OO_Plus : Kind;
}

// Null if no item is left.
OMPClause *without(OMPReductionClause &Clause, const VarDecl &Array, const ASTContext &Context) {
  const SmallVector<Expr *> Items(Clause.varlist_begin(), Clause.varlist_end());
  const auto others = [&](auto Column) {
    SmallVector<Expr *> Kept;
    for (auto [Item, Entry] : llvm::zip(Items, Column))
      if (arrayOf(Item) != &Array)
        Kept.push_back(Entry);
    return Kept;
  };
  if (others(Items).empty())
    return nullptr;
  return OMPReductionClause::Create(
      Context, Clause.getBeginLoc(), {}, {}, {}, Clause.getEndLoc(), Clause.getModifier(),
      others(Items), Clause.getQualifierLoc(), Clause.getNameInfo(), others(Clause.privates()),
      others(Clause.lhs_exprs()), others(Clause.rhs_exprs()), others(Clause.reduction_ops()), {},
      {}, {}, Clause.getPreInitStmt(), Clause.getPostUpdateExpr()
#if LLVM_VERSION_MAJOR > 19
                                           ,
      SmallVector<bool>(others(Items).size(), false), OMPC_ORIGINAL_SHARING_default
#endif
  );
}

template <class Loop> bool isBodyOf(const Stmt &Code, const Stmt *Part) {
  return isa<Loop>(Code) && cast<Loop>(Code).getBody() == Part;
}

// Nothing uses its value.
bool isStatementOf(const Stmt &Code, const Stmt *Part) {
  return isa<CompoundStmt, SwitchCase, LabelStmt, AttributedStmt>(Code) ||
         (isa<IfStmt>(Code) && cast<IfStmt>(Code).getCond() != Part) ||
         isBodyOf<ForStmt>(Code, Part) || isBodyOf<CXXForRangeStmt>(Code, Part) ||
         isBodyOf<WhileStmt>(Code, Part) || isBodyOf<DoStmt>(Code, Part);
}

struct Updates {
  ASTContext &Context;
  const VarDecl &Array;
  OverloadedOperatorKind Operator;
  SmallVector<std::pair<Stmt **, Expr *>> Atomics;
  SmallVector<OMPExecutableDirective *> Reducers;

  Expr *number(unsigned Value) const {
    return IntegerLiteral::Create(Context, llvm::APInt(32, Value), Context.IntTy, {});
  }

  // `By` is the operator that changes the element.
  bool addAtomic(Stmt *&Place, Expr *Element, OverloadedOperatorKind By, Expr *Value) {
    const QualType Type = Element->getType().getUnqualifiedType(), Given = Value->getType();
    const bool IsReal = Type->isRealFloatingType(), IsSum = By == OO_Plus || By == OO_Minus;
    if (arrayOf(Element) != &Array || !isa<ArraySubscriptExpr>(Element->IgnoreParens()) ||
        (IsSum ? OO_Plus : By) != Operator || Type->isBooleanType() ||
        Context.getTypeSize(Type) > 64 ||
        !(IsReal ? IsSum && Given->isRealType()
                 : Type->isIntegerType() && Given->isIntegerType()) ||
        !(IsSum || By == OO_Amp || By == OO_Pipe || By == OO_Caret) || !visitIndices(Element) ||
        !visitPart(Value))
      return false;
    const CastKind Cast = !IsReal                  ? CK_IntegralCast
                          : Given->isIntegerType() ? CK_IntegralToFloating
                                                   : CK_FloatingCast;
    const SourceLocation At = Element->getExprLoc();
    Expr *Operands[] = {
        UnaryOperator::Create(Context, Element, UO_AddrOf, Context.getPointerType(Type), VK_PRValue,
                              OK_Ordinary, At, false, {}),
        number(__ATOMIC_RELAXED),
        ImplicitCastExpr::Create(Context, Type, Cast, Value, nullptr, VK_PRValue, {})};
    const auto Kind = By == OO_Plus    ? AtomicExpr::AO__atomic_fetch_add
                      : By == OO_Minus ? AtomicExpr::AO__atomic_fetch_sub
                      : By == OO_Amp   ? AtomicExpr::AO__atomic_fetch_and
                      : By == OO_Pipe  ? AtomicExpr::AO__atomic_fetch_or
                                       : AtomicExpr::AO__atomic_fetch_xor;
    Atomics.emplace_back(&Place, new (Context) AtomicExpr(At, Operands, Type, Kind, At));
    return true;
  }

  // Of `a[i]++`, `a[i] += x`, `a[i] = a[i] + x` or `a[i] = x + a[i]`, whose value nothing uses.
  bool addUpdate(Stmt *&Place) {
    if (auto *Step = dyn_cast<UnaryOperator>(Place); Step && Step->isIncrementDecrementOp())
      return addAtomic(Place, Step->getSubExpr(), Step->isIncrementOp() ? OO_Plus : OO_Minus,
                       number(1));
    auto *Whole = dyn_cast<BinaryOperator>(Place);
    if (!Whole || !Whole->isAssignmentOp())
      return false;
    if (Whole->isCompoundAssignmentOp()) {
      const auto By = BinaryOperator::getOpForCompoundAssignment(Whole->getOpcode());
      return addAtomic(Place, Whole->getLHS(), BinaryOperator::getOverloadedOperator(By),
                       Whole->getRHS());
    }
    auto *Value = dyn_cast<BinaryOperator>(Whole->getRHS()->IgnoreParenImpCasts());
    if (!Value || Whole->getLHS()->HasSideEffects(Context))
      return false;
    const auto By = BinaryOperator::getOverloadedOperator(Value->getOpcode());
    if (isSame(Whole->getLHS(), Value->getLHS(), Context))
      return addAtomic(Place, Whole->getLHS(), By, Value->getRHS());
    return By != OO_Minus && isSame(Whole->getLHS(), Value->getRHS(), Context) &&
           addAtomic(Place, Whole->getLHS(), By, Value->getLHS());
  }

  bool visitIndices(Expr *Part) {
    auto *Element = dyn_cast<ArraySubscriptExpr>(Part->IgnoreParenImpCasts());
    return !Element || (visitPart(Element->getIdx()) && visitIndices(Element->getBase()));
  }

  bool visitConstruct(OMPExecutableDirective &Construct) {
    const auto isOfArray = [&](const Stmt *Item) {
      return isa_and_nonnull<Expr>(Item) && arrayOf(cast<Expr>(Item)) == &Array;
    };
    for (OMPClause *Part : Construct.clauses()) {
      const auto *Reduction = dyn_cast<OMPReductionClause>(Part);
      if (Reduction && llvm::any_of(Part->children(), isOfArray)) {
        if (operatorOf(*Reduction) != Operator)
          return false;
        Reducers.push_back(&Construct);
      } else if (!Part->isImplicit() &&
                 !isa<OMPMapClause, OMPSharedClause, OMPIsDevicePtrClause, OMPHasDeviceAddrClause,
                      OMPDependClause>(Part) &&
                 !llvm::all_of(Part->children(), [&](Stmt *Item) { return visitPart(Item); }))
        return false;
    }
    return !Construct.hasAssociatedStmt() || visitPart(Construct.getRawStmt());
  }

  // Whether the code names the array only in updates.
  bool visitPart(Stmt *Code) {
    if (auto *Construct = dyn_cast_or_null<OMPExecutableDirective>(Code))
      return visitConstruct(*Construct);
    if (!Code || isUseOf(Code, Array))
      return !Code;
    // The value of a statement expression's last statement is used.
    if (auto *Block = dyn_cast<StmtExpr>(Code))
      return llvm::all_of(Block->getSubStmt()->body(), [&](Stmt *Next) { return visitPart(Next); });
    for (Stmt *&Child : Code->children()) {
      if (!(Child && isStatementOf(*Code, Child) && addUpdate(Child)) && !visitPart(Child))
        return false;
    }
    return true;
  }

  void apply() const {
    for (const auto &[Place, Atomic] : Atomics)
      *Place = Atomic;
    for (OMPExecutableDirective *Construct : Reducers) {
      SmallVector<OMPClause *> Clauses(Construct->clauses());
      for (OMPClause *&Part : Clauses)
        if (auto *Reduction = dyn_cast<OMPReductionClause>(Part);
            Reduction && operatorOf(*Reduction) == Operator)
          Part = without(*Reduction, Array, Context);
      llvm::erase(Clauses, nullptr);
      ClauseSetter::set(*Construct, Clauses, Construct->getAssociatedStmt(), Context);
    }
  }
};

// A thread's own memory takes no atomics, so the array must come from outside the kernel.
bool isFromHost(const VarDecl &Array, const OMPExecutableDirective &Target) {
  return Array.hasGlobalStorage() ||
         Target.getCapturedStmt(llvm::omp::OMPD_target)->capturesVariable(&Array);
}

void visit(Stmt *Code, const OMPExecutableDirective *Target, ASTContext &Context) {
  auto *Construct = dyn_cast_or_null<OMPExecutableDirective>(Code);
  if (!Construct) {
    if (Code && !isa<LambdaExpr>(Code))
      llvm::for_each(Code->children(), [&](Stmt *Part) { visit(Part, Target, Context); });
    return;
  }
  if (isOpenMPTargetExecutionDirective(Construct->getDirectiveKind()))
    Target = Construct;
  for (const auto *Clause : llvm::to_vector(Construct->getClausesOfKind<OMPReductionClause>()))
    for (const auto [Item, Copy] : llvm::zip(Clause->children(), Clause->privates())) {
      const VarDecl *Array = arrayOf(cast<Expr>(Item));
      if (!Target || isa<OMPSimdDirective, OMPTargetSimdDirective>(Construct) || !Array ||
          !Copy->getType()->isVariablyModifiedType() || !isFromHost(*Array, *Target))
        continue;
      Updates Found{Context, *Array, operatorOf(*Clause), {}, {}};
      if (Found.Operator != OO_None && Found.visitConstruct(*Construct))
        Found.apply();
    }
  if (Construct->hasAssociatedStmt())
    visit(Construct->getRawStmt(), Target, Context);
}

} // namespace

void reduceInPlace(FunctionDecl &Function) {
  visit(Function.getBody(), nullptr, Function.getASTContext());
}

} // namespace berth::openmp
