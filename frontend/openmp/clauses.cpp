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
  Part.Arguments = Write.withExterns("__extension__({ extern int __berth_strict(void) "
                                     "__attribute__((__error__(__0))); __berth_strict(); })",
                                     {Write.literal(Message)});
  return true;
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
  if (Waits)
    Directive = Directive.without({"nowait"});
  return HasChanged || Waits;
}

} // namespace

std::optional<Lowered> lower(const Writer &Write, File &In, Clauses Directive) {
  const bool HasChanged = correct(Write, In, Directive);
  const bool IsOnGpu = Write.PP.getLangOpts().OpenMPIsTargetDevice && In.Device.isNVPTX();
  const bool NeedsGpu = Directive.has("ompx_bare") && !IsOnGpu;
  auto Result = Directive.startsWith({"target"}) ? lowerLists(Write, In, Directive) : std::nullopt;
  if (!Result && (HasChanged || NeedsGpu))
    Result = {Write("__omp __0 __end", {Directive.tokens(false)}), {}};
  // Clang would run the kernel as teams of one thread.
  if (Result && NeedsGpu) {
    Result->Open.append(
        Write.withExterns("{ { extern void __berth_bare(const char *) "
                          "__asm__(\"__berth_bare_needs_gpu\"); __berth_bare(__0); }",
                          {Write.literal(Write.line())}));
    Result->Close = Write("} __0", {Result->Close});
  }
  return Result;
}

Tokens lowerWhole(const Writer &Write, File &In, const Clauses &Directive, Run Written) {
  const auto Result = lower(Write, In, Directive);
  if (!Result)
    return Tokens(Written);
  const auto [Statement, After] = !Result->Close.empty() && Directive.hasStatement()
                                      ? In.Constructs.readStatement(Write.PP, Directive)
                                      : std::pair<Tokens, Tokens>();
  return Write("__0 __1 __2 __3", {Result->Open, Statement, Result->Close, After});
}

} // namespace berth::openmp
