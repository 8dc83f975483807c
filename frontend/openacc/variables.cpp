#include "variables.h"

namespace berth {

namespace {

enum class Use { Read, Write, Escape };

class UseFinder {
  Uses &Into;
  SmallVector<const VarDecl *> Hidden;

  void note(const VarDecl *Variable, Use How) {
    if (!Variable || llvm::is_contained(Hidden, Variable))
      return;
    Into.Named.insert(Variable);
    if (How == Use::Read || Variable->getType().isConstQualified())
      return;
    Into.Written.insert(Variable);
    if (How == Use::Escape)
      Into.Escaped.insert(Variable);
  }

  static Use useOf(const Stmt *Parent, const Stmt *Child, Use OfParent) {
    if (const auto *Cast = dyn_cast<ImplicitCastExpr>(Parent))
      return Cast->getCastKind() == CK_LValueToRValue || Cast->getType().isConstQualified()
                 ? Use::Read
                 : Use::Escape;
    if (const auto *Binary = dyn_cast<BinaryOperator>(Parent))
      return Binary->isAssignmentOp() && Child == Binary->getLHS() ? Use::Write : OfParent;
    if (const auto *Unary = dyn_cast<UnaryOperator>(Parent);
        Unary && Unary->isIncrementDecrementOp())
      return Use::Write;
    if (const auto *Cast = dyn_cast<CastExpr>(Parent); Cast && Cast->getCastKind() == CK_ToVoid)
      return Use::Read;
    if (isa<UnaryExprOrTypeTraitExpr>(Parent))
      return Use::Read;
    return isa<ParenExpr, ConditionalOperator>(Parent) ? OfParent : Use::Escape;
  }

  // In a capture, the variable that is both read and written is the atomic one.
  void noteAtomic(const OpenACCAtomicConstruct *Atomic) {
    const Stmt *Body = Atomic->getAssociatedStmt();
    const Uses Within(Body);
    const OpenACCAtomicKind Kind = Atomic->getAtomicKind();
    for (const VarDecl *One : Within.Written)
      if (Kind == OpenACCAtomicKind::Write || firstTouch(Body, One) == Touch::Read)
        Into.Atomic.insert(One);
  }

public:
  explicit UseFinder(Uses &Into) : Into(Into) {}

  void visit(const Stmt *At, Use How) {
    const size_t Outer = Hidden.size();
    if (const auto *Name = dyn_cast<DeclRefExpr>(At))
      note(variableOf(Name), How);
    else if (const auto *New = dyn_cast<DeclStmt>(At))
      for (const Decl *One : New->decls())
        Into.Declared.insert(dyn_cast<VarDecl>(One));
    else if (const auto *Lambda = dyn_cast<LambdaExpr>(At))
      Into.Declared.insert_range(Lambda->getCallOperator()->parameters());
    else if (const auto *Atomic = dyn_cast<OpenACCAtomicConstruct>(At))
      noteAtomic(Atomic);
    else if (const auto Inner = loopOf(At))
      Hidden.append(Inner->privates());
    for (const Stmt *Child : childrenOf(At))
      visit(Child, useOf(At, Child, How));
    Hidden.truncate(Outer);
  }
};

bool names(const Stmt *Whole, const VarDecl *Variable) {
  return holds(Whole, [&](const Stmt *One) {
    return isa<DeclRefExpr>(One) && variableOf(cast<Expr>(One)) == Variable;
  });
}

// A clause that copies the variable, or whose expression names it.
bool isReadBy(const OpenACCClause *Clause, const VarDecl *Variable) {
  return !isa<OpenACCPrivateClause>(Clause) &&
         llvm::any_of(Clause->children(), [&](const Stmt *One) { return names(One, Variable); });
}

Touch inOrder(ArrayRef<const Stmt *> Steps, const VarDecl *Variable) {
  bool MayHaveLeft = false;
  for (const Stmt *Step : Steps) {
    const Touch First = firstTouch(Step, Variable);
    if (First != Touch::Nothing)
      return First == Touch::Overwrite && MayHaveLeft ? Touch::Nothing : First;
    MayHaveLeft |= Step && jumpsOut(Step);
  }
  return Touch::Nothing;
}

// For parts that may each run or not.
Touch inAnyOrder(ArrayRef<const Stmt *> Parts, const VarDecl *Variable) {
  const auto reads = [&](const Stmt *Part) { return firstTouch(Part, Variable) == Touch::Read; };
  return llvm::any_of(Parts, reads) ? Touch::Read : Touch::Nothing;
}

Touch ofRound(const ForStmt *For, const VarDecl *Variable) {
  const Touch Body = firstTouch(For->getBody(), Variable);
  return Body == Touch::Nothing ? inAnyOrder({For->getInc()}, Variable) : Body;
}

StringRef operatorOf(const Expr *Value) {
  if (const auto *Call = dyn_cast<CallExpr>(Value); Call && Call->getNumArgs() == 2) {
    const FunctionDecl *Callee = Call->getDirectCallee();
    const bool IsLibrarys =
        Callee && Callee->getIdentifier() && (Callee->getBuiltinID() || Callee->isInStdNamespace());
    return llvm::StringSwitch<StringRef>(IsLibrarys ? Callee->getName() : "")
        .Cases({"fmax", "fmaxf", "max"}, "max")
        .Cases({"fmin", "fminf", "min"}, "min")
        .Default("");
  }
  const auto *Binary = dyn_cast<BinaryOperator>(Value);
  if (!Binary)
    return "";
  const BinaryOperatorKind Kind =
      Binary->isCompoundAssignmentOp()
          ? BinaryOperator::getOpForCompoundAssignment(Binary->getOpcode())
          : Binary->getOpcode();
  const bool Commutes = llvm::is_contained({BO_Add, BO_Mul, BO_And, BO_Or, BO_Xor}, Kind);
  return Kind == BO_Sub ? "+" : Commutes ? BinaryOperator::getOpcodeStr(Kind) : "";
}

// Whether the variable is an operand of a chain of one operator, and nowhere else in it.
bool isOperandOnce(const Expr *Value, StringRef Operator, const VarDecl *Variable) {
  Value = asWritten(Value);
  if (variableOf(Value) == Variable)
    return true;
  if (operatorOf(Value) != Operator)
    return false;
  const auto Parts = childrenOf(Value);
  const auto *Left = cast<Expr>(Parts.end()[-2]), *Right = cast<Expr>(Parts.back());
  const auto *Binary = dyn_cast<BinaryOperator>(Value);
  if (!names(Right, Variable))
    return isOperandOnce(Left, Operator, Variable);
  return (!Binary || Binary->getOpcode() != BO_Sub) && !names(Left, Variable) &&
         isOperandOnce(Right, Operator, Variable);
}

// An integer that takes a real number rounds at each step.
StringRef accumulationBy(const Expr *Step, const VarDecl *Variable) {
  Step = Step->IgnoreImplicit()->IgnoreParens();
  if (const auto *Unary = dyn_cast<UnaryOperator>(Step))
    return Unary->isIncrementDecrementOp() && variableOf(Unary->getSubExpr()) == Variable ? "+"
                                                                                          : "";
  const auto *Set = dyn_cast<BinaryOperator>(Step);
  if (!Set || !Set->isAssignmentOp() || variableOf(Set->getLHS()) != Variable)
    return "";
  const Expr *Value = asWritten(Set->getRHS());
  if (Set->getType()->isIntegerType() && !Value->getType()->isIntegerType())
    return "";
  if (Set->isCompoundAssignmentOp())
    return names(Value, Variable) ? "" : operatorOf(Set);
  const StringRef Operator = operatorOf(Value);
  const bool Narrows =
      Set->getType()->isIntegerType() && Operator.size() > 1 &&
      Set->getType().getCanonicalType() != Value->getType().getCanonicalType().getUnqualifiedType();
  return !Operator.empty() && !Narrows && isOperandOnce(Value, Operator, Variable) ? Operator : "";
}

// Adds the operator of each statement that names the variable, which is empty if it does not
// accumulate.
void addAccumulations(const Stmt *At, const VarDecl *Variable, std::set<StringRef> &Operators) {
  for (const Stmt *Child : childrenOf(At)) {
    const auto *If = dyn_cast<IfStmt>(At);
    const bool IsStatement = isa<CompoundStmt, SwitchCase>(At) || (If && Child != If->getCond()) ||
                             (isa<ForStmt, WhileStmt>(At) && Child == bodyOf(At));
    if (!isa<Expr>(Child))
      addAccumulations(Child, Variable, Operators);
    else if (names(Child, Variable))
      Operators.insert(IsStatement ? accumulationBy(cast<Expr>(Child), Variable) : "");
  }
}

} // namespace

Uses::Uses(ArrayRef<const Stmt *> Parts) {
  for (const Stmt *Part : Parts)
    add(Part);
}

void Uses::add(const Stmt *Whole) {
  if (Whole)
    UseFinder(*this).visit(Whole, Use::Read);
}

Touch firstTouch(const Stmt *Whole, const VarDecl *Variable) {
  if (!Whole)
    return Touch::Nothing;
  if (const auto *Name = dyn_cast<DeclRefExpr>(Whole))
    return variableOf(Name) == Variable ? Touch::Read : Touch::Nothing;
  if (const auto *Binary = dyn_cast<BinaryOperator>(Whole)) {
    if (Binary->getOpcode() == BO_Assign && variableOf(Binary->getLHS()) == Variable)
      return firstTouch(Binary->getRHS(), Variable) == Touch::Read ? Touch::Read : Touch::Overwrite;
    if (Binary->getOpcode() == BO_Assign || Binary->isCommaOp())
      return inOrder(childrenOf(Whole), Variable);
  } else if (const auto *If = dyn_cast<IfStmt>(Whole)) {
    const Touch Test =
        inOrder({If->getInit(), If->getConditionVariableDeclStmt(), If->getCond()}, Variable);
    const Touch Then = firstTouch(If->getThen(), Variable),
                Else = firstTouch(If->getElse(), Variable);
    if (Test != Touch::Nothing || Then == Else)
      return Test != Touch::Nothing ? Test : Then;
    return Then == Touch::Read || Else == Touch::Read ? Touch::Read : Touch::Nothing;
  } else if (const auto *For = dyn_cast<ForStmt>(Whole)) {
    const Touch Start =
        inOrder({For->getInit(), For->getConditionVariableDeclStmt(), For->getCond()}, Variable);
    if (Start != Touch::Nothing)
      return Start;
    return ofRound(For, Variable) == Touch::Read ? Touch::Read : Touch::Nothing;
  } else if (const auto *Construct = dyn_cast<OpenACCConstructStmt>(Whole)) {
    const auto Inner = loopOf(Whole);
    if (llvm::any_of(Construct->clauses(), [&](auto *One) { return isReadBy(One, Variable); }))
      return Touch::Read;
    if (Inner && llvm::is_contained(Inner->privates(), Variable))
      return Touch::Nothing;
    if (isa<OpenACCAtomicConstruct>(Whole))
      return inOrder(childrenOf(Whole), Variable);
  } else if (const auto *New = dyn_cast<DeclStmt>(Whole);
             New && llvm::is_contained(New->decls(), Variable)) {
    return Touch::Overwrite;
  } else if (isa<CompoundStmt, ParenExpr, CastExpr, FullExpr>(Whole)) {
    const auto Steps = childrenOf(Whole);
    if (llvm::none_of(Steps, llvm::IsaPred<SwitchCase, LabelStmt>))
      return inOrder(Steps, Variable);
  }
  return inAnyOrder(childrenOf(Whole), Variable);
}

optional<string> accumulation(const Stmt *Whole, const VarDecl *Variable) {
  const QualType Type = Variable->getType().getNonReferenceType();
  std::set<StringRef> Operators;
  addAccumulations(Whole, Variable, Operators);
  if (Operators.size() != 1 || Operators.begin()->empty() || !Type->isRealType() ||
      Type->isBooleanType())
    return std::nullopt;
  return Operators.begin()->str();
}

Function::Function(const FunctionDecl *Declaration) : Declaration(Declaration) {
  All.add(Declaration->getBody());
  All.Declared.insert_range(Declaration->parameters());
  forEach(Declaration->getBody(), [&](const Stmt *One) {
    HasLabels |= isa<LabelStmt>(One);
    for (const Stmt *Child : childrenOf(One))
      Parents[Child] = One;
  });
}

bool Function::isExposed(const VarDecl *Variable) const {
  return All.isOuter(Variable) || !Variable->hasLocalStorage() ||
         Variable->getType()->isReferenceType() || All.Escaped.contains(Variable);
}

bool Function::isLiveAfter(const Stmt *At, const VarDecl *Variable, const Stmt *Limit) const {
  if (!Limit && (HasLabels || isExposed(Variable)))
    return true;
  for (const Stmt *Parent; At != Limit && (Parent = parentOf(At)); At = Parent) {
    const auto Children = childrenOf(Parent);
    const auto Outer = loopOf(Parent);
    Touch Next = Touch::Nothing;
    if (isa<CompoundStmt>(Parent)) {
      Next = inOrder(ArrayRef(llvm::find(Children, At) + 1, Children.end()), Variable);
      Next = Next == Touch::Overwrite && jumpsOut(At) ? Touch::Nothing : Next;
    } else if (const auto *For = dyn_cast<ForStmt>(Parent)) {
      Next = inAnyOrder({For->getInc(), For->getCond(), For->getBody()}, Variable);
    } else if (isa<WhileStmt, DoStmt, CXXForRangeStmt, CXXTryStmt, Expr>(Parent)) {
      Next = inAnyOrder(Children, Variable);
    } else if (Outer && llvm::is_contained(Outer->privates(), Variable)) {
      return false;
    } else if (const auto *Construct = dyn_cast<OpenACCConstructStmt>(Parent);
               Construct && Parent != Limit) {
      const auto reads = [&](const OpenACCClause *One) { return isReadBy(One, Variable); };
      Next = llvm::any_of(Construct->clauses(), reads) ? Touch::Read : Next;
    }
    if (Next != Touch::Nothing)
      return Next == Touch::Read;
  }
  return false;
}

} // namespace berth
