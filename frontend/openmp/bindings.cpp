#include "bindings.h"
#include "llvm/ADT/StringSet.h"

namespace berth::openmp {

void Bindings::record(const Token &Next) {
  if (Next.is(tok::l_brace))
    Parentheses.push_back(0);
  else if (Next.is(tok::r_brace) && Parentheses.size() > 1)
    Parentheses.pop_back();
  size_t &Open = Parentheses.back();
  Open += Next.is(tok::l_paren), Open -= Next.is(tok::r_paren) && Open > 0;
  if (Next.isOneOf(tok::r_brace, tok::semi))
    llvm::erase_if(InScope, [&](const Binding &Known) {
      return Known.Braces > Parentheses.size() ||
             (Known.IsOfStatement && Known.Braces == Parentheses.size() && Open == 0);
    });

  if (Next.is(tok::kw_auto))
    Place = AfterAuto;
  else if (Place == AfterAuto && Next.is(tok::l_square))
    Place = InList;
  else if (Place == InList && Next.is(tok::identifier))
    InScope.push_back({Next, Parentheses.size(), Open > 0});
  else if (Place == InList ? Next.isNot(tok::comma)
                           : !Next.isOneOf(tok::amp, tok::ampamp, tok::kw_const, tok::kw_volatile))
    Place = Outside;
}

Tokens Bindings::withReferences(const Writer &Write, Run Code) const {
  llvm::StringSet<> Named;
  for (size_t At = 1; At < Code.size(); At++)
    if (!Code[At - 1].isOneOf(tok::period, tok::arrow, tok::coloncolon))
      Named.insert(nameOf(Code[At]));
  Tokens All(Code);
  for (const Binding &Known : InScope)
    if (Named.erase(nameOf(Known.Name)))
      All = Write("{ auto &__berth_binding = __0; { auto &__0 = __berth_binding; __1 } }",
                  {Write.quiet(Known.Name), All});
  return All;
}

} // namespace berth::openmp
