#include "items.h"

namespace berth {

namespace {

struct Dimension {
  string Low, Length;
  // The array or the pointer that it indexes.
  string Of;
  bool FollowsPointer;
};

// An array parameter has the type of a pointer.
optional<string> declaredLength(const Source &Code, const Expr *Base) {
  const auto *Parameter = dyn_cast_or_null<ParmVarDecl>(variableOf(Base));
  if (!Parameter)
    return std::nullopt;
  const ArrayType *Type = Parameter->getOriginalType()->getAsArrayTypeUnsafe();
  if (const auto *Fixed = dyn_cast_or_null<ConstantArrayType>(Type))
    return Fixed->getSizeExpr() &&
                   cast<FunctionDecl>(Parameter->getDeclContext())->isTemplateInstantiation()
               ? Code.text(Fixed->getSizeExpr())
               : std::to_string(Fixed->getZExtSize());
  const auto *Variable = dyn_cast_or_null<VariableArrayType>(Type);
  return Variable && Variable->getSizeExpr() ? optional(Code.text(Variable->getSizeExpr()))
                                             : std::nullopt;
}

// Returns the base, which holds any subscripts before the first section.
const Expr *findDimensions(const Source &Code, const Expr *Written, SmallVector<Dimension> &Into,
                           QualType &Type) {
  Written = Written->IgnoreParenImpCasts();
  const auto *Section = dyn_cast<ArraySectionExpr>(Written);
  const auto *Element = dyn_cast<ArraySubscriptExpr>(Written);
  if (!Section && !(Element && holds(Element->getBase(), llvm::IsaPred<ArraySectionExpr>)))
    return Type = Written->getType(), Written;
  const Expr *Base =
      findDimensions(Code, Section ? Section->getBase() : Element->getBase(), Into, Type);
  const Expr *Low = Section ? Section->getLowerBound() : Element->getIdx();
  Dimension New{Low ? Code.text(Low) : "0", "1",
                Into.empty() ? '(' + Code.text(Base) + ')' : Into.back().Of + "[0]",
                Type->isPointerType()};
  if (Section && Section->getLength()) {
    New.Length = Code.text(Section->getLength());
  } else if (Section) {
    const auto Declared = Into.empty() ? declaredLength(Code, Base) : std::nullopt;
    if (!Declared && !Type->isArrayType())
      Code.error(Section->getExprLoc(), "this section needs a length");
    New.Length = worded("(long)({0}) - ({1})",
                        Declared.value_or(worded("sizeof {0} / sizeof {0}[0]", New.Of)), New.Low);
  }
  Type = Type->isPointerType() ? Type->getPointeeType()
                               : QualType(Type->getAsArrayTypeUnsafe()->getElementType());
  Into.push_back(New);
  return Base;
}

// The offset and the size of the least run of bytes that holds a section of an array.
std::pair<string, string> hullOf(ArrayRef<Dimension> Dimensions) {
  string Offset = "0", Bytes = worded("(long)sizeof {0}[0]", Dimensions.back().Of);
  for (const Dimension &One : llvm::reverse(Dimensions)) {
    Offset += worded(" + (long)({0}) * (long)sizeof {1}[0]", One.Low, One.Of);
    Bytes = worded("__berth_acc_span((long)({0}), (long)sizeof {1}[0], {2})", One.Length, One.Of,
                   Bytes);
  }
  return {Offset, Bytes};
}

void setLevels(const Source &Code, ArrayRef<Dimension> Dimensions, Item &Into) {
  for (bool IsFirst = true; !Dimensions.empty(); IsFirst = false) {
    const size_t Count =
        1 + Dimensions.drop_front().take_until([](auto &One) { return One.FollowsPointer; }).size();
    if (Count > 1 && Count < Dimensions.size())
      Code.error(Into.At, "Berth does not support a table of rows with several dimensions; name "
                          "each of its tables");
    const auto [Offset, Bytes] = hullOf(Dimensions.take_front(Count));
    if (IsFirst)
      Into.Offset = Offset, Into.Bytes = Bytes;
    else
      Into.Levels.append({Offset, Bytes});
    Dimensions = Dimensions.drop_front(Count);
  }
}

// What a clause does on entry and on exit, or alone, and to which items.
struct Actions {
  int Entry, Exit;
  ArrayRef<Expr *> Items;
};

template <class Clause>
Actions copying(const Source &Code, const OpenACCClause *Written, int Entry, int Exit) {
  const auto has = [&](OpenACCModifierKind Kind) {
    return isOpenACCModifierBitSet(cast<Clause>(Written)->getModifierList(), Kind);
  };
  if (has(OpenACCModifierKind::Capture))
    Code.error(Written->getBeginLoc(), "Berth does not support the 'capture' modifier");
  const bool Always = has(OpenACCModifierKind::Always);
  Entry |= Entry && (Always || has(OpenACCModifierKind::AlwaysIn)) ? __berth_acc_always : 0;
  Exit |= Exit && (Always || has(OpenACCModifierKind::AlwaysOut)) ? __berth_acc_always : 0;
  return {Entry | (has(OpenACCModifierKind::Zero) ? __berth_acc_zero : 0), Exit,
          cast<Clause>(Written)->getVarList()};
}

optional<Actions> actionsOf(const Source &Code, const OpenACCClause *Clause) {
  constexpr int To = __berth_acc_to, From = __berth_acc_from, Update = __berth_acc_update;
  const auto plain = [&](int Entry, int Exit) {
    return Actions{Entry, Exit,
                   static_cast<const OpenACCClauseWithVarList *>(Clause)->getVarList()};
  };
  if (isa<OpenACCCopyClause>(Clause))
    return copying<OpenACCCopyClause>(Code, Clause, To, From);
  if (isa<OpenACCCopyInClause>(Clause))
    return copying<OpenACCCopyInClause>(Code, Clause, To, 0);
  if (isa<OpenACCCopyOutClause>(Clause))
    return copying<OpenACCCopyOutClause>(Code, Clause, 0, From);
  if (isa<OpenACCCreateClause>(Clause))
    return copying<OpenACCCreateClause>(Code, Clause, 0, 0);
  if (const auto *Self = dyn_cast<OpenACCSelfClause>(Clause); Self && Self->isVarListClause())
    return Actions{Update | From, 0, Self->getVarList()};
  if (isa<OpenACCHostClause, OpenACCDeviceClause>(Clause))
    return plain(Update | (isa<OpenACCHostClause>(Clause) ? From : To), 0);
  if (isa<OpenACCPresentClause, OpenACCNoCreateClause>(Clause))
    return plain(isa<OpenACCPresentClause>(Clause) ? __berth_acc_present : __berth_acc_if_present,
                 0);
  if (isa<OpenACCAttachClause, OpenACCDetachClause>(Clause))
    return plain(__berth_acc_pointer, __berth_acc_pointer);
  if (isa<OpenACCDeleteClause, OpenACCDeviceResidentClause, OpenACCLinkClause>(Clause))
    return plain(0, 0);
  return std::nullopt;
}

// For `attach` and `detach`, and for a pointer with no bounds that may stand for its target.
void takeAsPointer(Item &One, int Action) {
  One.Slot = One.Base, One.Base = One.Name, One.Bytes = "0";
  One.Entry |= Action, One.Exit |= Action;
}

void adapt(Item &One, QualType Type, const Clauses &Of, OpenACCDirectiveKind Directive) {
  const bool IsExit = Directive == OpenACCDirectiveKind::ExitData;
  const bool IsPointer = !One.Dimensions && Type->isPointerType() && One.Name != "this";
  if (One.Entry & __berth_acc_pointer)
    takeAsPointer(One, 0);
  else if (IsPointer && ((One.Entry & __berth_acc_present) || (IsExit && !One.Exit)))
    takeAsPointer(One, __berth_acc_bare);
  if (IsExit)
    One.Entry =
        One.Exit | __berth_acc_exit | (Of.has<OpenACCFinalizeClause>() ? __berth_acc_finalize : 0);
  else if (Directive == OpenACCDirectiveKind::Update)
    One.Entry |= Of.has<OpenACCIfPresentClause>() ? __berth_acc_if_present : __berth_acc_present;
  else if (Directive != OpenACCDirectiveKind::EnterData)
    One.Entry |= __berth_acc_structured, One.Exit |= __berth_acc_structured;
  // Where the table is present, so are its rows.
  if ((One.Entry & __berth_acc_present) && (One.Entry & __berth_acc_structured))
    One.Levels.clear();
}

string declare(const Source &Code, const Item &One, const string &Record, StringRef Attribute) {
  const string Levels = One.Levels.empty() ? ""
                                           : worded("const long {0}_levels[] = {{{1}}; ", Record,
                                                    llvm::join(One.Levels, ", "));
  return Levels + worded("struct __berth_acc_item {0} {1} = {{{2}, {3}, {4}, {5}, {6}, {7}, {8}, "
                         "{9}, {10}, {11}, 0}; ",
                         Record, Attribute, quoted(Code.line(One.At)), quoted(';' + One.Name + ';'),
                         One.Slot, One.Base, One.Offset, One.Bytes, One.Entry, One.Exit,
                         One.Levels.size() / 2, One.Levels.empty() ? "0" : Record + "_levels");
}

} // namespace

Item itemOf(const Source &Code, const Expr *Written, const std::set<const VarDecl *> &Pointers) {
  Item One;
  SmallVector<Dimension> Dimensions;
  QualType Type;
  const Expr *Base = findDimensions(Code, Written, Dimensions, Type);
  One.At = Written->getBeginLoc(), One.Name = Code.text(Written), One.Root = rootOf(Written);
  One.IsWholeVariable = variableOf(Base);
  forEach(Base, [&](const Stmt *Part) { One.Depth += isa<MemberExpr, ArraySubscriptExpr>(Part); });
  if (const auto Length = isa<CXXThisExpr>(Base) ? "1" : declaredLength(Code, Base);
      Length && Dimensions.empty())
    Dimensions.push_back({"0", *Length, '(' + One.Name + ')', true});
  if (Dimensions.empty()) {
    One.Base = worded("__builtin_addressof({0})", One.Name),
    One.Bytes = worded("(long)sizeof({0})", One.Name);
    return One;
  }
  One.Base = One.Array = Code.text(Base), One.Low = Dimensions[0].Low,
  One.Length = Dimensions[0].Length;
  One.Dimensions = Dimensions.size(), One.IsPointer = Dimensions[0].FollowsPointer;
  const bool IsLocal =
      One.IsWholeVariable && One.Root->hasLocalStorage() && !One.Root->getType()->isReferenceType();
  if (One.IsPointer && Base->isLValue() &&
      (!One.IsWholeVariable || Pointers.contains(One.Root) ||
       (!IsLocal && One.Root->hasLocalStorage())))
    One.Slot = worded("&({0})", One.Array);
  setLevels(Code, Dimensions, One);
  return One;
}

Items itemsOf(const Source &Code, const Clauses &Of, OpenACCDirectiveKind Directive,
              const std::set<const VarDecl *> &Pointers) {
  Items All;
  for (const OpenACCClause *Clause : Of) {
    const auto Does = actionsOf(Code, Clause);
    if (!Does)
      continue;
    for (const Expr *Written : Does->Items) {
      Item One = itemOf(Code, Written, Pointers);
      One.Entry = Does->Entry, One.Exit = Does->Exit;
      adapt(One, Written->getType(), Of, Directive);
      // `copyin(a) copyout(a)` is `copy(a)`.
      const auto Same = llvm::find_if(
          All, [&](const Item &Other) { return Other.Name == One.Name && Other.Base == One.Base; });
      if (Same == All.end() || Directive == OpenACCDirectiveKind::Update)
        All.push_back(One);
      else
        Same->Entry |= One.Entry, Same->Exit |= One.Exit;
    }
  }
  const auto rank = [](const Item &One) {
    return std::tuple(bool(One.Entry & __berth_acc_pointer), One.Depth, One.Slot != "0", One.At);
  };
  if (Directive != OpenACCDirectiveKind::Update)
    std::ranges::sort(All, {}, rank);
  if (Directive == OpenACCDirectiveKind::ExitData)
    std::ranges::reverse(All);
  return All;
}

string Item::start() const {
  return Low == "0" || Record.empty()
             ? Low
             : worded("{0}.__offset / (long)sizeof ({1})[0]", Record, Array);
}

optional<string> Item::asMap() const {
  constexpr int Plain =
      __berth_acc_to | __berth_acc_from | __berth_acc_present | __berth_acc_structured;
  if (!IsWholeVariable || Dimensions > 1 || Slot != "0" || ((Entry | Exit) & ~Plain) ||
      (!Dimensions && Root->getType().getNonReferenceType()->isPointerType()))
    return std::nullopt;
  const bool To = Entry & __berth_acc_to, From = Exit & __berth_acc_from;
  const StringRef Kind = Entry & __berth_acc_present ? "present, alloc"
                         : To && From                ? "tofrom"
                         : To                        ? "to"
                         : From                      ? "from"
                                                     : "alloc";
  const auto bound = [](const string &Text) {
    return StringRef(Text).contains(':') ? '(' + Text + ')' : Text;
  };
  return worded(" map({0}: {1})", Kind,
                Dimensions ? worded("{0}[{1}:{2}]", Array, bound(Low), bound(Length)) : Name);
}

bool isSectionOfPointer(const Expr *Written) {
  return !variableOf(Written) && rootOf(Written) && rootOf(Written)->getType()->isPointerType();
}

Privates::Privates(const Source &Code, ArrayRef<const Expr *> Written) {
  for (const Expr *One : Written) {
    if (!rootOf(One) || holds(One, llvm::IsaPred<MemberExpr>))
      Code.error(One->getBeginLoc(),
                 "Berth does not support a member in a 'private' or 'firstprivate' clause");
    else if (isSectionOfPointer(One))
      Sections.push_back(One);
    else
      Whole.insert(rootOf(One));
  }
}

bool Privates::has(const VarDecl *Variable) const {
  return Whole.contains(Variable) ||
         llvm::is_contained(llvm::map_range(Sections, rootOf), Variable);
}

string enterBlock(const Source &Code, Item &Entered, const string &Condition) {
  Entered.Record = Code.fresh(Entered.At, Entered.Entry & __berth_acc_if_absent ? "implicit"
                                          : Entered.Entry & __berth_acc_pointer ? "pointer"
                                                                                : "item");
  return declare(Code, Entered, Entered.Record, "__attribute__((__cleanup__(__berth_acc_leave)))") +
         worded("if ({0}) __berth_acc_enter(&{1}); ", Condition, Entered.Record);
}

string runOnce(const Source &Code, const Item &One) {
  return worded("{{ {0} __berth_acc_run(&__berth_item, {1}); } ",
                declare(Code, One, "__berth_item", ""), One.Entry);
}

string evaluate(const Source &Code, const Clauses &Of) {
  string Text;
  for (const OpenACCClause *Clause : Of)
    if (isa<OpenACCAsyncClause, OpenACCWaitClause, OpenACCNumGangsClause, OpenACCNumWorkersClause,
            OpenACCVectorLengthClause>(Clause))
      for (const Stmt *Argument : Clause->children())
        Text += Argument ? worded("(void)({0}); ", Code.text(Argument)) : "";
  return Text;
}

string conditionOf(const Source &Code, const Clauses &Of) {
  string Text = "1";
  if (const auto *If = Of.find<OpenACCIfClause>())
    Text = worded("!!({0})", Code.text(If->getConditionExpr()));
  if (const auto *Self = Of.find<OpenACCSelfClause>(); Self && !Self->isVarListClause())
    Text += Self->isEmptySelfClause() || !Self->hasConditionExpr()
                ? " && 0"
                : worded(" && !({0})", Code.text(Self->getConditionExpr()));
  return Text;
}

} // namespace berth
