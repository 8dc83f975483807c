// List items that start with a call, a cast or a conditional, which Clang refuses. That part gets a
// name before the directive. For `map(v.data()[0:n])`, in short:
//
//     auto &&item = v.data();
//     #pragma omp target map(item[0:n])
#include "lowering.h"
#include "llvm/ADT/Sequence.h"

namespace berth::openmp {

namespace {

bool isConditional(Run Item) {
  while (!Item.empty() && Item.front().isNot(tok::question))
    Item = Item.drop_front(std::max<size_t>(lengthOfGroup(Item), 1));
  return !Item.empty();
}

// The length of the item's start up to its last part that Clang would refuse, or 0.
size_t computedLength(Run Item) {
  if (isConditional(Item))
    return Item.size();
  size_t Computed = 0;
  for (size_t At = 0, Length = 0; At < Item.size(); At += Length) {
    Length = std::max<size_t>(lengthOfGroup(Item.drop_front(At)), 1);
    if (Item[At].isNot(tok::l_paren) || Length < 2)
      continue;
    // After `)` it may be what an array shaping applies to.
    const bool IsCall = At > 0 && Item[At - 1].isOneOf(tok::identifier, tok::greater,
                                                       tok::greatergreater, tok::r_square);
    const Run Inner = Item.slice(At + 1, Length - 2);
    const bool IsShaping = !Inner.empty() && Inner[0].is(tok::l_square);
    if (IsShaping)
      return 0;
    const size_t Type = lengthOfGroup(Inner);
    const bool IsCast = Type > 2 && Type < Inner.size() && Inner[0].is(tok::l_paren) &&
                        Inner[Type - 2].is(tok::star);
    const bool HasSection = llvm::any_of(llvm::seq(Inner.size()), [&](size_t Index) {
      const size_t Group = Inner[Index].is(tok::l_square) ? lengthOfGroup(Inner.slice(Index)) : 0;
      return Group > 1 && split(Inner.slice(Index + 1, Group - 2), tok::colon).size() > 1;
    });
    if (IsCall || (!HasSection && (IsCast || computedLength(Inner) > 0)))
      Computed = At + Length;
  }
  return Computed;
}

} // namespace

Tokens nameComputedItems(const Writer &Write, Clauses &Directive) {
  const bool IsCxx = Write.PP.getLangOpts().CPlusPlus;
  Tokens Declarations;
  unsigned Count = 0;
  const auto named = [&](Run Item) {
    const bool IsConditional = isConditional(Item);
    const Run Stars =
        Item.take_while([&](const Token &Next) { return Next.is(tok::star) && !IsConditional; });
    const Run Own = Item.drop_front(Stars.size());
    const Run Start = Own.take_front(computedLength(Own)), Rest = Own.drop_front(Start.size());
    // A value that is no pointer would be mapped as a temporary.
    const bool IsPointer =
        Rest.empty() ? !Stars.empty() : Rest.front().isOneOf(tok::l_square, tok::arrow);
    if (Start.empty() || !(IsPointer || IsCxx))
      return Tokens(Item);
    const Tokens Name = Write("__berth_item" + Twine(Count++));
    const StringRef Type = !IsCxx ? "__auto_type" : IsPointer ? "auto &&" : "auto &";
    Declarations.append(Write(Type + " __0 = (__1);", {Name, Start}));
    return Write("__0 __1 __2", {Stars, Name, Rest});
  };
  for (Clause &Part : Directive) {
    const auto [Modifiers, Items] = Part.halves();
    const bool HasItems =
        Part.HasArguments && llvm::is_contained({"map", "to", "from"}, Part.name());
    if (!HasItems || Clauses::read(Modifiers).has("iterator"))
      continue;
    const unsigned Before = Count;
    Tokens Arguments(Run(Part.Arguments).drop_back(Items.size()));
    for (const auto &[Index, Item] : llvm::enumerate(split(Items, tok::comma)))
      Arguments.append(Write(Index == 0 ? "__0" : ", __0", {named(Item)}));
    if (Count > Before)
      Part.Arguments = Arguments;
  }
  return Declarations;
}

} // namespace berth::openmp
