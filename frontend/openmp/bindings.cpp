#include "bindings.h"
#include "llvm/ADT/StringSet.h"

namespace berth::openmp {

namespace {

// Whether a name between these tokens is declared there.
bool declares(const Token &Before, const Token &After) {
  if (After.isOneOf(tok::equal, tok::colon, tok::l_brace) &&
      Before.isOneOf(tok::star, tok::amp, tok::ampamp, tok::greater, tok::l_square))
    return After.isNot(tok::colon) || Before.isOneOf(tok::amp, tok::ampamp);
  return Before.isOneOf(tok::identifier, tok::kw_auto, tok::kw_bool, tok::kw_char, tok::kw_const,
                        tok::kw_double, tok::kw_float, tok::kw_int, tok::kw_long, tok::kw_short,
                        tok::kw_signed, tok::kw_unsigned);
}

} // namespace

void Bindings::record(const Token &Next) {
  if (Next.is(tok::kw_else))
    llvm::copy_if(Ended, std::back_inserter(InScope), std::mem_fn(&Binding::IsOfStatement));
  Ended.clear();
  const auto isHidden = [&](const Binding &Known) { return nameOf(Known.Name) == nameOf(Last); };
  if (Last.is(tok::identifier) && llvm::any_of(InScope, isHidden) && Place == Outside &&
      declares(Before, Next))
    InScope.push_back({Last, Parentheses.size(), Parentheses.back() > 0, true});
  Before = std::exchange(Last, Next);

  if (Next.is(tok::l_brace))
    Parentheses.push_back(0);
  else if (Next.is(tok::r_brace) && Parentheses.size() > 1)
    Parentheses.pop_back();
  size_t &Open = Parentheses.back();
  Open += Next.is(tok::l_paren), Open -= Next.is(tok::r_paren) && Open > 0;
  const auto ends = [&](const Binding &Known) {
    return Known.Braces > Parentheses.size() ||
           (Known.IsOfStatement && Known.Braces == Parentheses.size() && Open == 0);
  };
  if (Next.isOneOf(tok::r_brace, tok::semi)) {
    llvm::copy_if(InScope, std::back_inserter(Ended), [&](const Binding &Known) {
      return ends(Known) && Known.Braces == Parentheses.size();
    });
    llvm::erase_if(InScope, ends);
  }

  if (Next.is(tok::kw_auto))
    Place = AfterAuto;
  else if (Place == AfterAuto && Next.is(tok::l_square))
    Place = InList;
  else if (Place == InList && Next.is(tok::identifier))
    InScope.push_back({Next, Parentheses.size(), Open > 0, false});
  else if (Place == InList ? Next.isNot(tok::comma)
                           : !Next.isOneOf(tok::amp, tok::ampamp, tok::kw_const, tok::kw_volatile))
    Place = Outside;
}

Tokens Bindings::withReferences(const Writer &Write, Run Code) const {
  // A name is left alone where the code has a variable of that name in scope.
  Bindings Within = *this;
  Within.Last.startToken();
  for (Binding &Known : Within.InScope)
    Known.IsOfStatement = false;
  llvm::StringSet<> Used;
  for (const Token &Next : Code) {
    const Token Name = Within.Last;
    const bool IsMember = Within.Before.isOneOf(tok::period, tok::arrow, tok::coloncolon);
    const auto isNamed = [&](const Binding &Known) { return nameOf(Known.Name) == nameOf(Name); };
    const bool IsUse = Name.is(tok::identifier) && !IsMember && !declares(Within.Before, Next) &&
                       llvm::none_of(ArrayRef(Within.InScope).drop_front(InScope.size()), isNamed);
    if (IsUse)
      Used.insert(nameOf(Name));
    Within.record(Next);
  }
  Tokens All(Code);
  for (const Binding &Known : llvm::reverse(InScope))
    if (Used.erase(nameOf(Known.Name)) && !Known.IsPlain)
      All = Write("{ auto &__berth_binding = __0; { auto &__0 = __berth_binding; __1 } }",
                  {Write.quiet(Known.Name), All});
  return All;
}

} // namespace berth::openmp
