// OpenMP's directives as tokens, with their macros expanded: reading them, and writing others.
#pragma once
#include "pragmas.h"

namespace berth::openmp {

using Run = ArrayRef<Token>;

// Empty for anything but an identifier or a keyword.
StringRef nameOf(const Token &Word);
// One past the bracket that closes the one at the front, or 0 if none does.
size_t lengthOfGroup(Run All);
// At each such token that is in no brackets, and is not the colon of a `?` or the comma of a
// template's arguments.
SmallVector<Run> split(Run All, tok::TokenKind Separator);
// The value of an expression that has only numbers and the common operators.
std::optional<int64_t> constantOf(const Preprocessor &PP, Run Expression);

// A word with what follows it in parentheses: a clause, a modifier, or part of a directive's name.
struct Clause {
  Token Word;
  bool HasArguments = false;
  Tokens Arguments;

  StringRef name() const { return nameOf(Word); }
  // What comes before the first colon of its arguments, and what after. There may be no colon.
  std::pair<Run, Run> halves() const;
};

struct Clauses : SmallVector<Clause, 0> {
  // None if the tokens have another form, which is then Clang's to refuse.
  static Clauses read(Run All);

  bool has(StringRef Name) const;
  // The first one's name is among these.
  bool startsWith(ArrayRef<StringRef> Names) const;
  bool isDataDirective() const;
  // It starts with `target`, and has a region that runs on a device.
  bool isTargetRegion() const { return startsWith({"target"}) && !isDataDirective(); }
  // It may stand outside a function, and does nothing when the program runs.
  bool isDeclarative() const;
  bool hasStatement() const;
  Clauses without(ArrayRef<StringRef> Names) const;
  Tokens tokens(bool HasCommas) const;
};

// Makes tokens and errors at the line of one directive. Clang warns of none of these tokens.
struct Writer {
  Preprocessor &PP;
  SourceLocation At;
  mutable SourceLocation Quiet{};

  // In the text, `__0` to `__9` stand for the parts, and `__omp` and `__end` are around a
  // directive.
  Tokens operator()(const Twine &Text, ArrayRef<Run> Parts = {}) const;
  // The place of its tokens. The first call must come before the preprocessor reads on.
  SourceLocation quietPlace() const;
  // The program's tokens, moved to that place.
  Tokens quiet(Run All) const;
  Tokens literal(StringRef Text) const;
  std::string spelling(Run All) const;
  // `file:line`.
  std::string line() const;
  void error(const Twine &Message) const;
};

} // namespace berth::openmp
