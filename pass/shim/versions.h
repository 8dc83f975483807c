// Where the C++ interfaces of LLVM 19 and 22 differ. versions.cpp has the differences in their IR.
#pragma once

#include "llvm/Analysis/CaptureTracking.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/TargetTransformInfoImpl.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Frontend/Offloading/Utility.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

namespace versions {

using namespace llvm;

using Predicate = bool (*)(void *Context, const Value *Value);

// A target whose sources of divergence the caller names.
struct DivergenceModel final : TargetTransformInfoImplCRTPBase<DivergenceModel> {
  Predicate IsSource;
  void *Context;

  DivergenceModel(const DataLayout &Layout, Predicate IsSource, void *Context)
      : TargetTransformInfoImplCRTPBase(Layout), IsSource(IsSource), Context(Context) {}

#if LLVM_VERSION_MAJOR == 19
  bool hasBranchDivergence(const Function *) const { return true; }
  bool isSourceOfDivergence(const Value *V) const { return IsSource(Context, V); }
  TargetTransformInfo asTarget() const { return TargetTransformInfo(*this); }
#else
  bool hasBranchDivergence(const Function *) const override { return true; }

  InstructionUniformity getInstructionUniformity(const Value *V) const override {
    return IsSource(Context, V) ? InstructionUniformity::NeverUniform
                                : InstructionUniformity::Default;
  }

  TargetTransformInfo asTarget() const {
    return TargetTransformInfo(std::make_unique<DivergenceModel>(DL, IsSource, Context));
  }
#endif
};

#if LLVM_VERSION_MAJOR == 19

// The attribute with which a parameter promises that its address is not kept.
constexpr Attribute::AttrKind NotCaptured = Attribute::NoCapture;

inline SCEVExpander expander(ScalarEvolution &Evolution) {
  return SCEVExpander(Evolution, Evolution.getDataLayout(), "berth");
}

inline bool mayBeCaptured(const Value *Object, unsigned MostUses) {
  return PointerMayBeCaptured(Object, /*ReturnCaptures=*/true, /*StoreCaptures=*/true, MostUses);
}

inline void addOffloadEntry(GlobalVariable &Variable, StringRef Name, uint64_t Bytes) {
  offloading::emitOffloadingEntry(*Variable.getParent(), &Variable, Name, Bytes, /*Flags=*/0,
                                  /*Data=*/0, "omp_offloading_entries");
}

#else

constexpr Attribute::AttrKind NotCaptured = Attribute::Captures;

inline SCEVExpander expander(ScalarEvolution &Evolution) {
  return SCEVExpander(Evolution, "berth");
}

inline bool mayBeCaptured(const Value *Object, unsigned MostUses) {
  return PointerMayBeCaptured(Object, /*ReturnCaptures=*/true, MostUses);
}

inline void addOffloadEntry(GlobalVariable &Variable, StringRef Name, uint64_t Bytes) {
  offloading::emitOffloadingEntry(*Variable.getParent(), object::OFK_OpenMP, &Variable, Name, Bytes,
                                  /*Flags=*/0, /*Data=*/0);
}

#endif

// The passes see a GPU's kernels as LLVM 22 writes them: with a calling convention and attributes.
void readKernelAnnotations(Module &M);
// Gives a module the form of LLVM 22, before the passes so far, of which one would look at the
// annotations.
void upgradeFirst(ModulePassManager &Passes);
// Gives them back the form that this LLVM's code generator reads.
void writeKernelAnnotations(Module &M);

// Works around the faults of its code generator for GPUs.
void prepareForPtx(Module &M);

// Names the passes that this LLVM has and cannot parse.
void addMissingPasses(PassBuilder &Builder);

} // namespace versions
