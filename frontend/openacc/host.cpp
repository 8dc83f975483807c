#include "host.h"
#include "compute.h"
#include "loops.h"
#include "openacc.h"

namespace berth {

namespace {

using Kind = OpenACCDirectiveKind;

class HostLowering {
  Source &Code;
  const Function Around;
  const Declarations &File;
  Scope Data;
  // Whether a directive is around the statement that is being lowered.
  bool IsWithin = false;

  string enterAll(const Clauses &Own, Kind Directive, const string &Condition) {
    string Text;
    for (Item &One : itemsOf(Code, Own, Directive, File.Named))
      Text += enterBlock(Code, One, Condition), Data.Visible.push_back(One);
    Data.note(Own);
    return Text;
  }

  void lowerData(const OpenACCDataConstruct *Construct, const Clauses &Own) {
    const llvm::SaveAndRestore Outer(Data);
    const string IsOn = Code.fresh(Construct->getBeginLoc(), "on");
    const string Open = worded("{{ {0} const int {1} = {2}; (void){1}; ", evaluate(Code, Own), IsOn,
                               conditionOf(Code, Own));
    const string Entries = enterAll(Own, Kind::Data, IsOn);
    lower(Construct->getStructuredBlock());
    Code.wrap(Construct, Open + Entries, "}");
  }

  void lowerHostData(const OpenACCHostDataConstruct *Construct, const Clauses &Own) {
    const llvm::SaveAndRestore Outer(Data);
    const string IsOn = Code.fresh(Construct->getBeginLoc(), "on");
    string Text = worded("{{ const int {0} = {1}; ", IsOn, conditionOf(Code, Own));
    for (const Expr *Written : Own.items<OpenACCUseDeviceClause>()) {
      Item One = itemOf(Code, Written);
      const string Name = One.Dimensions ? One.Array : One.Name;
      if (!isValidAsciiIdentifier(Name) ||
          !(One.Dimensions || Written->getType()->isPointerType() ||
            Written->getType()->isArrayType()))
        Code.error(
            One.At,
            "Berth supports only the name of a pointer or an array in a 'use_device' clause");
      const auto Section = llvm::find_if(llvm::reverse(Data.Visible),
                                         [&](const Item &Other) { return Other.Array == Name; });
      One.Offset = One.Dimensions || Section == Data.Visible.rend() ? One.Offset
                                                                    : Section->Record + ".__offset";
      One.Base = Name, One.Slot = "0", One.Bytes = "1", One.Levels.clear(),
      One.Entry = __berth_acc_update | __berth_acc_present;
      if (!Own.has<OpenACCIfPresentClause>())
        Text += worded("if ({0}) {1}", IsOn, runOnce(Code, One));
      Text += worded("__typeof__(1 ? {0} : 0) {1} = {2} ? (__typeof__(1 ? {0} : "
                     "0))__berth_acc_on_device({0}, {3}) : {0}; __typeof__({1}) {0} = {1}; ",
                     Name, Code.fresh(One.At, "address"), IsOn, One.Offset);
      Data.DevicePointers.insert(One.Root);
      std::erase_if(Data.Visible, [&](const Item &Other) { return Other.Array == Name; });
    }
    lower(Construct->getStructuredBlock());
    Code.wrap(Construct, Text, "}");
  }

  // As `acc_device_t`. With no clause it is the current one.
  SmallVector<int> typesOf(const OpenACCConstructStmt *Construct) const {
    SmallVector<int> Types;
    for (const OpenACCClause *Clause : Construct->clauses())
      if (const auto *Named = dyn_cast<OpenACCDeviceTypeClause>(Clause))
        for (const DeviceTypeArgument &One : Named->getArchitectures())
          Types.push_back(llvm::StringSwitch<int>(One.getIdentifierInfo()
                                                      ? One.getIdentifierInfo()->getName()
                                                      : "default")
                              .CaseLower("default", acc_device_default)
                              .CasesLower({"host", "multicore"}, acc_device_host)
                              .EndsWithLower("nvidia", acc_device_nvidia)
                              .Default(acc_device_radeon));
    return Types.empty() ? SmallVector<int>{acc_device_current} : Types;
  }

  // For `init`, `shutdown` and `set`, where `device_type` is an argument and starts no group of
  // clauses.
  string manageDevices(const OpenACCConstructStmt *Construct, const Clauses &Own) const {
    const auto *Number = Own.find<OpenACCDeviceNumClause>();
    const auto *Queue = Own.find<OpenACCDefaultAsyncClause>();
    string Text =
        Queue ? worded("__berth_acc_set_queue({0}); ", Code.text(Queue->getIntExpr())) : "";
    for (const int Type : typesOf(Construct)) {
      const string Which =
          Number ? Code.text(Number->getIntExpr()) : worded("__berth_acc_number({0})", Type);
      if (!isa<OpenACCSetConstruct>(Construct))
        Text += worded("__berth_acc_{0}({1}, {2}); ",
                       isa<OpenACCInitConstruct>(Construct) ? "init" : "shutdown", Which, Type);
      else
        Text += Number ? worded("__berth_acc_set_number({0}, {1}); ", Which, Type)
                : Type == acc_device_current ? ""
                                             : worded("__berth_acc_set_type({0}); ", Type);
    }
    return Text;
  }

  void lowerAlone(const OpenACCConstructStmt *Construct) {
    SmallVector<const OpenACCClause *> Written(Construct->clauses());
    const bool Manages =
        isa<OpenACCInitConstruct, OpenACCShutdownConstruct, OpenACCSetConstruct>(Construct);
    if (Manages)
      llvm::erase_if(Written, llvm::IsaPred<OpenACCDeviceTypeClause>);
    const Clauses Own(Written);
    string Text = evaluate(Code, Own) + (Manages ? manageDevices(Construct, Own) : "");
    for (const Item &One : itemsOf(Code, Own, Construct->getDirectiveKind(), File.Named))
      Text += runOnce(Code, One);
    if (isa<OpenACCWaitConstruct>(Construct)) {
      for (const Stmt *Argument : childrenOf(Construct))
        Text += worded("(void)({0}); ", Code.text(Argument));
      Text += Own.has<OpenACCAsyncClause>() ? "" : "__berth_acc_wait();";
    }
    Code.wrap(Construct, worded("{{ if ({0}) {{ {1} } }", conditionOf(Code, Own), Text));
  }

  // A loop outside a compute construct has what its routine has. The host runs it in order.
  void lowerOrphan(const Stmt *Whole) {
    const Routine *Own = File.routineOf(Around.Declaration);
    LoopLowering({Code, Around, File, Kind::Invalid, nullptr, {}, {}, {}})
        .lower(Whole, Own && File.IsForDevice ? Own->Takes : Levels());
  }

  void lowerConstruct(const OpenACCConstructStmt *Construct) {
    Code.KeepsRemarks =
        isa<OpenACCLoopConstruct, OpenACCCacheConstruct>(Construct) == File.IsForDevice;
    if (isa<OpenACCComputeConstruct, OpenACCCombinedConstruct>(Construct))
      lowerCompute(Code, Around, File, Data, Construct);
    else if (const auto *Region = dyn_cast<OpenACCDataConstruct>(Construct))
      lowerData(Region, Clauses(Region->clauses()));
    else if (const auto *Region = dyn_cast<OpenACCHostDataConstruct>(Construct))
      lowerHostData(Region, Clauses(Region->clauses()));
    else if (isa<OpenACCLoopConstruct, OpenACCAtomicConstruct, OpenACCCacheConstruct>(Construct))
      lowerOrphan(Construct);
    else
      lowerAlone(Construct);
  }

  void asDirective(SourceLocation At, llvm::function_ref<void()> Lower) {
    Code.claim(At);
    const bool WasWithin = std::exchange(IsWithin, true);
    Lower();
    IsWithin = WasWithin;
    if (!IsWithin)
      Code.finish(At);
  }

public:
  HostLowering(Source &Code, const FunctionDecl *Declaration, const Declarations &File)
      : Code(Code), Around(Declaration), File(File) {}

  void lower(const Stmt *Whole) {
    const auto *New = dyn_cast<DeclStmt>(Whole);
    if (const auto *Construct = dyn_cast<OpenACCConstructStmt>(Whole)) {
      asDirective(Construct->getBeginLoc(), [&] { lowerConstruct(Construct); });
    } else if (const auto *Declare =
                   New ? dyn_cast<OpenACCDeclareDecl>(*New->decl_begin()) : nullptr) {
      const unsigned Place = Code.placeOf(Declare->getBeginLoc());
      asDirective(Declare->getBeginLoc(), [&] {
        Code.wrap(Place, Place, enterAll(Clauses(Declare->clauses()), Kind::Declare, "1"));
      });
    } else if (!isa<LambdaExpr>(Whole)) {
      const llvm::SaveAndRestore Outer(Data);
      llvm::for_each(childrenOf(Whole), [&](const Stmt *Child) { lower(Child); });
    }
  }
};

// Finds every declaration before any function is lowered.
struct Collector : ConstDynamicRecursiveASTVisitor {
  Source &Code;
  Declarations File;
  llvm::SetVector<const FunctionDecl *> Functions;
  std::vector<std::function<void()>> Later;

  Collector(Source &Code, bool IsForDevice) : Code(Code), File(Code, IsForDevice) {
    ShouldVisitTemplateInstantiations = ShouldVisitImplicitCode = true;
  }

  bool VisitFunctionDecl(const FunctionDecl *Function) override {
    for (const auto *Directive : Function->specific_attrs<OpenACCRoutineDeclAttr>())
      if (!Directive->isInherited()) {
        File.noteRoutine(Function, Directive->Clauses);
        Later.push_back([=, this] { File.lower(Function, Directive); });
      }
    if (Function->doesThisDeclarationHaveABody() && Function->getBody())
      Functions.insert(Function);
    return true;
  }

  bool VisitOpenACCRoutineDecl(const OpenACCRoutineDecl *Directive) override {
    if (const auto *Name =
            dyn_cast<DeclRefExpr>(Directive->getFunctionReference()->IgnoreParenImpCasts()))
      if (const auto *Function = dyn_cast<FunctionDecl>(Name->getDecl()))
        File.noteRoutine(Function, Directive->clauses());
    return File.lower(Directive), true;
  }

  bool VisitOpenACCDeclareDecl(const OpenACCDeclareDecl *Directive) override {
    File.noteData(Directive->clauses());
    if (!Directive->getDeclContext()->isFunctionOrMethod())
      File.lower(Directive), File.Named.insert(File.Resident.begin(), File.Resident.end());
    return true;
  }

  bool VisitStmt(const Stmt *One) override {
    if (const auto *Construct = dyn_cast<OpenACCConstructStmt>(One))
      File.noteData(Construct->clauses());
    return true;
  }
};

// Calls `Visit` with the start of each directive in a function.
void forDirectives(const FunctionDecl *Function, llvm::function_ref<void(SourceLocation)> Visit) {
  forEach(Function->getBody(), [&](const Stmt *One) {
    const auto *New = dyn_cast<DeclStmt>(One);
    if (isa<OpenACCConstructStmt>(One) || (New && isa<OpenACCDeclareDecl>(*New->decl_begin())))
      Visit(New ? (*New->decl_begin())->getBeginLoc() : One->getBeginLoc());
  });
}

} // namespace

void lowerFile(ASTContext &Context, Source &Code) {
  Collector All(Code, Context.getLangOpts().OpenMPIsTargetDevice);
  All.TraverseAST(Context);
  for (const FunctionDecl *Function : All.Functions) {
    bool HasDirectives = false;
    // A template that has no instance needs no code.
    forDirectives(Function, [&](SourceLocation At) {
      HasDirectives = true;
      if (Function->isDependentContext())
        Code.claim(At);
    });
    if (HasDirectives && !Function->isDependentContext())
      HostLowering(Code, Function, All.File).lower(Function->getBody());
  }
  llvm::for_each(All.Later, [](const auto &Step) { Step(); });
  Code.refuseUnclaimed();
}

} // namespace berth
