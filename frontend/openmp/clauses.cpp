// The clauses that Clang accepts and then drops. Each is corrected, or refused with a remedy.
#include "lowering.h"

namespace berth::openmp {

namespace {

bool hasModifier(const Clause &Part, StringRef Name, StringRef Modifier) {
  return Part.name() == Name && Clauses::read(Part.halves().first).has(Modifier);
}

bool isConditional(const Clause &Part) { return hasModifier(Part, "lastprivate", "conditional"); }

// `last_assignments.rs` corrects what Clang does for one team and one construct at a time.
void checkConditional(const Writer &Write, File &In, const Clauses &Directive) {
  const auto hasOne = [](ArrayRef<Clauses> Variants) {
    return llvm::any_of(Variants, [](auto &Outer) { return llvm::any_of(Outer, isConditional); });
  };
  if (LLVM_VERSION_MAJOR == 19)
    Write.error("Clang 19 misses the assignments of lastprivate(conditional:); name Clang 22 with "
                "--berth-clang= or BERTH_CLANG");
  else if (Directive.has("distribute") || Directive.has("taskloop") ||
           llvm::any_of(In.Constructs.around(), hasOne))
    Write.error("Clang cannot compile lastprivate(conditional:) on 'distribute' or 'taskloop', or "
                "within another; use a max reduction of the iteration's number");
}

// Tells whether it has changed the clause.
bool correctStrictThreads(const Writer &Write, File &In, const Clauses &Directive, Clause &Part) {
  const StringRef Message = "Clang drops the 'strict' of num_threads on a GPU; leave it out, and "
                            "check omp_get_num_threads() in the region";
  if (!In.Device.isNVPTX())
    return false;
  if (Directive.isTargetRegion() || In.Constructs.isInTarget())
    return Write.error(Message), false;
  if (!Write.PP.getLangOpts().OpenMPIsTargetDevice)
    return false;
  // This is an error only if the function turns out to be device code.
  Part.Arguments = Write("({ extern int __berth_strict(void) "
                         "__attribute__((__error__(__0))); __berth_strict(); })",
                         {Write.literal(Message)});
  return true;
}

// The variables of a combined `target` construct that are to get their last values. Clang would
// leave a scalar firstprivate to `target`.
SmallVector<Run> lastValues(const Clauses &Directive) {
  SmallVector<Run> Items;
  llvm::StringSet<> Mapped;
  for (const Clause &Part : Directive) {
    const auto [Before, After] = Part.halves();
    // `sharing.cpp` maps the counters of `loop`, where they are read.
    if (Part.name() == "lastprivate" && !Directive.has("loop")) {
      llvm::append_range(Items, split(After, tok::comma));
    } else if (Part.name() == "linear") {
      const Run List = Before.empty() ? After : Before;
      const bool HasModifier = List.size() > 3 && List[1].is(tok::l_paren);
      llvm::append_range(Items, split(HasModifier ? List.slice(2).drop_back() : List, tok::comma));
    } else if (llvm::is_contained({"map", "is_device_ptr", "has_device_addr"}, Part.name())) {
      for (const Run Item : split(After, tok::comma))
        Mapped.insert(Item.empty() ? "" : nameOf(Item.front()));
    }
  }
  llvm::erase_if(Items,
                 [&](Run Item) { return Item.empty() || Mapped.contains(nameOf(Item.front())); });
  return Items;
}

// Tells whether it has changed the directive.
bool correct(const Writer &Write, File &In, Clauses &Directive) {
  bool HasChanged = false, Waits = false;
  for (Clause &Part : Directive) {
    if (isConditional(Part)) {
      checkConditional(Write, In, Directive);
    } else if (hasModifier(Part, "num_threads", "strict")) {
      HasChanged |= correctStrictThreads(Write, In, Directive, Part);
    } else if (LLVM_VERSION_MAJOR == 19 && hasModifier(Part, "grainsize", "strict")) {
      // `versions.cpp` takes the bit out again.
      Part.Arguments = Write("(long)(__0) | 1L << 62", {Part.halves().second}), HasChanged = true;
    } else if (Part.name() == "nowait" && Part.HasArguments) {
      const auto Value = constantOf(Write.PP, Part.Arguments);
      Waits = Value == 0;
      if (!Value)
        Write.error("Clang ignores the argument of 'nowait'; choose between two directives with a "
                    "metadirective");
    } else if ((hasModifier(Part, "map", "self") || Part.name() == "self_maps") &&
               !In.Requirements.contains("unified_shared_memory")) {
      Write.error("Clang ignores a self map; put 'requires unified_shared_memory' first");
    } else if (Directive.startsWith({"declare"}) && hasModifier(Part, "map", "iterator")) {
      Write.error("Clang ignores an iterator in a mapper; put it in the map clause of the "
                  "construct, or give the elements a mapper of their own");
    }
  }
  if (Directive.startsWith({"groupprivate"}))
    Write.error("Clang ignores 'groupprivate'; declare the variable within the 'teams' region");
  if (Directive.isTargetRegion() && Write.PP.getLangOpts().OpenMP >= 50) {
    Tokens Maps;
    for (const Run Item : lastValues(Directive))
      Maps.append(Write("map(tofrom: __0)", {Item}));
    Directive.append(Clauses::read(Maps));
    HasChanged |= !Maps.empty();
  }
  if (Waits)
    Directive = Directive.without({"nowait"});
  return HasChanged || Waits;
}

// The counters that a `loop` construct's loops assign, and do not declare. It keeps what it reads.
Tokens readCounters(Preprocessor &PP, const Clauses &Directive, Tokens &Read) {
  const auto next = [&] { return PP.Lex(Read.emplace_back()), Read.back().getKind(); };
  int64_t Loops = 1;
  for (const Clause &Part : Directive)
    if (Part.name() == "collapse")
      Loops = constantOf(PP, Part.Arguments).value_or(1);
  Tokens Counters;
  for (; Loops > 0; Loops--) {
    while (next() == tok::l_brace) {
    }
    if (Read.back().isNot(tok::kw_for) || next() != tok::l_paren)
      break;
    const size_t Start = Read.size() - 1;
    for (int Depth = 1; Depth > 0 && next() != tok::eof;)
      Depth += int(Read.back().is(tok::l_paren)) - int(Read.back().is(tok::r_paren));
    const Run Header = Run(Read).drop_front(Start);
    if (Header.size() > 2 && Header[1].is(tok::identifier) && Header[2].is(tok::equal))
      Counters.push_back(Header[1]);
  }
  return Counters;
}

// Clang takes the counters of `loop` for private. Returns the tokens that it has read.
Tokens addLastValues(const Writer &Write, Clauses &Directive) {
  Tokens Read;
  if (!Directive.has("loop"))
    return Read;
  Write.quietPlace();
  for (const Token &Counter : readCounters(Write.PP, Directive, Read)) {
    const auto isCounter = [&](const Token &Word) { return nameOf(Word) == nameOf(Counter); };
    const auto names = [&](const Clause &Part) {
      return Part.name().ends_with("private") && llvm::any_of(Part.Arguments, isCounter);
    };
    if (llvm::none_of(Directive, names))
      Directive.append(Clauses::read(Write("lastprivate(__0)", {Counter})));
  }
  return Read;
}

// Clang would have a thread read the variables in another's frame.
Lowered withBroadcasts(const Writer &Write, const Clauses &Directive) {
  const Tokens Refusal = Write.literal("on a GPU, a variable in 'copyprivate' must be trivially "
                                       "copyable; assign it through a shared variable");
  Tokens Calls;
  for (const Clause &Part : Directive) {
    if (Part.name() != "copyprivate")
      continue;
    for (const Run Item : split(Part.Arguments, tok::comma)) {
      Calls.append(
          Write("__berth_broadcast((void *)__builtin_addressof(__0), sizeof(__0));", {Item}));
      if (Write.PP.getLangOpts().CPlusPlus)
        Calls.append(Write("if (!__is_trivially_copyable(__typeof__(__0))) { extern void "
                           "__berth_copy(void) __attribute__((__error__(__1))); __berth_copy(); }",
                           {Item, Refusal}));
    }
  }
  return Write("{ extern void __berth_broadcast(void *, unsigned long) "
               "__asm__(\"__kmpc_copyprivate_bytes\"); __0 __1 }",
               {unchanged(Write, Directive.without({"copyprivate"})), Calls});
}

bool isStatement(const Token &Next) { return nameOf(Next) == "__berth_statement"; }

} // namespace

Lowered unchanged(const Writer &Write, const Clauses &Directive) {
  return Write(Directive.empty() ? "__berth_statement" : "__omp __0 __end __berth_statement",
               {Directive.tokens(false)});
}

Tokens withStatement(const Writer &Write, const Lowered &Around, Run Statement) {
  const Tokens Copy =
      llvm::count_if(Around, isStatement) > 1 ? forCopying(Write, Statement) : Tokens(Statement);
  Tokens All;
  for (const Token &Next : Around)
    isStatement(Next) ? All.append(Copy) : All.push_back(Next);
  return All;
}

std::optional<Lowered> lower(const Writer &Write, File &In, Clauses Directive) {
  const bool HasChanged = correct(Write, In, Directive);
  const bool IsOnGpu = Write.PP.getLangOpts().OpenMPIsTargetDevice && In.Device.isNVPTX();
  // Clang would run the kernel as teams of one thread.
  const bool NeedsGpu = Directive.has("ompx_bare") && !IsOnGpu;
  const auto finish = [&](const Clauses &Final) {
    if (!NeedsGpu)
      return unchanged(Write, Final);
    return Write("__omp __0 __end { { extern void __berth_bare(const char *) "
                 "__asm__(\"__berth_bare_needs_gpu\"); __berth_bare(__1); } __berth_statement }",
                 {Final.tokens(false), Write.literal(Write.line())});
  };
  if (Directive.startsWith({"dispatch"}))
    return lowerDispatch(Write, Directive);
  if (IsOnGpu && Directive.has("copyprivate"))
    return withBroadcasts(Write, Directive);
  if (Directive.startsWith({"target"})) {
    const Tokens Names = nameComputedItems(Write, Directive);
    auto Result = lowerLists(Write, In, Directive, finish);
    if (!Names.empty())
      return Write("{ __0 __1 }", {Names, Result ? *Result : finish(Directive)});
    if (Result)
      return Result;
  }
  return HasChanged || NeedsGpu ? std::optional(finish(Directive)) : std::nullopt;
}

Tokens lowerWhole(const Writer &Write, File &In, const Clauses &Directive, Run Written) {
  Clauses Whole = Directive;
  const Tokens Read = addLastValues(Write, Whole);
  auto Result = lower(Write, In, Whole);
  const bool MayUseBindings =
      !In.Constructs.Names.empty() && Directive.hasStatement() &&
      !Directive.startsWith({"atomic", "critical", "section", "tile", "unroll"}) &&
      !(Directive.startsWith({"master", "masked"}) && !Directive.has("taskloop"));
  if (!Result && (Whole.size() > Directive.size() || MayUseBindings))
    Result = unchanged(Write, Whole);
  if (!Read.empty())
    enter(Write.PP, Read, false);
  if (!Result)
    return Tokens(Written);
  const bool NeedsStatement =
      MayUseBindings || (!isStatement(Result->back()) && Directive.hasStatement());
  const auto [Statement, After] = NeedsStatement ? In.Constructs.readStatement(Write.PP, Directive)
                                                 : std::pair<Tokens, Tokens>();
  const Tokens Code = withStatement(Write, *Result, Statement);
  return Write("__0 __1",
               {MayUseBindings ? In.Constructs.Names.withReferences(Write, Code) : Code, After});
}

} // namespace berth::openmp
