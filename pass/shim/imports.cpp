// What it takes to make the same functions in the host's compilation and in the device's, and to
// move them from the host's module to the device's.

#include "shim.h"
#include "versions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/StructuralHash.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Transforms/IPO/FunctionImport.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace {

// Makes `From` fit to be linked into `To`.
void adopt(Module &From, const Module &To) {
  // A GPU's module has one compile unit.
  if (To.getNamedMetadata("llvm.dbg.cu")) {
    stripNonLineTableDebugInfo(From);
    DebugInfoFinder Found;
    Found.processModule(From);
    auto *Unit = cast<DICompileUnit>(To.getNamedMetadata("llvm.dbg.cu")->getOperand(0));
    for (DISubprogram *Subprogram : Found.subprograms())
      if (Subprogram->getUnit())
        Subprogram->replaceUnit(Unit);
  } else {
    StripDebugInfo(From);
  }
  for (NamedMDNode &Named : make_early_inc_range(From.named_metadata()))
    From.eraseNamedMetadata(&Named);
  From.setModuleInlineAsm("");
  From.setTargetTriple(To.getTargetTriple());
  From.setDataLayout(To.getDataLayout());
}

} // namespace

extern "C" {

// Runs function passes that know nothing of the target that is being compiled for.
bool berthRunPlainPasses(Function *F, Text Passes) {
  LoopAnalysisManager ForLoops;
  FunctionAnalysisManager ForFunctions;
  CGSCCAnalysisManager ForCalls;
  ModuleAnalysisManager ForModules;
  PassBuilder Builder;
  versions::addMissingPasses(Builder);
  Builder.registerModuleAnalyses(ForModules);
  Builder.registerCGSCCAnalyses(ForCalls);
  Builder.registerFunctionAnalyses(ForFunctions);
  Builder.registerLoopAnalyses(ForLoops);
  Builder.crossRegisterProxies(ForLoops, ForFunctions, ForCalls, ForModules);
  FunctionPassManager Manager;
  if (errorToBool(Builder.parsePassPipeline(Manager, Passes.get())))
    return false;
  Manager.run(*F, ForFunctions);
  return true;
}

uint64_t berthFunctionHash(Function *F) { return StructuralHash(*F, /*DetailedHash=*/true); }

// Differs between any two files of a program.
uint64_t berthModuleHash(Module *M) {
  return xxh3_64bits(M->getSourceFileName() + getUniqueModuleId(M));
}

// Leaves in `From` only the `Kept` globals and what they use, as code for `To`'s target.
void berthPrepareImport(Module *From, Module *To, GlobalValue *const *Kept, size_t Count) {
  for (GlobalVariable &Variable : make_early_inc_range(From->globals()))
    if (Variable.hasAppendingLinkage())
      Variable.eraseFromParent();
  for (GlobalValue &Global : From->global_values()) {
    if (auto *Object = dyn_cast<GlobalObject>(&Global))
      Object->setComdat(nullptr);
    if (!Global.isDeclaration())
      Global.setLinkage(GlobalValue::InternalLinkage);
  }
  for (GlobalValue *Global : ArrayRef(Kept, Count))
    Global->setLinkage(GlobalValue::ExternalLinkage);
  ModuleAnalysisManager NoAnalyses;
  GlobalDCEPass().run(*From, NoAnalyses);

  adopt(*From, *To);
}

// Leaves in `From` the `Kept` functions, and a copy of the `Lent` ones that only serves to inline
// them. All else that its object defines for others becomes a declaration.
void berthPrepareLoan(Module *From, Module *To, Function *const *Kept, size_t KeptCount,
                      Function *const *Lent, size_t LentCount) {
  const SmallPtrSet<GlobalValue *, 8> Keeps(Kept, Kept + KeptCount), Lends(Lent, Lent + LentCount);
  SmallVector<GlobalValue *> Erased;
  for (GlobalValue &Global : From->global_values()) {
    if (Global.isDeclaration() || Global.isDiscardableIfUnused() || Keeps.contains(&Global))
      continue;
    auto *Variable = dyn_cast<GlobalVariable>(&Global);
    const bool IsConstant =
        Variable && Variable->isConstant() && Variable->hasDefinitiveInitializer();
    if (!Global.hasAppendingLinkage() && (IsConstant || Lends.contains(&Global))) {
      Global.setLinkage(GlobalValue::AvailableExternallyLinkage);
      cast<GlobalObject>(Global).setComdat(nullptr);
    } else if (Global.hasAppendingLinkage() || !convertToDeclaration(Global)) {
      Erased.push_back(&Global);
    }
  }
  for (GlobalValue *Global : Erased)
    Global->eraseFromParent();
  adopt(*From, *To);
}

// In a section that the linker leaves out.
void berthEmbed(Module *M, Text Section, Text Bytes) {
  embedBufferInModule(*M, MemoryBufferRef(Bytes.get(), ""), Section.get());
}

void berthCopyAttributes(Function *F, Function *From) { F->setAttributes(From->getAttributes()); }

// The compiler's arguments with response files read, and with zeros between them.
Text berthCompilerArguments() {
  static const std::string All = [] {
    BumpPtrAllocator Strings;
    StringSaver Saver(Strings);
    SmallVector<const char *> Arguments;
    auto File = MemoryBuffer::getFileAsStream("/proc/self/cmdline");
    for (StringRef One : split(File ? (*File)->getBuffer() : "", '\0'))
      Arguments.push_back(Saver.save(One).begin());
    consumeError(
        cl::ExpansionContext(Strings, cl::TokenizeGNUCommandLine).expandResponseFiles(Arguments));
    return join(SmallVector<StringRef>(Arguments.begin(), Arguments.end()), StringRef("\0", 1));
  }();
  return {All.data(), All.size()};
}
}
