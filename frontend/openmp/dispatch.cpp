// The `dispatch` construct, for which Clang chooses no variant and generates no code.
//
// Its clauses become statements around it. In the syntax tree, its call then takes its place.
#include "lowering.h"
#include "tree.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/OpenMPClause.h"

namespace berth::openmp {

using namespace clang;

namespace {

// The best variant of a function within the construct, if that is one for the construct.
const OMPDeclareVariantAttr *variantFor(const FunctionDecl &Base, const FunctionDecl &Caller,
                                        ArrayRef<OpenMPDirectiveKind> Around) {
  using namespace llvm::omp;
  ASTContext &Context = Base.getASTContext();
  SmallVector<const OMPDeclareVariantAttr *> Variants;
  SmallVector<VariantMatchInfo, 4> Matches;
  for (const Decl *Declared : Base.redecls())
    for (const auto *Variant : Declared->specific_attrs<OMPDeclareVariantAttr>()) {
      Variants.push_back(Variant);
      Variant->getTraitInfos()->getAsVariantMatchInfo(Context, Matches.emplace_back());
    }
  const TraitProperty Dispatch = TraitProperty::construct_dispatch_dispatch;
  const std::pair<Directive, TraitProperty> Known[] = {
      {OMPD_target, TraitProperty::construct_target_target},
      {OMPD_teams, TraitProperty::construct_teams_teams},
      {OMPD_parallel, TraitProperty::construct_parallel_parallel},
      {OMPD_for, TraitProperty::construct_for_for},
      {OMPD_simd, TraitProperty::construct_simd_simd}};
  SmallVector<TraitProperty> Traits;
  for (const Directive Construct : Around)
    for (const Directive Leaf : getLeafConstructsOrSelf(Construct)) {
      if (Leaf == OMPD_target)
        Traits.clear();
      for (const auto &[Kind, Trait] : Known)
        if (Kind == Leaf)
          Traits.push_back(Trait);
    }
  Traits.push_back(Dispatch);
  const TargetOMPContext Within(
      Context, [](StringRef) {}, &Caller, Traits
#if LLVM_VERSION_MAJOR > 19
      ,
      -1
#endif
  );
  const int Best = getBestVariantMatchForContext(Matches, Within);
  return Best >= 0 && llvm::is_contained(Matches[Best].ConstructTraits, Dispatch) ? Variants[Best]
                                                                                  : nullptr;
}

// The construct is about one call, and not about those in its arguments.
Expr *callOf(Stmt *Code) {
  Expr *Value = cast<Expr>(Code)->IgnoreImplicit();
  if (auto *Assignment = dyn_cast<BinaryOperator>(Value))
    Value = Assignment->getRHS();
  else if (auto *Call = dyn_cast<CXXOperatorCallExpr>(Value); Call && Call->isAssignmentOp())
    Value = Call->getArg(1);
  return Value->IgnoreUnlessSpelledInSource()->IgnoreParenCasts();
}

// Where Clang has chosen a variant, it keeps the call as it was written beside the one to make.
void chooseCallee(Expr *Whole, bool WantsBase, const FunctionDecl &Caller,
                  ArrayRef<OpenMPDirectiveKind> Around) {
  auto *Both = dyn_cast<PseudoObjectExpr>(Whole);
  auto *Written = dyn_cast<CallExpr>(Both ? Both->getSyntacticForm() : Whole);
  auto *Made = Both ? dyn_cast<CallExpr>(Both->getResultExpr()->IgnoreImplicit()) : Written;
  if (!Written || !Made || !Written->getDirectCallee())
    return;
  if (WantsBase)
    return Made->setCallee(Written->getCallee());
  const OMPDeclareVariantAttr *Variant = variantFor(*Written->getDirectCallee(), Caller, Around);
  if (!Variant)
    return;
  ASTContext &Context = Caller.getASTContext();
  auto *Name = dyn_cast<DeclRefExpr>(Variant->getVariantFuncRef());
  const auto *Callee = Name ? dyn_cast<FunctionDecl>(Name->getDecl()) : nullptr;
  if (Callee && !isa<CXXMethodDecl>(Callee) && !Callee->isTemplateInstantiation() &&
      Variant->adjustArgsNeedDevicePtr_size() + Variant->appendArgs_size() == 0)
    return Made->setCallee(
        ImplicitCastExpr::Create(Context, Context.getPointerType(Callee->getType()),
                                 CK_FunctionToPointerDecay, Name, nullptr, VK_PRValue, {}));
  DiagnosticsEngine &Report = Context.getDiagnostics();
  Report.Report(Whole->getBeginLoc(),
                Report.getCustomDiagID(DiagnosticsEngine::Error,
                                       "Berth cannot dispatch to a method, a template or a variant "
                                       "with other arguments; call the variant itself"));
}

} // namespace

Lowered lowerDispatch(const Writer &Write, const Clauses &Directive) {
  Tokens Code = Write("{ __omp dispatch __end __berth_statement }");
  const auto each = [&](StringRef Name, const char *Around) {
    for (const Clause &Part : Directive)
      if (Part.name() == Name)
        Code = Write(Around, {Part.Arguments, Code});
  };
  each("nocontext", "{ if (__0) { __berth_statement } else __1 }");
  each("novariants",
       "{ if (__0) { __omp dispatch novariants(1) __end __berth_statement } else __1 }");
  each("device", "{ extern int __berth_get_device(void) __asm__(\"omp_get_default_device\"); "
                 "extern void __berth_set_device(int) __asm__(\"omp_set_default_device\"); "
                 "const int __berth_device = __berth_get_device(); __berth_set_device(__0); "
                 "__1 __berth_set_device(__berth_device); }");
  each("depend", "{ __omp taskwait depend(__0) __end __1 }");
  const Clauses Others =
      Directive.without({"dispatch", "nocontext", "novariants", "device", "depend", "nowait",
                         "is_device_ptr", "has_device_addr"});
  for (const Clause &Part : Others)
    Write.error("Berth has no '" + Part.name() + "' on 'dispatch'");
  return Code;
}

Stmt *withoutDispatch(OMPDispatchDirective &Construct, const FunctionDecl &Function,
                      ArrayRef<OpenMPDirectiveKind> Around) {
  // Only a compilation that offloads has its directives rewritten. Any other gets Clang's error.
  const LangOptions &Language = Function.getLangOpts();
  if (!Language.OpenMPIsTargetDevice && Language.OMPTargetTriples.empty())
    return &Construct;
  chooseCallee(callOf(Construct.getRawStmt()), Construct.hasClausesOfKind<OMPNovariantsClause>(),
               Function, Around);
  return Construct.getAssociatedStmt();
}

} // namespace berth::openmp
