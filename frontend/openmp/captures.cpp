// A Clang plugin that keeps a lambda's captures within reach of the constructs in it.
//
// Clang hides a lambda's fields while it generates a construct in line, and should first note the
// address of each captured variable. For `target data` it notes them too late, and then reads a
// zeroed static variable in place of each. So the construct is put into a `loop` construct that has
// no `bind` clause and no loop. For that, Clang notes the addresses in time and generates no code.
//
// This works on the syntax tree, after Clang's checks, since only that tells what is captured.
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTLambda.h"
#include "clang/AST/ASTMutationListener.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/StmtOpenMP.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace berth::openmp {

using namespace clang;

namespace {

Stmt *withCaptures(OMPExecutableDirective &Construct, CXXMethodDecl &Call) {
  ASTContext &Context = Call.getASTContext();
  const SourceLocation At = Construct.getBeginLoc();
  SmallVector<CapturedStmt::Capture> Captures;
  SmallVector<Expr *> Values;
  for (const LambdaCapture &Capture : Call.getParent()->captures())
    if (auto *Variable =
            Capture.capturesVariable() ? dyn_cast<VarDecl>(Capture.getCapturedVar()) : nullptr) {
      Captures.emplace_back(At, CapturedStmt::VCK_ByRef, Variable);
      Values.push_back(DeclRefExpr::Create(Context, {}, {}, Variable, true, At,
                                           Variable->getType().getNonReferenceType(), VK_LValue));
    }
  if (Captures.empty())
    return &Construct;
  // Clang reads neither of these unless it outlines the region.
  CapturedDecl *Function = CapturedDecl::Create(Context, &Call, 0);
  RecordDecl *Record = Context.buildImplicitRecord("captures");
  Function->setBody(&Construct);
  OMPLoopBasedDirective::HelperExprs NoLoop;
  NoLoop.clear(0);
  return OMPGenericLoopDirective::Create(
      Context, At, Construct.getEndLoc(), 0, {},
      CapturedStmt::Create(Context, &Construct, CR_OpenMP, Captures, Values, Function, Record),
      NoLoop);
}

// The children of a construct that captures leave its body out, which then has the addresses.
void keepCaptures(Stmt &Within, CXXMethodDecl &Call) {
  const auto *Nested = dyn_cast<LambdaExpr>(&Within);
  for (Stmt *&Child : Within.children())
    if (auto *Construct = dyn_cast_or_null<OMPTargetDataDirective>(Child))
      Child = withCaptures(*Construct, Call);
    else if (Child && !(Nested && Child == Nested->getBody()))
      keepCaptures(*Child, Call);
}

class CaptureKeeper : public ASTConsumer, public ASTMutationListener {
  // Clang may still rebuild these, and generates their code only at the end of the file.
  SmallVector<CXXMethodDecl *> Waiting;

  static void correct(CXXMethodDecl &Call) {
    if (Stmt *Body = Call.getBody(); Body && !Call.isDependentContext())
      keepCaptures(*Body, Call);
  }

  ASTMutationListener *GetASTMutationListener() override { return this; }

  void CompletedTagDefinition(const TagDecl *Completed) override {
    if (const auto *Class = dyn_cast<CXXRecordDecl>(Completed); Class && Class->isLambda())
      Waiting.push_back(Class->getLambdaCallOperator());
  }

  // Each instance of a generic lambda comes here.
  bool HandleTopLevelDecl(DeclGroupRef Group) override {
    for (Decl *Declared : Group)
      if (auto *Call = dyn_cast<CXXMethodDecl>(Declared);
          isGenericLambdaCallOperatorSpecialization(Call))
        correct(*Call);
    return true;
  }

  void HandleTranslationUnit(ASTContext &) override {
    for (CXXMethodDecl *Call : Waiting)
      if (Call)
        correct(*Call);
  }
};

struct KeepCaptures : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler, StringRef) override {
    const LangOptions &Language = Compiler.getLangOpts();
    if (!Language.OpenMP || Language.OpenMPSimd)
      return std::make_unique<ASTConsumer>();
    return std::make_unique<CaptureKeeper>();
  }

  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<KeepCaptures> Captures("berthcaptures",
                                                         "Keeps lambdas' captures");

} // namespace

} // namespace berth::openmp
