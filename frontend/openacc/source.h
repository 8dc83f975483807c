// The tokens of a file after preprocessing, and changes to them.
//
// A *place* is the number of a token, where a whole directive counts as one. Both parses of a file
// see the same tokens, so a change that one of them plans can be made in the other.
#pragma once
#include "remarks.h"

namespace berth {

// In the text of an edit, these stand around an OpenMP directive.
constexpr StringRef OpenMP = "__berth_omp", EndOfOpenMP = "__berth_end";

// A directive's own tokens are always dropped.
struct Edit {
  string Before, Instead, After;

  bool operator==(const Edit &) const = default;
};

using Edits = std::map<unsigned, Edit>;

// What the first parse leaves for the second.
struct Plan {
  std::vector<tok::TokenKind> Kinds;
  // The place of each directive.
  std::vector<unsigned> Directives;
  // For each directive that is in no other, the last place that it changes.
  std::map<unsigned, unsigned> Ends;
  Edits Changes;
  std::set<Remark> Remarks;
  // All the text that stands for compute constructs.
  string Kernels;
};

class Source {
  Preprocessor &PP;
  std::vector<Token> Tokens;
  std::vector<unsigned> Places;
  llvm::DenseMap<SourceLocation, unsigned> Numbers;
  bool IsInDirective = false;
  // By directive, to compare the instances of a template.
  std::map<unsigned, Edits> Finished;
  std::set<unsigned> Claimed;
  Edits Open;

  optional<unsigned> numberOf(SourceLocation At) const;
  SourceLocation locationOf(unsigned Place) const;

public:
  Plan Result;
  // The host's compilation remarks on constructs, and the device's on routines.
  bool KeepsRemarks = true;

  explicit Source(Preprocessor &PP) : PP(PP) {}
  void record(const Token &Seen);

  unsigned placeOf(SourceLocation At) const;
  unsigned first(const Stmt *Of) const { return placeOf(Of->getBeginLoc()); }
  // With its semicolon.
  unsigned last(const Stmt *Of) const;
  string text(const Stmt *Of) const;
  string line(SourceLocation At) const;
  // A name for a new variable, which no other directive's has.
  string fresh(SourceLocation At, StringRef Role) const;

  // What is inside is changed first.
  void wrap(unsigned First, unsigned Last, const string &Before, const string &After = "");
  void wrap(const Stmt *Whole, const string &Before, const string &After = "");
  void replace(SourceLocation At, const string &Text) { Open[placeOf(At)].Instead = Text; }
  void claim(SourceLocation Directive) { Claimed.insert(placeOf(Directive)); }
  // Ends the changes for a directive that is in no other.
  void finish(SourceLocation Directive);
  void refuseUnclaimed() const;

  void error(SourceLocation At, const string &Message) const;
  void remark(SourceLocation At, bool IsMissed, StringRef Id, const string &Text);
};

string quoted(StringRef Text);
string openMP(const string &Directive);

} // namespace berth
