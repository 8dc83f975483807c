// Loops, dominators and scalar evolution.
#include "shim.h"
#include "versions.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

struct Loops {
  DominatorTree Tree;
  LoopInfo Info;
  TargetLibraryInfoImpl Target;
  TargetLibraryInfo Library;
  AssumptionCache Assumptions;
  ScalarEvolution Evolution;

  explicit Loops(Function &F)
      : Tree(F), Info(Tree), Target(Triple(F.getParent()->getTargetTriple())), Library(Target),
        Assumptions(F), Evolution(F, Library, Assumptions, Tree, Info) {}
};

// Each is null where the loop has none, or several.
struct LoopParts {
  Loop *Parent;
  BasicBlock *Header, *Preheader, *Latch, *Exiting;
  bool CanBeCopied;
};

enum class Kind : uint8_t {
  Other,
  Value,
  Sum,
  Product,
  Quotient,
  Truncated,
  Signed,
  Unsigned,
  Recurrence,
  SignedMax,
  UnsignedMax,
  SignedMin,
  UnsignedMin
};

struct Node {
  Kind What;
  unsigned Bits, Operands;
  Value *Leaf;
  const Loop *In;
};

Kind kindOf(const SCEV *S) {
  switch (S->getSCEVType()) {
  case scConstant:
  case scUnknown:
    return Kind::Value;
  case scAddExpr:
    return Kind::Sum;
  case scMulExpr:
    return Kind::Product;
  case scUDivExpr:
    return Kind::Quotient;
  case scTruncate:
  case scPtrToInt:
    return Kind::Truncated;
  case scSignExtend:
    return Kind::Signed;
  case scZeroExtend:
    return Kind::Unsigned;
  case scAddRecExpr:
    return Kind::Recurrence;
  case scSMaxExpr:
    return Kind::SignedMax;
  case scUMaxExpr:
    return Kind::UnsignedMax;
  case scSMinExpr:
    return Kind::SignedMin;
  case scUMinExpr:
    return Kind::UnsignedMin;
  default:
    return Kind::Other;
  }
}

} // namespace

extern "C" {

Loops *berthAnalyseLoops(Function *F) { return new Loops(*F); }
void berthForgetLoops(Loops *A) { delete A; }

Loop *berthLoopOf(Loops *A, BasicBlock *Block) { return A->Info.getLoopFor(Block); }

void berthLoopParts(Loop *L, LoopParts *Parts) {
  *Parts = {L->getParentLoop(),    L->getHeader(),
            L->getLoopPreheader(), L->getLoopLatch(),
            L->getExitingBlock(),  L->isLoopSimplifyForm() && L->isSafeToClone()};
}

void berthLoopBlocks(Loop *L, Visitor Visit, void *Context) {
  for (BasicBlock *Block : L->blocks())
    Visit(Context, Block, 0);
}

// Sets one of the loop's `llvm.loop.` properties.
void berthLoopHint(Loop *L, const char *Name, unsigned Number) {
  addStringMetadataToLoop(L, Name, Number);
}

void berthDropLoopHint(Loop *L, const char *Name) {
  L->setLoopID(
      makePostTransformationMetadata(L->getHeader()->getContext(), L->getLoopID(), {Name}, {}));
}

bool berthHasLoopHint(Loop *L, const char *Name) { return findOptionMDForLoop(L, Name) != nullptr; }

// For a block that takes another's place as a loop's latch.
void berthTakeLoopProperties(BasicBlock *To, BasicBlock *From) {
  To->getTerminator()->copyMetadata(*From->getTerminator(), LLVMContext::MD_loop);
}

bool berthDominates(Loops *A, Instruction *First, Instruction *Second) {
  if (First->getParent() == Second->getParent())
    return First == Second || First->comesBefore(Second);
  return A->Tree.dominates(First->getParent(), Second->getParent());
}

// How often the loop goes back to its header, exactly or at most. Null if that is not known.
const SCEV *berthRepeats(Loops *A, Loop *L, bool Exactly) {
  const SCEV *Count = A->Evolution.getBackedgeTakenCount(
      L, Exactly ? ScalarEvolution::Exact : ScalarEvolution::SymbolicMaximum);
  return isa<SCEVCouldNotCompute>(Count) ? nullptr : Count;
}

const SCEV *berthEvolution(Loops *A, Value *V) {
  return A->Evolution.isSCEVable(V->getType()) ? A->Evolution.getSCEV(V) : nullptr;
}

void berthEvolutionNode(Loops *A, const SCEV *S, Node *Result) {
  *Result = {kindOf(S), static_cast<unsigned>(A->Evolution.getTypeSizeInBits(S->getType())),
             static_cast<unsigned>(S->operands().size()), nullptr, nullptr};
  if (const auto *Constant = dyn_cast<SCEVConstant>(S))
    Result->Leaf = Constant->getValue();
  if (const auto *Unknown = dyn_cast<SCEVUnknown>(S))
    Result->Leaf = Unknown->getValue();
  if (const auto *Recurrence = dyn_cast<SCEVAddRecExpr>(S))
    Result->In = Recurrence->getLoop();
}

const SCEV *berthEvolutionOperand(const SCEV *S, unsigned Index) { return S->operands()[Index]; }

// The value is the same throughout the loop, and can be computed in its preheader.
bool berthIsKnownBefore(Loops *A, const SCEV *S, Loop *L) {
  return A->Evolution.isLoopInvariant(S, L) &&
         versions::expander(A->Evolution)
             .isSafeToExpandAt(S, L->getLoopPreheader()->getTerminator());
}

Value *berthComputeBefore(Loops *A, const SCEV *S, Loop *L) {
  return versions::expander(A->Evolution)
      .expandCodeFor(S, nullptr, L->getLoopPreheader()->getTerminator());
}
}
