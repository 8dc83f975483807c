// Registers the passes and the options, runs LLVM's passes on request, and emits remarks.
#include "shim.h"
#include "versions.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace {

struct Pipeline {
  PassBuilder *Builder;
  ModuleAnalysisManager *ModuleAnalyses;
  FunctionAnalysisManager *Analyses;
};

struct Options {
  Text Runtime, Fortran, Disable, Place, Variants, Memory, Checks, Link;
  bool Auto;
};

} // namespace

extern "C" bool berthHasPass(Text Name);
extern "C" void berthRunPass(Text Name, Module *M, Pipeline *P, const Options *O);

static cl::opt<std::string> Runtime("berth-runtime",
                                    cl::desc("Berth's device runtime, as bitcode"));
static cl::opt<std::string> Fortran("berth-fortran", cl::desc("The folder with Flang's code"));
static cl::opt<std::string> Disable("berth-disable", cl::desc("Optimisations to turn off"));
static cl::opt<std::string> Place("berth-place", cl::desc("Where read-only arrays go"),
                                  cl::init("auto"));
static cl::opt<std::string> Variants("berth-variants", cl::desc("Which variants kernels get"),
                                     cl::init("auto"));
static cl::opt<std::string> Memory("berth-memory", cl::desc("What the heap is made of"),
                                   cl::init("host"));

static cl::opt<std::string> Checks("berth-checks", cl::desc("Which host functions get checks"));
static cl::opt<std::string> Link("berth-link", cl::desc("What is left to the device link"));
static cl::opt<bool> Auto("berth-auto", cl::desc("Lift parallel regions to the device"));
static cl::opt<bool> Simulate("berth-simulate", cl::desc("Keep a GPU's final IR in its object"));

static Text text(StringRef String) { return {String.data(), String.size()}; }

namespace {

struct BerthPass : PassInfoMixin<BerthPass> {
  std::string Name;
  PassBuilder *Builder;
  // By the late pass, in the same pipeline.
  bool IsFollowed;

  BerthPass(StringRef Name, PassBuilder &Builder, bool IsFollowed = false)
      : Name(Name), Builder(&Builder), IsFollowed(IsFollowed) {}

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &Manager) const {
    Pipeline P{Builder, &Manager,
               &Manager.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager()};
    const Options O{text(Runtime), text(Fortran), text(Disable), text(Place), text(Variants),
                    text(Memory),  text(Checks),  text(Link),    Auto};
    versions::readKernelAnnotations(M);
    berthRunPass(text(Name), &M, &P, &O);
    // With Berth's runtime, nothing up to the late pass needs them.
    if (!IsFollowed || Runtime.empty())
      versions::writeKernelAnnotations(M);
    if (Name == "berth-late")
      versions::prepareForPtx(M);
    return PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }
};

template <class Remark>
void emit(const Function &F, const DILocation *Line, StringRef Id, StringRef Message) {
  const DiagnosticLocation Location =
      Line ? DiagnosticLocation(DebugLoc(Line)) : DiagnosticLocation(F.getSubprogram());
  Remark R("berth", Id, Location, &F.getEntryBlock());
  R << Message;
  F.getContext().diagnose(R);
}

} // namespace

extern "C" {

void berthRegister(PassBuilder &Builder) {
  Builder.registerPipelineStartEPCallback([&Builder](ModulePassManager &Passes, auto...) {
    if (!Runtime.empty())
      versions::upgradeFirst(Passes);
    Passes.addPass(BerthPass("berth-early", Builder, /*IsFollowed=*/true));
  });
  Builder.registerOptimizerEarlyEPCallback([&Builder](ModulePassManager &Passes, auto...) {
    Passes.addPass(BerthPass("berth-late", Builder));
  });
  Builder.registerOptimizerLastEPCallback([&Builder](ModulePassManager &Passes, auto...) {
    Passes.addPass(BerthPass("berth-last", Builder));
    if (Simulate)
      Passes.addPass(BerthPass("berth-embed", Builder));
  });
  Builder.registerFullLinkTimeOptimizationLastEPCallback(
      [&Builder](ModulePassManager &Passes, auto...) {
        Passes.addPass(BerthPass("berth-at-link", Builder));
      });
  Builder.registerPipelineParsingCallback([&Builder](StringRef Name, ModulePassManager &Passes,
                                                     ArrayRef<PassBuilder::PipelineElement>) {
    if (!berthHasPass(text(Name)))
      return false;
    Passes.addPass(BerthPass(Name, Builder));
    return true;
  });
}

bool berthRunFunctionPasses(Pipeline *P, Function *F, Text Passes) {
  FunctionPassManager Manager;
  if (errorToBool(P->Builder->parsePassPipeline(Manager, Passes.get())))
    return false;
  // Rust edits and erases functions without telling the analyses.
  P->Analyses->clear(*F, F->getName());
  Manager.run(*F, *P->Analyses);
  P->Analyses->clear(*F, F->getName());
  return true;
}

bool berthRunModulePasses(Pipeline *P, Module *M, Text Passes) {
  ModulePassManager Manager;
  if (errorToBool(P->Builder->parsePassPipeline(Manager, Passes.get())))
    return false;
  P->Analyses->clear();
  Manager.run(*M, *P->ModuleAnalyses);
  return true;
}

void berthRemark(Function *F, Instruction *At, unsigned Depth, bool Missed, Text Id, Text Message) {
  const DILocation *Line = At ? locationOf(*At, Depth) : nullptr;
  if (Missed)
    emit<OptimizationRemarkMissed>(*F, Line, Id.get(), Message.get());
  else
    emit<OptimizationRemark>(*F, Line, Id.get(), Message.get());
}

void berthError(Module *M, Text Message) { M->getContext().emitError(Message.get()); }
}
