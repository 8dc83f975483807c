// What stands for a directive that Clang would get wrong.
#pragma once
#include "nesting.h"
#include "parsed.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/TargetParser/Triple.h"

namespace berth::openmp {

// What is known of the file so far.
struct File {
  Nesting Constructs;
  llvm::Triple Host, Device;
  // The clauses of its `requires` directives, as they are written.
  llvm::StringSet<> Requirements;
  // Whether a `declare target` variable of this name is `static` or hidden.
  std::function<bool(StringRef)> IsUnexported;
};

void widenLanguage(TargetInfo &Gpu, Preprocessor &PP);

// Tokens with `__berth_statement` wherever the directive's statement goes.
using Lowered = Tokens;

// Nothing if Clang is to get the directive as it is. It is not a metadirective.
std::optional<Lowered> lower(const Writer &Write, File &In, Clauses Directive);
// The directive as it is.
Lowered unchanged(const Writer &Write, const Clauses &Directive);
Tokens withStatement(const Writer &Write, const Lowered &Around, Run Statement);
// As `lower`, for the clauses whose items are known only at run time. `Finish` writes each
// directive that results.
std::optional<Lowered> lowerLists(const Writer &Write, const File &In, const Clauses &Directive,
                                  llvm::function_ref<Lowered(const Clauses &)> Finish);
// Returns the declarations that have to come before the directive.
Tokens nameComputedItems(const Writer &Write, Clauses &Directive);
Lowered lowerDispatch(const Writer &Write, const Clauses &Directive);
// With its statement, if that has to be read.
Tokens lowerMetadirective(const Writer &Write, File &In, const Clauses &Directive);
// As `lower`, with the statement if that has to be read.
Tokens lowerWhole(const Writer &Write, File &In, const Clauses &Directive, Run Written);

} // namespace berth::openmp
