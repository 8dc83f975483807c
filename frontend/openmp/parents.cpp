// Maps the objects that hold the pointers on the way to a list item, as `*m` for `m->u[0:n]`.
//
// OpenMP maps only the item, so a kernel that goes through `m` would read the host's memory. The
// new maps are implicit, so an object of which a part is present stays as it is.
#include "tree.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/ExprCXX.h"

namespace berth::openmp {

using namespace clang;

namespace {

using Component = OMPClauseMappableExprCommon::MappableComponent;
// The expressions within a list item, from the whole to its variable.
using Access = ArrayRef<Component>;

Expr *wholeOf(Access Item) { return Item.front().getAssociatedExpression(); }

bool isPointer(Access Item) {
  const auto *Section = dyn_cast<ArraySectionExpr>(wholeOf(Item));
  return (Section ? ArraySectionExpr::getBaseOriginalType(Section) : wholeOf(Item)->getType())
      ->isPointerType();
}

// The pointer that the item is reached through, if there is one.
Access pointerTo(Access Item) {
  do
    Item = Item.drop_front();
  while (!Item.empty() && !isPointer(Item));
  return Item;
}

class Parents {
  const ASTContext &Context;
  SmallVector<Access> Items;

  bool isSame(Access First, Access Second) const {
    const auto profile = [&](Access Item) {
      llvm::FoldingSetNodeID Profile;
      wholeOf(Item)->IgnoreParenImpCasts()->Profile(Profile, Context, true);
      return Profile;
    };
    return !First.empty() && !Second.empty() && profile(First) == profile(Second);
  }

  SmallVector<Component> pointeeOf(Access Pointer) const {
    Expr *Named = wholeOf(Pointer);
    const QualType Type = Named->getType();
    Expr *Value = ImplicitCastExpr::Create(Context, Type.getUnqualifiedType(), CK_LValueToRValue,
                                           Named, nullptr, VK_PRValue, {});
    Expr *Zero = IntegerLiteral::Create(Context, llvm::APInt(32, 0), Context.IntTy, {});
    Expr *First = new (Context) ArraySubscriptExpr(Value, Zero, Type->getPointeeType(), VK_LValue,
                                                   OK_Ordinary, Named->getEndLoc());
    SmallVector<Component> Pointee{Component(First, nullptr, false)};
    Pointee.append(Pointer.begin(), Pointer.end());
    return Pointee;
  }

  void add(Access Item, OpenMPMapClauseKind Kind) {
    SmallVector<OpenMPMapModifierKind> Modifiers(NumberOfOMPMapClauseModifiers,
                                                 OMPC_MAP_MODIFIER_unknown);
    SmallVector<SourceLocation> Places(NumberOfOMPMapClauseModifiers);
    const SmallVector<Component, 8> Components(Item);
    OMPMapClause *Map = OMPMapClause::Create(
        Context, {}, wholeOf(Item), Item.back().getAssociatedDeclaration(), Components, {nullptr},
        nullptr, Modifiers, Places, {}, {}, Kind, true, {});
    Added.push_back(Map);
    Items.push_back(std::get<1>(*Map->component_lists().begin()));
  }

  void mapHolder(Access Slot) {
    const Access Pointer = pointerTo(Slot);
    if (Pointer.empty() || isa<CXXThisExpr>(wholeOf(Pointer)))
      return;
    const auto stepFromPointer = [&](Access Item) { return Item.take_back(Pointer.size() + 1); };
    const auto isMember = [&](Access Item) {
      return isa<MemberExpr>(wholeOf(stepFromPointer(Item)));
    };
    bool HasMembers = false;
    for (const Access Item : Items) {
      if (!isSame(pointerTo(Item), Pointer))
        continue;
      if (!isMember(Item) ||
          (Item.size() <= Slot.size() && isSame(Item, Slot.take_back(Item.size()))))
        return;
      HasMembers = true;
    }
    const QualType Pointee = wholeOf(Pointer)->getType()->getPointeeType();
    const bool IsConstant = !Pointee.isNull() && Pointee.isConstQualified();
    const OpenMPMapClauseKind Both = IsConstant ? OMPC_MAP_to : OMPC_MAP_tofrom;
    if (HasMembers)
      add(Slot, OMPC_MAP_to);
    else if (isMember(Slot))
      add(pointeeOf(Pointer), Both);
    else
      add(stepFromPointer(Slot), Both);
  }

public:
  SmallVector<OMPClause *> Added;

  Parents(const OMPExecutableDirective &Target, const ASTContext &Context) : Context(Context) {
    for (const auto *Map : Target.getClausesOfKind<OMPMapClause>())
      for (const auto &List : Map->component_lists())
        Items.push_back(std::get<1>(List));
    const CapturedStmt *Kernel = Target.getCapturedStmt(llvm::omp::OMPD_target);
    for (const Access Item : SmallVector<Access>(Items)) {
      const auto *Variable = dyn_cast_or_null<VarDecl>(Item.back().getAssociatedDeclaration());
      if (Variable && !Kernel->capturesVariable(Variable))
        continue;
      for (Access Slot = pointerTo(Item); !Slot.empty(); Slot = pointerTo(Slot))
        mapHolder(Slot);
    }
  }
};

} // namespace

void mapParents(OMPExecutableDirective &Target, const ASTContext &Context) {
  // Clang 19 gets an element wrong that is mapped beside its member.
  if (LLVM_VERSION_MAJOR == 19)
    return;
  const Parents Found(Target, Context);
  if (Found.Added.empty())
    return;
  SmallVector<OMPClause *> Clauses(llvm::reverse(Found.Added));
  llvm::append_range(Clauses, Target.clauses());
  ClauseSetter::set(Target, Clauses, Target.getAssociatedStmt(), Context);
}

} // namespace berth::openmp
