#include "source.h"
#include "syntax.h"

namespace berth {

void Source::record(const Token &Seen) {
  if (Seen.is(tok::annot_pragma_openacc))
    Result.Directives.push_back(Result.Kinds.size());
  if (!IsInDirective)
    Result.Kinds.push_back(Seen.getKind());
  Numbers.try_emplace(Seen.getLocation(), Tokens.size());
  Tokens.push_back(Seen);
  Places.push_back(Result.Kinds.size() - 1);
  if (Seen.isOneOf(tok::annot_pragma_openacc, tok::annot_pragma_openacc_end))
    IsInDirective = Seen.is(tok::annot_pragma_openacc);
}

// The parser cuts a `>>` in two, and gives the halves locations of their own.
optional<unsigned> Source::numberOf(SourceLocation At) const {
  const SourceLocation Whole =
      At.isMacroID() ? PP.getSourceManager().getImmediateExpansionRange(At).getBegin() : At;
  for (const SourceLocation One : {At, Whole, Whole.getLocWithOffset(-1)})
    if (const auto Found = Numbers.find(One); Found != Numbers.end())
      return Found->second;
  error(At,
        "Berth cannot find this code among the file's tokens; OpenACC directives do not work in "
        "a precompiled header or a module");
  return std::nullopt;
}

SourceLocation Source::locationOf(unsigned Place) const {
  return Tokens[llvm::lower_bound(Places, Place) - Places.begin()].getLocation();
}

unsigned Source::placeOf(SourceLocation At) const { return Places[numberOf(At).value_or(0)]; }

unsigned Source::last(const Stmt *Of) const {
  Of = lastStatement(Of);
  if (isa<OpenACCConstructStmt>(Of))
    return first(Of);
  const unsigned End = placeOf(Of->getEndLoc());
  const bool HasEnded = isa<CompoundStmt, NullStmt, DeclStmt, CXXTryStmt>(Of);
  return End + (!HasEnded && Result.Kinds[End + 1] == tok::semi);
}

string Source::text(const Stmt *Of) const {
  string Text;
  const unsigned End = numberOf(Of->getEndLoc()).value_or(0);
  for (unsigned Number = numberOf(Of->getBeginLoc()).value_or(1); Number <= End; Number++) {
    const Token &One = Tokens[Number];
    const string Word = One.isAnnotation() ? "" : PP.getSpelling(One);
    const auto isTight = [](char Sign) { return StringRef("()[],").contains(Sign); };
    const bool IsMember =
        One.isOneOf(tok::period, tok::arrow, tok::colon) ||
        (Number && Tokens[Number - 1].isOneOf(tok::period, tok::arrow, tok::colon));
    if (!Text.empty() && !Word.empty() && !isTight(Text.back()) && !isTight(Word[0]) &&
        (!IsMember || Word == "::"))
      Text += ' ';
    Text += Word;
  }
  return Text;
}

string Source::line(SourceLocation At) const {
  const PresumedLoc Line = PP.getSourceManager().getPresumedLoc(At);
  return worded("{0}:{1}", Line.getFilename(), Line.getLine());
}

string Source::fresh(SourceLocation At, StringRef Role) const {
  // The host's compilation and the device's differ in what comes before the directive.
  const unsigned Number = numberOf(At).value_or(0);
  const auto Next = llvm::upper_bound(Result.Directives, Places[Number]);
  const unsigned Start = llvm::lower_bound(Places, Next[-1]) - Places.begin();
  return worded("__berth_{0}_{1}_{2}", Role, Next - Result.Directives.begin(), Number - Start);
}

void Source::wrap(unsigned First, unsigned Last, const string &Before, const string &After) {
  Open[First].Before.insert(0, Before + ' ');
  Open[Last].After += After + ' ';
}

void Source::wrap(const Stmt *Whole, const string &Before, const string &After) {
  wrap(first(Whole), After.empty() ? first(Whole) : last(Whole), Before, After);
}

void Source::finish(SourceLocation Directive) {
  const unsigned Place = placeOf(Directive);
  const auto [Earlier, IsNew] = Finished.try_emplace(Place, Open);
  if (IsNew && !Open.empty()) {
    Result.Ends[Place] = Open.rbegin()->first;
    string Text;
    for (const auto &[Where, Change] : Open) {
      Text += Change.Before + Change.After;
      Edit &All = Result.Changes[Where];
      All = {Change.Before + All.Before, Change.Instead.empty() ? All.Instead : Change.Instead,
             All.After + Change.After};
    }
    Result.Kernels += StringRef(Text).contains(OpenMP.str() + " target") ? Text : "";
  } else if (Earlier->second != Open) {
    error(Directive,
          "this directive would need different code in two instances of its template; "
          "give its loops 'independent' or 'seq' and its data clauses, or specialise it");
  }
  Open.clear();
}

void Source::refuseUnclaimed() const {
  for (const unsigned Place : Result.Directives)
    if (!Claimed.contains(Place))
      error(locationOf(Place), "Berth does not support an OpenACC directive here");
}

void Source::error(SourceLocation At, const string &Message) const {
  PP.Diag(At, PP.getDiagnostics().getCustomDiagID(DiagnosticsEngine::Error, "%0")) << Message;
}

void Source::remark(SourceLocation At, bool IsMissed, StringRef Id, const string &Text) {
  if (KeepsRemarks)
    Result.Remarks.insert({placeOf(At), IsMissed, Text, Id.str()});
}

string quoted(StringRef Text) {
  string Literal;
  llvm::raw_string_ostream(Literal).write_escaped(Text);
  return '"' + Literal + '"';
}

string openMP(const string &Directive) {
  return worded(" {0} {1} {2} ", OpenMP, Directive, EndOfOpenMP);
}

} // namespace berth
