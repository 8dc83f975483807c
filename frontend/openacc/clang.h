// What the OpenACC plugin uses of Clang. It is precompiled.
#pragma once

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DeclOpenACC.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/OpenACCClause.h"
#include "clang/AST/StmtCXX.h"
#include "clang/AST/StmtOpenACC.h"
#include "clang/Basic/Builtins.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"
#include <map>
#include <set>

namespace berth {

using namespace clang;
using std::optional;
using std::string;

// Puts the values where the form has `{0}`, `{1}` and so on.
template <class... Values> string worded(const char *Form, Values &&...All) {
  return llvm::formatv(false, Form, std::forward<Values>(All)...).str();
}

} // namespace berth
