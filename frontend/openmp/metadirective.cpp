// Chooses a metadirective's variant (OpenMP 5.2, 7.3 and 7.4).
//
// Clang takes a condition that is not constant as false, and matches no construct and no target
// device. It also chooses apart for the host and the device, which then disagree about a kernel.
//
// Where the choice is the same for both and is known now, the variant stands for the metadirective.
// Otherwise every variant that may apply gets a copy of the statement, in a chain of `if`s. Both
// compilations see the whole chain, so they find the same kernels with the same variables.
//
// Where a condition or a score is more than plain numbers, the choice waits for the parser, which
// knows whether it is constant.
#include "lowering.h"
#include "clang/Basic/TargetInfo.h"
#include <set>

namespace berth::openmp {

namespace {

enum Side { OnHost, OnDevice };

struct Variant {
  Clauses Directive;
  // On each side, whether the selectors match that need no condition.
  std::array<bool, 2> Matches{true, true};
  // It has an `isa`, which a compilation knows only of its own side.
  bool HasUnknownSide = false;
  // What must hold at run time: the user's condition, and that of a target device.
  Tokens Condition, OfTarget;
  bool IsDependent = false;
  uint64_t Score = 1;
  // Of equal scores, the first in the source wins.
  size_t Place = SIZE_MAX;
  std::set<std::string> Traits;

  bool isCertain() const { return Matches[OnHost] && Matches[OnDevice] && !HasUnknownSide; }
  bool hasCondition() const { return !Condition.empty() || !OfTarget.empty(); }
};

// The selectors are read once to find what the parser must evaluate, and again with its answers.
struct Expressions {
  SmallVector<Tokens> Asked;
  ArrayRef<Value> Answers;

  Value valueOf(const Writer &Write, Run Expression, StringRef AsInteger) {
    if (const auto Number = constantOf(Write.PP, Expression))
      return {Number};
    Asked.push_back(Write(AsInteger, {Expression}));
    return Asked.size() <= Answers.size() ? Answers[Asked.size() - 1] : Value{1};
  }
};

// Reads the selectors of one `when` clause.
class Matcher {
  const Writer &Write;
  File &In;
  Expressions &Values;
  Variant &Into;
  // `target` is always the first. It counts on the host only if the source has it.
  SmallVector<StringRef> Constructs{"target"};
  bool IsInTarget = false, AreConstructsKnown = true;
  // Of each trait, on each side.
  SmallVector<std::array<bool, 2>> Results;
  StringRef Extension = "match_all";

  void findConstructs() {
    for (const ArrayRef<Clauses> Variants : In.Constructs.around()) {
      AreConstructsKnown &= Variants.size() == 1;
      if (Variants[0].isTargetRegion())
        Constructs.truncate(1), IsInTarget = true;
      for (const Clause &Part : Variants[0])
        if (!Part.HasArguments &&
            llvm::is_contained({"teams", "parallel", "for", "simd", "dispatch"}, Part.name()))
          Constructs.push_back(Part.name());
    }
  }

  SmallVector<std::string> propertiesOf(Run Arguments) const {
    SmallVector<std::string> Names;
    for (const Run Property : split(Arguments, tok::comma))
      Names.push_back(StringRef(Write.spelling(Property)).trim('"').str());
    return Names;
  }

  bool deviceHas(Side Which, StringRef Selector, StringRef Property) const {
    const llvm::Triple &Target = Which == OnHost ? In.Host : In.Device;
    if (Selector == "arch")
      return Property == Target.getArchName() ||
             llvm::Triple::getArchTypeForLLVMName(Property) == Target.getArch();
    if (Selector == "isa")
      return Write.PP.getTargetInfo().getTargetOpts().FeatureMap.lookup(Property);
    if (Selector == "vendor")
      return Property == "llvm";
    return Property == "any" || Property == (Which == OnHost ? "host" : "nohost") ||
           Property == (Target.isNVPTX() ? "gpu" : "cpu");
  }

  // Returns the result of each property, on each side.
  auto matchDevice(StringRef Selector, Run Arguments) {
    const StringRef Known[] = {"kind", "arch", "isa", "vendor"};
    const size_t Rank = llvm::find(Known, Selector) - Known;
    if (Rank == std::size(Known))
      Write.error("'" + Selector + "' is no selector of a device");
    Into.Score += Rank < 3 ? 1ULL << (Constructs.size() + Rank) : 0;
    SmallVector<std::array<bool, 2>> Each;
    for (const std::string &Property : propertiesOf(Arguments))
      Each.push_back(
          {deviceHas(OnHost, Selector, Property), deviceHas(OnDevice, Selector, Property)});
    return Each;
  }

  void matchConstructs(const Clauses &Selectors) {
    if (!AreConstructsKnown)
      Write.error("a 'construct' selector cannot be within a metadirective that chooses at run "
                  "time; repeat the outer condition in a 'user' selector");
    size_t End = Constructs.size();
    for (const Clause &Selector : llvm::reverse(Selectors)) {
      const auto Before = llvm::reverse(ArrayRef(Constructs).take_front(End));
      const size_t Place = Before.end() - llvm::find(Before, Selector.name());
      Results.push_back({Place > 1 || (Place == 1 && IsInTarget), Place > 0});
      if (Place > 0)
        End = Place - 1, Into.Score += 1ULL << End;
    }
  }

  void matchTargetDevice(const Clauses &Selectors) {
    Tokens Number = Write("__berth_default()");
    std::array<bool, 2> Matches{true, true};
    for (const Clause &Selector : Selectors) {
      if (Selector.name() == "device_num")
        Number = Selector.Arguments;
      else if (Selector.name() == "isa")
        Write.error("the target device's 'isa' is not known here; select on it within the region");
      else
        for (const auto &Result : matchDevice(Selector.name(), Selector.Arguments))
          Matches = {Matches[OnHost] && Result[OnHost], Matches[OnDevice] && Result[OnDevice]};
    }
    if (Matches[OnHost] == Matches[OnDevice])
      return Results.push_back(Matches);
    Into.OfTarget =
        Write("({ extern int __berth_host(void) __asm__(\"omp_get_initial_device\""
              "), __berth_default(void) __asm__(\"omp_get_default_device\"); const long "
              "__berth_number = (long)(__0); (__berth_number == -1 || __berth_number == "
              "__berth_host()) == __1; })",
              {Number, Write(Matches[OnHost] ? "1" : "0")});
  }

  void matchImplementation(StringRef Selector, Run Arguments) {
    const auto holds = [&](bool Result) { Results.push_back({Result, Result}); };
    for (const std::string &Property : propertiesOf(Arguments)) {
      if (Selector == "vendor")
        holds(Property == "llvm");
      else if (Selector == "requires")
        holds(In.Requirements.contains(Property));
      else if (Selector != "extension")
        holds(In.Requirements.contains(Selector.str() +
                                       (Property.empty() ? "" : '(' + Property + ')')));
      else if (Property == "match_any" || Property == "match_none")
        Extension = Property == "match_any" ? "match_any" : "match_none";
    }
  }

  void require(Run Condition) {
    const auto [Constant, IsDependent] = Values.valueOf(Write, Condition, "(__0) ? 1 : 0");
    if (Constant)
      return Results.push_back({*Constant != 0, *Constant != 0});
    Into.Condition = Write(Into.Condition.empty() ? "((__1) ? 1 : 0)" : "(__0 && (__1))",
                           {Into.Condition, Condition});
    Into.IsDependent |= IsDependent;
  }

  // Takes `score(...):` off the selector's arguments.
  void takeScore(Clause &Selector) {
    const auto [Modifier, Rest] = Selector.halves();
    if (Modifier.empty() || nameOf(Modifier[0]) != "score")
      return;
    const auto Score = Values.valueOf(Write, Modifier.drop_front(), "(long)__0").Constant;
    if (!Score)
      Write.error(
          "a selector's score must be a constant, and cannot depend on a template's parameter");
    Into.Score += Score.value_or(0), Selector.Arguments = Tokens(Rest);
  }

  void matchSet(StringRef Set, Clauses Selectors) {
    for (Clause &Selector : Selectors) {
      takeScore(Selector);
      for (const std::string &Property : propertiesOf(Selector.Arguments))
        Into.Traits.insert((Set + " " + Selector.name() + " " + Property).str());
    }
    if (Set == "construct")
      return matchConstructs(Selectors);
    if (Set == "target_device")
      return matchTargetDevice(Selectors);
    for (const Clause &Selector : Selectors) {
      if (Set == "device") {
        Results.append(matchDevice(Selector.name(), Selector.Arguments));
        Into.HasUnknownSide |= Selector.name() == "isa";
      } else if (Set == "implementation") {
        matchImplementation(Selector.name(), Selector.Arguments);
      } else if (Set == "user" && Selector.name() == "condition") {
        require(Selector.Arguments);
      } else {
        Write.error("'" + Selector.name() + "' is no selector of the set '" + Set + "'");
      }
    }
  }

public:
  Matcher(const Writer &Write, File &In, Expressions &Values, Variant &Into)
      : Write(Write), In(In), Values(Values), Into(Into) {}

  // Each set is `name = { selectors }`.
  void match(Run Sets) {
    findConstructs();
    for (const Run Set : split(Sets, tok::comma)) {
      const bool IsWhole = Set.size() > 4 && Set[1].is(tok::equal) && Set[2].is(tok::l_brace);
      const Clauses Selectors = IsWhole ? Clauses::read(Set.drop_front(3).drop_back()) : Clauses();
      if (Selectors.empty())
        return Write.error("expected a set of selectors, such as 'device={kind(gpu)}'");
      matchSet(nameOf(Set[0]), Selectors);
    }
    if (Extension != "match_all" && Into.hasCondition())
      Write.error("'" + Extension + "' cannot have a condition; give that a clause of its own");
    for (const Side Which : {OnHost, OnDevice}) {
      const size_t Count = llvm::count_if(Results, [&](auto &Result) { return Result[Which]; });
      Into.Matches[Which] = Extension == "match_all"   ? Count == Results.size()
                            : Extension == "match_any" ? Count > 0
                                                       : Count == 0;
    }
  }
};

// The last applies always, and is empty if there is no `otherwise`.
SmallVector<Variant, 0> variantsOf(const Writer &Write, File &In, const Clauses &Metadirective,
                                   Expressions &Values) {
  SmallVector<Variant, 0> All;
  Variant Otherwise;
  for (const Clause &Part : llvm::drop_begin(Metadirective)) {
    const bool IsWhen = Part.name() == "when";
    if (!IsWhen && Part.name() != "otherwise" && Part.name() != "default")
      Write.error("expected a 'when' or an 'otherwise' clause");
    const auto [Selectors, Written] =
        IsWhen ? Part.halves() : std::pair(Run(), Run(Part.Arguments));
    Variant &Read = IsWhen ? All.emplace_back() : Otherwise;
    Read.Directive = Clauses::read(Written);
    if (Read.Directive.empty() != Written.empty() || Read.Directive.has("metadirective"))
      Write.error("expected a directive, other than a metadirective, as the variant");
    if (Read.Directive.startsWith({"nothing"}))
      Read.Directive.clear();
    if (IsWhen)
      Read.Place = All.size(), Matcher(Write, In, Values, Read).match(Selectors);
  }
  Otherwise.Score = 0;
  All.push_back(Otherwise);
  return All;
}

// Leaves those that can be chosen, best first.
void rank(SmallVector<Variant, 0> &All) {
  llvm::erase_if(All, [](const Variant &Choice) {
    return !Choice.Matches[OnHost] && !Choice.Matches[OnDevice] && !Choice.HasUnknownSide;
  });
  for (Variant &Choice : All)
    if (llvm::any_of(All, [&](const Variant &Other) {
          return Other.Traits.size() > Choice.Traits.size() &&
                 std::ranges::includes(Other.Traits, Choice.Traits);
        }))
      Choice.Score = 0;
  std::ranges::sort(All, {}, [](auto &Choice) { return std::pair(~Choice.Score, Choice.Place); });
  const auto isLast = [](const Variant &Choice) {
    return Choice.isCertain() && !Choice.hasCondition();
  };
  All.truncate(llvm::find_if(All, isLast) - All.begin() + 1);
}

void keepSide(SmallVector<Variant, 0> &All, Side Which) {
  for (Variant &Choice : All)
    Choice.Matches.fill(Choice.Matches[Which]), Choice.HasUnknownSide = false;
}

bool anyDirective(ArrayRef<Variant> All, llvm::function_ref<bool(const Clauses &)> Holds) {
  return llvm::any_of(All, [&](const Variant &Choice) { return Holds(Choice.Directive); });
}

Side ownSide(const Writer &Write) {
  return Write.PP.getLangOpts().OpenMPIsTargetDevice ? OnDevice : OnHost;
}

// Leaves one variant, or those of a chain.
void choose(const Writer &Write, File &In, SmallVector<Variant, 0> &All) {
  const bool IsInTarget = In.Constructs.isInTarget();
  const auto isTeams = [](const Clauses &Choice) { return Choice.startsWith({"teams"}); };
  if (!IsInTarget && !anyDirective(All, std::mem_fn(&Clauses::isTargetRegion)))
    keepSide(All, ownSide(Write));
  rank(All);
  if (IsInTarget && anyDirective(All, isTeams)) {
    // Nothing may come between `target` and `teams`, and the host's code sizes the launch.
    const bool NeedsIsa = llvm::any_of(All, std::mem_fn(&Variant::HasUnknownSide));
    keepSide(All, OnDevice), rank(All);
    if (NeedsIsa || (All.size() > 1 && anyDirective(All, isTeams))) {
      Write.error("a variant with 'teams' cannot depend on an 'isa', a template's parameter or a "
                  "variable; move the 'target' into the variants");
      All.truncate(1);
    }
  }
  if (All.size() > 1 && anyDirective(All, std::mem_fn(&Clauses::isDeclarative))) {
    Write.error("a declarative variant must be chosen when compiling; make its condition constant");
    All.assign(1, Variant());
  }
  if (!anyDirective(All, [](const Clauses &Choice) { return !Choice.empty(); }))
    All.truncate(1);
}

std::pair<Tokens, Tokens> readStatement(const Writer &Write, File &In, ArrayRef<Variant> All) {
  if (!anyDirective(All, std::mem_fn(&Clauses::hasStatement)))
    return {};
  SmallVector<Clauses> Directives;
  for (const Variant &Choice : All)
    Directives.push_back(Choice.Directive);
  return Write.quietPlace(), In.Constructs.readStatement(Write.PP, Directives);
}

Tokens apply(const Writer &Write, File &In, const Variant &Choice, Run Statement) {
  const auto Around = lower(Write, In, Choice.Directive);
  return withStatement(Write, Around ? *Around : unchanged(Write, Choice.Directive), Statement);
}

// Whether the last of these variants can be chosen in an instance of a template, as a constant.
// It is empty if no condition depends on the template.
Tokens isPossible(const Writer &Write, ArrayRef<Variant> All) {
  Tokens Possible;
  for (const Variant &Choice : All) {
    const bool IsOwn = &Choice == &All.back();
    if (Choice.IsDependent && (IsOwn || (Choice.isCertain() && Choice.OfTarget.empty())))
      Possible = Write("__0 && (__builtin_constant_p(__1) ? __1 == __2 : true)",
                       {Possible.empty() ? Write("true") : Possible, Write.quiet(Choice.Condition),
                        Write(IsOwn ? "1" : "0")});
  }
  return Possible;
}

// The variable keeps Clang from leaving out a branch, whose kernels the device would still count.
// A branch that is not instantiated has none.
Tokens chain(const Writer &Write, File &In, ArrayRef<Variant> All, Run Statement) {
  if (All.size() == 1)
    return apply(Write, In, All[0], Statement);
  // Without a condition, each side runs only one copy.
  const Tokens Copy = llvm::any_of(All, std::mem_fn(&Variant::hasCondition))
                          ? forCopying(Write, Statement)
                          : Tokens(Statement);
  Tokens Choose, Branches;
  for (const auto &[Index, Choice] : llvm::enumerate(All)) {
    const Tokens Number = Write(Twine(Index));
    const bool IsLast = Index + 1 == All.size();
    Tokens Holds = Write(Choice.Matches[ownSide(Write)] ? "1" : "0");
    for (const Run Part : {Run(Choice.Condition), Run(Choice.OfTarget)})
      Holds.append(Write(Part.empty() ? "" : "&& __0", {Part}));
    Choose.append(IsLast ? Number : Write("__0 ? __1 :", {Holds, Number}));
    Tokens Branch = apply(Write, In, Choice, Copy);
    if (const Tokens Possible = isPossible(Write, All.take_front(Index + 1)); !Possible.empty())
      Branch = Write("if constexpr (__0) { __1 }", {Possible, Branch});
    Branches.append(
        Write(IsLast ? "{ __1 }" : "if (__berth_variant == __0) { __1 } else", {Number, Branch}));
  }
  return Write("{ int __berth_variant = __0; __1 }", {Choose, Branches});
}

// Leaves the choice until the parser has evaluated the expressions.
Tokens putOff(const Writer &Write, File &In, const Clauses &Directive, ArrayRef<Variant> All,
              ArrayRef<Tokens> Asked) {
  const auto Then = [Write, Here = std::make_shared<File>(In), Directive](ArrayRef<Value> Answers,
                                                                          Run Statement) {
    Expressions Values{{}, Answers};
    auto Known = variantsOf(Write, *Here, Directive, Values);
    return choose(Write, *Here, Known), chain(Write, *Here, Known, Statement);
  };
  const auto isExecutable = [](const Clauses &Choice) {
    return !Choice.empty() && !Choice.isDeclarative();
  };
  if (!anyDirective(All, isExecutable))
    return afterEvaluating(Write, Asked, std::nullopt, Then);
  const auto [Statement, After] = readStatement(Write, In, All);
  return Write("__0 __1", {afterEvaluating(Write, Asked, Statement, Then), After});
}

} // namespace

Tokens lowerMetadirective(const Writer &Write, File &In, const Clauses &Directive) {
  const DiagnosticErrorTrap Errors(Write.PP.getDiagnostics());
  Expressions Values;
  auto All = variantsOf(Write, In, Directive, Values);
  if (Errors.hasErrorOccurred() ||
      !anyDirective(All, [](const Clauses &Choice) { return !Choice.empty(); }))
    return {};
  if (!Values.Asked.empty())
    return putOff(Write, In, Directive, All, Values.Asked);
  choose(Write, In, All);
  if (All.size() > 1) {
    const auto [Statement, After] = readStatement(Write, In, All);
    return Write("__0 __1", {chain(Write, In, All, Statement), After});
  }
  const Clauses &Chosen = All.front().Directive;
  return Chosen.empty()
             ? Tokens()
             : lowerWhole(Write, In, Chosen, Write("__omp __0 __end", {Chosen.tokens(false)}));
}

} // namespace berth::openmp
