// A Clang plugin that stands between the preprocessor and the parser, for OpenMP's directives. It
// passes most on as they are, and corrects or refuses those that Clang would silently get wrong.
//
// It works on tokens, since a metadirective and a refused update leave nothing in the syntax tree,
// and since a template then needs no care of its own.
#include "lowering.h"
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTMutationListener.h"
#include "clang/AST/Decl.h"
#include "clang/Basic/TargetInfo.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace berth::openmp {

namespace {

class Corrector : public PragmaHandler, public ASTMutationListener {
  File In;
  llvm::StringMap<SmallVector<const VarDecl *, 1>> DeviceVariables;

  void DeclarationMarkedOpenMPDeclareTarget(const Decl *Marked, const Attr *) override {
    if (const auto *Variable = dyn_cast<VarDecl>(Marked); Variable && Variable->getIdentifier())
      DeviceVariables[Variable->getName()].push_back(Variable);
  }

  bool isUnexported(StringRef Name) const {
    return llvm::any_of(DeviceVariables.lookup(Name), [](const VarDecl *Variable) {
      return !Variable->isExternallyVisible() || Variable->getVisibility() == HiddenVisibility;
    });
  }

  void HandlePragma(Preprocessor &PP, PragmaIntroducer Introducer, Token &) override {
    Tokens Written{annotation(tok::annot_pragma_openmp, Introducer.Loc)};
    Token Next;
    while (PP.Lex(Next), !Next.isOneOf(tok::eod, tok::eof))
      Written.push_back(Next);
    const Clauses Directive = Clauses::read(Run(Written).drop_front());
    Written.push_back(annotation(tok::annot_pragma_openmp_end, Next.getLocation()));
    const Writer Write{PP, Introducer.Loc};
    if (Directive.startsWith({"requires"}))
      for (const Clause &Part : Directive)
        In.Requirements.insert(Part.name().str() + (Part.HasArguments
                                                        ? '(' + Write.spelling(Part.Arguments) + ')'
                                                        : ""));
    enter(PP,
          Directive.startsWith({"metadirective"}) ? lowerMetadirective(Write, In, Directive)
                                                  : lowerWhole(Write, In, Directive, Written),
          false);
  }

  // The parser has an attribute's tokens already.
  void watch(Preprocessor &PP, const Token &Next) {
    for (const Clauses &Directive : In.Constructs.record(Next)) {
      const Writer Write{PP, Next.getLocation()};
      if (Directive.startsWith({"metadirective"}) || lower(Write, In, Directive))
        Write.error("Clang gets this directive wrong, and Berth cannot correct an attribute; write "
                    "it as '#pragma omp'");
    }
  }

public:
  explicit Corrector(CompilerInstance &Compiler) : PragmaHandler("omp") {
    const LangOptions &Language = Compiler.getLangOpts();
    const llvm::Triple &Own = Compiler.getTarget().getTriple();
    const std::string &Other = Compiler.getFrontendOpts().AuxTriple;
    In.Host = Language.OpenMPIsTargetDevice && !Other.empty() ? llvm::Triple(Other) : Own;
    In.Device = Language.OpenMPIsTargetDevice ? Own : Language.OMPTargetTriples.front();
    In.IsUnexported = [this](StringRef Name) { return isUnexported(Name); };
    Preprocessor &PP = Compiler.getPreprocessor();
    PP.addPPCallbacks(std::make_unique<AtFirstPragma>([&PP, this] { replaceHandler(PP, this); }));
    addTokenWatcher(PP, [&PP, this](const Token &Next) { watch(PP, Next); });
  }
};

// The parser takes the handler out of the preprocessor again, and leaves it to this.
struct Owner : ASTConsumer {
  Corrector Handler;

  explicit Owner(CompilerInstance &Compiler) : Handler(Compiler) {}
  ASTMutationListener *GetASTMutationListener() override { return &Handler; }
};

struct Action : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler, StringRef) override {
    const LangOptions &Language = Compiler.getLangOpts();
    const bool Offloads = Language.OpenMPIsTargetDevice || !Language.OMPTargetTriples.empty();
    if (Language.OpenMPIsTargetDevice && Compiler.getTarget().getTriple().isNVPTX())
      widenLanguage(Compiler.getTarget(), Compiler.getPreprocessor());
    // With OpenACC alone, that plugin takes the pragma over to ignore it.
    const bool IsHidden =
        llvm::is_contained(Compiler.getFrontendOpts().PluginArgs["berthacc"], "alone");
    if (!Language.OpenMP || Language.OpenMPSimd || !Offloads || IsHidden)
      return std::make_unique<ASTConsumer>();
    return std::make_unique<Owner>(Compiler);
  }

  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<Action> Corrections("berthomp", "Corrects OpenMP's directives");

} // namespace

} // namespace berth::openmp
