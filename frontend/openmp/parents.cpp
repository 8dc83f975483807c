// Maps the objects that hold the pointers on the way to a list item, as `*m` for `m->u[0:n]`.
//
// OpenMP maps only the item, so a kernel that goes through `m` would read the host's memory. The
// new maps are implicit, so an object of which a part is present stays as it is. They also have
// `ompx_hold`, by which `runtime/api/src/parents.rs` knows them.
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
  const OMPExecutableDirective &Target;
  const CapturedStmt &Kernel;
  SmallVector<Access> Items, Holders;
  bool AreWritten = false;

  bool isSame(Access First, Access Second) const {
    return !First.empty() && !Second.empty() &&
           openmp::isSame(wholeOf(First), wholeOf(Second), Context);
  }

  // It points to a list item, and is not on the way to another's pointer.
  bool isLast(const Expr *Pointer) const {
    bool IsLast = false;
    for (const Access Item : Items)
      for (Access Slot = pointerTo(Item); !Slot.empty(); Slot = pointerTo(Slot))
        if (openmp::isSame(wholeOf(Slot), Pointer, Context)) {
          if (Slot.size() < pointerTo(Item).size())
            return false;
          IsLast = true;
        }
    return IsLast;
  }

  // `IsRead` holds on the way from a variable to a number that is loaded, or to a list item.
  bool mayWrite(const Stmt *Code, bool IsRead) const {
    if (const auto *Use = dyn_cast_or_null<DeclRefExpr>(Code)) {
      const auto *Variable = dyn_cast<VarDecl>(Use->getDecl());
      const Type *Element = Use->getType()->getPointeeOrArrayElementType();
      return !IsRead && Variable && Kernel.capturesVariable(Variable) &&
             !Element->isArithmeticType();
    }
    if (isa_and_nonnull<CXXThisExpr>(Code))
      return !IsRead;
    if (const auto *Construct = dyn_cast_or_null<OMPExecutableDirective>(Code)) {
      const auto writesIn = [&](const OMPClause *Part) {
        return isa<OMPReductionClause, OMPLastprivateClause, OMPLinearClause>(Part) &&
               llvm::any_of(Part->children(), [&](auto *Item) { return mayWrite(Item, false); });
      };
      return llvm::any_of(Construct->clauses(), writesIn) ||
             (Construct->hasAssociatedStmt() && mayWrite(Construct->getRawStmt(), false));
    }
    if (const auto *Load = dyn_cast_or_null<ImplicitCastExpr>(Code);
        Load && Load->getCastKind() == CK_LValueToRValue)
      IsRead |= Load->getType()->isArithmeticType() || isLast(Load->getSubExpr());
    const auto *Sign = dyn_cast_or_null<UnaryOperator>(Code);
    IsRead &= isa_and_nonnull<ImplicitCastExpr, ParenExpr, MemberExpr, ArraySubscriptExpr>(Code) ||
              (Sign && Sign->getOpcode() == UO_Deref);
    return Code &&
           llvm::any_of(Code->children(), [&](const Stmt *Part) { return mayWrite(Part, IsRead); });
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
    if (llvm::any_of(Holders, [&](Access Known) { return isSame(Known, Item); }))
      return;
    SmallVector<OpenMPMapModifierKind> Modifiers(NumberOfOMPMapClauseModifiers,
                                                 OMPC_MAP_MODIFIER_unknown);
    Modifiers.front() = OMPC_MAP_MODIFIER_ompx_hold;
    SmallVector<SourceLocation> Places(NumberOfOMPMapClauseModifiers);
    const SmallVector<Component, 8> Components(Item);
    OMPMapClause *Map = OMPMapClause::Create(
        Context, {}, wholeOf(Item), Item.back().getAssociatedDeclaration(), Components, {nullptr},
        nullptr, Modifiers, Places, {}, {}, Kind, true, {});
    Added.push_back(Map);
    Holders.push_back(std::get<1>(*Map->component_lists().begin()));
  }

  // Whether the code names the variable other than in a pointer on the way to a list item.
  bool usesMoreOf(const VarDecl &Variable, const Stmt *Code) const {
    if (!Code || isUseOf(Code, Variable))
      return Code;
    if (const auto *Construct = dyn_cast<OMPExecutableDirective>(Code))
      return Construct->hasAssociatedStmt() && usesMoreOf(Variable, Construct->getRawStmt());
    for (const Access Item : isa<MemberExpr>(Code) ? ArrayRef(Items) : ArrayRef<Access>())
      for (Access Slot = pointerTo(Item); !Slot.empty(); Slot = pointerTo(Slot))
        if (openmp::isSame(wholeOf(Slot), cast<Expr>(Code), Context))
          return false;
    return llvm::any_of(Code->children(), [&](auto *Part) { return usesMoreOf(Variable, Part); });
  }

  // Of `s` in `s.u[0:n]`, Clang would map `s.u` alone.
  void mapVariable(Access Whole) {
    const auto *Variable = dyn_cast_or_null<VarDecl>(Whole.front().getAssociatedDeclaration());
    const auto isPart = [&](Access Item) {
      return pointerTo(Item).empty() && isSame(Item.take_back(), Whole);
    };
    const QualType Type = wholeOf(Whole)->getType();
    if (Variable && Type->isRecordType() && llvm::none_of(Items, isPart) &&
        usesMoreOf(*Variable->getCanonicalDecl(), &Target))
      add(Whole, motionOf(Type));
  }

  OpenMPMapClauseKind motionOf(QualType Holder) const {
    const bool IsConstant = !Holder.isNull() && Holder.isConstQualified();
    return IsConstant || !AreWritten ? OMPC_MAP_to : OMPC_MAP_tofrom;
  }

  void mapHolder(Access Slot) {
    const Access Pointer = pointerTo(Slot);
    if (Pointer.empty())
      return mapVariable(Slot.take_back());
    if (isa<CXXThisExpr>(wholeOf(Pointer)))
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
    const OpenMPMapClauseKind Both = motionOf(wholeOf(Pointer)->getType()->getPointeeType());
    if (HasMembers)
      add(Slot, OMPC_MAP_to);
    else if (isMember(Slot))
      add(pointeeOf(Pointer), Both);
    else
      add(stepFromPointer(Slot), Both);
  }

public:
  SmallVector<OMPClause *> Added;

  Parents(const OMPExecutableDirective &Target, const ASTContext &Context)
      : Context(Context), Target(Target), Kernel(*Target.getCapturedStmt(llvm::omp::OMPD_target)) {
    for (const auto *Map : Target.getClausesOfKind<OMPMapClause>())
      for (const auto &List : Map->component_lists())
        Items.push_back(std::get<1>(List));
    const auto hasParent = [](Access Item) { return pointerTo(Item).size() > 1; };
    AreWritten = llvm::any_of(Items, hasParent) && mayWrite(&Target, false);
    for (const Access Item : Items) {
      const auto *Variable = dyn_cast_or_null<VarDecl>(Item.back().getAssociatedDeclaration());
      if (Variable && !Kernel.capturesVariable(Variable))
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
