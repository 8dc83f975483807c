#include "agreement.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/xxhash.h"

namespace berth {

void agreeOn(CompilerInstance &Compiler, const Plan &Planned) {
  const string Comment = worded("# OpenACC plan {0:x}", llvm::xxh3_64bits(Planned.Kernels));
  ASTContext &Context = Compiler.getASTContext();
  if (!Compiler.getLangOpts().OpenMPIsTargetDevice) {
    const QualType Type = Context.getStringLiteralArrayType(Context.CharTy, Comment.size());
    auto *Text = StringLiteral::Create(Context, Comment, StringLiteralKind::Ordinary, false, Type,
                                       SourceLocation());
    Compiler.getASTConsumer().HandleTopLevelDecl(DeclGroupRef(
        FileScopeAsmDecl::Create(Context, Context.getTranslationUnitDecl(), Text, {}, {})));
    return;
  }
  llvm::LLVMContext Own;
  llvm::SMDiagnostic Unread;
  const auto Host =
      llvm::getLazyIRFileModule(Compiler.getLangOpts().OMPHostIRFile, Unread, Own, true);
  DiagnosticsEngine &Errors = Compiler.getDiagnostics();
  if (Host && !StringRef(Host->getModuleInlineAsm()).contains(Comment))
    Errors.Report(
        Errors.getCustomDiagID(DiagnosticsEngine::Error,
                               "this file's OpenACC constructs would run in one way for the host "
                               "and in another for the device; "
                               "keep what depends on the target, such as __NVPTX__, out of them"));
}

} // namespace berth
