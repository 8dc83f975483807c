// A construct is cut into kernels wherever that is one of the ways that it may run. A `parallel`
// construct that cannot be cut so is one `target teams` region, whose teams are its gangs.
#include "compute.h"
#include "implicit.h"
#include "loops.h"
#include "pieces.h"
#include "clang/AST/ASTLambda.h"

namespace berth {

namespace {

using Kind = OpenACCDirectiveKind;

Kind computeKindOf(Kind Written) {
  return Written == Kind::ParallelLoop  ? Kind::Parallel
         : Written == Kind::SerialLoop  ? Kind::Serial
         : Written == Kind::KernelsLoop ? Kind::Kernels
                                        : Written;
}

class Region {
  Source &Code;
  const OpenACCConstructStmt *Construct;
  const Clauses Own;
  const bool IsCombined;
  // A combined construct is its own loop.
  const Stmt *Body;
  const Uses Used;
  Scope Data;
  Setting In;
  Items Named;
  // Its variables that are private to each gang, and those that start with the host's values.
  Privates Private, FirstPrivate;
  // The scalars whose values the host fetches from the device on entry.
  Variables Fetched;
  // The flag that says whether it runs on the device, or 1.
  string IsOn = "1";
  const std::function<bool(const VarDecl *)> IsUnchanged = [this](const VarDecl *One) {
    return Used.isOuter(One) && !Used.Written.contains(One) && !In.Shared.contains(One) &&
           !In.File.Resident.contains(One) &&
           !llvm::any_of(innerPrivates(), [&](auto *Other) { return Other == One; });
  };

  Variables innerPrivates() const {
    Variables All;
    forEach(Body, [&](const Stmt *One) {
      if (const auto Inner = loopOf(One))
        All.insert_range(Inner->privates());
    });
    return All;
  }

  bool isOwn(const VarDecl *One) const { return Private.has(One) || FirstPrivate.has(One); }

  // A reduction that no loop with a copy of the variable is around implies `copy`.
  void findReductions(const Stmt *At) {
    const auto Inner = loopOf(At);
    const Clauses Of = At == Construct ? Own : Inner ? Inner->Own : Clauses();
    for (const Expr *Written : Of.items<OpenACCReductionClause>()) {
      const VarDecl *Root = rootOf(Written);
      if (!Root || !Used.isOuter(Root) || isOwn(Root) ||
          (At != Construct && !Used.Named.contains(Root)))
        continue;
      if (variableOf(Written) && isScalar(Root)) {
        In.Shared.insert(Root);
      } else if (llvm::none_of(Named, [&](const Item &One) { return One.Root == Root; }) &&
                 isSectionOfPointer(Written)) {
        Item &Copy = Named.emplace_back(itemOf(Code, Written));
        Copy.Entry = __berth_acc_to | __berth_acc_structured,
        Copy.Exit = __berth_acc_from | __berth_acc_structured;
      }
    }
    if (In.Kind == Kind::Serial || !Inner || !Inner->Construct ||
        Inner->Own.has<OpenACCSeqClause>())
      llvm::for_each(childrenOf(At), [&](const Stmt *Child) { findReductions(Child); });
  }

  void findShared() {
    for (const Item &One :
         llvm::concat<const Item>(std::as_const(Data.Visible), std::as_const(Named)))
      if (One.IsWholeVariable && !One.Dimensions && isScalar(One.Root) && !isOwn(One.Root) &&
          !One.Root->getType()->isPointerType() &&
          !One.Root->getType().getNonReferenceType().isConstQualified())
        In.Shared.insert(One.Root);
    findReductions(Construct);
    for (const VarDecl *One : In.Kind == Kind::Kernels ? Used.Named : Variables()) {
      const QualType Type = One->getType().getNonReferenceType();
      const bool MayBePresent = In.File.Named.contains(One) || In.Around.isExposed(One);
      if (!isScalar(One) || !Used.isOuter(One) || Type->isPointerType() ||
          Type.isConstQualified() || !MayBePresent || In.Shared.contains(One) ||
          In.File.Resident.contains(One))
        continue;
      const bool HasPlainName = One->isLocalVarDeclOrParm() ||
                                One->getDeclContext()->getRedeclContext()->isTranslationUnit();
      (Used.Written.contains(One) || !HasPlainName ? In.Shared : Fetched).insert(One);
    }
  }

  void checkDefaultNone() const {
    for (const VarDecl *One : Used.Named) {
      const auto isIt = [&](const Item &Other) { return Other.Root == One; };
      const bool IsReduced = holds(Construct, [&](const Stmt *At) {
        const auto *Inner = dyn_cast<OpenACCConstructStmt>(At);
        return Inner && llvm::is_contained(
                            llvm::map_range(
                                Clauses(Inner->clauses()).items<OpenACCReductionClause>(), rootOf),
                            One);
      });
      if (Used.isOuter(One) && !isOwn(One) && !IsReduced && llvm::none_of(In.Visible, isIt) &&
          !Data.DevicePointers.contains(One) && !In.File.Resident.contains(One) &&
          !In.File.Linked.contains(One) &&
          !One->isUsableInConstantExpressions(One->getASTContext()))
        Code.error(Construct->getBeginLoc(),
                   worded("'{0}' is in no data clause, and the construct has 'default(none)'",
                          One->getName()));
    }
  }

  // The scalars that a piece writes, and whose values are read after it.
  Variables carriedFrom(const Piece &One) const {
    const Uses Within(One.Statements);
    Variables Carried = Within.Written;
    Carried.remove_if([&](const VarDecl *Variable) {
      return !isScalar(Variable) || !Within.isOuter(Variable) || In.Shared.contains(Variable) ||
             In.File.Resident.contains(Variable) ||
             !In.Around.isLiveAfter(One.Statements.back(), Variable, In.Limit);
    });
    return Carried;
  }

  // With no number of gangs, a `parallel` construct may run as if it had one.
  bool mayBeCut(const Cut &Into) const {
    const bool IsOne = Into.Pieces.size() == 1 && Into.HostLoops.empty();
    const bool HasArrays = !Private.Sections.empty() || !FirstPrivate.Sections.empty() ||
                           !llvm::all_of(Private.Whole, isScalar) ||
                           !llvm::all_of(FirstPrivate.Whole, isScalar);
    const auto wantsGangs = [&](const Stmt *Part) {
      return Own.has<OpenACCNumGangsClause>() || In.File.calledIn(Part).Gangs ||
             holds(Part, [](const Stmt *One) {
               const auto Inner = loopOf(One);
               return Inner && Inner->Own.has<OpenACCGangClause>();
             });
    };
    return (IsOne || !HasArrays) && llvm::all_of(Into.Pieces, [&](const Piece &One) {
             return carriedFrom(One).empty() &&
                    (One.Gangs || llvm::none_of(One.Statements, wantsGangs));
           });
  }

  string sizeClauses() const {
    const auto product = [&](ArrayRef<const OpenACCClause *> Factors) {
      string Text;
      for (const OpenACCClause *Clause : Factors)
        if (Clause)
          for (const Stmt *Argument : Clause->children())
            Text += worded("{0}({1})", Text.empty() ? "" : " * ", Code.text(Argument));
      return Text;
    };
    const string Gangs = product({Own.find<OpenACCNumGangsClause>()});
    const string Threads =
        product({Own.find<OpenACCNumWorkersClause>(), Own.find<OpenACCVectorLengthClause>()});
    return (!Gangs.empty() ? worded(" num_teams({0})", Gangs) : "") +
           (Own.has<OpenACCVectorLengthClause>() ? worded(" thread_limit({0})", Threads) : "");
  }

  // `Taken` are the variables that the kernel's own loop makes private.
  string dataClauses(ArrayRef<const Stmt *> Kernel, const Uses &Within, const Variables &Taken,
                     bool MapsNamed) const {
    string Text =
        " device(__berth_acc_device())" + (IsOn == "1" ? "" : worded(" if(target: {0})", IsOn));
    const auto isUsed = [&](const VarDecl *One) {
      return Within.Named.contains(One) && Within.isOuter(One) && !Taken.contains(One);
    };
    Variables Mapped, Firsts, Others;
    for (const VarDecl *One : Within.Named)
      if (isUsed(One) && !In.File.Resident.contains(One))
        (In.Shared.contains(One)            ? Mapped
         : FirstPrivate.Whole.contains(One) ? Firsts
                                            : Others)
            .insert(One);
    Others.remove_if(
        [&](const VarDecl *One) { return !Private.Whole.contains(One) || isScalar(One); });
    Firsts.remove_if(isScalar);
    for (const Stmt *Part : Kernel)
      Mapped.insert_range(In.File.linkedFrom(Part));
    for (const Item &One : MapsNamed ? Named : Items())
      if (!Taken.contains(One.Root))
        Text += One.asMap().value_or(""), Mapped.remove(One.Root);
    // A pointer may be outside the section that is present.
    for (const VarDecl *One : Within.Named) {
      const Item *Section = In.sectionOf(One->getNameAsString());
      if (Section && Section->IsPointer && Section->Root == One && Section->Low != "0" &&
          !Section->Record.empty() && isUsed(One) && !isOwn(One) && !In.File.Resident.contains(One))
        Text += worded(" map(alloc: {0}[{1}:0])", Section->Array, Section->start());
    }
    Text +=
        Data.Default == OpenACCDefaultClauseKind::Present ? " defaultmap(present: aggregate)" : "";
    return Text + clauseOf("map(tofrom: ", Mapped) + clauseOf("firstprivate(", Firsts) +
           clauseOf("private(", Others);
  }

  // Tells whether the kernel has the construct's data clauses as its own, which `MayMapNamed`
  // allows.
  bool lowerPiece(const Piece &One, bool HasGangs, bool MayMapNamed) {
    const Setting Here = within(In, One.HostsOwn, IsUnchanged);
    const Uses Within(One.Statements);
    LoopLowering Loops(Here);
    Loops.HasGangCount = Own.has<OpenACCNumGangsClause>();
    for (const Expr *Section : Private.Sections)
      Loops.GangSections.emplace_back(Section, false);
    for (const Expr *Section : FirstPrivate.Sections)
      if (writesThrough(Here, One.Statements, rootOf(Section)))
        Loops.GangSections.emplace_back(Section, true);

    string Directive = "target", Copies, Shadows;
    Variables Taken;
    if (One.Gangs) {
      Loops.lowerKernel(*One.Gangs);
      const bool IsChecked = !One.Gangs->Checks.empty();
      Directive +=
          " teams " + Loops.Directive + (Loops.HasGangCode && !IsChecked ? sizeClauses() : "");
      if (!Loops.HasGangCode &&
          Own.has<OpenACCNumGangsClause, OpenACCNumWorkersClause, OpenACCVectorLengthClause>())
        Code.remark(Construct->getBeginLoc(), true, id::Sizes,
                    "Berth chooses the numbers of gangs and threads for this loop, whose "
                    "iterations cannot tell");
      Taken = One.Gangs->Private, Taken.insert_range(One.Gangs->FirstPrivate);
      for (const Stmt *For : One.Gangs->Fors)
        if (!One.Gangs->LastPrivate.contains(counterOf(For)))
          Taken.insert(counterOf(For));
      // A gang's threads share what they update atomically. With no code for gangs, there is one.
      for (const VarDecl *Variable : Within.Atomic) {
        if (!isGangScalar(Variable) || !Within.isOuter(Variable) || !Taken.insert(Variable))
          continue;
        const bool IsMapped = !Loops.HasGangCode && !Variable->getType()->isPointerType();
        Shadows += IsMapped ? ownCopy(Variable) : "";
        Directive +=
            worded(" {0}{1})", IsMapped ? "map(to: " : "firstprivate(", Variable->getName());
      }
    } else {
      for (const auto &[Section, IsFirst] : std::exchange(Loops.GangSections, {}))
        Copies += Loops.privateCopy(Section, IsFirst);
      llvm::for_each(One.Statements, [&](const Stmt *Part) {
        Loops.lower(Part, {HasGangs, In.Kind != Kind::Serial});
      });
      if (HasGangs && (Loops.TookGangs || Loops.HasGangCount || In.File.calledIn(Body).Gangs)) {
        const Reductions Reduced = gangReductions(Loops);
        Directive += " teams" + clausesOf(Reduced) + sizeClauses();
        Directive += !Copies.empty() && !Loops.HasGangCount ? " num_teams(64)" : "";
        Copies += gangScalars(Reduced);
      }
    }

    Variables Passed = Data.DevicePointers;
    llvm::for_each(Within.Named, [&](const VarDecl *Variable) {
      return isOwn(Variable) && Passed.insert(Variable);
    });
    const string Implicit = enterImplicit(Here, One.Statements, Passed, IsOn, !Data.Default);
    const bool MapsNamed = MayMapNamed && Implicit.empty() && Loops.Checks.empty();
    Directive = openMP(Directive + dataClauses(One.Statements, Within, Taken, MapsNamed));
    const string Open =
        "{ " + Implicit + Loops.Checks + Shadows + Directive + (One.Gangs ? "" : "{ " + Copies);
    // A kernel is named by its line.
    const Stmt *First = !One.Gangs && One.Statements[0] == Body ? Construct : One.Statements[0];
    Code.wrap(Code.first(First), Code.last(One.Statements.back()), Open, One.Gangs ? "}" : "} }");
    return MapsNamed;
  }

  bool writesThrough(const Setting &Here, ArrayRef<const Stmt *> Kernel,
                     const VarDecl *Pointer) const {
    const Accesses Found({Code, In.Around, Here.IsOnHost, {}}, Kernel);
    return !Found.Obstacle.empty() || llvm::any_of(Found.All, [&](const Access &One) {
      return One.IsWrite && (!One.Base || rootOf(One.Base) == Pointer);
    });
  }

  // Each gang has its own copy of any other variable already.
  Reductions gangReductions(const LoopLowering &Loops) const {
    Reductions All = IsCombined && !Loops.TookGangs ? Reductions() : In.Reduced;
    for (const auto &[Name, Operator] : Loops.OfGangs) {
      const auto isIt = [&](const VarDecl *One) {
        return One->getName() == StringRef(Name).split('[').first;
      };
      const auto Found = llvm::find_if(Used.Named, isIt);
      if (Found == Used.Named.end() || In.Shared.contains(*Found) ||
          (Used.isOuter(*Found) && !isOwn(*Found) && (!isScalar(*Found) || Name.back() == ']')))
        All.emplace(Name, Operator);
    }
    return All;
  }

  bool isGangScalar(const VarDecl *One) const {
    return isScalar(One) && !In.Shared.contains(One) && !In.File.Resident.contains(One);
  }

  static string ownCopy(const VarDecl *One) {
    return worded("__typeof__({0}) __berth_own_{0} = {0}; __typeof__({0}) {0} = __berth_own_{0}; ",
                  One->getName());
  }

  // OpenMP's teams would share the scalars that their kernel was given.
  string gangScalars(const Reductions &Reduced) const {
    string Text;
    for (const VarDecl *One : Used.Written)
      if (isGangScalar(One) && Used.isOuter(One) && !Reduced.contains(One->getNameAsString()))
        Text += ownCopy(One);
    return Text;
  }

  // From here on, these names stand for the values that the construct is to see.
  string shadows() const {
    string Text;
    for (const VarDecl *One : Fetched)
      Text += worded("__typeof__({0}) __berth_value_{0} = {0}; if ({1}) __berth_acc_read((void "
                     "*)&__berth_value_{0}, &{0}, sizeof {0}); "
                     "__typeof__({0}) {0} = __berth_value_{0}; ",
                     One->getName(), IsOn);
    for (const Expr *Section : FirstPrivate.Sections) {
      const Item One = itemOf(Code, Section);
      Text += worded("void *{0} __attribute__((__cleanup__(__berth_acc_end_first))) = {4} ? "
                     "__berth_acc_malloc({3}) : 0; "
                     "if ({4}) __berth_acc_upload({0}, (const char *){1} + ({2}), {3}); "
                     "__typeof__({1}) {0}_base = {4} ? (__typeof__({1}))(void *)((char *){0} - "
                     "({2})) : {1}; __typeof__({1}) {1} = {0}_base; ",
                     Code.fresh(One.At, "first"), One.Array, One.Offset, One.Bytes, IsOn);
    }
    return Text;
  }

  Cut cutUp(bool &HasGangs) {
    const Cut Whole{{{{Body}, std::nullopt, {}}}, {}};
    Cut Pieces = In.Kind == Kind::Serial ? Whole : cut(In, Body, IsUnchanged);
    HasGangs = In.Kind == Kind::Parallel && !mayBeCut(Pieces);
    if (In.Kind != Kind::Kernels)
      return HasGangs ? Whole : Pieces;
    // A pointer has another value on the device, so none can pass from one kernel to the next.
    Variables Carried;
    for (const Piece &One : Pieces.Pieces)
      Carried.insert_range(carriedFrom(One));
    if (Carried.remove_if([](const VarDecl *One) { return One->getType()->isPointerType(); }) &&
        (Pieces.Pieces.size() > 1 || !Pieces.HostLoops.empty()))
      return In.Shared.insert_range(Carried), In.Shared.set_subtract(Used.Declared), Whole;
    return In.Shared.insert_range(Carried), Pieces;
  }

public:
  Region(Source &Code, const Function &Around, const Declarations &File, Scope Outer,
         const OpenACCConstructStmt *Construct)
      : Code(Code), Construct(Construct), Own(Construct->clauses()),
        IsCombined(isa<OpenACCCombinedConstruct>(Construct)),
        Body(IsCombined ? Construct : childrenOf(Construct).back()), Used(Body),
        Data(std::move(Outer)),
        In{Code, Around, File, computeKindOf(Construct->getDirectiveKind()), nullptr, {}, {}, {}} {
    In.Limit = In.Kind == Kind::Kernels ? nullptr : Construct;
    In.Reduced = reductionsOf(Code, Own), In.Local = Used.Declared;
    Named = itemsOf(Code, Own, In.Kind, File.Named);
    Data.note(Own);
  }

  Region(const Region &) = delete;
  Region &operator=(const Region &) = delete;

  void lower() {
    if (!IsCombined)
      Private = {Code, Own.items<OpenACCPrivateClause>()};
    FirstPrivate = {Code, Own.items<OpenACCFirstPrivateClause>()};
    findShared();
    string Open = "{ " + evaluate(Code, Own), Entries;
    if (const string Condition = conditionOf(Code, Own); Condition != "1")
      IsOn = Code.fresh(Construct->getBeginLoc(), "on"),
      Open += worded("const int {0} = {1}; ", IsOn, Condition);
    std::set<const VarDecl *> Roots;
    const bool AreMaps = llvm::all_of(Named, [&](const Item &One) {
      return One.asMap() && Roots.insert(One.Root).second && !isOwn(One.Root) &&
             !Fetched.contains(One.Root) && (One.Low.empty() || One.Low == "0");
    });
    for (Item &One : Named)
      Entries += enterBlock(Code, One, IsOn);
    In.Visible = Data.Visible, llvm::append_range(In.Visible, Named);
    if (Data.Default == OpenACCDefaultClauseKind::None)
      checkDefaultNone();

    bool HasGangs = false, IsMapped = false;
    const Cut Pieces = cutUp(HasGangs);
    for (const Piece &One : Pieces.Pieces)
      IsMapped = lowerPiece(One, HasGangs,
                            AreMaps && Pieces.Pieces.size() == 1 && Pieces.HostLoops.empty());
    for (const auto &[Of, Reason] : Pieces.HostLoops)
      LoopLowering(In).keepInOrder(Of, Reason);
    Code.wrap(Construct, Open + (IsMapped ? "" : Entries) + "{ " + shadows(), "} }");
  }
};

} // namespace

void Scope::note(const Clauses &Of) {
  DevicePointers.insert_range(llvm::map_range(Of.items<OpenACCDevicePtrClause>(), rootOf));
  if (const auto *Clause = Of.find<OpenACCDefaultClause>())
    Default = Clause->getDefaultClauseKind();
}

void lowerCompute(Source &Code, const Function &Around, const Declarations &File, Scope Outer,
                  const OpenACCConstructStmt *Construct) {
  for (const DeclContext *In = Around.Declaration; In; In = In->getParent())
    if (isGenericLambdaCallOperatorSpecialization(dyn_cast<CXXMethodDecl>(In)))
      return Code.error(Construct->getBeginLoc(),
                        "Clang cannot offload from a generic lambda; give its parameters types, or "
                        "use a function template");
  Region(Code, Around, File, std::move(Outer), Construct).lower();
}

} // namespace berth
