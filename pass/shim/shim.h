// What the C API of LLVM lacks, for src/llvm/shim.rs. Nothing here makes a decision.
#pragma once

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instruction.h"

// Rust's &str.
struct Text {
  const char *Data;
  size_t Size;

  llvm::StringRef get() const { return {Data, Size}; }
};

// Receives the results of a query, one at a time.
using Visitor = void (*)(void *Context, llvm::Value *Value, double Number);

// Where an instruction is in the source, or the call that it was inlined through `Depth` calls out.
inline const llvm::DILocation *locationOf(const llvm::Instruction &I, unsigned Depth) {
  const llvm::DILocation *At = I.getDebugLoc().get();
  for (; At && Depth > 0; Depth--)
    At = At->getInlinedAt();
  return At;
}
