// Keeps the offload entry of a device variable whose initial value has another layout than its
// type, as with padding or trailing zeros.
//
// Clang replaces such a variable's declaration as it defines it, and the entry follows only if the
// declaration has a use. This gives it one, in a variable that LLVM then drops.
#include "tree.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"

namespace berth::openmp {

using namespace clang;

VarDecl *earlyUseOf(VarDecl &Declared) {
  using Attribute = OMPDeclareTargetDeclAttr;
  // Clang generates a variable at once if a directive's list names it.
  constexpr unsigned NamedLevel = -1;
  VarDecl *Variable = Declared.getDefinition();
  const Attribute *Mark = Attribute::getActiveAttr(&Declared).value_or(nullptr);
  if (!Variable || !Variable->hasInit() || Variable->isTemplated() || !Mark ||
      Mark->getMapType() == Attribute::MT_Link || Mark->getDevType() != Attribute::DT_Any ||
      Variable->getType()->isScalarType() || Variable->getType()->isReferenceType())
    return nullptr;
  ASTContext &Context = Variable->getASTContext();
  const SourceLocation At = Variable->getLocation();
  const QualType Pointer = Context.getPointerType(Variable->getType());
  const std::string Name = "__berth_use_" + std::to_string(Variable->getID());
  VarDecl *Use = VarDecl::Create(Context, Context.getTranslationUnitDecl(), At, At,
                                 &Context.Idents.get(Name), Pointer, nullptr, SC_Static);
  Expr *Named =
      DeclRefExpr::Create(Context, {}, {}, Variable, false, At, Variable->getType(), VK_LValue);
  Use->setInit(UnaryOperator::Create(Context, Named, UO_AddrOf, Pointer, VK_PRValue, OK_Ordinary,
                                     At, false, {}));
  // A variable of one side alone gets no entry.
  const auto Side =
      Context.getLangOpts().OpenMPIsTargetDevice ? Attribute::DT_NoHost : Attribute::DT_Host;
  Use->addAttr(
      Attribute::CreateImplicit(Context, Attribute::MT_To, Side, nullptr, false, NamedLevel));
  Use->addAttr(NoDebugAttr::CreateImplicit(Context));
  return Use;
}

} // namespace berth::openmp
