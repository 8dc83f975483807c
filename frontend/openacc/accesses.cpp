#include "accesses.h"

namespace berth {

namespace {

bool isPure(const FunctionDecl *Callee, unsigned Depth = 0);

// Of the body of a function that may only compute with its arguments.
bool reachesMemory(const Stmt *At, unsigned Depth) {
  if (const auto *Call = dyn_cast<CallExpr>(At))
    return !isPure(Call->getDirectCallee(), Depth + 1);
  if (const auto *Name = dyn_cast<DeclRefExpr>(At)) {
    const VarDecl *Variable = variableOf(Name);
    return Variable && !Variable->hasLocalStorage() && !Variable->getType().isConstQualified();
  }
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(At))
    return !Element->getBase()->IgnoreParenImpCasts()->getType()->isArrayType();
  if (const auto *Make = dyn_cast<CXXConstructExpr>(At))
    return !Make->getConstructor()->isTrivial();
  const auto *Unary = dyn_cast<UnaryOperator>(At);
  const auto *Member = dyn_cast<MemberExpr>(At);
  return (Unary && Unary->getOpcode() == UO_Deref) || (Member && Member->isArrow()) ||
         isa<AsmStmt, AtomicExpr, CXXNewExpr, CXXDeleteExpr, CXXThrowExpr, CXXThisExpr>(At);
}

// It reads at most the objects that its arguments are, and writes nothing.
bool isPure(const FunctionDecl *Callee, unsigned Depth) {
  constexpr unsigned MostCalls = 8;
  const auto isValue = [](const ParmVarDecl *One) {
    const QualType Type = One->getType();
    return !Type->isReferenceType() || Type.getNonReferenceType().isConstQualified();
  };
  if (!Callee || Depth > MostCalls || !llvm::all_of(Callee->parameters(), isValue))
    return false;
  const Builtin::Context &Library = Callee->getASTContext().BuiltinInfo;
  if (const unsigned Id = Callee->getBuiltinID())
    return Library.isConst(Id) || Library.isConstWithoutErrnoAndExceptions(Id) ||
           Library.isConstWithoutExceptions(Id);
  const auto isNumber = [](const ParmVarDecl *One) { return One->getType()->isArithmeticType(); };
  // Clang's headers add overloads of libm that only the device has.
  const bool IsLibdevices =
      Callee->hasAttr<OMPDeclareVariantAttr>() && Callee->isImplicit() && !Callee->param_empty();
  return Callee->hasAttr<ConstAttr>() ||
         (IsLibdevices && llvm::all_of(Callee->parameters(), isNumber)) ||
         (Callee->hasBody() &&
          !holds(Callee->getBody(), [&](const Stmt *One) { return reachesMemory(One, Depth); }));
}

// The parts of a formula that the program computes in 32 bits, where they may wrap around.
using Wrapping = std::set<Polynomial>;

class Finder {
  const Surroundings &With;
  const ASTContext &Context;
  Accesses &Into;
  ArrayRef<const Stmt *> Whole;
  const Uses Used;
  // The loops around the statement that is being visited.
  SmallVector<std::pair<const VarDecl *, unsigned>> Open;
  // The variables that hold a formula there.
  llvm::DenseMap<const VarDecl *, std::pair<Polynomial, Wrapping>> Known;
  // Those that a `loop` within makes private.
  Variables Inner;
  bool IsSure = true, IsAtomic = false;

  // On the way from a base to an element.
  struct Path : Access {
    bool IsPrivate = false;
    // It has gone into a member of an element, so further subscripts stay in that element.
    bool IsSealed = false;
  };

  bool varies(const VarDecl *Variable) const {
    return Used.Written.contains(Variable) || !Used.isOuter(Variable) || Inner.contains(Variable);
  }

  void obstruct(const string &Reason) {
    Into.Obstacle = Into.Obstacle.empty() ? Reason : Into.Obstacle;
  }

  // A value that is the same in the whole statement, unless a write that is listed changes it.
  optional<Polynomial> symbolOf(const Expr *Value) const {
    bool IsOnHost = true;
    const bool Varies = holds(Value, [&](const Stmt *One) {
      const VarDecl *Variable = isa<DeclRefExpr>(One) ? variableOf(cast<Expr>(One)) : nullptr;
      IsOnHost &= !isa<MemberExpr, ArraySubscriptExpr, CallExpr>(One) &&
                  (!Variable || (With.IsOnHost(Variable) && !Variable->getType()->isPointerType()));
      return Variable && varies(Variable);
    });
    if (Varies || (IsOnHost && Value->HasSideEffects(Context)))
      return std::nullopt;
    return Polynomial((IsOnHost ? "" : string(1, DeviceSign)) + With.Code.text(Value));
  }

  optional<Polynomial> formulaOf(const Expr *Value, Wrapping &Parts) const {
    constexpr int64_t Largest = 1 << 30;
    Value = Value->IgnoreParens();
    // Each instance of a template must get the same text.
    const bool MayFold =
        !With.Around.Declaration->isTemplateInstantiation() || isa<IntegerLiteral>(Value);
    Expr::EvalResult Constant;
    if (!Value->getType()->isIntegerType())
      return std::nullopt;
    if (MayFold && Value->isPRValue() && Value->EvaluateAsInt(Constant, Context))
      if (const auto Number = Constant.Val.getInt().tryExtValue();
          Number && *Number < Largest && *Number > -Largest)
        return *Number;
    const bool IsModular =
        Value->getType()->isUnsignedIntegerType() && Context.getTypeSize(Value->getType()) <= 32;
    const auto noted = [&](const optional<Polynomial> &Formula, bool MayWrap) {
      if (Formula && MayWrap)
        Parts.insert(*Formula);
      return Formula;
    };
    if (const auto *Cast = dyn_cast<CastExpr>(Value)) {
      const Expr *From = Cast->getSubExpr();
      const uint64_t Bits = Context.getTypeSize(Cast->getType());
      const uint64_t FromBits = Context.getTypeSize(From->getType());
      if (From->getType()->isIntegerType() && (Bits >= 32 || Bits >= FromBits)) {
        const auto Formula = formulaOf(From, Parts);
        const bool IsFixed = Formula && !Formula->has(CounterSign);
        const bool MayWrap =
            Bits < FromBits || (IsFixed && FromBits == 32 && Bits == 32 && !IsModular &&
                                From->getType()->isUnsignedIntegerType());
        // What only the device has is never evaluated, so it can stand for itself.
        if (!MayWrap || !IsFixed || !Formula->has(DeviceSign))
          return noted(Formula, MayWrap);
      }
    } else if (const auto *Unary = dyn_cast<UnaryOperator>(Value);
               Unary && Unary->getOpcode() == UO_Minus) {
      const auto Operand = formulaOf(Unary->getSubExpr(), Parts);
      return Operand ? noted(*Operand * -1, IsModular) : Operand;
    } else if (const auto *Binary = dyn_cast<BinaryOperator>(Value);
               Binary && (Binary->isAdditiveOp() || Binary->getOpcode() == BO_Mul)) {
      const auto Left = formulaOf(Binary->getLHS(), Parts),
                 Right = formulaOf(Binary->getRHS(), Parts);
      if (Left && Right && Binary->getOpcode() == BO_Mul)
        return noted(*Left * *Right, IsModular);
      // A small step from an index leads out of the array before it leads back in.
      if (Left && Right)
        return noted(*Left + *Right * (Binary->getOpcode() == BO_Add ? 1 : -1),
                     IsModular && !Left->constant() && !Right->constant());
    } else if (const VarDecl *Variable = variableOf(Value)) {
      for (const auto &[Counter, Number] : llvm::reverse(Open))
        if (Counter == Variable)
          return Polynomial::counter(Number);
      if (const auto Found = Known.find(Variable); Found != Known.end())
        return Parts.insert(Found->second.second.begin(), Found->second.second.end()),
               Found->second.first;
    }
    return symbolOf(Value);
  }

  // It has a formula only if the launch can check that no part wraps around. One that is a little
  // below 0 is a subscript that the loop skips.
  optional<Polynomial> checkedFormulaOf(const Expr *Value) {
    Wrapping Parts;
    auto Formula = formulaOf(Value, Parts);
    for (const Polynomial &Part : Formula ? Parts : Wrapping()) {
      const auto Range = Into.bounds(Part);
      if (!Range)
        return std::nullopt;
      Into.Checks.insert(
          worded("({0}) >= -0x100000L && ({1}) < {2}", Range->Low, Range->High,
                 Value->getType()->isSignedIntegerType() ? "0x80000000L" : "0xfff00000L"));
    }
    return Formula;
  }

  Path elementOf(const Expr *Pointer, optional<Polynomial> Subscript) {
    Pointer = Pointer->IgnoreParens();
    if (const auto *Sum = dyn_cast<BinaryOperator>(Pointer);
        Sum && Sum->isAdditiveOp() && Sum->getLHS()->getType()->isPointerType()) {
      visit(Sum->getRHS());
      const auto More = checkedFormulaOf(Sum->getRHS());
      const int Sign = Sum->getOpcode() == BO_Add ? 1 : -1;
      return elementOf(Sum->getLHS(),
                       Subscript && More ? optional(*Subscript + *More * Sign) : std::nullopt);
    }
    const auto *Cast = dyn_cast<ImplicitCastExpr>(Pointer);
    if (Cast && Cast->getCastKind() == CK_NoOp)
      return elementOf(Cast->getSubExpr(), Subscript);
    const bool Loads = Cast && Cast->getCastKind() == CK_LValueToRValue;
    if (!Loads && (!Cast || Cast->getCastKind() != CK_ArrayToPointerDecay))
      return visit(Pointer), Path();
    Path To = pathOf(Cast->getSubExpr());
    if (Loads) {
      add(To, Cast->getSubExpr(), false);
      const VarDecl *Variable = variableOf(Cast->getSubExpr());
      const bool IsSection = Variable &&
                             (With.Private.contains(Variable) || Inner.contains(Variable)) &&
                             !Used.Written.contains(Variable) && !isSet(Variable);
      if (!IsSection && (To.IsSealed || To.IsPrivate || (Variable && varies(Variable))))
        return {};
      To.Depth += !To.Subscripts.empty();
      To.IsThroughBase |= To.Subscripts.empty();
    }
    if (!To.IsSealed)
      To.Subscripts.push_back(Subscript);
    return To;
  }

  bool isSet(const VarDecl *Variable) const {
    return llvm::any_of(Whole, [&](const Stmt *Part) {
      return holds(Part, [&](const Stmt *One) {
        const auto *Set = dyn_cast<BinaryOperator>(One);
        return Set && Set->isAssignmentOp() && variableOf(Set->getLHS()) == Variable;
      });
    });
  }

  Path pathOf(const Expr *Object) {
    Object = Object->IgnoreParens();
    if (const auto *Cast = dyn_cast<ImplicitCastExpr>(Object); Cast && Cast->isGLValue())
      return pathOf(Cast->getSubExpr());
    if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Object)) {
      visit(Element->getIdx());
      return elementOf(Element->getBase(), checkedFormulaOf(Element->getIdx()));
    }
    if (const auto *Unary = dyn_cast<UnaryOperator>(Object);
        Unary && Unary->getOpcode() == UO_Deref)
      return elementOf(Unary->getSubExpr(), 0);
    if (const auto *Member = dyn_cast<MemberExpr>(Object))
      return memberOf(Member);
    Path To;
    if (const VarDecl *Variable = isa<DeclRefExpr>(Object) ? variableOf(Object) : nullptr) {
      const bool IsOwn = !Used.isOuter(Variable) && Variable->hasLocalStorage();
      To.IsPrivate = (IsOwn && !Variable->getType()->isReferenceType()) ||
                     With.Private.contains(Variable) || Inner.contains(Variable);
      To.Base = Used.isOuter(Variable) ? Object : nullptr;
      return To;
    }
    // A choice of objects, or a call that returns a reference, has had all of them read.
    To.IsPrivate = isa<MaterializeTemporaryExpr, StringLiteral, CompoundLiteralExpr, DeclRefExpr,
                       PredefinedExpr>(Object);
    To.IsSealed = true;
    visitParts(Object);
    return To;
  }

  Path memberOf(const MemberExpr *Member) {
    const Expr *Holder = Member->getBase();
    const VarDecl *Pointer = Member->isArrow() ? variableOf(Holder) : nullptr;
    Path To;
    if (isa<CXXThisExpr>(Holder->IgnoreParenImpCasts()) || (Pointer && IsSure && !varies(Pointer)))
      To.Base = Member;
    else
      To = Member->isArrow() ? elementOf(Holder, 0) : pathOf(Holder);
    To.IsSealed |= !To.Subscripts.empty() || Member->refersToBitField();
    To.Base = To.Base && !To.IsSealed ? Member : To.Base;
    return Member->getMemberDecl()->getType()->isReferenceType() ? Path() : To;
  }

  void add(Path To, const Expr *At, bool IsWrite) {
    const VarDecl *Variable = variableOf(At);
    const bool WasRead =
        !IsWrite && isa<ConditionalOperator, CallExpr, BinaryOperator>(At->IgnoreParenImpCasts());
    if (To.IsPrivate || WasRead || (Variable && isScalar(Variable) && To.Base))
      return;
    if (At->getType().isVolatileQualified())
      obstruct("it uses volatile memory");
    To.At = At, To.IsWrite = IsWrite, To.IsAtomic = IsAtomic, To.IsSure = IsSure;
    To.Key = To.Base ? With.Code.text(To.Base) + (To.IsThroughBase ? "[]" : "") : "";
    llvm::append_range(To.Within, llvm::make_second_range(Open));
    Into.All.push_back(To);
  }

  void change(const Expr *Object, bool AlsoReads) {
    const Path To = pathOf(Object);
    if (AlsoReads)
      add(To, Object, false);
    add(To, Object, true);
    Known.erase(variableOf(Object));
  }

  void learn(const VarDecl *Variable, const Expr *Value) {
    const bool IsPlain = Variable && Value && Variable->getType()->isIntegerType() &&
                         !Used.Escaped.contains(Variable);
    Wrapping Parts;
    if (const auto Formula = IsPlain ? formulaOf(Value, Parts) : std::nullopt)
      Known[Variable] = {*Formula, Parts};
  }

  // What may run or not, or run again, knows nothing of the variables that it writes, nor does what
  // follows.
  void visitApart(const Stmt *At, llvm::function_ref<void()> Visit, bool StaysSure) {
    Uses Changed;
    forEach(At, [&](const Stmt *One) {
      if (isa<OpenACCLoopConstruct>(One) || One == At)
        Changed.add(isa<OpenACCLoopConstruct>(One) ? bodyOf(One) : One);
    });
    const auto forget = [&] {
      llvm::for_each(Changed.Written, [&](const VarDecl *One) { Known.erase(One); });
    };
    const llvm::SaveAndRestore WasSure(IsSure, IsSure && StaysSure);
    forget(), Visit(), forget();
  }

  void visitLoop(const ForStmt *For) {
    const auto Head = headerOf(For);
    if (!Head || Uses(For->getBody()).Written.contains(Head->Counter))
      return visitBranches(For);
    visit(Head->Start), visit(Head->Bound);
    auto Start = checkedFormulaOf(Head->Start);
    visitApart(
        For,
        [&] {
          auto End = checkedFormulaOf(Head->Bound);
          if (End && !Head->ReachesBound)
            End = *End + (Head->Rises ? -1 : 1);
          const auto Step = Head->Step ? (visit(Head->Step), checkedFormulaOf(Head->Step)) : 1;
          const int64_t Size = Step ? Step->constant().value_or(0) : 0;
          if (!Step || Size < 0)
            Start = End = std::nullopt;
          Open.emplace_back(Head->Counter, Into.Counters.size());
          Into.Counters.push_back({For, Head->Rises ? Start : End, Head->Rises ? End : Start,
                                   std::max<int64_t>(Size, 0)});
          visit(For->getBody());
          Open.pop_back();
        },
        !jumpsOut(For->getBody()));
  }

  void visitBranches(const Stmt *At) {
    bool IsFirst = isa<IfStmt, AbstractConditionalOperator, BinaryOperator>(At);
    for (const Stmt *Child : childrenOf(At))
      visitApart(At, [&] { visit(Child); }, std::exchange(IsFirst, false));
  }

  void visitParts(const Stmt *At) {
    const auto *Binary = dyn_cast<BinaryOperator>(At);
    const auto *Unary = dyn_cast<UnaryOperator>(At);
    if (Binary && Binary->isAssignmentOp()) {
      visit(Binary->getRHS());
      const bool Sets = Binary->getOpcode() == BO_Assign;
      change(Binary->getLHS(), !Sets);
      return Sets ? learn(variableOf(Binary->getLHS()), Binary->getRHS()) : void();
    }
    if (Unary && Unary->isIncrementDecrementOp())
      return change(Unary->getSubExpr(), true);
    if (isa<SwitchCase>(At))
      Known.clear();
    if (const auto *For = dyn_cast<ForStmt>(At))
      return visitLoop(For);
    if (isa<IfStmt, WhileStmt, DoStmt, SwitchStmt, SwitchCase, CXXForRangeStmt,
            AbstractConditionalOperator>(At) ||
        (Binary && Binary->isLogicalOp()))
      return visitBranches(At);
    if (const auto *Call = dyn_cast<CallExpr>(At); Call && visitCall(Call))
      return;
    if (const auto *Make = dyn_cast<CXXConstructExpr>(At);
        Make && !Make->getConstructor()->isTrivial())
      obstruct("it runs a constructor");
    if (isa<AsmStmt, AtomicExpr, CXXNewExpr, CXXDeleteExpr, CXXThrowExpr, GotoStmt, LabelStmt,
            ReturnStmt, LambdaExpr>(At))
      obstruct("it has a jump, an allocation, a lambda or assembly"), IsSure = false;
    if (const auto Nested = loopOf(At))
      Inner.insert_range(Nested->privates());
    const llvm::SaveAndRestore WasAtomic(IsAtomic, IsAtomic || isa<OpenACCAtomicConstruct>(At));
    if (const auto *New = dyn_cast<DeclStmt>(At))
      for (const Decl *One : New->decls()) {
        if (const auto *Variable = dyn_cast<VarDecl>(One); Variable && Variable->getInit())
          visit(Variable->getInit()), learn(Variable, Variable->getInit());
      }
    else if (!isa<UnaryExprOrTypeTraitExpr, OpenACCCacheConstruct>(At))
      llvm::for_each(childrenOf(At), [&](const Stmt *Child) { visit(Child); });
  }

  // Tells whether it has visited the arguments.
  bool visitCall(const CallExpr *Call) {
    const auto *Method = dyn_cast_or_null<CXXMethodDecl>(Call->getDirectCallee());
    if (Method && Method->isTrivial() && isa<CXXOperatorCallExpr>(Call) && Call->getNumArgs() == 2)
      return visit(Call->getArg(1)), change(Call->getArg(0), false), true;
    if (const FunctionDecl *Callee = Call->getDirectCallee(); !isPure(Callee))
      obstruct(Callee ? worded("'{0}' may touch other memory", Callee->getNameAsString())
                      : "it calls through a pointer");
    return false;
  }

public:
  Finder(const Surroundings &With, ArrayRef<const Stmt *> Whole, Accesses &Into)
      : With(With), Context(With.Around.Declaration->getASTContext()), Into(Into), Whole(Whole),
        Used(Whole) {}

  // An object that is neither assigned nor followed counts as read. One whose address is taken is
  // then reached through an unknown pointer.
  void visit(const Stmt *At) {
    const auto *Object = dyn_cast<Expr>(At);
    const auto *Unary = dyn_cast<UnaryOperator>(At);
    const auto *Cast = dyn_cast<CastExpr>(At);
    if ((Unary && Unary->getOpcode() == UO_AddrOf) ||
        (Cast && Cast->getCastKind() == CK_ArrayToPointerDecay)) {
      const auto *Target = cast<Expr>(*At->child_begin());
      Path To = pathOf(Target);
      std::ranges::fill(To.Subscripts, std::nullopt);
      return add(To, Target, false);
    }
    const bool IsPlace = isa<DeclRefExpr, ArraySubscriptExpr, MemberExpr>(At) ||
                         (Unary && Unary->getOpcode() == UO_Deref);
    if (IsPlace && Object->isGLValue() && !Object->getType()->isFunctionType())
      add(pathOf(Object), Object, false);
    else
      visitParts(At);
  }
};

} // namespace

Accesses::Accesses(const Surroundings &With, ArrayRef<const Stmt *> Whole) {
  Finder Search(With, Whole, *this);
  llvm::for_each(Whole, [&](const Stmt *Part) { Search.visit(Part); });
}

optional<Polynomial> Accesses::extreme(const Polynomial &Value, bool IsHigh) const {
  const auto Parts = Value.affine();
  if (!Parts || Parts->Factors.empty())
    return Parts ? optional(Value) : std::nullopt;
  // The bounds of a loop name only the counters before it.
  const auto &[Number, Factor] = *Parts->Factors.rbegin();
  const auto Size = Factor.constant();
  const auto &Bound = (Size > 0) == IsHigh ? Counters[Number].High : Counters[Number].Low;
  if (!Size || !Bound)
    return std::nullopt;
  return extreme(Value + (*Bound - Polynomial::counter(Number)) * *Size, IsHigh);
}

optional<Bounds> Accesses::bounds(const Polynomial &Value) const {
  const auto Parts = Value.affine();
  if (!Parts || Value.has(DeviceSign))
    return std::nullopt;
  Bounds Sum{Parts->Rest.text(), Parts->Rest.text()};
  for (const auto &[Number, Factor] : Parts->Factors) {
    const Counter &One = Counters[Number];
    const auto Low = One.Low ? bounds(*One.Low) : std::nullopt,
               High = One.High ? bounds(*One.High) : std::nullopt;
    if (!Low || !High)
      return std::nullopt;
    const string Ends = worded("({0} * ({1}), {0} * ({2}))", Factor.text(), Low->Low, High->High);
    Sum = {Sum.Low + " + __berth_acc_min" + Ends, Sum.High + " + __berth_acc_max" + Ends};
  }
  return Sum;
}

optional<Bounds> Accesses::bounds(const string &Key) const {
  // Subscripts that differ by a constant go together.
  std::map<Polynomial, std::set<int64_t>> Offsets;
  for (const Access &One : All) {
    if (One.Key != Key)
      continue;
    const auto First = One.Subscripts.empty() ? std::nullopt : One.Subscripts[0];
    if (!First)
      return std::nullopt;
    Offsets[*First - First->constantPart()].insert(First->constantPart());
  }
  optional<Bounds> Hull;
  for (const auto &[Formula, Constants] : Offsets) {
    const auto Low = bounds(Formula + *Constants.begin()),
               High = bounds(Formula + *Constants.rbegin());
    if (!Low || !High)
      return std::nullopt;
    Hull = Hull ? Bounds{worded("__berth_acc_min({0}, {1})", Hull->Low, Low->Low),
                         worded("__berth_acc_max({0}, {1})", Hull->High, High->High)}
                : Bounds{Low->Low, High->High};
  }
  return Hull;
}

} // namespace berth
