#include "nests.h"

namespace berth {

namespace {

bool hasVariableLength(const Expr *Item, const ASTContext &Context) {
  return Item->getType()->isVariablyModifiedType() || holds(Item, [&](const Stmt *Part) {
           const auto *Section = dyn_cast<ArraySectionExpr>(Part);
           return Section && Section->getLength() && !Section->getLength()->isEvaluatable(Context);
         });
}

// Each of its functions returns why the loop runs in order, or nothing.
class Planner {
  const Setting &In;
  const Loop &Of;
  const bool IsAsserted;
  Surroundings With;

  string planClauses() {
    const Privates Own(In.Code, Of.Own.items<OpenACCPrivateClause>());
    Planned.Private = Own.Whole, Planned.Sections = Own.Sections;
    With.Private.insert_range(Own.Whole);
    With.Private.insert_range(llvm::map_range(Own.Sections, rootOf));
    Planned.Reduced = reductionsOf(In.Code, Of.Own);
    for (const Expr *Item : Of.Own.items<OpenACCReductionClause>()) {
      With.Private.insert(rootOf(Item));
      if (hasVariableLength(Item, In.Around.Declaration->getASTContext()))
        return worded("its reduction of '{0}' has no constant length", In.Code.text(Item));
    }
    return "";
  }

  string planScalar(const VarDecl *Variable, const Stmt *Body) {
    const string Name = Variable->getNameAsString();
    const Touch First = firstTouch(Body, Variable);
    const bool IsShared = In.Shared.contains(Variable) || In.File.Resident.contains(Variable);
    const bool Outlives = (IsShared && (In.Limit || First == Touch::Read)) || isLiveAfter(Variable);
    const auto Operator = accumulation(Of.For, Variable);
    if (Operator && Outlives)
      Planned.Reduced[Name] = *Operator;
    else if (First == Touch::Read && !Operator && !IsAsserted)
      return worded("'{0}' carries a value from one iteration to the next", Name);
    else if (!Outlives)
      (First == Touch::Read ? Planned.FirstPrivate : Planned.Private).insert(Variable);
    else if (First == Touch::Overwrite)
      Planned.LastPrivate.insert(Variable);
    else if (!IsAsserted)
      return worded("'{0}' is set in some iterations, and used after the loop", Name);
    return "";
  }

  bool isLiveAfter(const VarDecl *Variable) const {
    return In.Around.isLiveAfter(Of.whole(), Variable, In.Limit);
  }

  string planVariables() {
    const Uses Used(Of.For);
    const auto Own = Of.privates();
    for (const auto &[Name, Operator] : In.Reduced) {
      const auto isIt = [&](const VarDecl *One) {
        const StringRef Root = StringRef(Name).split('[').first;
        return One->getName() == Root && Used.isOuter(One) && !llvm::is_contained(Own, One) &&
               !Used.Atomic.contains(One);
      };
      if (const auto Found = llvm::find_if(Used.Written, isIt); Found != Used.Written.end())
        Planned.Reduced.emplace(Name, Operator), With.Private.insert(*Found);
    }
    for (const VarDecl *One : Used.Written) {
      if (!isScalar(One) || !Used.isOuter(One) || With.Private.contains(One) ||
          llvm::is_contained(Own, One) || Used.Atomic.contains(One))
        continue;
      if (Used.Escaped.contains(One) && !IsAsserted)
        return worded("it takes the address of '{0}'", One->getName());
      if (One == counterOf(Of.For) && isLiveAfter(One))
        Planned.LastPrivate.insert(One);
      else if (const string Reason =
                   One == counterOf(Of.For) ? "" : planScalar(One, Planned.body());
               !Reason.empty())
        return Reason;
    }
    return "";
  }

  string prove(const Stmt *For, bool ChecksOverlap) {
    const auto Head = headerOf(For);
    const Uses Body(bodyOf(For));
    const auto changes = [&](const Expr *Value) {
      return llvm::any_of(Uses(Value).Named, [&](auto *One) {
        return One == Head->Counter || (isScalar(One) && Body.Written.contains(One));
      });
    };
    if (!Head || Body.Written.contains(Head->Counter) || changes(Head->Bound) ||
        changes(Head->Step) || jumpsOut(bodyOf(For), false))
      return "its number of iterations is not known when it starts";
    const auto startOf = [&](const Expr *Base) {
      const Item *Section = In.sectionOf(In.Code.text(Base));
      return Section ? Section->start() : "0";
    };
    const Independence Found = independenceOf(Accesses(With, For), With, startOf);
    Planned.Checks.insert(Found.Checks.begin(), Found.Checks.end());
    if (ChecksOverlap)
      Planned.Checks.insert(Found.OverlapChecks.begin(), Found.OverlapChecks.end());
    if (Found.Obstacle.empty() && !Planned.Checks.empty() &&
        In.Kind == OpenACCDirectiveKind::Invalid)
      return "it needs a check at a launch, which a routine does not have";
    return Found.Obstacle;
  }

  // Without the word `independent`, a loop that could only race keeps its order.
  string doubt(const Stmt *For) {
    if (Of.Own.has<OpenACCIndependentClause>() || !headerOf(For))
      return "";
    const Accesses Found(With, For);
    const Access *Common =
        Found.Counters.empty() || Found.Counters[0].For != For ? nullptr : commonUpdate(Found);
    return Common ? worded("every iteration updates '{0}'", In.Code.text(Common->At)) : "";
  }

public:
  Nest Planned;

  Planner(const Setting &In, const Loop &Of)
      : In(In), Of(Of), IsAsserted(Of.Own.has<OpenACCIndependentClause>() ||
                                   (Of.Construct && !Of.Own.has<OpenACCAutoClause>() &&
                                    In.Kind != OpenACCDirectiveKind::Kernels)),
        With{In.Code, In.Around, In.IsOnHost, {}, In.Local} {
    Planned.Loops = {Of}, Planned.Fors = Of.associated();
  }

  string plan(bool HasCheckedOverlap) {
    string Reason = planClauses();
    Reason = Reason.empty() ? planVariables() : Reason;
    for (const Stmt *For : Planned.Fors) {
      Reason = !Reason.empty() ? Reason : IsAsserted ? doubt(For) : prove(For, !HasCheckedOverlap);
      HasCheckedOverlap |= !IsAsserted;
    }
    Planned.HasCheckedOverlap = HasCheckedOverlap;
    return Reason;
  }
};

bool asksForOrder(const Setting &In, const Loop &Of) {
  return Of.Own.has<OpenACCSeqClause>() || In.Kind == OpenACCDirectiveKind::Serial ||
         (!Of.Construct && In.Kind != OpenACCDirectiveKind::Kernels);
}

// The inner loop is all that the nest's body holds. Its iterations must not share what the nest
// gives each of its own, and its bounds must be the same in all.
bool mayJoin(const Setting &In, const Nest &Outer, const Nest &Inner) {
  Uses Changed(Outer.Fors[0]);
  Changed.Written.insert_range(llvm::map_range(Outer.Fors, counterOf));
  const auto isFixed = [&](const Stmt *For) {
    const auto Head = headerOf(For);
    return Head &&
           llvm::none_of(ArrayRef{Head->Start, Head->Bound, Head->Step}, [&](const Expr *Value) {
             return holds(Value, llvm::IsaPred<CallExpr>) ||
                    llvm::any_of(Uses(Value).Named, [&](auto *One) {
                      return isScalar(One) && Changed.Written.contains(One);
                    });
           });
  };
  return llvm::all_of(Inner.Fors, isFixed) &&
         llvm::all_of(Outer.Fors, [](auto *For) { return headerOf(For); }) &&
         llvm::all_of(Outer.Private, isScalar) && Outer.Sections.empty() &&
         Inner.Sections.empty() && Inner.LastPrivate.empty() && Outer.LastPrivate.empty() &&
         std::ranges::includes(Outer.Reduced, Inner.Reduced) &&
         !In.File.calledIn(Inner.body()).Threads;
}

} // namespace

Reductions reductionsOf(const Source &Code, const Clauses &Of) {
  Reductions All;
  for (const auto *Clause : Of.each<OpenACCReductionClause>())
    for (const Expr *Item : Clause->getVarList())
      llvm::raw_string_ostream(All[Code.text(Item)] = "") << Clause->getReductionOp();
  return All;
}

const Item *Setting::sectionOf(const string &Array) const {
  const auto Found = std::find_if(Visible.rbegin(), Visible.rend(),
                                  [&](const Item &One) { return One.Array == Array; });
  return Found == Visible.rend() ? nullptr : &*Found;
}

Verdict consider(const Setting &In, const Loop &Outer) {
  if (asksForOrder(In, Outer))
    return {};
  Planner First(In, Outer);
  if (const string Reason = First.plan(false); !Reason.empty())
    return {std::nullopt, Reason};
  Nest All = First.Planned;
  Setting Within = In;
  Within.Reduced.insert(All.Reduced.begin(), All.Reduced.end());
  for (optional<Loop> Inner; (Inner = loopOf(unbraced(All.body()))) && !asksForOrder(In, *Inner);) {
    Planner Next(Within, *Inner);
    if (!Next.plan(All.HasCheckedOverlap).empty() || !mayJoin(In, All, Next.Planned))
      break;
    All.Loops.push_back(*Inner), All.Fors.append(Next.Planned.Fors);
    All.Checks.merge(Next.Planned.Checks);
    All.Private.insert_range(Next.Planned.Private);
    All.HasCheckedOverlap = Next.Planned.HasCheckedOverlap;
  }
  // OpenMP makes the counters private itself.
  for (const Stmt *For : All.Fors)
    All.Private.remove(counterOf(For)), All.FirstPrivate.remove(counterOf(For));
  All.FirstPrivate.set_subtract(All.Private);
  return {All, ""};
}

} // namespace berth
