// Where the IR of LLVM 19 differs from that of 22, which is the form that the passes know.
#include "versions.h"
#include "shim.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/UnreachableBlockElim.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace {

constexpr bool Is19 = LLVM_VERSION_MAJOR == 19;
// Each entry is a global, and then keys with their values.
constexpr StringLiteral Annotations = "nvvm.annotations";
// Holds a function's other keys and values meanwhile, so that its copies get them too.
constexpr StringLiteral Others = "berth.annotations";
constexpr std::pair<StringLiteral, StringLiteral> AttributeForKey[] = {{"maxntidx", "nvvm.maxntid"},
                                                                       {"maxnreg", "nvvm.maxnreg"}};

void readAnnotation(Function &F, MDString *Key, Metadata *Value) {
  if (Key->getString() == "kernel")
    return F.setCallingConv(CallingConv::PTX_Kernel);
  for (const auto &[Name, Attribute] : AttributeForKey)
    if (Key->getString() == Name)
      return F.addFnAttr(Attribute,
                         std::to_string(mdconst::extract<ConstantInt>(Value)->getZExtValue()));
  F.addMetadata(Others, *MDNode::get(F.getContext(), {Key, Value}));
}

// LLVM 19 takes the dots out of a name only after it has put the name in the debug information,
// which ptxas then cannot read.
void nameVariablesForPtx(Module &M) {
  for (GlobalVariable &Variable : M.globals())
    if (Variable.hasLocalLinkage() && Variable.hasMetadata(LLVMContext::MD_dbg)) {
      SmallVector<StringRef> Parts;
      Variable.getName().split(Parts, '.');
      Variable.setName(join(Parts, "_$_"));
    }
}

// A lifted function has the host's debug information, which describes its calls. LLVM 19 would put
// the label for that in the middle of PTX's call.
void describeNoCalls(Module &M) {
  ValueToValueMapTy Map;
  for (Function &F : M)
    if (DISubprogram *Old = F.getSubprogram(); Old && Old->areAllCallsDescribed()) {
      DISubprogram *New = MDNode::replaceWithDistinct(
          Old->cloneWithFlags(Old->getFlags() & ~DINode::FlagAllCallsDescribed));
      New->replaceRetainedNodes({});
      Map.MD()[Old].reset(New);
    }
  if (Map.hasMD())
    for (Function &F : M)
      RemapFunction(F, Map, RF_ReuseAndMutateDistinctMDs | RF_IgnoreMissingLocals);
}

// LLVM 19's kernel for destructors runs none if there is only one.
void addSecondDestructor(Module &M) {
  if (!M.getNamedGlobal("llvm.global_dtors"))
    return;
  LLVMContext &Context = M.getContext();
  Function *Empty = Function::Create(FunctionType::get(Type::getVoidTy(Context), false),
                                     GlobalValue::InternalLinkage, "berth_no_destructor", M);
  ReturnInst::Create(Context, BasicBlock::Create(Context, "", Empty));
  appendToGlobalDtors(M, Empty, /*Priority=*/65535);
}

// Clang 19 drops the `strict` of a `grainsize`, so the front end's plugin sets a bit of the size.
void passStrictGrains(Module &M) {
  constexpr unsigned Schedule = 8, Grain = 9, StrictBit = 62;
  Function *Old = M.getFunction("__kmpc_taskloop");
  if (!Old)
    return;
  for (User *Use : make_early_inc_range(Old->users())) {
    auto *Call = dyn_cast<CallInst>(Use);
    if (!Call || Call->getCalledFunction() != Old ||
        !cast<Constant>(Call->getArgOperand(Schedule))->isOneValue())
      continue;
    IRBuilder<> Builder(Call);
    SmallVector<Value *> Arguments(Call->args());
    Value *IsStrict = Builder.CreateLShr(Arguments[Grain], StrictBit);
    Arguments[Grain] = Builder.CreateAnd(Arguments[Grain], (1ULL << StrictBit) - 1);
    Arguments.insert(&Arguments[Grain + 1], Builder.CreateTrunc(IsStrict, Builder.getInt32Ty()));
    const auto Types = map_to_vector(Arguments, [](const Value *One) { return One->getType(); });
    auto *Type = FunctionType::get(Builder.getVoidTy(), Types, false);
    Builder.CreateCall(M.getOrInsertFunction("__kmpc_taskloop_5", Type, Old->getAttributes()),
                       Arguments);
    Call->eraseFromParent();
  }
}

struct Upgrade : PassInfoMixin<Upgrade> {
  static PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    versions::readKernelAnnotations(M);
    passStrictGrains(M);
    return PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }
};

} // namespace

void versions::upgradeFirst(ModulePassManager &Passes) {
  if (!Is19)
    return;
  ModulePassManager All;
  All.addPass(Upgrade());
  All.addPass(std::move(Passes));
  Passes = std::move(All);
}

// LLVM 19 remembers the first annotations that it sees for a function's address, or that there were
// none. So those of OpenMP's kernels, which the passes change and erase, are out of the module
// meanwhile, and their bounds on threads and registers may be lost. Those of CUDA's kernels stay.
void versions::readKernelAnnotations(Module &M) {
  NamedMDNode *List = Is19 ? M.getNamedMetadata(Annotations) : nullptr;
  if (!List)
    return;
  const SmallVector<MDNode *> Entries(List->operands());
  List->clearOperands();
  for (MDNode *Entry : Entries) {
    auto *F = mdconst::dyn_extract_or_null<Function>(Entry->getOperand(0));
    if (!F || !F->hasFnAttribute("kernel"))
      List->addOperand(Entry);
    for (unsigned Index = 1; F && Index + 1 < Entry->getNumOperands(); Index += 2)
      readAnnotation(*F, cast<MDString>(Entry->getOperand(Index)), Entry->getOperand(Index + 1));
  }
}

void versions::writeKernelAnnotations(Module &M) {
  if (!Is19)
    return;
  LLVMContext &Context = M.getContext();
  for (Function &F : M) {
    const auto Add = [&](Metadata *Key, Metadata *Value) {
      M.getOrInsertNamedMetadata(Annotations)
          ->addOperand(MDNode::get(Context, {ValueAsMetadata::get(&F), Key, Value}));
    };
    const auto AddNumber = [&](StringRef Key, uint64_t Number) {
      Add(MDString::get(Context, Key),
          ValueAsMetadata::get(ConstantInt::get(Type::getInt32Ty(Context), Number)));
    };
    if (F.getCallingConv() == CallingConv::PTX_Kernel)
      AddNumber("kernel", 1);
    for (const auto &[Name, Attribute] : AttributeForKey)
      if (F.hasFnAttribute(Attribute)) {
        AddNumber(Name, F.getFnAttributeAsParsedInteger(Attribute));
        F.removeFnAttr(Attribute);
      }
    SmallVector<MDNode *> Pairs;
    F.getMetadata(Others, Pairs);
    for (const MDNode *Pair : Pairs)
      Add(Pair->getOperand(0), Pair->getOperand(1));
    F.eraseMetadata(Context.getMDKindID(Others));
  }
}

void versions::prepareForPtx(Module &M) {
  if (!Is19 || !Triple(M.getTargetTriple()).isNVPTX())
    return;
  nameVariablesForPtx(M);
  describeNoCalls(M);
  addSecondDestructor(M);
}

void versions::addMissingPasses(PassBuilder &Builder) {
  if (!Is19)
    return;
  Builder.registerPipelineParsingCallback(
      [](StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Name != "unreachableblockelim")
          return false;
        Passes.addPass(UnreachableBlockElimPass());
        return true;
      });
}

extern "C" {

// The flags of the module's `requires` directives, from their offload entry.
uint64_t berthRequirements(const Module *M) {
  const GlobalVariable *Entry =
      M->getNamedGlobal(Is19 ? ".offloading.entry." : ".offloading.entry..requires");
  if (!Entry)
    return 0;
  const Constant *Flags = Entry->getInitializer()->getAggregateElement(Is19 ? 4U : 7U);
  return cast<ConstantInt>(Flags)->getZExtValue();
}

void berthAddOffloadEntry(GlobalVariable *Variable, Text Name, uint64_t Bytes) {
  versions::addOffloadEntry(*Variable, Name.get(), Bytes);
}

// The `declare target` variables, from Clang's list: each has a kind of 1, and then its name.
void berthDeviceVariables(Module *M, Visitor Visit, void *List) {
  if (const NamedMDNode *Entries = M->getNamedMetadata("omp_offload.info"))
    for (const MDNode *Entry : Entries->operands())
      if (mdconst::extract<ConstantInt>(Entry->getOperand(0))->isOne())
        if (auto *Found = M->getNamedGlobal(cast<MDString>(Entry->getOperand(1))->getString()))
          Visit(List, Found, 0);
}

// Clang's call that starts a parallel region on a GPU. That of 22 has one more argument, at the
// end.
const char *berthParallelCall() { return Is19 ? "__kmpc_parallel_51" : "__kmpc_parallel_60"; }

// Waits for a block's threads, which need not have come by the same way.
const char *berthBlockBarrier() {
  return Is19 ? "llvm.nvvm.barrier.sync" : "llvm.nvvm.barrier.cta.sync.all";
}

// Where the operand that the passes know by `Index` is. In 19 a mark of a variable's lifetime has a
// size in front of the variable.
unsigned berthOperandIndex(const Value *User, unsigned Index) {
  return Is19 && Index < 2 && isa<LifetimeIntrinsic>(User) ? 1 - Index : Index;
}
}
