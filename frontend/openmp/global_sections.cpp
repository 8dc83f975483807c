// Has a reduction on a combined `target` construct take a section from the kernel's copy of a
// global.
//
// Clang reads the clause before it knows what the region captures, so the section would name the
// host's variable.
#include "tree.h"
#include "clang/AST/ASTContext.h"

namespace berth::openmp {

using namespace clang;

namespace {

// It makes copies, since the construct's implicit map shares the expression.
Expr *withCaptures(Expr *Part, const CapturedStmt &Region, const ASTContext &Context) {
  Part = Part->IgnoreParens();
  const auto inner = [&](Expr *Next) { return Next ? withCaptures(Next, Region, Context) : Next; };
  if (auto *Section = dyn_cast<ArraySectionExpr>(Part))
    return new (Context)
        ArraySectionExpr(inner(Section->getBase()), inner(Section->getLowerBound()),
                         inner(Section->getLength()), nullptr, Part->getType(), VK_LValue,
                         OK_Ordinary, Section->getColonLocFirst(), {}, Section->getRBracketLoc());
  if (auto *Element = dyn_cast<ArraySubscriptExpr>(Part))
    return new (Context)
        ArraySubscriptExpr(inner(Element->getBase()), inner(Element->getIdx()), Part->getType(),
                           VK_LValue, OK_Ordinary, Element->getRBracketLoc());
  if (auto *Cast = dyn_cast<CastExpr>(Part); Cast && Cast->path_empty())
    return ImplicitCastExpr::Create(Context, Part->getType(), Cast->getCastKind(),
                                    inner(Cast->getSubExpr()), nullptr, Part->getValueKind(), {});
  if (auto *Both = dyn_cast<BinaryOperator>(Part); Both && !Both->isAssignmentOp())
    return BinaryOperator::Create(Context, inner(Both->getLHS()), inner(Both->getRHS()),
                                  Both->getOpcode(), Part->getType(), Part->getValueKind(),
                                  OK_Ordinary, Both->getOperatorLoc(), {});
  if (auto *Sign = dyn_cast<UnaryOperator>(Part))
    return UnaryOperator::Create(Context, inner(Sign->getSubExpr()), Sign->getOpcode(),
                                 Part->getType(), Part->getValueKind(), Part->getObjectKind(),
                                 Sign->getOperatorLoc(), Sign->canOverflow(), {});
  if (auto *Choice = dyn_cast<ConditionalOperator>(Part))
    return new (Context)
        ConditionalOperator(inner(Choice->getCond()), Choice->getQuestionLoc(),
                            inner(Choice->getLHS()), Choice->getColonLoc(), inner(Choice->getRHS()),
                            Part->getType(), Part->getValueKind(), Part->getObjectKind());
  if (auto *Call = dyn_cast<CallExpr>(Part); Call && Call->getStmtClass() == Stmt::CallExprClass)
    return CallExpr::Create(Context, Call->getCallee(),
                            llvm::to_vector(llvm::map_range(Call->arguments(), inner)),
                            Part->getType(), Part->getValueKind(), Call->getRParenLoc(), {});
  if (auto *Member = dyn_cast<MemberExpr>(Part); Member && isa<FieldDecl>(Member->getMemberDecl()))
    return MemberExpr::CreateImplicit(Context, inner(Member->getBase()), Member->isArrow(),
                                      Member->getMemberDecl(), Part->getType(),
                                      Part->getValueKind(), Part->getObjectKind());
  auto *Use = dyn_cast<DeclRefExpr>(Part);
  auto *Variable = Use ? dyn_cast<VarDecl>(Use->getDecl()) : nullptr;
  if (!Variable || !Variable->hasGlobalStorage() || !Region.capturesVariable(Variable))
    return Part;
  return new (Context)
      DeclRefExpr(Context, Variable, true, Part->getType(), VK_LValue, Use->getLocation());
}

} // namespace

void captureSections(OMPExecutableDirective &Target, const ASTContext &Context) {
  for (OMPClause *Part : Target.clauses())
    if (isa<OMPReductionClause>(Part))
      for (Stmt *&Item : Part->children())
        if (isa<ArraySectionExpr, ArraySubscriptExpr>(Item))
          Item = withCaptures(cast<Expr>(Item), *Target.getInnermostCapturedStmt(), Context);
}

} // namespace berth::openmp
