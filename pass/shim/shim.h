// What the C API of LLVM lacks, for src/llvm/shim.rs. Nothing here makes a decision.
#pragma once

#include "llvm/IR/Value.h"

// Rust's &str.
struct Text {
  const char *Data;
  size_t Size;

  llvm::StringRef get() const { return {Data, Size}; }
};

// Receives the results of a query, one at a time.
using Visitor = void (*)(void *Context, llvm::Value *Value, double Number);
