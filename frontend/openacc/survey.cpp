#include "survey.h"
#include "../openmp/pragmas.h"
#include "extensions.h"
#include "host.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "clang/Sema/Sema.h"

namespace berth {

namespace {

// The second parse gives all other warnings.
class Printer : public TextDiagnosticPrinter {
  bool WasShown = false;

public:
  using TextDiagnosticPrinter::TextDiagnosticPrinter;

  void HandleDiagnostic(DiagnosticsEngine::Level Level, const Diagnostic &Info) override {
    const StringRef Category =
        DiagnosticIDs::getCategoryNameFromID(DiagnosticIDs::getCategoryNumberForDiag(Info.getID()));
    SmallString<128> Text;
    Info.FormatDiagnostic(Text);
    if (Level != DiagnosticsEngine::Note)
      WasShown = Level >= DiagnosticsEngine::Error || Category.contains("OpenACC") ||
                 Text.str().contains("OpenACC");
    if (WasShown)
      TextDiagnosticPrinter::HandleDiagnostic(Level, Info);
  }
};

// Clang refuses a complex variable in `reduction`, though OpenACC has such reductions. Only the
// clause's text goes on to OpenMP, so the variable is real while Clang reads that.
class RealReductions {
  bool IsInDirective = false, IsInClause = false;
  SmallVector<std::pair<VarDecl *, QualType>> Changed;

  static QualType realOf(QualType Type, const ASTContext &Context) {
    if (const auto *Complex = Type->getAs<ComplexType>())
      return Complex->getElementType();
    if (const auto *Array = Context.getAsConstantArrayType(Type))
      return Context.getConstantArrayType(realOf(Array->getElementType(), Context),
                                          Array->getSize(), nullptr, ArraySizeModifier::Normal, 0);
    return Type->isPointerType() ? Context.getPointerType(realOf(Type->getPointeeType(), Context))
                                 : Type;
  }

public:
  void record(const Token &Seen, Sema &Analysis) {
    if (Seen.isOneOf(tok::annot_pragma_openacc, tok::annot_pragma_openacc_end)) {
      IsInDirective = Seen.is(tok::annot_pragma_openacc), IsInClause = false;
      for (const auto &[Variable, Type] : llvm::reverse(Changed))
        Variable->setType(Type);
      Changed.clear();
    }
    if (!IsInDirective || Seen.isNot(tok::identifier))
      return;
    IsInClause |= Seen.getIdentifierInfo()->isStr("reduction");
    if (!IsInClause)
      return;
    auto *Variable = dyn_cast_or_null<VarDecl>(Analysis.LookupSingleName(
        Analysis.getCurScope(), Seen.getIdentifierInfo(), {}, Sema::LookupOrdinaryName));
    if (!Variable)
      return;
    const QualType Type = Variable->getType(), Real = realOf(Type, Analysis.Context);
    if (!Analysis.Context.hasSameUnqualifiedType(Real, Type))
      Changed.emplace_back(Variable, Type), Variable->setType(Real);
  }
};

class Survey : public ASTFrontendAction {
  llvm::function_ref<void(Preprocessor &)> Prepare;
  optional<Source> Code;
  RealReductions Reductions;

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler, StringRef) override {
    Prepare(Compiler.getPreprocessor());
    acceptExtensions(Compiler);
    Source &Tokens = Code.emplace(Compiler.getPreprocessor());
    addTokenWatcher(Compiler.getPreprocessor(), [&](const Token &Seen) {
      Tokens.record(Seen);
      if (Compiler.hasSema())
        Reductions.record(Seen, Compiler.getSema());
    });
    return std::make_unique<ASTConsumer>();
  }

  void EndSourceFileAction() override {
    CompilerInstance &Compiler = getCompilerInstance();
    if (!Code || Compiler.getDiagnostics().hasErrorOccurred())
      return;
    Compiler.getDiagnosticClient().BeginSourceFile(Compiler.getLangOpts(),
                                                   &Compiler.getPreprocessor());
    lowerFile(Compiler.getASTContext(), *Code);
    if (!Compiler.getDiagnostics().hasErrorOccurred())
      Result = std::move(Code->Result);
  }

public:
  optional<Plan> Result;

  explicit Survey(llvm::function_ref<void(Preprocessor &)> Prepare) : Prepare(Prepare) {}
};

} // namespace

optional<Plan> survey(CompilerInstance &Main, llvm::function_ref<void(Preprocessor &)> Prepare) {
  auto Invocation = std::make_shared<CompilerInvocation>(Main.getInvocation());
  Invocation->getLangOpts().OpenACC = true;
  Invocation->getDependencyOutputOpts() = {};
  Invocation->getFrontendOpts().DisableFree = false;
  CompilerInstance Second(std::move(Invocation));
  Second.setVirtualFileSystem(Main.getVirtualFileSystemPtr());
  DiagnosticOptions &Options = Second.getDiagnosticOpts();
  Options.DiagnosticSerializationFile.clear(), Options.VerifyDiagnostics = false;
  // The device's compilation would repeat the host's.
  Options.IgnoreWarnings |= Main.getLangOpts().OpenMPIsTargetDevice;
  Second.createDiagnostics(new Printer(llvm::errs(), Options));
  Second.setVerboseOutputStream(llvm::nulls());
  Second.getHeaderSearchOpts().Verbose = false;
  const auto likeMain = [&](Preprocessor &PP) {
    PP.setPredefines(Main.getPreprocessor().getPredefines());
    Prepare(PP);
  };
  Survey Action(likeMain);
  Second.ExecuteAction(Action);
  return std::move(Action.Result);
}

} // namespace berth
