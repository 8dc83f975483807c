// Clauses whose items are known only at run time: those with an `iterator`, which Clang ignores,
// and sections with gaps in a `target update`, for which it computes wrong addresses.
//
// Loops before the directive gather the items into a list, and the directive gets a marker for it.
// Each item passes through a construct of its own, so Clang still finds its size and its mapper.
// `runtime/api/src/lists.rs` has the other half. For `target update to(a[1:n:2])`, in short:
//
//     for (i = 0; i < n; i++)
//       #pragma omp target update to(a[1 + 2 * i], (&list)[0:GATHER])
//     #pragma omp target update to(list[0:USE])
//
// Clang refuses to update a `static` or a hidden variable, so such an item goes the same way.
//
// In a target region, Clang must also know that a variable is mapped, or it may make a private
// copy. So there, an item that names no iterator stays in an ordinary clause.
#include "lowering.h"

namespace berth::openmp {

namespace {

constexpr llvm::StringLiteral Gather = "0x7fffffffffffbe01", Use = "0x7fffffffffffbe02",
                              UseTwice = "0x7fffffffffffbe03";

// One section of an item, with what lies between it and the next, or the item's end.
struct Dimension {
  Run Low, Length, Stride, Rest;
};

// An item, cut at its sections.
struct Sections {
  Run Base;
  SmallVector<Dimension> Dimensions;

  bool mayHaveGaps() const {
    return Dimensions.size() > 1 || llvm::any_of(Dimensions, [](const Dimension &Section) {
             return !Section.Stride.empty() || !Section.Rest.empty();
           });
  }
};

// In `a[1::2]` the two colons are one token.
Tokens withColonsApart(const Writer &Write, Run Item) {
  Tokens All;
  for (const auto &[Index, Next] : llvm::enumerate(Item)) {
    const auto isNumber = [&](size_t At) {
      return At < Item.size() && Item[At].is(tok::numeric_constant);
    };
    const bool IsPair = Next.is(tok::coloncolon) && (!Write.PP.getLangOpts().CPlusPlus ||
                                                     isNumber(Index - 1) || isNumber(Index + 1));
    IsPair ? All.append(Write(": :")) : All.push_back(Next);
  }
  return All;
}

Run withoutParentheses(Run Item) {
  while (!Item.empty() && Item.front().is(tok::l_paren) && lengthOfGroup(Item) == Item.size())
    Item = Item.drop_front().drop_back();
  return Item;
}

// `([n][m])p` becomes an array of that type, also at the start of a longer item.
Tokens withoutShaping(const Writer &Write, Run Item) {
  Item = withoutParentheses(Item);
  const size_t Length = lengthOfGroup(Item);
  if (Length < 3 || Item[0].isNot(tok::l_paren))
    return Tokens(Item);
  const Run First = Item.slice(1, Length - 2), Rest = Item.drop_front(Length);
  if (First[0].isNot(tok::l_square))
    return Write("(__0) __1", {withoutShaping(Write, First), Rest});
  // In C++, a bracket after the `typeof` of an expression would be a call.
  return Write("(*(__typeof__(__typeof__(*(__1))) (*) __0)(__1))", {First, Rest});
}

Sections sectionsOf(Run Item) {
  Item = withoutParentheses(Item);
  Sections Found;
  size_t Start = 0;
  const auto endPart = [&](size_t End) {
    (Found.Dimensions.empty() ? Found.Base : Found.Dimensions.back().Rest) =
        Item.slice(Start, End - Start);
  };
  for (size_t At = 0, Length = 0; At < Item.size(); At += Length) {
    Length = std::max<size_t>(lengthOfGroup(Item.drop_front(At)), 1);
    if (Item[At].isNot(tok::l_square) || Length < 2)
      continue;
    const auto Bounds = split(Item.slice(At + 1, Length - 2), tok::colon);
    if (Bounds.size() != 2 && Bounds.size() != 3)
      continue;
    endPart(At), Start = At + Length;
    Found.Dimensions.push_back({Bounds[0], Bounds[1], Bounds.size() > 2 ? Bounds[2] : Run(), {}});
  }
  return endPart(Item.size()), Found;
}

// An iterator is `[type] name = begin : end [: step]`. This is what comes before its `=`.
Run declaredBy(Run Iterator) { return split(Iterator, tok::equal).front(); }

// A `map`, `to` or `from` clause.
struct Motion {
  Clauses Modifiers;
  SmallVector<Run> Items;

  explicit Motion(const Clause &Part)
      : Modifiers(Clauses::read(Part.halves().first)),
        Items(split(Part.halves().second, tok::comma)) {}

  SmallVector<Run> iterators() const {
    SmallVector<Run> All;
    for (const Clause &Modifier : Modifiers)
      if (Modifier.name() == "iterator")
        All.append(split(Modifier.Arguments, tok::comma));
    return All;
  }

  bool namesIterator(Run Item) const {
    return llvm::any_of(iterators(), [&](Run Iterator) {
      const Run Declared = declaredBy(Iterator);
      return Declared.empty() || llvm::any_of(Item, [&](const Token &Word) {
               return nameOf(Word) == nameOf(Declared.back());
             });
    });
  }

  // What the first subscript with an iterator applies to. It may be empty.
  Run iteratedArray(Run Item) const {
    Item = withoutParentheses(Item);
    for (size_t At = 0, Length = 0; At < Item.size(); At += Length) {
      Length = std::max<size_t>(lengthOfGroup(Item.drop_front(At)), 1);
      if (namesIterator(Item.slice(At, Length)))
        return Item[At].is(tok::l_square) && Item[0].isNot(tok::star) ? Item.take_front(At) : Run();
    }
    return {};
  }
};

class Lists {
  const Writer &Write;
  const File &In;
  const Clauses &Directive;
  llvm::function_ref<Lowered(const Clauses &)> Finish;
  Tokens Declarations, Loops;
  // What the gathered items of a `map` clause are elements of.
  SmallVector<Run> IteratedArrays;
  unsigned Count = 0;

  Tokens variable(StringRef Stem, size_t Number) const {
    return Write("__berth_" + Stem + Twine(Number));
  }

  Tokens orElse(Run Written, StringRef Default) const {
    return Written.empty() ? Write(Default) : Write("(long)(__0)", {Written});
  }

  // The colon is left out with the last modifier.
  Tokens prefixOf(const Clauses &Modifiers) const {
    return Modifiers.empty() ? Tokens() : Write("__0 :", {Modifiers.tokens(true)});
  }

  Clause clauseOf(const Token &Word, const Clauses &Modifiers, ArrayRef<Run> Items) const {
    Tokens Arguments = prefixOf(Modifiers);
    for (const Run &Item : Items)
      Arguments.append(Write(&Item == Items.begin() ? "__0" : ", __0", {Item}));
    return {Word, true, Arguments};
  }

  Tokens isArray(Run Expression) const {
    return Write(Write.PP.getLangOpts().CPlusPlus
                     ? "__is_array(__typeof__(__0))"
                     : "!__builtin_types_compatible_p(__typeof__(__0), __typeof__(&__0[0]))",
                 {Expression});
  }

  Tokens overIterators(const Motion &Part, Tokens Body) const {
    size_t Number = 0;
    for (const auto Iterators = Part.iterators(); const Run Written : llvm::reverse(Iterators)) {
      const Tokens Iterator = Write.quiet(Written);
      const Run Declared = declaredBy(Iterator);
      const auto Range = split(Run(Iterator).drop_front(Declared.size()), tok::colon);
      if (Declared.empty() || Range.size() < 2 || Range.size() > 3)
        return Write.error("expected an iterator of the form 'name = begin : end'"), Body;
      const Tokens Type = Declared.size() > 1 ? Tokens(Declared.drop_back()) : Write("int");
      const Tokens Step = orElse(Range.size() > 2 ? Range[2] : Run(), "1");
      const auto own = [&](StringRef Stem) { return variable(Stem, Number); };
      const Tokens Bounds = Write(
          "__typeof__(__0) __1 = (__0)(__4), __2 = (__0)(__5); const long __3 = __6;",
          {Type, own("begin"), own("end"), own("step"), Range[0].drop_front(), Range[1], Step});
      const Tokens Span = Write("(__2 > 0 ? __0 < __1 : __2 < 0 && __1 < __0) ? __builtin_labs("
                                "(long)(__2 > 0 ? __1 - __0 : __0 - __1)) : 0",
                                {own("begin"), own("end"), own("step")});
      Body = Write(
          "{ __0 long __1; for (__1 = 0; __builtin_labs(__1) < (__2); __1 += __3) { __4 "
          "__5 = (__4)(__6 + __1); __7 } }",
          {Bounds, own("by"), Span, own("step"), Type, Declared.take_back(), own("begin"), Body});
      Number++;
    }
    return Body;
  }

  // A clause whose iterators have no values has no effect, even on an item that names none.
  Tokens hasValues(const Motion &Part) const {
    return Write("({ int __berth_any = 0; __0 __berth_any; })",
                 {overIterators(Part, Write("__berth_any = 1;"))});
  }

  // The item up to a section, at the indices that the loops around have reached.
  Tokens arrayOf(const Sections &Item, size_t Level) const {
    Tokens Array(Item.Base);
    for (size_t Outer = 0; Outer < Level; Outer++)
      Array = Write("__0[__1 + __2 * __3] __4",
                    {Array, variable("low", Outer), variable("index", Outer),
                     variable("stride", Outer), Item.Dimensions[Outer].Rest});
    return Array;
  }

  // Whether neighbours at this level have no gap between them, since all that follows is whole.
  Tokens isDense(const Sections &Item, size_t Level) const {
    Tokens Condition = Write("__0 == 1", {variable("stride", Level)});
    Tokens Array = arrayOf(Item, Level);
    for (size_t Inner = Level; Inner < Item.Dimensions.size(); Inner++) {
      const Dimension &Section = Item.Dimensions[Inner];
      if (!Section.Rest.empty())
        return Write("0");
      if (Inner > Level)
        Condition = Write("__0 & __1 & (__2 == 1) & (__3 == 0) & (__4 == __5)",
                          {Write("(__0)", {Condition}), isArray(Array), orElse(Section.Stride, "1"),
                           orElse(Section.Low, "0"), lengthOf(Section, Array), extentOf(Array)});
      Array = Write("__0[0]", {Array});
    }
    return Condition;
  }

  Tokens extentOf(Run Array) const {
    return Write("((long)sizeof(__typeof__(__0)) / (long)(sizeof(__typeof__(__0[0])) ?: 1))",
                 {Array});
  }

  Tokens lengthOf(const Dimension &Section, Run Array) const {
    if (!Section.Length.empty())
      return Write("(long)(__0)", {Section.Length});
    return Write(
        "({ _Static_assert(__0, \"a section of a pointer needs a length\"); "
        "(__1 - __2 + __3 - 1) / __3; })",
        {isArray(Array), extentOf(Array), orElse(Section.Low, "0"), orElse(Section.Stride, "1")});
  }

  // Gathers each run of elements that has no gap.
  Tokens overSections(const Sections &Item, const Clauses &Mapper, Run Marker) const {
    const size_t Levels = Item.Dimensions.size();
    Tokens Length = Write("1");
    for (size_t Level = 0; Level < Levels; Level++)
      Length.append(Write("* __0", {variable("run", Level)}));
    Tokens Body = Write("{ __auto_type __berth_first = __builtin_addressof(__0); "
                        "__omp target update to(__1 __berth_first[0 : __2]) to(__3) __end }",
                        {arrayOf(Item, Levels), prefixOf(Mapper), Length, Marker});
    for (size_t Level = Levels; Level-- > 0;) {
      const Dimension &Section = Item.Dimensions[Level];
      Body = Write("{ const long __0 = __5, __1 = __6, __2 = __7, __3 = (__8) ? __2 : 1; long __4; "
                   "for (__4 = 0; __4 < __2; __4 += __3) __9 }",
                   {variable("low", Level), variable("stride", Level), variable("length", Level),
                    variable("run", Level), variable("index", Level), orElse(Section.Low, "0"),
                    orElse(Section.Stride, "1"), lengthOf(Section, arrayOf(Item, Level)),
                    isDense(Item, Level), Body});
    }
    return Body;
  }

  // Returns the marker for a new list, which `Fill` gathers given the marker for that.
  Tokens addList(Run Item, llvm::function_ref<Tokens(Run)> Fill) {
    const Tokens List = variable("list", Count), Into = variable("into", Count),
                 Items = variable("items", Count++);
    Declarations.append(
        Write("const char *__0[2] = {0, __3}, *__1 = (const char *)__0; "
              "char *__2 = 0;",
              {List, Into, Items, Write.literal(';' + Write.spelling(Item) + ';')}));
    Loops.append(Write("__0 __builtin_memcpy(&__1, __2, sizeof __1);",
                       {Fill(Write("__0[0 : " + Gather + "]", {Into})), Items, List}));
    const bool IsRegion = Directive.isDataDirective() && Directive.hasStatement();
    return Write("__0[0 : " + (IsRegion ? UseTwice : Use) + "]", {Items});
  }

  // Clang minds only the variable that is updated, and not one in a subscript.
  bool namesUnexported(Run Item) const {
    for (; !Item.empty();
         Item = Item.drop_front(Item[0].is(tok::l_square) ? std::max<size_t>(lengthOfGroup(Item), 1)
                                                          : 1))
      if (In.IsUnexported(nameOf(Item[0])))
        return true;
    return false;
  }

  // Gathers one item, at the values that the iterators have reached.
  Tokens gather(const Clause &Part, Run Written, Run Marker) const {
    Clauses Mapper = Motion(Part).Modifiers;
    llvm::erase_if(Mapper, [](const Clause &Modifier) { return Modifier.name() != "mapper"; });
    const Tokens Item = Write.quiet(Written);
    if (Part.name() != "map")
      return overSections(sectionsOf(withoutShaping(Write, withColonsApart(Write, Item))), Mapper,
                          Marker);
    return Write("{ __omp target enter data map(__0 to : __1) map(to : __2) __end }",
                 {Mapper.empty() ? Tokens() : Write("__0,", {Mapper.tokens(true)}), Item, Marker});
  }

  bool needsList(const Clause &Part, const Motion &Read, Run Written) const {
    if (const bool Iterates = Read.Modifiers.has("iterator"); Iterates || Part.name() == "map")
      return Iterates;
    const Tokens Item = withColonsApart(Write, Written);
    const Sections Cut = sectionsOf(Item);
    return Cut.mayHaveGaps() || namesUnexported(Cut.Base);
  }

  // Appends the clauses that stand for a `map`, `to` or `from` clause.
  void lowerClause(const Clause &Part, Clauses &Into) {
    const Motion Read(Part);
    SmallVector<Run> Kept;
    for (const Run Item : Read.Items) {
      if (!needsList(Part, Read, Item)) {
        Kept.push_back(Item);
        continue;
      }
      const Tokens Marker = addList(Item, [&](Run ToGather) {
        const Tokens Once = gather(Part, Item, ToGather);
        return Read.namesIterator(Item) ? overIterators(Read, Once)
                                        : Write("if (__0) __1", {hasValues(Read), Once});
      });
      Into.push_back(clauseOf(Part.Word, Read.Modifiers.without({"iterator", "mapper"}), {Marker}));
      IteratedArrays.push_back(Read.iteratedArray(Item));
    }
    if (Kept.size() == Read.Items.size())
      Into.push_back(Part);
    else if (!Kept.empty())
      Into.push_back(clauseOf(Part.Word, Read.Modifiers, Kept));
  }

  // Whether a `defaultmap` has one of these behaviours.
  bool defaultsTo(ArrayRef<StringRef> Behaviours) const {
    return llvm::any_of(Directive, [&](const Clause &Part) {
      return Part.name() == "defaultmap" && !Part.Arguments.empty() &&
             llvm::is_contained(Behaviours, nameOf(Part.Arguments[0]));
    });
  }

  // Keeps `defaultmap` from an array whose elements are gathered, unless a clause has it already.
  void nameArrays(Clauses &All) const {
    for (const Run Array : IteratedArrays) {
      const auto namesIt = [&](const Clause &Part) {
        return llvm::is_contained({"map", "firstprivate", "has_device_addr", "is_device_ptr"},
                                  Part.name()) &&
               llvm::any_of(Motion(Part).Items, [&](Run Item) {
                 return !Item.empty() && nameOf(Item[0]) == nameOf(Array[0]);
               });
      };
      if (Array.empty() || llvm::any_of(All, namesIt))
        continue;
      const Tokens Whole = Write.quiet(Array);
      All.append(Clauses::read(
          Write("map(to : __0[0 : __1 ? __2 : 0])", {Whole, isArray(Whole), extentOf(Whole)})));
    }
  }

  Lowered lowerOther(const Clauses &Other) const {
    const auto Result = Lists(Write, In, Other, Finish).lower();
    return Result ? *Result : Finish(Other);
  }

  // For a clause of a target region that has an iterator, and items that name none. Without those
  // items the kernel takes its variables in another way, so it is a construct of its own.
  std::optional<Lowered> separateFixedItems(size_t Index) const {
    const Clause &Part = Directive[Index];
    const Motion Read(Part);
    SmallVector<Run> Varying, Fixed;
    for (const Run Item : Read.Items)
      (Read.namesIterator(Item) ? Varying : Fixed).push_back(Item);
    if (Part.name() != "map" || !Read.Modifiers.has("iterator") || Fixed.empty())
      return std::nullopt;
    Clauses With = Directive, Without = Directive;
    Without.erase(Without.begin() + Index);
    With[Index] = clauseOf(Part.Word, Read.Modifiers.without({"iterator"}), Fixed);
    if (!Varying.empty())
      With.push_back(clauseOf(Part.Word, Read.Modifiers, Varying));
    // Such a region cannot do without the clause.
    if (defaultsTo({"none"}))
      return lowerOther(With);
    return Write("{ int __berth_applies = __0; if (__berth_applies) { __1 } else { __2 } }",
                 {hasValues(Read), lowerOther(With), lowerOther(Without)});
  }

public:
  Lists(const Writer &Write, const File &In, const Clauses &Directive,
        llvm::function_ref<Lowered(const Clauses &)> Finish)
      : Write(Write), In(In), Directive(Directive), Finish(Finish) {}

  std::optional<Lowered> lower() {
    for (size_t Index = 0; Index < Directive.size() && Directive.isTargetRegion(); Index++)
      if (auto Result = separateFixedItems(Index))
        return Result;
    Clauses Changed;
    for (const Clause &Part : Directive)
      if (Part.HasArguments && llvm::is_contained({"map", "to", "from"}, Part.name()))
        lowerClause(Part, Changed);
      else
        Changed.push_back(Part);
    if (Count == 0)
      return std::nullopt;
    if (defaultsTo({"none", "firstprivate", "private", "present"}))
      nameArrays(Changed);
    // Only a construct that runs frees its lists.
    Tokens Condition = Write("1");
    for (Clause &Part : Changed)
      if (const auto [Modifier, Value] = Part.halves();
          Part.name() == "if" && (Modifier.empty() || nameOf(Modifier[0]) == "target")) {
        Condition = Tokens(Value);
        Part.Arguments = Write("__0 __berth_if", {Run(Part.Arguments).drop_back(Value.size())});
      }
    return Write("{ const int __berth_if = (__0) ? 1 : 0; __1 if (__berth_if) { __2 } __3 }",
                 {Condition, Declarations, Loops, Finish(Changed)});
  }
};

} // namespace

std::optional<Lowered> lowerLists(const Writer &Write, const File &In, const Clauses &Directive,
                                  llvm::function_ref<Lowered(const Clauses &)> Finish) {
  return Lists(Write, In, Directive, Finish).lower();
}

} // namespace berth::openmp
