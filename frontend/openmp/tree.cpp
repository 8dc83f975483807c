// A Clang plugin that makes the corrections of `tree.h` at the end of the file, when all callees
// are defined and all templates are instantiated.
//
// Clang generates some code, such as a kernel, as soon as it has parsed the function. So the body
// of such a function with an OpenMP region is hidden from the code generator until then.
#include "tree.h"
#include "virtual_tables.h"
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTLambda.h"
#include "clang/AST/ASTMutationListener.h"
#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/TargetInfo.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace berth::openmp {

using namespace clang;

namespace {

// Is filled only while the code generator handles a declaration.
SmallVector<std::pair<FunctionDecl *, Stmt *>> HiddenBodies;

bool hasCode(const FunctionDecl *Function) {
  return Function && Function->doesThisDeclarationHaveABody() && !Function->isDependentContext();
}

// For the host, Clang itself waits in case a later `declare target` gives the function `nohost`.
bool isGeneratedEarly(const FunctionDecl *Function) {
  const LangOptions &Language = Function->getLangOpts();
  return hasCode(Function) &&
         (Language.OpenMPIsTargetDevice || Language.OpenMP < 50 || Language.OpenMPSimd ||
          OMPDeclareTargetDeclAttr::getActiveAttr(Function));
}

void correctConstructs(Stmt &Code, const FunctionDecl &Function,
                       SmallVector<OpenMPDirectiveKind> Around = {}) {
  if (auto *Construct = dyn_cast<OMPExecutableDirective>(&Code))
    separatePrivates(*Construct), Around.push_back(Construct->getDirectiveKind());
  if (auto *Target = dyn_cast<OMPExecutableDirective>(&Code);
      Target && isOpenMPTargetExecutionDirective(Target->getDirectiveKind())) {
    if (!Function.getLangOpts().OpenMPIsTargetDevice)
      warnOfRaces(*Target, Function.getASTContext());
    captureSections(*Target, Function.getASTContext());
    mapParents(*Target, Function.getASTContext());
  }
  if (auto *Loop = dyn_cast<OMPLoopDirective>(&Code))
    correctCounters(*Loop, Function);
  // A lambda is a function of its own.
  if (isa<LambdaExpr>(Code))
    return;
  if (auto *Captured = dyn_cast<CapturedStmt>(&Code))
    correctConstructs(*Captured->getCapturedStmt(), Function, Around);
  for (Stmt *&Child : Code.children()) {
    if (auto *Dispatch = dyn_cast_or_null<OMPDispatchDirective>(Child))
      Child = withoutDispatch(*Dispatch, Function, Around);
    if (Child)
      correctConstructs(*Child, Function, Around);
  }
}

void showGenericLambdas(Stmt *Code, ASTContext &Context) {
  if (auto *Lambda = dyn_cast_or_null<LambdaExpr>(Code); Lambda && Lambda->isGenericLambda())
    showInstances(*Lambda, Context);
  if (auto *Captured = dyn_cast_or_null<CapturedStmt>(Code))
    showGenericLambdas(Captured->getCapturedStmt(), Context);
  else if (Code)
    for (Stmt *Child : Code->children())
      showGenericLambdas(Child, Context);
}

// Clang crashes as it describes such an array to a debugger, if it has put it on a GPU's heap.
void hideVariableArrays(Decl *Declared) {
  if (const auto *Array = dyn_cast<VarDecl>(Declared);
      Array && Array->getType()->isVariableArrayType())
    Declared->addAttr(NoDebugAttr::CreateImplicit(Declared->getASTContext()));
  if (const auto *Scope = dyn_cast<DeclContext>(Declared))
    llvm::for_each(Scope->noload_decls(), hideVariableArrays);
}

class BeforeCodeGenerator : public ASTConsumer, public ASTMutationListener {
  CompilerInstance &Compiler;
  // Clang may still rebuild these.
  SmallVector<CXXMethodDecl *> Lambdas;
  llvm::SetVector<FunctionDecl *> WithRegions, Delayed;
  llvm::SetVector<VarDecl *> DeviceVariables;
  VirtualTables Tables;

  ASTMutationListener *GetASTMutationListener() override { return this; }

  void DeclarationMarkedOpenMPDeclareTarget(const Decl *Marked, const Attr *) override {
    if (const auto *Variable = dyn_cast<VarDecl>(Marked); Variable && Variable->isFileVarDecl())
      DeviceVariables.insert(const_cast<VarDecl *>(Variable->getCanonicalDecl()));
  }

  void CompletedTagDefinition(const TagDecl *Completed) override {
    if (const auto *Class = dyn_cast<CXXRecordDecl>(Completed); Class && Class->isLambda())
      Lambdas.push_back(Class->getLambdaCallOperator());
    if (const auto *Class = dyn_cast<CXXRecordDecl>(Completed))
      Tables.note(*Class);
    const auto *Record = dyn_cast<RecordDecl>(Completed);
    if (!Record || !Record->isCapturedRecord())
      return;
    auto *Around = dyn_cast<FunctionDecl>(const_cast<DeclContext *>(Record->getDeclContext()));
    if (!Around || Around->isDependentContext())
      return;
    WithRegions.insert(Around);
    // Clang generates a lambda's kernels with the function around it.
    if (auto *Outermost = dyn_cast_or_null<FunctionDecl>(Around->getNonClosureContext()))
      Delayed.insert(Outermost);
  }

  bool HandleTopLevelDecl(DeclGroupRef Group) override {
    if (Compiler.getTarget().getTriple().isNVPTX() &&
        Compiler.getCodeGenOpts().hasReducedDebugInfo())
      llvm::for_each(Group, hideVariableArrays);
    // Each instance of a generic lambda comes here.
    for (Decl *Declared : Group)
      if (auto *Call = dyn_cast<CXXMethodDecl>(Declared);
          isGenericLambdaCallOperatorSpecialization(Call))
        Lambdas.push_back(Call);
    for (FunctionDecl *Function : llvm::make_filter_range(Delayed, isGeneratedEarly)) {
      HiddenBodies.emplace_back(Function, Function->getBody());
      Function->setBody(nullptr);
    }
    return true;
  }

  void HandleTranslationUnit(ASTContext &Context) override {
    if (Context.getDiagnostics().hasErrorOccurred())
      return;
    for (FunctionDecl *Function : WithRegions.takeVector())
      if (hasCode(Function)) {
        correctConstructs(*Function->getBody(), *Function);
        if (!Compiler.getLangOpts().OpenMPSimd)
          shareVariables(*Function);
        if (Compiler.getTarget().getTriple().isNVPTX())
          reduceInPlace(*Function);
        Tables.addTo(Function->getBody());
      }
    for (CXXMethodDecl *Call : llvm::make_filter_range(Lambdas, hasCode))
      keepCaptures(*Call);
    for (FunctionDecl *Function : llvm::make_filter_range(Delayed, hasCode))
      showGenericLambdas(Function->getBody(), Context);
    for (VarDecl *Variable : DeviceVariables.takeVector())
      if (VarDecl *Use = earlyUseOf(*Variable))
        Compiler.getASTConsumer().HandleTopLevelDecl(DeclGroupRef(Use));
    for (FunctionDecl *Function : Delayed.takeVector())
      if (isGeneratedEarly(Function))
        Compiler.getASTConsumer().HandleTopLevelDecl(DeclGroupRef(Function));
  }

public:
  explicit BeforeCodeGenerator(CompilerInstance &Compiler) : Compiler(Compiler), Tables(Compiler) {}
};

struct AfterCodeGenerator : ASTConsumer {
  explicit AfterCodeGenerator(CompilerInstance &) {}

  bool HandleTopLevelDecl(DeclGroupRef) override {
    for (const auto &[Function, Body] : std::exchange(HiddenBodies, {}))
      Function->setBody(Body);
    return true;
  }
};

template <class Consumer, PluginASTAction::ActionType When> struct TreeAction : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler, StringRef) override {
    if (!Compiler.getLangOpts().OpenMP)
      return std::make_unique<ASTConsumer>();
    return std::make_unique<Consumer>(Compiler);
  }

  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }

  ActionType getActionType() override { return When; }
};

const FrontendPluginRegistry::Add<
    TreeAction<BeforeCodeGenerator, PluginASTAction::AddBeforeMainAction>>
    TreeCorrections("berthtree", "Corrects the syntax tree of OpenMP's constructs");
const FrontendPluginRegistry::Add<
    TreeAction<AfterCodeGenerator, PluginASTAction::AddAfterMainAction>>
    Bodies("berthbodies", "Restores the bodies that berthtree hides");

} // namespace

} // namespace berth::openmp
