// What the host's compilation of a file tells the device's: comments in its module's assembly.
#pragma once
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Frontend/CompilerInstance.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/SourceMgr.h"

namespace berth {

// The comment starts with `#`.
inline void noteForDevice(clang::CompilerInstance &Compiler, llvm::StringRef Comment) {
  using namespace clang;
  ASTContext &Context = Compiler.getASTContext();
  const QualType Type = Context.getStringLiteralArrayType(Context.CharTy, Comment.size());
  auto *Text = StringLiteral::Create(Context, Comment, StringLiteralKind::Ordinary, false, Type,
                                     SourceLocation());
  Compiler.getASTConsumer().HandleTopLevelDecl(DeclGroupRef(
      FileScopeAsmDecl::Create(Context, Context.getTranslationUnitDecl(), Text, {}, {})));
}

// Nothing if the host's module cannot be read.
inline std::optional<std::string> notesOfHost(const clang::CompilerInstance &Compiler) {
  llvm::LLVMContext Own;
  llvm::SMDiagnostic Unread;
  const auto Host =
      llvm::getLazyIRFileModule(Compiler.getLangOpts().OMPHostIRFile, Unread, Own, true);
  return Host ? std::optional(Host->getModuleInlineAsm()) : std::nullopt;
}

} // namespace berth
