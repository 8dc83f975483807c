#include "syntax.h"
#include "clang/Basic/OperatorPrecedence.h"

namespace berth::openmp {

namespace {

class Evaluator {
  using Number = std::optional<int64_t>;
  const Preprocessor &PP;

  Number operand() {
    if (Rest.empty())
      return std::nullopt;
    const Run Group = Rest.take_front(std::max<size_t>(lengthOfGroup(Rest), 1));
    const Token &First = Group.front();
    Rest = Rest.drop_front(Group.size());
    if (First.is(tok::l_paren) && Group.size() > 1)
      return constantOf(PP, Group.drop_front().drop_back());
    if (First.is(tok::exclaim)) {
      const Number Inner = operand();
      return Inner ? Number(!*Inner) : Inner;
    }
    if (First.isOneOf(tok::kw_true, tok::kw_false))
      return First.is(tok::kw_true);
    // With no suffix and no more than 31 bits it is an `int`.
    int32_t Value = 0;
    const bool IsInt =
        First.is(tok::numeric_constant) && !StringRef(PP.getSpelling(First)).getAsInteger(0, Value);
    return IsInt ? Number(Value) : std::nullopt;
  }

  static Number apply(tok::TokenKind Operator, int64_t Left, int64_t Right) {
    const std::pair<tok::TokenKind, int64_t> Results[] = {
        {tok::pipepipe, Left || Right},   {tok::ampamp, Left && Right},
        {tok::equalequal, Left == Right}, {tok::exclaimequal, Left != Right},
        {tok::less, Left < Right},        {tok::greater, Left > Right},
        {tok::lessequal, Left <= Right},  {tok::greaterequal, Left >= Right},
        {tok::plus, Left + Right},        {tok::minus, Left - Right},
        {tok::star, Left * Right}};
    for (const auto &[Kind, Result] : Results)
      if (Kind == Operator && llvm::isInt<32>(Result))
        return Result;
    return std::nullopt;
  }

public:
  Run Rest;

  Evaluator(const Preprocessor &PP, Run All) : PP(PP), Rest(All) {}

  // Of the operators that bind more tightly than `Above`.
  Number expression(prec::Level Above) {
    Number Left = operand();
    while (Left && !Rest.empty()) {
      const tok::TokenKind Operator = Rest.front().getKind();
      const prec::Level Level = getBinOpPrecedence(Operator, true, true);
      if (Level <= Above)
        break;
      Rest = Rest.drop_front();
      const Number Right = expression(Level);
      Left = Right ? apply(Operator, *Left, *Right) : Right;
    }
    return Left;
  }
};

// Neither a list item nor the start of an iterator has a comparison outside brackets.
bool closesTemplate(Run Rest) {
  int Depth = 0;
  for (; !Rest.empty() && Rest.front().isNot(tok::equal) && Depth >= 0;
       Rest = Rest.drop_front(std::max<size_t>(lengthOfGroup(Rest), 1))) {
    const Token &Next = Rest.front();
    Depth += Next.is(tok::less) - Next.is(tok::greater) - 2 * Next.is(tok::greatergreater) -
             3 * Next.is(tok::greatergreatergreater);
  }
  return Depth < 0;
}

} // namespace

StringRef nameOf(const Token &Word) {
  return !Word.isAnnotation() && Word.getIdentifierInfo() ? Word.getIdentifierInfo()->getName()
                                                          : "";
}

size_t lengthOfGroup(Run All) {
  int Depth = 0;
  for (const auto &[Index, Next] : llvm::enumerate(All)) {
    Depth += Next.isOneOf(tok::l_paren, tok::l_square, tok::l_brace);
    if (Depth == 0)
      break;
    Depth -= Next.isOneOf(tok::r_paren, tok::r_square, tok::r_brace);
    if (Depth == 0)
      return Index + 1;
  }
  return 0;
}

SmallVector<Run> split(Run All, tok::TokenKind Separator) {
  SmallVector<Run> Parts;
  size_t Start = 0, Questions = 0;
  for (size_t At = 0; At < All.size();
       At += std::max<size_t>(lengthOfGroup(All.drop_front(At)), 1)) {
    if (All[At].is(tok::question))
      Questions++;
    else if (Questions > 0)
      Questions -= All[At].is(tok::colon);
    else if (All[At].is(Separator) && !(Separator == tok::comma && closesTemplate(All.slice(At))))
      Parts.push_back(All.slice(Start, At - Start)), Start = At + 1;
  }
  Parts.push_back(All.drop_front(Start));
  return Parts;
}

std::optional<int64_t> constantOf(const Preprocessor &PP, Run Expression) {
  Evaluator Reader(PP, Expression);
  const auto Value = Reader.expression(prec::Unknown);
  return Reader.Rest.empty() ? Value : std::nullopt;
}

std::pair<Run, Run> Clause::halves() const {
  const Run All = Arguments, First = split(All, tok::colon).front();
  return First.size() == All.size() ? std::pair(Run(), All)
                                    : std::pair(First, All.drop_front(First.size() + 1));
}

Clauses Clauses::read(Run All) {
  Clauses Found;
  while (!All.empty()) {
    const Token &Word = All.front();
    All = All.drop_front();
    if (Word.is(tok::comma))
      continue;
    if (nameOf(Word).empty())
      return {};
    const size_t Length = !All.empty() && All.front().is(tok::l_paren) ? lengthOfGroup(All) : 0;
    Found.push_back({Word, Length > 0, Tokens(Length > 0 ? All.slice(1, Length - 2) : Run())});
    All = All.drop_front(Length);
  }
  return Found;
}

bool Clauses::has(StringRef Name) const {
  return llvm::any_of(*this, [&](const Clause &Part) { return Part.name() == Name; });
}

bool Clauses::startsWith(ArrayRef<StringRef> Names) const {
  return !empty() && llvm::is_contained(Names, front().name());
}

bool Clauses::isDataDirective() const {
  return startsWith({"target"}) && (has("data") || has("update"));
}

bool Clauses::isDeclarative() const {
  const auto isAtExecution = [](const Clause &Part) {
    return Part.name() == "at" && !Part.Arguments.empty() &&
           nameOf(Part.Arguments[0]) == "execution";
  };
  return startsWith({"allocate", "assumes", "begin", "declare", "end", "groupprivate", "requires",
                     "threadprivate"}) ||
         (startsWith({"error"}) && llvm::none_of(*this, isAtExecution));
}

bool Clauses::hasStatement() const {
  const bool IsAlone = startsWith({"barrier", "cancel", "cancellation", "depobj", "error", "flush",
                                   "interop", "nothing", "scan", "taskwait", "taskyield"}) ||
                       (startsWith({"ordered"}) && (has("depend") || has("doacross"))) ||
                       (isDataDirective() && (has("enter") || has("exit") || has("update")));
  return !empty() && !IsAlone && !isDeclarative();
}

Clauses Clauses::without(ArrayRef<StringRef> Names) const {
  Clauses Rest = *this;
  llvm::erase_if(Rest, [&](const Clause &Part) { return llvm::is_contained(Names, Part.name()); });
  return Rest;
}

Tokens Clauses::tokens(bool HasCommas) const {
  Tokens All;
  for (const Clause &Part : *this) {
    const auto mark = [&](tok::TokenKind Kind) {
      Token &New = All.emplace_back();
      New.startToken(), New.setKind(Kind), New.setLocation(Part.Word.getLocation());
    };
    if (HasCommas && !All.empty())
      mark(tok::comma);
    All.push_back(Part.Word);
    if (Part.HasArguments)
      mark(tok::l_paren), All.append(Part.Arguments), mark(tok::r_paren);
  }
  return All;
}

Tokens Writer::operator()(const Twine &Text, ArrayRef<Run> Parts) const {
  Tokens All;
  lex(PP, Text.str(), quietPlace(), All, [&](StringRef Word) {
    size_t Index = 0;
    if (Word == "__omp" || Word == "__end")
      All.push_back(annotation(
          Word == "__omp" ? tok::annot_pragma_openmp : tok::annot_pragma_openmp_end, At));
    else if (Word.consume_front("__") && !Word.getAsInteger(10, Index))
      llvm::append_range(All, Parts[Index]);
    else
      return false;
    return true;
  });
  return All;
}

// As a macro at the directive, whose text turns all warnings off and on again.
SourceLocation Writer::quietPlace() const {
  if (Quiet.isValid())
    return Quiet;
  Token Macro;
  Macro.startToken(), PP.CreateString("omp", Macro, At, At);
  Quiet = Macro.getLocation();
  DiagnosticsEngine &Engine = PP.getDiagnostics();
  Engine.pushMappings(Quiet);
  Engine.setSeverityForAll(diag::Flavor::WarningOrError, diag::Severity::Ignored, Quiet);
  Engine.popMappings(Quiet.getLocWithOffset(1));
  return Quiet;
}

Tokens Writer::quiet(Run All) const {
  SourceManager &Sources = PP.getSourceManager();
  Tokens Moved(All);
  for (Token &Next : Moved)
    if (!Next.isAnnotation())
      Next.setLocation(Sources.createExpansionLoc(Sources.getSpellingLoc(Next.getLocation()),
                                                  quietPlace(), quietPlace(), Next.getLength()));
  return Moved;
}

Tokens Writer::literal(StringRef Text) const { return (*this)('"' + Lexer::Stringify(Text) + '"'); }

std::string Writer::spelling(Run All) const {
  std::string Text;
  for (const Token &Next : All)
    Text += (Next.hasLeadingSpace() && !Text.empty() ? " " : "") + PP.getSpelling(Next);
  return Text;
}

std::string Writer::line() const {
  const PresumedLoc Place = PP.getSourceManager().getPresumedLoc(At);
  return (Place.getFilename() + (":" + Twine(Place.getLine()))).str();
}

void Writer::error(const Twine &Message) const {
  PP.Diag(At, PP.getDiagnostics().getCustomDiagID(DiagnosticsEngine::Error, "%0")) << Message.str();
}

} // namespace berth::openmp
