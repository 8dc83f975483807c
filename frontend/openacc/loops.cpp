#include "loops.h"

namespace berth {

namespace {

bool namesThreads(const Loop &Of) { return Of.Own.has<OpenACCWorkerClause, OpenACCVectorClause>(); }

bool hasConstantLength(const Expr *Written, const ASTContext &Context) {
  const auto *Section = dyn_cast<ArraySectionExpr>(Written->IgnoreParenImpCasts());
  return Section && Section->getLength() && Section->getLength()->isIntegerConstantExpr(Context);
}

string atomicDirective(OpenACCAtomicKind Kind) {
  string Text = "atomic ";
  if (Kind != OpenACCAtomicKind::None)
    llvm::raw_string_ostream(Text) << Kind;
  return openMP(Text);
}

} // namespace

string clauseOf(StringRef Name, const Variables &Items) {
  string Text;
  for (const VarDecl *One : Items)
    Text += worded(" {0}{1})", Name,
                   One->isFileVarDecl() ? One->getQualifiedNameAsString() : One->getNameAsString());
  return Text;
}

string clausesOf(const Reductions &All) {
  string Text;
  for (const auto &[Name, Operator] : All)
    Text += worded(" reduction({0}: {1})", Operator, Name);
  return Text;
}

string LoopLowering::privateCopy(const Expr *Section, bool IsFirst) const {
  const Item One = itemOf(In.Code, Section);
  if (!One.IsWholeVariable || !One.Levels.empty())
    In.Code.error(One.At, "Berth does not support a member or an array of rows in a 'private' or "
                          "'firstprivate' clause");
  const string Memory = In.Code.fresh(One.At, "private");
  const string Room =
      One.Dimensions == 1 && hasConstantLength(Section, In.Around.Declaration->getASTContext())
          ? worded("char {0}[({1}) * sizeof *{2}] __attribute__((__aligned__(16)));", Memory,
                   One.Length, One.Array)
          : worded("void *{0} __attribute__((__cleanup__(__berth_acc_end_private))) = "
                   "__berth_acc_private({1});",
                   Memory, One.Bytes);
  const string Fill = IsFirst ? worded("__builtin_memcpy({0}, (const char *){1} + ({2}), {3});",
                                       Memory, One.Array, One.Offset, One.Bytes)
                              : "";
  return worded("{0} {1} __typeof__({2}) {2} = (__typeof__({2}))(void *)((char *){3} - ({4})); ",
                Room, Fill, One.Array, Memory, One.Offset);
}

void LoopLowering::keepInOrder(const Loop &Of, const string &Reason) {
  if (!Reason.empty())
    In.Code.remark(Of.For->getBeginLoc(), true, id::Loop,
                   "this loop runs in order, because " + Reason);
  if (!Of.Construct)
    return;
  In.Code.claim(Of.Construct->getBeginLoc());
  string Copies;
  Variables Shadowed(llvm::from_range, Of.privates());
  Shadowed.set_subtract(Uses(Of.For).Declared);
  const Privates Own(In.Code, Of.Own.items<OpenACCPrivateClause>());
  for (const Expr *Section : Own.Sections)
    Copies += privateCopy(Section, false), Shadowed.remove(rootOf(Section));
  for (const VarDecl *One : Shadowed)
    Copies += worded("__typeof__({0}) {0}; ", One->getName());
  if (!Copies.empty())
    In.Code.wrap(Of.Construct, "{ " + Copies, "}");
}

// One loop gives the threads too little to do if the loops within it are the long ones. Several
// give them enough, unless the program says otherwise.
bool LoopLowering::wantsThreadsWithin(const Nest &All) const {
  return In.File.calledIn(All.body()).Threads || holds(All.body(), [&](const Stmt *One) {
           const auto Inner = isa<OpenACCLoopConstruct>(One) ? loopOf(One) : std::nullopt;
           return Inner && (All.Fors.size() == 1 || namesThreads(*Inner)) &&
                  consider(In, *Inner).Parallel;
         });
}

void LoopLowering::remarkOn(const Nest &All, StringRef Spread) {
  const StringRef Condition =
      All.Checks.empty() ? "" : ", where a launch finds its iterations independent";
  for (const Stmt *For : All.Fors)
    In.Code.remark(For->getBeginLoc(), false, id::Loop,
                   worded("this loop runs in parallel on {0}{1}", Spread, Condition));
  for (const Loop &One : All.Loops)
    if (One.Construct)
      In.Code.claim(One.Construct->getBeginLoc());
}

void LoopLowering::lowerNest(const Nest &All, Levels Free, bool IsKernel) {
  const Loop &Outer = All.Loops[0];
  const ASTContext &Context = In.Around.Declaration->getASTContext();
  auto Sections = std::exchange(GangSections, {});
  for (const Expr *Section : All.Sections)
    Sections.emplace_back(Section, false);
  const bool Allocates =
      llvm::any_of(Sections, [&](auto &One) { return !hasConstantLength(One.first, Context); });
  const bool Gangs = Free.Gangs && (IsKernel || HasGangCount ||
                                    Outer.Own.has<OpenACCGangClause>() || !namesThreads(Outer));
  const Reductions Around = In.Reduced;
  for (const auto &[Name, Operator] : All.Reduced)
    In.Reduced[Name] = Operator;
  const bool Threads = Free.Threads && (!Gangs || !(Allocates || wantsThreadsWithin(All)));
  lower(All.body(), {false, Free.Threads && !Threads});
  In.Reduced = Around;
  remarkOn(All, Gangs && Threads ? "gangs and their threads"
                : Gangs          ? "gangs"
                                 : "a gang's threads");

  string Copies;
  for (const auto &[Section, IsFirst] : Sections)
    Copies += privateCopy(Section, IsFirst);
  if (!Copies.empty())
    In.Code.wrap(All.body(), "{ " + Copies, "}");

  string Text = Gangs && Threads ? "distribute parallel for"
                : Gangs          ? "distribute"
                                 : "parallel for";
  Text += All.Fors.size() > 1 ? worded(" collapse({0})", All.Fors.size()) : "";
  Text += clauseOf("private(", All.Private);
  // Within a region, each gang has these for itself already.
  if (Threads || IsKernel)
    Text += clauseOf("firstprivate(", All.FirstPrivate) +
            clauseOf("lastprivate(", All.LastPrivate) + clausesOf(All.Reduced);
  if (!All.Checks.empty()) {
    const string Flag = In.Code.fresh(Outer.For->getBeginLoc(), "independent");
    Checks += worded("const int {0} = {1}; ", Flag, llvm::join(All.Checks, " && "));
    Text += IsKernel ? worded(" num_teams(!{0}) thread_limit(!{0})", Flag)
                     : worded(" if(parallel: {0})", Flag);
  } else if (IsKernel && Allocates && !HasGangCount) {
    // Each takes its copy from the device's heap.
    Text += " num_teams(64)";
  }
  if (Gangs)
    TookGangs = true, OfGangs.insert(All.Reduced.begin(), All.Reduced.end());
  if (IsKernel)
    Directive = Text, HasGangCode = !Threads;
  else
    In.Code.wrap(Outer.whole(), openMP(Text));
}

void LoopLowering::lower(const Stmt *Whole, Levels Free) {
  if (const auto Inner = loopOf(Whole)) {
    const Verdict Found = Free.Threads || Inner->Construct ? consider(In, *Inner) : Verdict();
    // A check can take away a gang's threads, but not the other gangs.
    if (Found.Parallel && Free.Threads)
      return lowerNest(*Found.Parallel, {Free.Gangs && Found.Parallel->Checks.empty(), true},
                       false);
    const Reductions Around = In.Reduced;
    for (const auto &[Name, Operator] : reductionsOf(In.Code, Inner->Own))
      In.Reduced[Name] = Operator;
    llvm::for_each(childrenOf(Inner->For), [&](const Stmt *Child) { lower(Child, Free); });
    In.Reduced = Around;
    return keepInOrder(*Inner, Found.Parallel ? "no threads are left for it" : Found.Reason);
  }
  if (isa<LambdaExpr>(Whole))
    return;
  llvm::for_each(childrenOf(Whole), [&](const Stmt *Child) { lower(Child, Free); });
  if (const auto *Name = dyn_cast<DeclRefExpr>(Whole); Name && In.File.IsForDevice)
    if (const Routine *Called = In.File.routineOf(dyn_cast<FunctionDecl>(Name->getDecl()));
        Called && !Called->Bound.empty())
      In.Code.replace(Name->getLocation(), Called->Bound);
  const auto *Construct = dyn_cast<OpenACCConstructStmt>(Whole);
  if (!Construct)
    return;
  In.Code.claim(Construct->getBeginLoc());
  if (const auto *Atomic = dyn_cast<OpenACCAtomicConstruct>(Construct)) {
    In.Code.wrap(Atomic, atomicDirective(Atomic->getAtomicKind()));
  } else if (isa<OpenACCCacheConstruct>(Construct)) {
    In.Code.wrap(Construct, "{}");
    In.Code.remark(Construct->getBeginLoc(), true, id::Cache,
                   "'cache' is a hint, and Berth chooses for itself which reads it stages");
  } else {
    string Name;
    llvm::raw_string_ostream(Name) << Construct->getDirectiveKind();
    In.Code.error(Construct->getBeginLoc(),
                  worded("Berth does not support '{0}' in device code", Name));
  }
}

} // namespace berth
