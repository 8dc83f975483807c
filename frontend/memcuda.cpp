// A Clang plugin that turns `#pragma memcuda` into the calls of berth/memcuda.h.
//
// Clang's preprocessor lexes a directive and expands its macros. This only finds the commas between
// the arguments, and hands their tokens on, so Clang parses and checks them where they stand.

#include "clang/AST/ASTConsumer.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/SemaConsumer.h"
#include "llvm/ADT/StringSwitch.h"

using namespace clang;

namespace {

using Tokens = SmallVector<Token, 8>;

// What the parser has come to. Under -E there is none.
struct Position {
  Sema *Checker = nullptr;
  tok::TokenKind Previous = tok::unknown;
  unsigned Braces = 0;
} Here;

template <unsigned N>
DiagnosticBuilder refuse(Preprocessor &PP, SourceLocation At, const char (&Message)[N]) {
  return PP.Diag(At, PP.getDiagnostics().getCustomDiagID(DiagnosticsEngine::Error, Message));
}

// The tokens that stand for one directive.
class Statement {
  Preprocessor &PP;
  SmallVector<Token, 64> All;

  void add(tok::TokenKind Kind, StringRef Spelling, SourceLocation At) {
    Token &New = All.emplace_back();
    New.startToken();
    New.setKind(Kind);
    PP.CreateString(Spelling, New, At, At);
    if (Kind == tok::raw_identifier)
      PP.LookUpIdentifierInfo(New);
  }

public:
  explicit Statement(Preprocessor &PP) : PP(PP) {}

  void signs(std::initializer_list<tok::TokenKind> Kinds, SourceLocation At) {
    for (const tok::TokenKind Kind : Kinds)
      add(Kind, tok::getPunctuatorSpelling(Kind), At);
  }

  void word(StringRef Word, SourceLocation At) { add(tok::raw_identifier, Word, At); }

  void ours(StringRef Word, SourceLocation At) {
    signs({tok::coloncolon}, At);
    word("__berth_memcuda", At);
    signs({tok::coloncolon}, At);
    word(Word, At);
  }

  void text(StringRef Text, SourceLocation At) {
    std::string Literal;
    llvm::raw_string_ostream(Literal).write_escaped(Text);
    add(tok::string_literal, '"' + Literal + '"', At);
  }

  void theirs(const Tokens &Argument) { All.append(Argument); }

  void enter() {
    auto Stream = std::make_unique<Token[]>(All.size());
    llvm::copy(All, Stream.get());
    Stream[0].setFlag(Token::StartOfLine);
    PP.EnterTokenStream(std::move(Stream), All.size(), /*DisableMacroExpansion=*/true,
                        /*IsReinject=*/false);
  }
};

std::string spelling(Preprocessor &PP, const Tokens &Argument) {
  std::string Text;
  for (const Token &One : Argument)
    Text += (One.hasLeadingSpace() && !Text.empty() ? " " : "") + PP.getSpelling(One);
  return Text;
}

// No template can take such an array, so its size is passed beside it.
bool hasVariableLength(const Tokens &Argument) {
  if (!Here.Checker || Argument.size() != 1 || Argument[0].isNot(tok::identifier))
    return false;
  const auto *Variable = dyn_cast_or_null<VarDecl>(
      Here.Checker->LookupSingleName(Here.Checker->getCurScope(), Argument[0].getIdentifierInfo(),
                                     Argument[0].getLocation(), Sema::LookupOrdinaryName));
  return Variable && Variable->getType()->isVariableArrayType();
}

// Reads from after the opening parenthesis up to the closing one, which is left in `Next`.
std::optional<SmallVector<Tokens>> readArguments(Preprocessor &PP, Token &Next) {
  SmallVector<Tokens> Arguments(1);
  SmallVector<tok::TokenKind> Open{tok::r_paren};
  while (PP.Lex(Next), Next.isNot(tok::eod)) {
    if (Open.size() == 1 && Next.isOneOf(tok::comma, tok::r_paren)) {
      if (Arguments.back().empty()) {
        refuse(PP, Next.getLocation(), "expected an argument in this memcuda directive");
        return std::nullopt;
      }
      if (Next.is(tok::r_paren))
        return Arguments;
      Arguments.emplace_back();
      continue;
    }
    if (Next.isOneOf(tok::l_paren, tok::l_square, tok::l_brace))
      Open.push_back(Next.is(tok::l_paren)    ? tok::r_paren
                     : Next.is(tok::l_square) ? tok::r_square
                                              : tok::r_brace);
    else if (Next.is(Open.back()))
      Open.pop_back();
    else if (Next.isOneOf(tok::r_paren, tok::r_square, tok::r_brace) ||
             (Next.is(tok::semi) && Open.size() == 1))
      break;
    Arguments.back().push_back(Next);
  }
  refuse(PP, Next.getLocation(), "expected '%0' in this memcuda directive")
      << tok::getPunctuatorSpelling(Open.back());
  return std::nullopt;
}

bool isInDeviceCode() {
  const FunctionDecl *Function =
      Here.Checker ? Here.Checker->getCurFunctionDecl(/*AllowLambda=*/true) : nullptr;
  return Function && !Function->hasAttr<CUDAHostAttr>() &&
         (Function->hasAttr<CUDAGlobalAttr>() || Function->hasAttr<CUDADeviceAttr>());
}

bool mayStandHere(Preprocessor &PP, SourceLocation At) {
  if (!PP.getLangOpts().CUDA)
    refuse(PP, At, "a memcuda directive needs a CUDA source; name the file .cu, or pass -x cuda");
  else if (Here.Checker && Here.Braces == 0)
    refuse(PP, At, "a memcuda directive must be in a function");
  else if (isInDeviceCode())
    refuse(PP, At, "a memcuda directive must be in host code");
  else if (Here.Checker &&
           !llvm::is_contained({tok::semi, tok::l_brace, tok::r_brace, tok::colon}, Here.Previous))
    refuse(PP, At,
           "a memcuda directive stands alone between statements, so it cannot be the body of an "
           "if or a loop without braces");
  else
    return true;
  return false;
}

void translate(Preprocessor &PP, SourceLocation At, StringRef State, ArrayRef<Tokens> Arguments,
               SourceLocation End) {
  const PresumedLoc Line = PP.getSourceManager().getPresumedLoc(At);
  Statement New(PP);
  New.ours(State, At);
  New.signs({tok::l_brace, tok::r_brace}, At);
  for (const Tokens &Argument : Arguments) {
    const SourceLocation Start = Argument.front().getLocation();
    New.signs({tok::period}, Start);
    New.word("then", Start);
    New.signs({tok::l_paren}, Start);
    New.ours("item", Start);
    New.signs({tok::l_paren}, Start);
    New.text(Line.getFilename() + (':' + std::to_string(Line.getLine())), Start);
    New.signs({tok::comma}, Start);
    New.text(spelling(PP, Argument), Start);
    New.signs({tok::comma}, Start);
    New.theirs(Argument);
    if (hasVariableLength(Argument)) {
      New.signs({tok::comma}, Start);
      New.word("sizeof", Start);
      New.theirs(Argument);
    }
    New.signs({tok::r_paren, tok::r_paren}, Argument.back().getLocation());
  }
  New.signs({tok::period}, End);
  New.word("end", End);
  New.signs({tok::l_paren, tok::r_paren, tok::semi}, End);
  New.enter();
}

struct Handler : PragmaHandler {
  Handler() : PragmaHandler("memcuda") {}

  void HandlePragma(Preprocessor &PP, PragmaIntroducer Introducer, Token &) override {
    Token Next;
    PP.LexUnexpandedToken(Next);
    const std::string Name = Next.is(tok::eod) ? "" : PP.getSpelling(Next);
    const StringRef State = llvm::StringSwitch<StringRef>(Name)
                                .Case("map", "Map")
                                .Case("update", "Update")
                                .Case("remap", "Remap")
                                .Case("unmap", "Unmap")
                                .Default("");
    if (State.empty())
      return (void)refuse(PP, Next.getLocation(),
                          "expected map, update, remap or unmap after '#pragma memcuda'");
    if (PP.Lex(Next); Next.isNot(tok::l_paren))
      return (void)(refuse(PP, Next.getLocation(), "expected '(' after '%0'") << Name);
    const auto Arguments = readArguments(PP, Next);
    if (!Arguments)
      return;
    const SourceLocation End = Next.getLocation();
    if (PP.Lex(Next); Next.isNot(tok::eod))
      return (void)refuse(PP, Next.getLocation(), "expected the end of this memcuda directive");
    if (mayStandHere(PP, Introducer.Loc))
      translate(PP, Introducer.Loc, State, *Arguments, End);
  }
};

struct Follower : SemaConsumer {
  void InitializeSema(Sema &Checker) override { Here.Checker = &Checker; }
  void ForgetSema() override { Here.Checker = nullptr; }
};

struct Action : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler, StringRef) override {
    Here = {};
    if (!Compiler.getLangOpts().CUDA)
      return std::make_unique<ASTConsumer>();
    Compiler.getPreprocessor().setTokenWatcher([](const Token &Seen) {
      // What other pragmas leave for the parser is no part of a statement.
      if (!Seen.isAnnotation() || Seen.is(tok::annot_pragma_openmp_end))
        Here.Previous = Seen.isAnnotation() ? tok::semi : Seen.getKind();
      Here.Braces += Seen.is(tok::l_brace) - Seen.is(tok::r_brace);
    });
    return std::make_unique<Follower>();
  }

  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

const PragmaHandlerRegistry::Add<Handler> Directives("memcuda", "Berth's directives for CUDA");
const FrontendPluginRegistry::Add<Action> Positions("berth-memcuda", "Follows Clang's parser");

} // namespace
