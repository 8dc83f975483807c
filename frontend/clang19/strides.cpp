// Keeps the stride of a `target update`'s section.
//
// Clang 19 describes a section as strided only if another dimension follows it, so for `a[1:2:3]`
// it would move two neighbours. This marks every section that has a stride, before code is
// generated. Clang 19 takes the size of an element from an array's type, so a section of nothing
// but a pointer is refused.

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/DeclFriend.h"
#include "clang/AST/StmtOpenMP.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {

using Component = OMPClauseMappableExprCommon::MappableComponent;

struct Marker : ASTConsumer {
  ASTContext *Context = nullptr;

  void Initialize(ASTContext &Given) override { Context = &Given; }

  bool HandleTopLevelDecl(DeclGroupRef Group) override {
    if (Context->getLangOpts().OpenMP)
      for (const Decl *One : Group)
        search(One);
    return true;
  }

  // Each instance of a template comes as a declaration of its own.
  void search(const Decl *Declared) {
    if (const auto *Function = dyn_cast<FunctionDecl>(Declared)) {
      if (Function->doesThisDeclarationHaveABody())
        search(Function->getBody());
    } else if (const auto *Variable = dyn_cast<VarDecl>(Declared)) {
      search(Variable->getInit());
    } else if (const auto *Scope = dyn_cast<DeclContext>(Declared)) {
      for (const Decl *Inner : Scope->decls())
        search(Inner);
    } else if (const auto *Friend = dyn_cast<FriendDecl>(Declared)) {
      if (Friend->getFriendDecl())
        search(Friend->getFriendDecl());
    }
  }

  // An expression can be too deep for recursion.
  void search(const Stmt *Body) {
    for (SmallVector<const Stmt *> Pending{Body}; !Pending.empty();) {
      const Stmt *Next = Pending.pop_back_val();
      if (!Next)
        continue;
      if (const auto *Update = dyn_cast<OMPTargetUpdateDirective>(Next)) {
        mark<OMPToClause>(*Update);
        mark<OMPFromClause>(*Update);
      } else if (const auto *Captured = dyn_cast<CapturedStmt>(Next)) {
        Pending.push_back(Captured->getCapturedStmt());
      } else if (const auto *Declarations = dyn_cast<DeclStmt>(Next)) {
        for (const Decl *One : Declarations->decls())
          if (isa<RecordDecl>(One))
            search(One);
      }
      append_range(Pending, Next->children());
    }
  }

  template <class Clause> void mark(const OMPTargetUpdateDirective &Update) const {
    for (const Clause *Motion : Update.getClausesOfKind<Clause>())
      for (const auto &[Declared, Components, Mapper] : Motion->component_lists())
        if (any_of(Components, [this](const Component &One) { return hasStride(One); })) {
          if (none_of(Components, isSectionOfArray)) {
            refuse(Components.front().getAssociatedExpression());
            continue;
          }
          auto &Base = const_cast<Component &>(Components.back());
          Base = Component(Base.getAssociatedExpression(), Base.getAssociatedDeclaration(),
                           /*IsNonContiguous=*/true);
        }
  }

  static bool isSectionOfArray(const Component &One) {
    const auto *Section = dyn_cast<ArraySectionExpr>(One.getAssociatedExpression());
    if (!Section)
      return false;
    const QualType Base = ArraySectionExpr::getBaseOriginalType(Section->getBase());
    return Base->isConstantArrayType() || Base->isVariableArrayType();
  }

  void refuse(const Expr *Item) const {
    if (Item->isInstantiationDependent())
      return;
    DiagnosticsEngine &Engine = Context->getDiagnostics();
    Engine.Report(Item->getExprLoc(),
                  Engine.getCustomDiagID(DiagnosticsEngine::Error,
                                         "a stride in a pointer's section needs Clang 22; name it "
                                         "with --berth-clang= or BERTH_CLANG"));
  }

  bool hasStride(const Component &One) const {
    const auto *Section = dyn_cast<ArraySectionExpr>(One.getAssociatedExpression());
    const Expr *Stride = Section ? Section->getStride() : nullptr;
    if (!Stride || Stride->isValueDependent())
      return false;
    const auto Known = Stride->getIntegerConstantExpr(*Context);
    return !Known || !Known->isOne();
  }
};

struct Action : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &, StringRef) override {
    return std::make_unique<Marker>();
  }

  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<Action> Strides("berth-strides", "Keeps sections' strides");

} // namespace
