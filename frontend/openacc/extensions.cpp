#include "extensions.h"
#include "../openmp/pragmas.h"
#include "clang/Sema/Lookup.h"

namespace berth {

namespace {

class Extensions : public PragmaHandler {
  CompilerInstance &Compiler;

  // The first token within the parentheses that follow this word, if they are the latest tokens.
  static bool opens(const Tokens &Read, StringRef Word) {
    return Read.size() > 2 && Read.back().is(tok::l_paren) && Read.end()[-2].is(tok::identifier) &&
           Read.end()[-2].getIdentifierInfo()->getName() == Word;
  }

  bool namesLibrarysOverloads(const Token &Name) const {
    if (Name.isNot(tok::identifier))
      return false;
    Sema &Analysis = Compiler.getSema();
    LookupResult Found(Analysis, Name.getIdentifierInfo(), {}, Sema::LookupOrdinaryName);
    Found.suppressDiagnostics();
    Analysis.LookupName(Found, Analysis.getCurScope());
    return Found.isOverloadedResult() && llvm::all_of(Found, [&](const NamedDecl *Overload) {
             return Compiler.getSourceManager().isInSystemHeader(
                 Overload->getUnderlyingDecl()->getLocation());
           });
  }

  // Berth chooses a tile's sizes itself, so they need not be constants. Stops at the `)`.
  static void readSizes(Preprocessor &PP, Token &Next, Tokens &Read) {
    bool IsStart = true;
    for (int Depth = 0; Next.isNot(tok::eod) && (Depth > 0 || Next.isNot(tok::r_paren));
         PP.Lex(Next)) {
      const bool IsComma = Depth == 0 && Next.is(tok::comma);
      if (IsStart || IsComma)
        Read.push_back(Next);
      if (IsStart && !IsComma)
        Read.back().setKind(tok::star), Read.back().setIdentifierInfo(nullptr);
      Depth += Next.is(tok::l_paren) - Next.is(tok::r_paren);
      IsStart = IsComma;
    }
  }

  void HandlePragma(Preprocessor &PP, PragmaIntroducer Introducer, Token &) override {
    Tokens Read{annotation(tok::annot_pragma_openacc, Introducer.Loc)};
    Token Next;
    for (PP.Lex(Next); !Next.isOneOf(tok::eod, tok::eof); PP.Lex(Next)) {
      if (opens(Read, "tile"))
        readSizes(PP, Next, Read);
      // As in OpenMP, the parts of a difference are added.
      else if (opens(Read, "reduction") && Next.is(tok::minus))
        Next.setKind(tok::plus);
      // The device has the library's functions anyway, so any of them may stand for these.
      else if (opens(Read, "routine") && namesLibrarysOverloads(Next))
        Next.setIdentifierInfo(PP.getIdentifierInfo("__builtin_labs"));
      if (Next.is(tok::eod))
        break;
      Read.push_back(Next);
    }
    Read.push_back(annotation(tok::annot_pragma_openacc_end, Next.getLocation()));
    enter(PP, Read, false);
  }

public:
  explicit Extensions(CompilerInstance &Compiler) : PragmaHandler("acc"), Compiler(Compiler) {}
};

} // namespace

void acceptExtensions(CompilerInstance &Compiler) {
  Preprocessor &PP = Compiler.getPreprocessor();
  auto Handler = std::make_shared<Extensions>(Compiler);
  // The parser takes the handler out again. The watcher keeps it until then.
  addTokenWatcher(PP, [Handler](const Token &) {});
  PP.addPPCallbacks(
      std::make_unique<AtFirstPragma>([&PP, Own = Handler.get()] { replaceHandler(PP, Own); }));
}

} // namespace berth
