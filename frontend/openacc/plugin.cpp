// A Clang plugin that lowers OpenACC onto OpenMP's `target` constructs and Berth's runtime.
//
// At a file's first directive, a second Clang parses and checks the file as OpenACC, and plans what
// is to stand for each directive. Each is then replaced in the stream of tokens, so the program's
// own tokens keep their files and lines.
#include "../openmp/pragmas.h"
#include "agreement.h"
#include "survey.h"
#include "clang/Frontend/FrontendPluginRegistry.h"
#include "clang/Lex/HeaderSearch.h"
#include "clang/Lex/HeaderSearchOptions.h"

namespace berth {

namespace {

// With the marks around each OpenMP directive as Clang's parser wants them.
void lexPlanned(Preprocessor &PP, const string &Text, SourceLocation At, Tokens &Into) {
  lex(PP, Text, At, Into, [&](StringRef Spelling) {
    const bool IsMark = Spelling == OpenMP || Spelling == EndOfOpenMP;
    if (IsMark)
      Into.push_back(annotation(
          Spelling == OpenMP ? tok::annot_pragma_openmp : tok::annot_pragma_openmp_end, At));
    return IsMark;
  });
}

// Clang's own headers need OpenMP for the device's library. A program that did not ask for it has
// neither its directives nor its macro.
class HiddenOpenMP : public PPCallbacks, public PragmaHandler {
  Preprocessor &PP;
  MacroInfo *Version = nullptr;

  bool isClangs(SourceLocation At) const {
    const SourceManager &Files = PP.getSourceManager();
    const StringRef Folder = PP.getHeaderSearchInfo().getHeaderSearchOpts().ResourceDir;
    return StringRef(Files.getPresumedLoc(At).getFilename()).starts_with(Folder);
  }

  void FileChanged(SourceLocation At, FileChangeReason, SrcMgr::CharacteristicKind,
                   FileID) override {
    IdentifierInfo *Name = PP.getIdentifierInfo("_OPENMP");
    MacroInfo *Now = PP.getMacroInfo(Name);
    Version = Version ? Version : Now;
    if (Version && !Now && isClangs(At))
      PP.appendDefMacroDirective(Name, Version);
    else if (Now == Version && Now && !isClangs(At))
      PP.appendMacroDirective(Name, new (PP.getPreprocessorAllocator()) UndefMacroDirective(At));
  }

  void HandlePragma(Preprocessor &, PragmaIntroducer Introducer, Token &First) override {
    if (!isClangs(Introducer.Loc))
      return;
    Tokens All{annotation(tok::annot_pragma_openmp, Introducer.Loc)};
    for (Token Next; PP.Lex(Next), Next.isNot(tok::eod);)
      All.push_back(Next);
    All.push_back(annotation(tok::annot_pragma_openmp_end, First.getLocation()));
    enter(PP, All, true);
  }

public:
  explicit HiddenOpenMP(Preprocessor &PP) : PragmaHandler("omp"), PP(PP) {}

  static void add(Preprocessor &PP) {
    auto Hider = std::make_unique<HiddenOpenMP>(PP);
    PP.addPPCallbacks(std::make_unique<AtFirstPragma>(
        [&PP, Handler = Hider.get()] { replaceHandler(PP, Handler); }));
    PP.addPPCallbacks(std::move(Hider));
  }
};

class Replacer : public PragmaHandler {
  CompilerInstance &Compiler;
  const std::function<void(Preprocessor &)> Prepare;
  optional<Plan> &Planned;
  size_t Seen = 0;
  bool IsReadingAhead = false;

  void giveUp(Preprocessor &PP, SourceLocation At, StringRef Why) {
    PP.Diag(At, PP.getDiagnostics().getCustomDiagID(DiagnosticsEngine::Fatal, "%0")) << Why;
    Planned.reset();
  }

  // Reads the rest of what a directive changes, which may hold other directives. Tells whether it
  // fits.
  bool replace(Preprocessor &PP, const Plan &With, unsigned First, SourceLocation At) {
    const llvm::SaveAndRestore WasReading(IsReadingAhead, true);
    Tokens All;
    Token Next = annotation(tok::annot_pragma_openacc, At);
    for (unsigned Place = First, Last = First; Place <= Last; Place++) {
      if (Place > First)
        PP.Lex(Next);
      if (Next.getKind() != With.Kinds[Place])
        return false;
      Last = With.Ends.contains(Place) ? std::max(Last, With.Ends.at(Place)) : Last;
      const Edit Change = With.Changes.contains(Place) ? With.Changes.at(Place) : Edit();
      lexPlanned(PP, Change.Before + Change.Instead, Next.getLocation(), All);
      if (Next.isNot(tok::annot_pragma_openacc) && Change.Instead.empty())
        All.push_back(Next);
      lexPlanned(PP, Change.After, Next.getLocation(), All);
      for (auto One = With.Remarks.lower_bound({Place, false, "", ""});
           One != With.Remarks.end() && One->Place == Place; ++One)
        report(Compiler, *One, Next.getLocation());
    }
    return enter(PP, All, false), true;
  }

  void HandlePragma(Preprocessor &PP, PragmaIntroducer Introducer, Token &) override {
    // The macros in it count as used, and __COUNTER__ moves on, as in the other parse.
    for (Token Next; PP.Lex(Next), Next.isNot(tok::eod);) {
    }
    const size_t Number = Seen++;
    if (IsReadingAhead)
      return enter(PP, {annotation(tok::annot_pragma_openacc, Introducer.Loc)}, false);
    if (Number == 0 && !PP.getDiagnostics().hasErrorOccurred()) {
      Planned = survey(Compiler, Prepare);
      if (!Planned)
        return giveUp(PP, {}, "this file's OpenACC directives cannot be compiled");
    }
    if (Planned && (Number >= Planned->Directives.size() ||
                    !replace(PP, *Planned, Planned->Directives[Number], Introducer.Loc)))
      giveUp(PP, Introducer.Loc,
             "the file has changed while it was compiled, or this construct holds a pragma that "
             "Berth cannot pass on");
  }

public:
  Replacer(CompilerInstance &Compiler, std::function<void(Preprocessor &)> Prepare,
           optional<Plan> &Planned)
      : PragmaHandler("acc"), Compiler(Compiler), Prepare(std::move(Prepare)), Planned(Planned) {}
};

struct Keeper : ASTConsumer {
  CompilerInstance &Compiler;
  optional<Plan> Planned;

  explicit Keeper(CompilerInstance &Compiler) : Compiler(Compiler) {}

  void HandleTranslationUnit(ASTContext &) override {
    if (Planned && !Planned->Kernels.empty())
      agreeOn(Compiler, *Planned);
  }
};

// Under -E there is no parser to replace this, and the directive is printed with its macros
// expanded.
struct Expander : PragmaHandler {
  Expander() : PragmaHandler("acc") {}

  void HandlePragma(Preprocessor &PP, PragmaIntroducer Introducer, Token &) override {
    const string Line =
        worded("\n#line {0}\n", PP.getSourceManager().getPresumedLineNumber(Introducer.Loc));
    string Text = Line + "#pragma acc";
    for (Token Next; PP.Lex(Next), Next.isNot(tok::eod);)
      Text += ' ' + PP.getSpelling(Next);
    // A literal is printed as it is spelt.
    Tokens All(1);
    All[0].startToken(), All[0].setKind(tok::string_literal), All[0].setFlag(Token::StartOfLine);
    PP.CreateString(Text + Line, All[0], Introducer.Loc, Introducer.Loc);
    enter(PP, All, false);
  }
};

class Action : public PluginASTAction {
  bool HasOpenMP = false;

  bool ParseArgs(const CompilerInstance &, const std::vector<string> &Arguments) override {
    HasOpenMP = llvm::is_contained(Arguments, "with_openmp");
    return true;
  }

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler, StringRef) override {
    Preprocessor &PP = Compiler.getPreprocessor();
    const auto Prepare = [Hides = !HasOpenMP](Preprocessor &Either) {
      Hides ? HiddenOpenMP::add(Either) : void();
    };
    auto Plans = std::make_unique<Keeper>(Compiler);
    // The survey's Clang loads this plugin too.
    if (!Compiler.getLangOpts().OpenACC) {

      Prepare(PP);
      PP.addPPCallbacks(std::make_unique<AtFirstPragma>([&, Prepare, &Planned = Plans->Planned] {
        replaceHandler(PP, new Replacer(Compiler, Prepare, Planned));
      }));
    }
    return Plans;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

const PragmaHandlerRegistry::Add<Expander> Printing("acc",
                                                    "Expands the macros of OpenACC's directives");
const FrontendPluginRegistry::Add<Action> Lowering("berthacc", "Lowers OpenACC");

} // namespace

} // namespace berth
