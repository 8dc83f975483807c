// LLVM's utilities that change the IR.
#include "shim.h"
#include "versions.h"

#include "llvm/Analysis/Utils/Local.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CallPromotionUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/EscapeEnumerator.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

#include <cmath>
#include <cstring>

using namespace llvm;

extern "C" {

Value *berthLongLogarithm(Value *Of) {
  constexpr unsigned Bits = 80;
  const auto *Known = dyn_cast<ConstantFP>(Of);
  if (!Known || !Of->getType()->isX86_FP80Ty())
    return nullptr;
  long double Number = 0;
  std::memcpy(&Number, Known->getValue().bitcastToAPInt().getRawData(), Bits / 8);
  Number = std::log(Number);
  uint64_t Words[2] = {};
  std::memcpy(Words, &Number, Bits / 8);
  return ConstantFP::get(Of->getContext(),
                         APFloat(APFloat::x87DoubleExtended(), APInt(Bits, Words)));
}

void berthDropBody(Function *F) {
  F->deleteBody();
  F->setComdat(nullptr);
}

// Visits each call that the inlined body brought along.
bool berthInline(CallBase *Call, Visitor Visit, void *Context) {
  InlineFunctionInfo Info;
  if (!InlineFunction(*Call, Info, false, nullptr, false).isSuccess())
    return false;
  for (CallBase *Inlined : Info.InlinedCallSites)
    Visit(Context, Inlined, 0);
  return true;
}

bool berthMayCall(CallBase *Call, Function *Target) {
  return Call->getFunctionType() == Target->getFunctionType() && isLegalToPromote(*Call, Target);
}

// Returns a direct call, which runs in place of this one if its pointer leads to the target.
CallBase *berthTryTarget(CallBase *Call, Function *Target) {
  return &promoteCallWithIfThenElse(*Call, Target);
}

// Copies a function, with more parameters.
Function *berthClone(Function *F, Type *const *Extra, size_t Count) {
  SmallVector<Type *> Parameters(F->getFunctionType()->params());
  Parameters.append(Extra, Extra + Count);
  Function *Copy = Function::Create(FunctionType::get(F->getReturnType(), Parameters, false),
                                    F->getLinkage(), F->getName(), F->getParent());
  ValueToValueMapTy Map;
  for (Argument &Parameter : F->args()) {
    Map[&Parameter] = Copy->getArg(Parameter.getArgNo());
    Copy->getArg(Parameter.getArgNo())->setName(Parameter.getName());
  }
  SmallVector<ReturnInst *> Returns;
  CloneFunctionInto(Copy, F, Map, CloneFunctionChangeType::GlobalChanges, Returns);
  return Copy;
}

// Replaces a call by one of a copy of its callee, which takes one more argument.
void berthCallWith(CallInst *Call, Function *Callee, Value *Extra) {
  SmallVector<Value *> Arguments(Call->args());
  Arguments.push_back(Extra);
  CallInst *New = CallInst::Create(Callee, Arguments, "", Call->getIterator());
  New->setAttributes(Call->getAttributes());
  New->setCallingConv(Call->getCallingConv());
  New->setDebugLoc(Call->getDebugLoc());
  Call->replaceAllUsesWith(New);
  Call->eraseFromParent();
}

// Moves a body to a function without the first `Count` parameters, which must be unused.
Function *berthDropParameters(Function *F, unsigned Count) {
  auto *Type = FunctionType::get(llvm::Type::getVoidTy(F->getContext()),
                                 F->getFunctionType()->params().drop_front(Count), false);
  Function *New = Function::Create(Type, F->getLinkage(), "", F->getParent());
  New->addFnAttrs(AttrBuilder(F->getContext(), F->getAttributes().getFnAttrs()));
  New->setSubprogram(F->getSubprogram());
  if (F->hasPersonalityFn())
    New->setPersonalityFn(F->getPersonalityFn());
  New->splice(New->begin(), F);
  New->takeName(F);
  for (Argument &Parameter : New->args()) {
    F->getArg(Count + Parameter.getArgNo())->replaceAllUsesWith(&Parameter);
    Parameter.takeName(F->getArg(Count + Parameter.getArgNo()));
  }
  F->eraseFromParent();
  return New;
}

void berthStripDebugInfo(Function *F) { stripDebugInfo(*F); }

// Takes off all that a function's attributes say of it and of its parameters.
void berthClearAttributes(Function *F) {
  F->setAttributes({});
  if (none_of(*F, [](const BasicBlock &Block) { return Block.isEHPad(); }))
    F->setPersonalityFn(nullptr);
}

// Gives a function the attributes of another, but for those of its parameters.
void berthTakeAttributes(Function *F, Function *From) {
  F->addFnAttrs(AttrBuilder(F->getContext(), From->getAttributes().getFnAttrs()));
}

// Removes what a function or a call claims about the memory that it touches or does not touch. With
// `KeepsPointers` its pointers are still neither aliased nor kept.
void berthForgetEffects(Value *V, bool KeepsPointers) {
  AttributeMask Claims;
  for (auto Kind : {Attribute::Memory, Attribute::NoFree, Attribute::NoSync,
                    Attribute::Speculatable, Attribute::ReadNone, Attribute::ReadOnly,
                    Attribute::WriteOnly, Attribute::Initializes, Attribute::DeadOnUnwind})
    Claims.addAttribute(Kind);
  if (!KeepsPointers)
    Claims.addAttribute(Attribute::NoAlias).addAttribute(versions::NotCaptured);
  auto Forget = [&](auto *Holder) {
    Holder->removeFnAttrs(Claims);
    Holder->removeRetAttrs(Claims);
    for (unsigned Index = 0; Index < Holder->arg_size(); Index++)
      Holder->removeParamAttrs(Index, Claims);
  };
  if (auto *F = dyn_cast<Function>(V))
    Forget(F);
  else
    Forget(cast<CallBase>(V));
}

// Makes sure of a tail call that the code generator would make anyway, where `musttail` allows it.
void berthForceTailCall(CallInst *Call) {
  constexpr unsigned Registers = 6;
  const Function *F = Call->getFunction();
  const auto isPlain = [&](AttributeList All) {
    return none_of(std::array{Attribute::ByVal, Attribute::StructRet, Attribute::InReg,
                              Attribute::Nest, Attribute::SwiftSelf, Attribute::SwiftError},
                   [&](auto Kind) { return All.hasAttrSomewhere(Kind); });
  };
  const auto isScalar = [](const Type *Of) {
    return Of->isVoidTy() || Of->isPointerTy() || Of->isFloatTy() || Of->isDoubleTy() ||
           (Of->isIntegerTy() && Of->getIntegerBitWidth() <= 64);
  };
  const auto isExtendedAlike = [&](auto Kind) {
    return Call->hasRetAttr(Kind) == F->hasRetAttribute(Kind);
  };
  if (Call->getTailCallKind() != CallInst::TCK_Tail || Call->isInlineAsm() ||
      Call->hasOperandBundles() || Call->getFunctionType() != F->getFunctionType() ||
      F->isVarArg() || F->arg_size() > Registers || Call->getCallingConv() != CallingConv::C ||
      F->getCallingConv() != CallingConv::C || !isPlain(Call->getAttributes()) ||
      !isPlain(F->getAttributes()) || !all_of(F->getFunctionType()->subtypes(), isScalar) ||
      !isExtendedAlike(Attribute::ZExt) || !isExtendedAlike(Attribute::SExt) ||
      F->getFnAttribute("disable-tail-calls").getValueAsBool())
    return;
  BasicBlock *Block = Call->getParent();
  auto *Jump = dyn_cast<BranchInst>(Call->getNextNode());
  BasicBlock *Last = Jump && Jump->isUnconditional() ? Jump->getSuccessor(0) : nullptr;
  auto *Return = dyn_cast<ReturnInst>(Last ? &*Last->getFirstNonPHIIt() : Call->getNextNode());
  const Value *Result = Return ? Return->getReturnValue() : nullptr;
  if (!Return || (Result && (Last ? Result->DoPHITranslation(Last, Block) : Result) != Call))
    return;
  if (Last)
    FoldReturnIntoUncondBranch(Return, Last, Block);
  Call->setTailCallKind(CallInst::TCK_MustTail);
}

void berthHideFromSanitizers(GlobalVariable *Variable) { Variable->setNoSanitizeMetadata(); }

// Opens `if (Condition) {}` before an instruction, and returns the end of its body.
Instruction *berthIfThen(Value *Condition, Instruction *Before, bool IsRare) {
  MDNode *Weights =
      IsRare ? MDBuilder(Before->getContext()).createUnlikelyBranchWeights() : nullptr;
  return SplitBlockAndInsertIfThen(Condition, Before->getIterator(), false, Weights);
}

// Ends a block before an instruction, and returns the new block that starts with it.
BasicBlock *berthSplit(Instruction *Before) {
  return Before->getParent()->splitBasicBlock(Before->getIterator());
}

// Ends a block with a new branch, on `Condition` unless that is null. The phis of the blocks that
// it no longer leads to forget it; those of new ones are the caller's to complete.
void berthBranch(BasicBlock *Block, Value *Condition, BasicBlock *Then, BasicBlock *Otherwise) {
  for (BasicBlock *Old : successors(Block))
    if (Old != Then && Old != Otherwise)
      Old->removePredecessor(Block, /*KeepOneInputPHIs=*/true);
  ReplaceInstWithInst(Block->getTerminator(), Condition
                                                  ? BranchInst::Create(Then, Otherwise, Condition)
                                                  : BranchInst::Create(Then));
}

Value *berthOffsetOf(GetElementPtrInst *Address) {
  IRBuilder<> Builder(Address);
  return emitGEPOffset(&Builder, Address->getModule()->getDataLayout(), Address);
}

void berthDropPoisonFlags(Instruction *I) { I->dropPoisonGeneratingFlags(); }

// Copies a loop in LCSSA form, whose header is the first of `Blocks`. The copy runs in its place
// unless a rare condition holds. Returns the branch on it, which is `true` so far.
Instruction *berthCopyLoop(BasicBlock *const *First, size_t Count, BasicBlock *Preheader) {
  const ArrayRef<BasicBlock *> Blocks(First, Count);
  BasicBlock *Header = Blocks.front();
  Function *F = Header->getParent();
  ValueToValueMapTy Map;
  BasicBlock *Entry = BasicBlock::Create(F->getContext(), "berth.unchecked", F);
  Map[Preheader] = Entry;
  SmallVector<BasicBlock *> Copies;
  for (BasicBlock *Block : Blocks)
    Map[Block] = Copies.emplace_back(CloneBasicBlock(Block, Map, ".unchecked", F));
  remapInstructionsInBlocks(Copies, Map);
  SmallVector<MDNode *> Scopes;
  identifyNoAliasScopesToClone(Blocks, Scopes);
  cloneAndAdaptNoAliasScopes(Scopes, Copies, F->getContext(), "unchecked");

  for (auto [Block, Copy] : zip(Blocks, Copies))
    for (BasicBlock *Next : successors(Block))
      if (!Map.count(Next) || Next == Preheader)
        for (PHINode &Phi : Next->phis()) {
          Value *Left = Phi.getIncomingValueForBlock(Block);
          Value *Copied = MapValue(Left, Map, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals);
          Phi.addIncoming(Copied ? Copied : Left, Copy);
        }
  // What the source says about vectorising the loop holds for the copy alone.
  for (BasicBlock *Latch : predecessors(Header))
    if (Latch != Preheader)
      Latch->getTerminator()->setMetadata(LLVMContext::MD_loop, nullptr);
  BranchInst::Create(Copies.front(), Entry);
  auto *Branch = BranchInst::Create(Header, Entry, ConstantInt::getTrue(F->getContext()));
  Branch->setMetadata(LLVMContext::MD_prof,
                      MDBuilder(F->getContext()).createUnlikelyBranchWeights());
  ReplaceInstWithInst(Preheader->getTerminator(), Branch);
  return Branch;
}

// Returns the instruction that runs next when `Previous` ends normally, and at no other time.
Instruction *berthAfter(Instruction *Previous) {
  if (auto *Call = dyn_cast<InvokeInst>(Previous))
    return &*SplitEdge(Call->getParent(), Call->getNormalDest())->getFirstInsertionPt();
  return Previous->getNextNode();
}

void berthMoveBefore(Instruction *Moved, Instruction *Before) {
  Moved->moveBefore(*Before->getParent(), Before->getIterator());
}

// Visits the instruction before which each way out of a function ends. Exceptions get a clean-up.
void berthExits(Function *F, Visitor Visit, void *Context) {
  EscapeEnumerator Exits(*F);
  while (IRBuilder<> *Builder = Exits.Next())
    Visit(Context, &*Builder->GetInsertPoint(), 0);
}

void berthRunAtLoad(Function *F, int Priority) {
  appendToGlobalCtors(*F->getParent(), F, Priority);
}

void berthRunAtUnload(Function *F, int Priority) {
  appendToGlobalDtors(*F->getParent(), F, Priority);
}

// In one function, or in all if that is null.
void berthExpandConstantUsers(Constant *Global, Function *Within) {
  convertUsersOfConstantsToInstructions(Global, Within);
}

void berthKeep(GlobalValue *Global) { appendToUsed(*Global->getParent(), Global); }

void berthRemoveModuleFlag(Module *M, Text Key) {
  NamedMDNode *Flags = M->getModuleFlagsMetadata();
  if (!Flags)
    return;
  const SmallVector<MDNode *> All(Flags->operands());
  Flags->clearOperands();
  for (MDNode *Flag : All)
    if (cast<MDString>(Flag->getOperand(1))->getString() != Key.get())
      Flags->addOperand(Flag);
}
}
