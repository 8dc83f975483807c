#include "declarations.h"

namespace berth {

static const FunctionDecl *patternOf(const FunctionDecl *Function) {
  const FunctionDecl *Pattern = Function->getTemplateInstantiationPattern(false);
  return (Pattern ? Pattern : Function)->getCanonicalDecl();
}

static const FunctionDecl *calleeOf(const Stmt *At) {
  if (const auto *Make = dyn_cast<CXXConstructExpr>(At))
    return Make->getConstructor();
  const auto *Call = dyn_cast<CallExpr>(At);
  return Call ? Call->getDirectCallee() : nullptr;
}

static bool isLibrarys(const Decl *One) {
  return One->isImplicit() ||
         One->getASTContext().getSourceManager().isInSystemHeader(One->getLocation());
}

// The device's compilation emits any other where it is called.
static bool isShared(const FunctionDecl *Function) {
  return !isLibrarys(Function) && Function->isExternallyVisible() && !Function->isTemplated() &&
         !(Function->isInlined() && Function->getASTContext().getLangOpts().CPlusPlus) &&
         Function->getLexicalDeclContext()->getRedeclContext()->getDeclKind() != Decl::Function;
}

static StringRef enterClause(const Decl *In) {
  return In->getASTContext().getLangOpts().OpenMP >= 52 ? "enter" : "to";
}

void Declarations::noteRoutine(const FunctionDecl *Function,
                               ArrayRef<const OpenACCClause *> Written) {
  const Clauses Own(Written);
  Routine &Noted = Routines[patternOf(Function)];
  Noted.Takes = {Own.has<OpenACCGangClause>(),
                 Own.has<OpenACCGangClause, OpenACCWorkerClause, OpenACCVectorClause>()};
  if (const auto *Bind = Own.find<OpenACCBindClause>())
    Noted.Bound = Bind->isStringArgument() ? Bind->getStringArgument()->getString()
                                           : Bind->getIdentifierArgument()->getName();
}

void Declarations::noteData(ArrayRef<const OpenACCClause *> Written) {
  for (const OpenACCClause *Clause : Written)
    if (isa<OpenACCCopyClause, OpenACCCopyInClause, OpenACCCopyOutClause, OpenACCCreateClause,
            OpenACCDeviceResidentClause>(Clause))
      for (const Stmt *One : Clause->children())
        Named.insert(variableOf(cast<Expr>(One)));
}

void Declarations::lower(const FunctionDecl *Function, const OpenACCRoutineDeclAttr *Directive) {
  const SourceLocation At = Directive->getLocation();
  Code.claim(At);
  if (!isShared(Function) || Function->isTemplateInstantiation() ||
      !routineOf(Function)->Bound.empty())
    return;
  const unsigned End = Code.placeOf(Function->getEndLoc());
  const auto &Kinds = Code.Result.Kinds;
  const unsigned Last =
      Function->doesThisDeclarationHaveABody()
          ? End
          : std::find(Kinds.begin() + End, Kinds.end(), tok::semi) - Kinds.begin();
  Code.wrap(Code.placeOf(At), Last, openMP("begin declare target"), openMP("end declare target"));
  Code.finish(At);
}

void Declarations::lower(const OpenACCRoutineDecl *Directive) {
  const SourceLocation At = Directive->getBeginLoc();
  const auto *Name =
      dyn_cast<DeclRefExpr>(Directive->getFunctionReference()->IgnoreParenImpCasts());
  const auto *Function = Name ? dyn_cast<FunctionDecl>(Name->getDecl()) : nullptr;
  Code.claim(At);
  if (!Function || !isShared(Function) || !routineOf(Function)->Bound.empty() ||
      !Directive->getDeclContext()->getRedeclContext()->isFileContext())
    return;
  Code.wrap(Code.placeOf(At), Code.placeOf(At),
            openMP(worded("declare target {0}({1})", enterClause(Directive), Code.text(Name))));
  Code.finish(At);
}

void Declarations::lower(const OpenACCDeclareDecl *Directive) {
  const SourceLocation At = Directive->getBeginLoc();
  string Text;
  for (const OpenACCClause *Clause : Directive->clauses()) {
    const bool Links = isa<OpenACCLinkClause>(Clause);
    for (const Stmt *Written : Clause->children()) {
      const VarDecl *Variable = rootOf(cast<Expr>(Written));
      if (!Variable || !Variable->hasGlobalStorage() || isa<OpenACCDevicePtrClause>(Clause)) {
        if (!isa<OpenACCDevicePtrClause>(Clause))
          Code.error(Written->getBeginLoc(),
                     "outside a function, 'declare' takes only global variables");
        continue;
      }
      (Links ? Linked : Resident).insert(Variable);
      Text += openMP(worded("declare target {0}({1})", Links ? "link" : enterClause(Directive),
                            Variable->getQualifiedNameAsString()));
    }
  }
  Code.claim(At);
  Code.wrap(Code.placeOf(At), Code.placeOf(At), Text);
  Code.finish(At);
}

const Routine *Declarations::routineOf(const FunctionDecl *Function) const {
  const auto Found = Function ? Routines.find(patternOf(Function)) : Routines.end();
  return Found == Routines.end() ? nullptr : &Found->second;
}

Levels Declarations::calledIn(const Stmt *Whole) const {
  Levels All;
  forEach(Whole, [&](const Stmt *One) {
    if (const Routine *Called = routineOf(calleeOf(One)))
      All.Gangs |= Called->Takes.Gangs, All.Threads |= Called->Takes.Threads;
  });
  return All;
}

Variables Declarations::linkedFrom(const Stmt *Whole) const {
  Variables Found;
  llvm::SetVector<const FunctionDecl *> Called;
  const auto noteCall = [&](const Stmt *One) {
    const FunctionDecl *Callee = calleeOf(One);
    const Routine *Noted = routineOf(Callee);
    if (Callee && Callee->hasBody(Callee) && !isLibrarys(Callee) &&
        !(Noted && !Noted->Bound.empty()))
      Called.insert(Callee);
  };
  forEach(Whole, noteCall);
  for (size_t Next = 0; Next < Called.size(); Next++)
    forEach(Called[Next]->getBody(), [&](const Stmt *One) {
      noteCall(One);
      if (const Routine *Inner = routineOf(calleeOf(One)); Inner && !Inner->Bound.empty())
        Code.error(One->getBeginLoc(),
                   "Berth supports 'bind' only for a call in a compute construct");
      const VarDecl *Variable = isa<DeclRefExpr>(One) ? variableOf(cast<Expr>(One)) : nullptr;
      if (Linked.contains(Variable))
        Found.insert(Variable);
      else if (Variable && Variable->isFileVarDecl() && !Resident.contains(Variable) &&
               !isLibrarys(Variable) && !cast<DeclRefExpr>(One)->isNonOdrUse() &&
               !Variable->getType().isConstant(Variable->getASTContext()))
        Code.error(
            One->getBeginLoc(),
            worded("'{0}' runs on the device, so the global '{1}' needs a 'declare' directive",
                   Called[Next]->getNameAsString(), Variable->getName()));
    });
  return Found;
}

} // namespace berth
