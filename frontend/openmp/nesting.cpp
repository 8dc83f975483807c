#include "nesting.h"

namespace berth::openmp {

namespace {

// Moves over statements. Past the last token that there is, it gets `eof` and stays.
struct Skipper {
  llvm::function_ref<tok::TokenKind(size_t)> KindAt;
  size_t At;
  bool IsCutShort = false;

  bool take(tok::TokenKind Kind) {
    const bool IsThere = KindAt(At) == Kind;
    At += IsThere;
    return IsThere;
  }

  // Over a token, or over all that it opens.
  void group() {
    int Depth = 0;
    do {
      const tok::TokenKind Kind = KindAt(At);
      IsCutShort |= Kind == tok::eof;
      if (IsCutShort)
        return;
      At++;
      Depth += Kind == tok::l_paren || Kind == tok::l_square || Kind == tok::l_brace;
      Depth -= Kind == tok::r_paren || Kind == tok::r_square || Kind == tok::r_brace;
    } while (Depth > 0);
  }

  void past(tok::TokenKind Kind) {
    while (!IsCutShort && !take(Kind))
      group();
  }

  // A pragma, an attribute or a label, which belongs to the statement that follows.
  bool prefix() {
    const tok::TokenKind Kind = KindAt(At);
    if (Kind == tok::annot_pragma_openmp)
      past(tok::annot_pragma_openmp_end);
    else if (tok::isAnnotation(Kind) || (Kind == tok::l_square && KindAt(At + 1) == Kind) ||
             take(tok::kw___attribute))
      group();
    else if (Kind == tok::kw_case || Kind == tok::kw_default ||
             (Kind == tok::identifier && KindAt(At + 1) == tok::colon))
      past(tok::colon);
    else
      return false;
    return !IsCutShort;
  }

  void statement() {
    while (prefix()) {
    }
    if (take(tok::kw_if)) {
      take(tok::kw_constexpr), take(tok::exclaim);
      group(), statement();
      if (take(tok::kw_else))
        statement();
    } else if (take(tok::kw_for) || take(tok::kw_while) || take(tok::kw_switch)) {
      group(), statement();
    } else if (take(tok::kw_do)) {
      statement(), past(tok::semi);
    } else if (take(tok::kw_try)) {
      for (group(); take(tok::kw_catch); group())
        group();
    } else if (KindAt(At) == tok::l_brace) {
      group();
    } else {
      past(tok::semi);
    }
  }
};

// As in `[[omp::sequence(directive(parallel), directive(for))]]`.
SmallVector<Clauses, 0> directivesOf(Run Attribute) {
  SmallVector<Clauses, 0> Found;
  Attribute = Attribute.drop_until([](const Token &Next) { return nameOf(Next) == "omp"; });
  for (; !Attribute.empty(); Attribute = Attribute.drop_front())
    if (const size_t Length = lengthOfGroup(Attribute.drop_front());
        Length > 0 && nameOf(Attribute.front()) == "directive")
      Found.push_back(Clauses::read(Attribute.slice(2, Length - 2)));
  return Found;
}

} // namespace

void Nesting::open(ArrayRef<Clauses> Variants) {
  const auto matters = [](const Clauses &Directive) {
    return Directive.startsWith({"dispatch", "distribute", "for", "masked", "master", "parallel",
                                 "sections", "simd", "taskloop", "teams"}) ||
           Directive.isTargetRegion();
  };
  if (llvm::any_of(Variants, matters))
    Open.push_back({Kinds.size(), Depth, SmallVector<Clauses, 1>(Variants)});
}

SmallVector<Clauses, 0> Nesting::record(const Token &Next) {
  Names.record(Next);
  Depth += Next.is(tok::l_brace), Depth -= Next.is(tok::r_brace) && Depth > 0;
  while (!Open.empty() && Open.back().Depth > Depth)
    Open.pop_back();
  Open.empty() ? Kinds.clear() : Kinds.push_back(Next.getKind());

  const bool StartsAttribute = Last == tok::l_square && Next.is(tok::l_square);
  Last = Next.getKind();
  if (Pending.empty() && !StartsAttribute && Next.isNot(tok::annot_pragma_openmp))
    return {};
  Pending.push_back(Next);
  SmallVector<Clauses, 0> OfAttribute;
  if (Next.is(tok::annot_pragma_openmp_end))
    open(Clauses::read(Run(Pending).drop_front().drop_back()));
  else if (Next.is(tok::r_square) && lengthOfGroup(Run(Pending).drop_back()) > 0)
    OfAttribute = directivesOf(Pending);
  else
    return {};
  for (const Clauses &Directive : OfAttribute)
    open(Directive);
  Pending.clear();
  return OfAttribute;
}

SmallVector<ArrayRef<Clauses>> Nesting::around() {
  const auto kindAt = [&](size_t At) { return At < Kinds.size() ? Kinds[At] : tok::eof; };
  llvm::erase_if(Open, [&](const Construct &Outer) {
    Skipper Reader{kindAt, Outer.Start};
    return Reader.statement(), !Reader.IsCutShort;
  });
  SmallVector<ArrayRef<Clauses>> All;
  for (const Construct &Outer : Open)
    All.push_back(Outer.Variants);
  return All;
}

bool Nesting::isInTarget() {
  return llvm::any_of(around(), [](ArrayRef<Clauses> Variants) {
    return llvm::any_of(Variants, std::mem_fn(&Clauses::isTargetRegion));
  });
}

std::pair<Tokens, Tokens> Nesting::readStatement(Preprocessor &PP, ArrayRef<Clauses> Variants) {
  // The parser will get these tokens again. Meanwhile a directive among them needs its context.
  const Nesting Before = *this;
  open(Variants);
  Names.clear();
  Tokens All;
  const auto kindAt = [&](size_t At) {
    while (At >= All.size() && (All.empty() || All.back().isNot(tok::eof))) {
      Token Next;
      PP.Lex(Next), record(Next), All.push_back(Next);
    }
    return All[std::min(At, All.size() - 1)].getKind();
  };
  Skipper Reader{kindAt, 0};
  Reader.statement();
  *this = Before;
  return {Tokens(Run(All).take_front(Reader.At)), Tokens(Run(All).drop_front(Reader.At))};
}

} // namespace berth::openmp
