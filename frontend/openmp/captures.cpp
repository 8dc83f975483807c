// Keeps a lambda's captures within reach of the constructs in it.
//
// Clang hides a lambda's fields while it generates a construct in line, and should first note the
// address of each captured variable. For `target data` it notes them too late, and then reads a
// zeroed static variable in place of each. For other constructs it misses those that only a clause
// names, and crashes. So the construct is put into a `loop` construct that has no `bind` clause and
// no loop. For that, Clang notes the addresses in time and generates no other code.
//
// This works on the syntax tree, after Clang's checks, since only that tells what is captured.
#include "tree.h"
#include "clang/AST/DeclOpenMP.h"
#include "clang/AST/ExprCXX.h"

namespace berth::openmp {

using namespace clang;

namespace {

bool losesCaptures(const OMPExecutableDirective &Construct) {
  if (Construct.clauses().empty() || !Construct.hasAssociatedStmt() ||
      !isa<CapturedStmt>(Construct.getAssociatedStmt()))
    return false;
  SmallVector<OpenMPDirectiveKind> Regions;
  getOpenMPCaptureRegions(Regions, Construct.getDirectiveKind());
  // A construct with no region of its own is generated in line, as is a taskloop's group.
  return llvm::is_contained({llvm::omp::OMPD_unknown, llvm::omp::OMPD_taskloop}, Regions.front());
}

// Leaves out a nested lambda's body. Clang leaves out that of a construct which captures.
void forEachChild(Stmt &Parent, llvm::function_ref<void(Stmt *&)> Visit) {
  const auto *Nested = dyn_cast<LambdaExpr>(&Parent);
  for (Stmt *&Child : Parent.children())
    if (Child && !(Nested && Child == Nested->getBody()))
      Visit(Child);
}

Expr *useOfCapture(ValueDecl &Captured, QualType Type, SourceLocation At) {
  return DeclRefExpr::Create(Captured.getASTContext(), {}, {}, &Captured, true, At,
                             Type.getNonReferenceType(), VK_LValue);
}

// A region cannot capture a structured binding, so a clause gets a reference that is declared
// before.
void replaceBindings(Stmt &InClause, CXXMethodDecl &Call, SmallVectorImpl<Stmt *> &Before) {
  auto *Use = dyn_cast<DeclRefExpr>(&InClause);
  if (!Use)
    return forEachChild(InClause, [&](Stmt *Part) { replaceBindings(*Part, Call, Before); });
  ValueDecl *Used = Use->getDecl();
  if (auto *Value = dyn_cast<OMPCapturedExprDecl>(Used); Value && Value->hasInit())
    return replaceBindings(*Value->getInit(), Call, Before);
  if (!isa<BindingDecl>(Used) || !Use->refersToEnclosingVariableOrCapture())
    return;
  ASTContext &Context = Call.getASTContext();
  const SourceLocation At = Use->getLocation();
  VarDecl *Reference =
      VarDecl::Create(Context, &Call, At, At, Used->getIdentifier(),
                      Context.getLValueReferenceType(Use->getType()), nullptr, SC_None);
  Reference->setInit(useOfCapture(*Used, Use->getType(), At));
  Before.push_back(new (Context) DeclStmt(DeclGroupRef(Reference), At, At));
  Use->setDecl(Reference);
}

Stmt *withCaptures(OMPExecutableDirective &Construct, CXXMethodDecl &Call) {
  ASTContext &Context = Call.getASTContext();
  const SourceLocation At = Construct.getBeginLoc(), End = Construct.getEndLoc();
  SmallVector<CapturedStmt::Capture> Captures;
  SmallVector<Expr *> Values;
  for (const LambdaCapture &Capture : Call.getParent()->captures())
    if (auto *Variable =
            Capture.capturesVariable() ? dyn_cast<VarDecl>(Capture.getCapturedVar()) : nullptr) {
      Captures.emplace_back(At, CapturedStmt::VCK_ByRef, Variable);
      Values.push_back(useOfCapture(*Variable, Variable->getType(), At));
    }
  if (Captures.empty())
    return &Construct;
  SmallVector<Stmt *> Steps;
  for (OMPClause *Clause : Construct.clauses())
    for (Stmt *Part : Clause->children())
      if (Part)
        replaceBindings(*Part, Call, Steps);
  // Without braces, Clang would move the locals that the construct uses to a GPU's shared memory.
  Stmt *Body = CompoundStmt::Create(Context, &Construct, {}, At, End);
  // Clang reads neither of these unless it outlines the region.
  CapturedDecl *Function = CapturedDecl::Create(Context, &Call, 0);
  RecordDecl *Record = Context.buildImplicitRecord("captures");
  Function->setBody(Body);
  OMPLoopBasedDirective::HelperExprs NoLoop;
  NoLoop.clear(0);
  Stmt *Region = CapturedStmt::Create(Context, Body, CR_OpenMP, Captures, Values, Function, Record);
  Steps.push_back(OMPGenericLoopDirective::Create(Context, At, End, 0, {}, Region, NoLoop));
  return CompoundStmt::Create(Context, Steps, {}, At, End);
}

// Only an outermost construct needs this, since its body then has the addresses.
void keepCapturesIn(Stmt &Within, CXXMethodDecl &Call) {
  if (const auto *Loops = dyn_cast<OMPLoopTransformationDirective>(&Within))
    if (Stmt *Generated = Loops->getTransformedStmt())
      return keepCapturesIn(*Generated, Call);
  forEachChild(Within, [&](Stmt *&Child) {
    if (auto *Construct = dyn_cast<OMPExecutableDirective>(Child);
        Construct && losesCaptures(*Construct))
      Child = withCaptures(*Construct, Call);
    else
      keepCapturesIn(*Child, Call);
  });
}

} // namespace

void keepCaptures(CXXMethodDecl &Call) { keepCapturesIn(*Call.getBody(), Call); }

} // namespace berth::openmp
