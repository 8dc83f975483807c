#include "pieces.h"

namespace berth {

namespace {

class Cutter {
  const Setting &In;
  const std::function<bool(const VarDecl *)> &IsUnchanged;
  Variables HostsOwn;

  Verdict verdictOn(const Loop &Of) const {
    return consider(within(In, HostsOwn, IsUnchanged), Of);
  }

  bool holdsParallelLoop(const Stmt *Whole) const {
    Setting Loose = In;
    Loose.IsOnHost = [](const VarDecl *) { return true; };
    return holds(Whole, [&](const Stmt *One) {
      const auto Inner = loopOf(One);
      return Inner && consider(Loose, *Inner).Parallel;
    });
  }

  // It only computes with scalars that the host has.
  bool suitsHost(const Stmt *Value, const VarDecl *Counter = nullptr) const {
    const Uses Used(Value);
    const auto isKnown = [&](const VarDecl *One) {
      return One == Counter || (isScalar(One) && !Used.Written.contains(One) &&
                                (IsUnchanged(One) || HostsOwn.contains(One)));
    };
    return llvm::all_of(Used.Named, isKnown) && !holds(Value, [](const Stmt *One) {
             const auto *Unary = dyn_cast<UnaryOperator>(One);
             return isa<CallExpr, MemberExpr, ArraySubscriptExpr, CXXConstructExpr, StmtExpr,
                        LambdaExpr, CXXNewExpr>(One) ||
                    (Unary && Unary->getOpcode() == UO_Deref);
           });
  }

  bool cutBlock(const CompoundStmt *Block) {
    const Uses Used(Block);
    const Variables Before = HostsOwn;
    SmallVector<const Stmt *> Run;
    const auto endRun = [&] {
      if (!Run.empty())
        Result.Pieces.push_back({std::exchange(Run, {}), std::nullopt, HostsOwn});
    };
    for (const Stmt *Step : Block->body()) {
      const auto *New = dyn_cast<DeclStmt>(Step);
      if (isa<NullStmt>(Step))
        continue;
      if (!New && !holdsParallelLoop(Step)) {
        Run.push_back(Step);
        continue;
      }
      endRun();
      if (!New) {
        add(Step);
        continue;
      }
      for (const Decl *One : New->decls()) {
        const auto *Variable = dyn_cast<VarDecl>(One);
        if (!Variable || !Variable->getType()->isScalarType() || !Variable->hasLocalStorage() ||
            !suitsHost(Variable->getInit()))
          return HostsOwn = Before, false;
        if (!Used.Written.contains(Variable))
          HostsOwn.insert(Variable);
      }
    }
    return endRun(), HostsOwn = Before, true;
  }

  bool cutLoop(const Loop &Of, const string &Reason) {
    const auto *For = dyn_cast<ForStmt>(Of.For);
    const VarDecl *Counter = counterOf(Of.For);
    if (!Counter || !Counter->getType()->isScalarType() || Of.associated().size() > 1 ||
        jumpsOut(For->getBody()) || Uses(For->getBody()).Written.contains(Counter) ||
        !llvm::all_of(Of.Own.items<OpenACCPrivateClause>(),
                      [](auto *Item) { return variableOf(Item) && isScalar(variableOf(Item)); }))
      return false;
    const bool IsOwn = Of.Construct || isa<DeclStmt>(For->getInit());
    if (!IsOwn && (In.Shared.contains(Counter) || In.Around.isLiveAfter(For, Counter)))
      return false;
    if (!suitsHost(For->getInit(), Counter) || !suitsHost(For->getCond(), Counter) ||
        !suitsHost(For->getInc(), Counter))
      return false;
    const Variables Before = HostsOwn;
    HostsOwn.insert(Counter), add(For->getBody()), HostsOwn = Before;
    Result.HostLoops.emplace_back(Of, Reason);
    return true;
  }

  bool cutControl(const Stmt *Whole, const string &Reason) {
    if (const auto *Block = dyn_cast<CompoundStmt>(Whole))
      return cutBlock(Block);
    if (const auto Inner = loopOf(Whole))
      return cutLoop(*Inner, Reason);
    const auto *If = dyn_cast<IfStmt>(Whole);
    if (!If || If->getInit() || If->getConditionVariable() || !suitsHost(If->getCond()))
      return false;
    add(If->getThen());
    if (If->getElse())
      add(If->getElse());
    return true;
  }

public:
  Cut Result;

  Cutter(const Setting &In, const std::function<bool(const VarDecl *)> &IsUnchanged)
      : In(In), IsUnchanged(IsUnchanged) {}

  void add(const Stmt *Whole) {
    const auto Inner = loopOf(Whole);
    const Verdict Found = Inner ? verdictOn(*Inner) : Verdict();
    const Cut Before = Result;
    if (!Found.Parallel && !holds(Whole, llvm::IsaPred<LabelStmt>) && holdsParallelLoop(Whole) &&
        cutControl(Whole, Found.Reason))
      return;
    Result = Before;
    Result.Pieces.push_back({{Whole}, Found.Parallel, HostsOwn});
  }
};

} // namespace

Setting within(const Setting &In, const Variables &HostsOwn,
               const std::function<bool(const VarDecl *)> &IsUnchanged) {
  Setting Inner = In;
  Inner.IsOnHost = [=](const VarDecl *One) { return HostsOwn.contains(One) || IsUnchanged(One); };
  return Inner;
}

Cut cut(const Setting &In, const Stmt *Body,
        const std::function<bool(const VarDecl *)> &IsUnchanged) {
  Cutter Knife(In, IsUnchanged);
  Knife.add(Body);
  return Knife.Result;
}

} // namespace berth
