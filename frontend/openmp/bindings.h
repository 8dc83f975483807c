// The structured bindings that are in scope, by the tokens so far. Clang lets no construct use one.
#pragma once
#include "syntax.h"

namespace berth::openmp {

class Bindings {
  struct Binding {
    Token Name;
    size_t Braces;
    // It is declared within the parentheses of `for` or `if`, and ends with their statement.
    bool IsOfStatement;
    // It is a variable that hides a binding.
    bool IsPlain;
  };

  // An `else` would bring back those that the last token ended.
  SmallVector<Binding, 0> InScope, Ended;
  Token Before{}, Last{};
  // For each open brace and for the file, the parentheses that are open within it.
  SmallVector<size_t> Parentheses{0};
  enum { Outside, AfterAuto, InList } Place = Outside;

public:
  void record(const Token &Next);
  bool empty() const { return InScope.empty(); }
  void clear() { InScope.clear(), Ended.clear(); }
  // The code in a block that has references in the place of those that it names.
  Tokens withReferences(const Writer &Write, Run Code) const;
};

} // namespace berth::openmp
