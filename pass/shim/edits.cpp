// LLVM's utilities that change the IR.
#include "shim.h"

#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/EscapeEnumerator.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

extern "C" {

// Visits each call that the inlined body brought along.
bool berthInline(CallBase *Call, Visitor Visit, void *Context) {
  InlineFunctionInfo Info;
  if (!InlineFunction(*Call, Info, false, nullptr, false).isSuccess())
    return false;
  for (CallBase *Inlined : Info.InlinedCallSites)
    Visit(Context, Inlined, 0);
  return true;
}

// Copies a function, with `Extra` more parameters of 64 bits.
Function *berthClone(Function *F, unsigned Extra) {
  SmallVector<Type *> Parameters(F->getFunctionType()->params());
  Parameters.append(Extra, Type::getInt64Ty(F->getContext()));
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

// Opens `if (Condition) {}` before an instruction, and returns the end of its body.
Instruction *berthIfThen(Value *Condition, Instruction *Before) {
  return SplitBlockAndInsertIfThen(Condition, Before->getIterator(), false);
}

// Returns the instruction that runs next when `Previous` ends normally, and at no other time.
Instruction *berthAfter(Instruction *Previous) {
  if (auto *Call = dyn_cast<InvokeInst>(Previous))
    return &*SplitEdge(Call->getParent(), Call->getNormalDest())->getFirstInsertionPt();
  return Previous->getNextNode();
}

void berthMoveBefore(Instruction *Moved, Instruction *Before) {
  Moved->moveBefore(Before->getIterator());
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

void berthExpandConstantUsers(Constant *Global) { convertUsersOfConstantsToInstructions(Global); }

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
