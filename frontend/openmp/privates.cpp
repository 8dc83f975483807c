// Keeps the private copies of `simd`, `distribute` and the like apart from their originals.
//
// On a GPU, Clang moves a variable that a parallel region shares to the team's memory, and gives
// that same address to every private copy of it in the function. The copy then overwrites the
// original. Clang finds the original through an attribute of the copy, so this drops it. The pass
// gives the copy a place of its own in the team's memory if it needs one.
#include "tree.h"
#include "clang/AST/Attr.h"

namespace berth::openmp {

using namespace clang;

namespace {

template <class Clause, class Copies>
void separateCopies(OMPExecutableDirective &Construct, Copies CopiesOf) {
  for (const auto *Listed : Construct.getClausesOfKind<Clause>())
    for (const Expr *Copy : CopiesOf(*Listed))
      if (const auto *Reference = dyn_cast_or_null<DeclRefExpr>(Copy))
        const_cast<ValueDecl *>(Reference->getDecl())->dropAttr<OMPReferencedVarAttr>();
}

// A construct that starts no region of its own.
bool isGeneratedInLine(const OMPExecutableDirective &Construct) {
  if (!Construct.hasAssociatedStmt() || !isa<CapturedStmt>(Construct.getAssociatedStmt()))
    return false;
  SmallVector<OpenMPDirectiveKind> Regions;
  getOpenMPCaptureRegions(Regions, Construct.getDirectiveKind());
  return Regions.front() == llvm::omp::OMPD_unknown;
}

} // namespace

void separatePrivates(OMPExecutableDirective &Construct) {
  if (!isGeneratedInLine(Construct))
    return;
  const auto Copies = [](const auto &Listed) { return Listed.private_copies(); };
  const auto Privates = [](const auto &Listed) { return Listed.privates(); };
  separateCopies<OMPPrivateClause>(Construct, Copies);
  separateCopies<OMPFirstprivateClause>(Construct, Copies);
  separateCopies<OMPLastprivateClause>(Construct, Copies);
  separateCopies<OMPReductionClause>(Construct, Privates);
  separateCopies<OMPLinearClause>(Construct, Privates);
}

} // namespace berth::openmp
