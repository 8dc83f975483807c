#include "implicit.h"

namespace berth {

namespace {

constexpr int IfAbsent = __berth_acc_if_absent | __berth_acc_structured;

Item implicitItem(const Expr *At, const string &Name, const string &Base, const string &Bytes,
                  bool IsWritten) {
  Item One;
  One.At = At->getExprLoc(), One.Name = Name, One.Base = Base, One.Bytes = Bytes;
  One.Entry = IfAbsent | __berth_acc_to, One.Exit = IfAbsent | (IsWritten ? __berth_acc_from : 0);
  return One;
}

// The condition on which an access is made at all, if its bounds are then exact.
optional<string> exactWhen(const Accesses &Found, const Access &One) {
  SmallVector<string> Conditions{"1"};
  for (const unsigned Number : One.Within) {
    const auto &[For, Low, High, Step] = Found.Counters[Number];
    if (!Low || !High || Step != 1 || (*High - *Low).has(DeviceSign) || Low->has(CounterSign) ||
        High->has(CounterSign))
      return std::nullopt;
    Conditions.push_back(worded("{0} >= 0", (*High - *Low).text()));
  }
  return One.IsSure && !One.Depth ? optional(llvm::join(Conditions, " && ")) : std::nullopt;
}

class ImplicitFinder {
  const Setting &In;
  ArrayRef<const Stmt *> Kernel;
  const Variables &Own;
  const string &Condition;
  const Uses Used;

  void forAll(llvm::function_ref<void(const Stmt *)> Visit) const {
    llvm::for_each(Kernel, [&](const Stmt *Part) { forEach(Part, Visit); });
  }

  bool isNamed(const string &Name) const {
    return llvm::any_of(In.Visible, [&](const Item &One) {
      return One.Array == Name || (One.Name == Name && (!One.Root || !isScalar(One.Root) ||
                                                        (One.Entry & __berth_acc_bare)));
    });
  }

  bool isOpen(const VarDecl *Variable) const {
    return Variable && Used.Named.contains(Variable) && Used.isOuter(Variable) &&
           !Own.contains(Variable) && !In.File.Resident.contains(Variable) &&
           !In.File.Linked.contains(Variable) && !isNamed(Variable->getNameAsString());
  }

  string enterSection(const Accesses &Found, const VarDecl *Pointer) const {
    std::set<string> Conditions{Condition};
    const Access *First = nullptr;
    std::set<const Stmt *> Bases;
    bool IsWritten = false, IsExact = true;
    for (const Access &One : Found.All) {
      if (!One.Base || variableOf(One.Base) != Pointer)
        continue;
      const auto When = exactWhen(Found, One);
      First = First ? First : &One, IsWritten |= One.IsWrite, IsExact &= When.has_value();
      Conditions.insert(When.value_or("")), Bases.insert(One.Base);
    }
    forAll([&](const Stmt *One) {
      IsExact &=
          !isa<DeclRefExpr>(One) || variableOf(cast<Expr>(One)) != Pointer || Bases.contains(One);
    });
    const auto Range = First && IsExact ? Found.bounds(First->Key) : std::nullopt;
    if (!Range)
      return "";
    const string Name = In.Code.text(First->Base);
    Item Section = implicitItem(
        First->Base, Name + "[]", Name,
        worded("(({0}) - ({1}) + 1) * (long)sizeof *{2}", Range->High, Range->Low, Name),
        IsWritten || !Found.Obstacle.empty());
    Section.Offset = worded("({0}) * (long)sizeof *{1}", Range->Low, Name);
    if (Pointer->getType().getNonReferenceType()->getPointeeType().isConstQualified())
      Section.Exit = IfAbsent;
    return enterBlock(In.Code, Section, llvm::join(Conditions, " && "));
  }

public:
  ImplicitFinder(const Setting &In, ArrayRef<const Stmt *> Kernel, const Variables &Own,
                 const string &Condition)
      : In(In), Kernel(Kernel), Own(Own), Condition(Condition), Used(Kernel) {}

  string enterSections() const {
    const Accesses Found({In.Code, In.Around, In.IsOnHost, Own}, Kernel);
    string Text;
    for (const VarDecl *One : Used.Named)
      if (isOpen(One) && One->getType().getNonReferenceType()->isPointerType() && In.IsOnHost(One))
        Text += enterSection(Found, One);
    return Text;
  }

  // The structure that a member is in, however deep, if that is a variable or a pointer's target.
  const MemberExpr *outermost(const MemberExpr *Member) const {
    const Expr *Holder = Member->getBase()->IgnoreParenImpCasts();
    if (!isa<FieldDecl>(Member->getMemberDecl()))
      return nullptr;
    if (isa<MemberExpr>(Holder) && !Member->isArrow())
      return outermost(cast<MemberExpr>(Holder));
    const VarDecl *Variable = variableOf(Holder);
    const bool IsImplicit = isa<CXXThisExpr>(Holder)
                                ? !isNamed("this")
                                : isOpen(Variable) && (!Member->isArrow() || In.IsOnHost(Variable));
    return IsImplicit ? Member : nullptr;
  }

  Item holderOf(const MemberExpr *Member) const {
    const Expr *Holder = Member->getBase();
    const string Name =
        isa<CXXThisExpr>(Holder->IgnoreParenImpCasts()) ? "this" : In.Code.text(Holder);
    const string Base = Member->isArrow() ? Name : worded("__builtin_addressof({0})", Name);
    const QualType Type =
        Member->isArrow() ? Holder->getType()->getPointeeType() : Holder->getType();
    return implicitItem(Member, Name, Base, worded("(long)sizeof *{0}", Base),
                        !Type.isConstQualified());
  }

  string attach(const MemberExpr *Member, const string &Holder) const {
    const string Pointer = In.Code.text(Member), IsNew = Holder + ".__is_entered";
    Item Target =
        implicitItem(Member, Pointer, worded("{0} ? {1} : 0", IsNew, Pointer), "0", false);
    const Item *Section = In.sectionOf(Pointer);
    Target.Slot = worded("&({0})", Pointer), Target.Entry = Target.Exit = __berth_acc_pointer;
    Target.Offset = Section && !Section->Record.empty() ? Section->Record + ".__offset" : "0";
    return enterBlock(In.Code, Target, IsNew);
  }

  string enterHolders() const {
    std::map<string, string> Records;
    std::set<string> Attached;
    string Text;
    forAll([&](const Stmt *One) {
      const auto *Member = dyn_cast<MemberExpr>(One);
      const MemberExpr *Outer = Member ? outermost(Member) : nullptr;
      const bool IsPointer = Outer && Member->getType()->isObjectPointerType();
      if (!IsPointer && !(Outer && Outer->isArrow() && variableOf(Outer->getBase())))
        return;
      Item Holder = holderOf(Outer);
      if (!Records.contains(Holder.Name))
        Text += enterBlock(In.Code, Holder, Condition), Records[Holder.Name] = Holder.Record;
      if (IsPointer && Attached.insert(In.Code.text(Member)).second)
        Text += attach(Member, Records[Holder.Name]);
    });
    return Text;
  }
};

} // namespace

string enterImplicit(const Setting &In, ArrayRef<const Stmt *> Kernel, const Variables &Own,
                     const string &Condition, bool GuessesSections) {
  const ImplicitFinder Search(In, Kernel, Own, Condition);
  const string Sections = GuessesSections ? Search.enterSections() : "";
  return Sections + Search.enterHolders();
}

} // namespace berth
