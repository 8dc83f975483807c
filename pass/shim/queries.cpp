// LLVM's analyses, computed afresh for each query.
#include "shim.h"
#include "versions.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/CycleAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Transforms/Utils/FunctionComparator.h"

using namespace llvm;

namespace {

struct Effects {
  bool Reads, Writes, Captures;
};

} // namespace

extern "C" {

uint64_t berthArgumentAlignment(const CallBase *Call, unsigned Index) {
  return Call->getParamAlign(Index).valueOrOne().value();
}

// Visits each block with how often it runs for one call of the function.
void berthBlockFrequencies(Function *F, Visitor Visit, void *Context) {
  const DominatorTree Tree(*F);
  const LoopInfo Loops(Tree);
  const BranchProbabilityInfo Branches(*F, Loops);
  const BlockFrequencyInfo Frequencies(*F, Branches, Loops);
  const auto Entry = static_cast<double>(Frequencies.getEntryFreq().getFrequency());
  for (BasicBlock &Block : *F)
    Visit(Context, &Block,
          static_cast<double>(Frequencies.getBlockFreq(&Block).getFrequency()) / Entry);
}

// Visits each operand that may differ among a warp's threads where it is used, with its index.
void berthDivergentUses(Function *F, versions::Predicate IsSource, void *Sources, Visitor Visit,
                        void *Context) {
  FunctionAnalysisManager Analyses;
  Analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  Analyses.registerPass([] { return DominatorTreeAnalysis(); });
  Analyses.registerPass([] { return CycleAnalysis(); });
  Analyses.registerPass([&] {
    return TargetIRAnalysis([&](const Function &Of) {
      return versions::DivergenceModel(Of.getDataLayout(), IsSource, Sources).asTarget();
    });
  });
  const UniformityInfo Uniformity = UniformityInfoAnalysis().run(*F, Analyses);
  for (BasicBlock &Block : *F)
    for (Instruction &User : Block)
      for (const Use &Operand : User.operands())
        if (Uniformity.isDivergentUse(Operand))
          Visit(Context, &User, Operand.getOperandNo());
}

void berthDominatedBlocks(BasicBlock *Root, Visitor Visit, void *Context) {
  SmallVector<BasicBlock *> Blocks;
  DominatorTree(*Root->getParent()).getDescendants(Root, Blocks);
  for (BasicBlock *Block : Blocks)
    Visit(Context, Block, 0);
}

// Visits each block that has an immediate post-dominator, and then that one.
void berthPostDominators(Function *F, Visitor Visit, void *Context) {
  const PostDominatorTree Tree(*F);
  for (BasicBlock &Block : *F)
    if (BasicBlock *Next = Tree.getNode(&Block)->getIDom()->getBlock()) {
      Visit(Context, &Block, 0);
      Visit(Context, Next, 0);
    }
}

bool berthIsZero(Constant *Number) { return Number->isZeroValue(); }

bool berthIsOne(Constant *Number) {
  const auto *Real = dyn_cast<ConstantFP>(Number);
  return Real ? Real->isExactlyValue(1) : Number->isOneValue();
}

bool berthConstantOffset(Module *M, GEPOperator *Address, int64_t *Offset) {
  const DataLayout &Layout = M->getDataLayout();
  APInt Total(Layout.getIndexSizeInBits(Address->getPointerAddressSpace()), 0);
  if (!Address->accumulateConstantOffset(Layout, Total))
    return false;
  *Offset = Total.getSExtValue();
  return true;
}

Value *berthUnderlyingObject(Value *Pointer) { return getUnderlyingObject(Pointer, 0); }

bool berthMayBeCaptured(Value *Object) {
  return versions::mayBeCaptured(Object, /*MostUses=*/2000);
}

// It has no effect, reads no memory and does not involve other threads.
bool berthIsPure(Instruction *I) {
  const auto *Call = dyn_cast<CallBase>(I);
  return !I->mayHaveSideEffects() && !I->mayReadFromMemory() && !(Call && Call->isConvergent());
}

bool berthMayBeReassociated(Instruction *I) {
  return isa<FPMathOperator>(I) && I->hasAllowReassoc();
}

bool berthHasDefaultScope(AtomicRMWInst *Update) {
  return Update->getSyncScopeID() == SyncScope::System;
}

bool berthMayThrow(Instruction *I) { return I->mayThrow(); }

// The size of the copy that a call makes of what this argument points to, or 0.
uint64_t berthBytesByValue(CallBase *Call, unsigned Index) {
  Type *Copied = Call->getParamByValType(Index);
  return Copied ? Call->getDataLayout().getTypeAllocSize(Copied).getFixedValue() : 0;
}

// Only `byval` is the callee's own copy. The memory of `sret` and `byref` outlives the call.
uint64_t berthParameterBytesByValue(Argument *Parameter) {
  Type *Copied = Parameter->getParamByValType();
  const DataLayout &Layout = Parameter->getParent()->getDataLayout();
  return Copied ? Layout.getTypeAllocSize(Copied).getFixedValue() : 0;
}

bool berthConstantString(Value *Pointer, Text *Result) {
  StringRef String;
  const bool Found = getConstantStringInfo(Pointer, String);
  *Result = {String.data(), String.size()};
  return Found;
}

unsigned berthSourceLine(Instruction *I, unsigned Depth, Text *File) {
  const DILocation *At = locationOf(*I, Depth);
  *File = At ? Text{At->getFilename().data(), At->getFilename().size()} : Text{"", 0};
  return At ? At->getLine() : 0;
}

// What a call may do to the memory that the program can name and that no argument points to.
Effects berthCallEffects(CallBase *Call) {
  const ModRefInfo Other = Call->getMemoryEffects().getModRef(IRMemLocation::Other);
  return {isRefSet(Other), isModSet(Other), false};
}

Effects berthArgumentEffects(CallBase *Call, unsigned Index) {
  const ModRefInfo All = Call->getMemoryEffects().getModRef(IRMemLocation::ArgMem);
  return {isRefSet(All) && !Call->onlyWritesMemory(Index),
          isModSet(All) && !Call->onlyReadsMemory(Index), !Call->doesNotCapture(Index)};
}

bool berthAccessesMemory(CallBase *Call) { return !Call->doesNotAccessMemory(); }

bool berthIsLibraryFunction(Function *F) {
  static thread_local StringMap<std::unique_ptr<TargetLibraryInfoImpl>> ByTarget;
  const Triple Target(F->getParent()->getTargetTriple());
  auto &Library = ByTarget[Target.str()];
  if (!Library)
    Library = std::make_unique<TargetLibraryInfoImpl>(Target);
  LibFunc Which;
  return TargetLibraryInfo(*Library).getLibFunc(*F, Which);
}

bool berthHasCycle(Function *F) {
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> Edges;
  FindFunctionBackedges(*F, Edges);
  return !Edges.empty();
}

bool berthIsInterposable(GlobalValue *Global) { return Global->isInterposable(); }

bool berthIsBoundHere(GlobalValue *Global) { return Global->isDSOLocal(); }

bool berthIsDiscardable(GlobalValue *Global) { return Global->isDiscardableIfUnused(); }

bool berthSameBody(Function *First, Function *Second) {
  GlobalNumberState Numbers;
  return FunctionComparator(First, Second, &Numbers).compare() == 0;
}

// Returns a string for the caller to free, or null if the name is not mangled.
char *berthDemangledName(const char *Mangled) {
  ItaniumPartialDemangler Demangler;
  if (!StringRef(Mangled).starts_with("_Z") || Demangler.partialDemangle(Mangled))
    return nullptr;
  size_t Size = 0;
  return Demangler.isFunction() ? Demangler.getFunctionName(nullptr, &Size)
                                : Demangler.finishDemangle(nullptr, &Size);
}
}
