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
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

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

  // A GPU's module has one compile unit.
  if (To->getNamedMetadata("llvm.dbg.cu")) {
    stripNonLineTableDebugInfo(*From);
    DebugInfoFinder Found;
    Found.processModule(*From);
    auto *Unit = cast<DICompileUnit>(To->getNamedMetadata("llvm.dbg.cu")->getOperand(0));
    for (DISubprogram *Subprogram : Found.subprograms())
      if (Subprogram->getUnit())
        Subprogram->replaceUnit(Unit);
  } else {
    StripDebugInfo(*From);
  }
  for (NamedMDNode &Named : make_early_inc_range(From->named_metadata()))
    From->eraseNamedMetadata(&Named);
  From->setModuleInlineAsm("");
  From->setTargetTriple(To->getTargetTriple());
  From->setDataLayout(To->getDataLayout());
}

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
