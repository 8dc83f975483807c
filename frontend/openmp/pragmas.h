// What the plugins need that take a pragma over from Clang's parser.
#pragma once
#include "clang/Lex/Preprocessor.h"
#include <map>

namespace berth {

using namespace clang;
using Tokens = SmallVector<Token, 0>;

inline Token annotation(tok::TokenKind Kind, SourceLocation At) {
  Token New;
  New.startToken();
  New.setKind(Kind), New.setLocation(At), New.setAnnotationEndLoc(At);
  return New;
}

inline void enter(Preprocessor &PP, const Tokens &All, bool ExpandsMacros) {
  auto Stream = std::make_unique<Token[]>(All.size());
  llvm::copy(All, Stream.get());
  if (!All.empty())
    PP.EnterTokenStream(std::move(Stream), All.size(), !ExpandsMacros, /*IsReinject=*/false);
}

// Appends the tokens of a text, as if a macro at `At` had them. `Instead` may append something
// else for a spelling, and tells whether it has.
inline void lex(Preprocessor &PP, const std::string &Text, SourceLocation At, Tokens &Into,
                llvm::function_ref<bool(StringRef)> Instead) {
  Lexer Raw(SourceLocation(), PP.getLangOpts(), Text.data(), Text.data(),
            Text.data() + Text.size());
  for (Token Next; Raw.LexFromRawLexer(Next), Next.isNot(tok::eof);) {
    const StringRef Spelling(Raw.getBufferLocation() - Next.getLength(), Next.getLength());
    if (Instead(Spelling))
      continue;
    PP.CreateString(Spelling, Next, At, At);
    if (Next.is(tok::raw_identifier))
      PP.LookUpIdentifierInfo(Next);
    Into.push_back(Next);
  }
}

// Takes the place of a handler that the parser has added, and that stays the parser's to delete.
inline void replaceHandler(Preprocessor &PP, PragmaHandler *Ours) {
  PP.RemovePragmaHandler(Ours);
  PP.AddPragmaHandler(Ours);
}

// A preprocessor has one watcher. The list is exported, so that all of Berth's plugins share it.
using Watchers = std::vector<std::function<void(const Token &)>>;
[[gnu::visibility("default")]] inline std::map<void *, std::weak_ptr<Watchers>> AllWatchers;

inline void addTokenWatcher(Preprocessor &PP, Watchers::value_type Watch) {
  auto List = AllWatchers[&PP].lock();
  AllWatchers[&PP] = List = List ? List : std::make_shared<Watchers>();
  List->push_back(std::move(Watch));
  PP.setTokenWatcher([List](const Token &Next) {
    for (const auto &Each : *List)
      Each(Next);
  });
}

// The parser adds its handlers after any plugin has had its turn.
struct AtFirstPragma : PPCallbacks {
  std::function<void()> Step;

  explicit AtFirstPragma(std::function<void()> Step) : Step(std::move(Step)) {}

  void PragmaDirective(SourceLocation, PragmaIntroducerKind) override {
    if (Step)
      std::exchange(Step, nullptr)();
  }
};

} // namespace berth
