// Each write is set against each access. Two to one array need a dimension whose subscripts differ
// in any two iterations, and two to different arrays need those to be apart.
#include "dependence.h"

namespace berth {

namespace {

// The loop in question is the first that its accesses list.
constexpr unsigned Own = 0;
// What `__berth_acc_apart` takes for a size.
constexpr StringRef Unknown = "-1", Rows = "-2";
constexpr StringRef Proved = "1";

bool isPositive(const optional<Polynomial> &Value) { return Value && Value->constant() > 0; }

class Tester {
  const Accesses &Found;
  const Surroundings &With;
  llvm::function_ref<string(const Expr *)> StartOf;

  // The most that the first may exceed the second by, each with counters of its own.
  optional<Polynomial> lead(const Polynomial &First, const Polynomial &Second) const {
    const auto High = Found.extreme(First, true), Low = Found.extreme(Second, false);
    return High && Low ? optional(*High - *Low) : std::nullopt;
  }

  // The terms of `__berth_acc_separates` for the inner loops of a subscript.
  bool addTerms(const Polynomial::Affine &Of, int Sign, const Polynomial &Stride,
                SmallVector<string> &Terms) const {
    return llvm::all_of(Of.Factors, [&](const auto &Term) {
      const auto Range = Found.bounds(Polynomial::counter(Term.first));
      if (Term.first == Own || !Range || Term.second.has(DeviceSign) || Term.second == Stride)
        return Term.first == Own;
      Terms.push_back(
          worded("{0}, {1}, {2}", (Term.second * Sign).text(), Range->Low, Range->High));
      return true;
    });
  }

  // The condition on which two subscripts differ whenever their iterations do.
  optional<string> separation(const Polynomial &First, const Polynomial &Second) const {
    const auto isBelow = [&](const Polynomial &Low, const Polynomial &High) {
      const auto Lead = lead(Low, High);
      return Lead && isPositive(*Lead * -1);
    };
    if (isBelow(First, Second) || isBelow(Second, First))
      return Proved.str();
    auto Left = First.affine(), Right = Second.affine();
    if (!Left || !Right || Left->Factors[Own] != Right->Factors[Own] || Left->Factors[Own] == 0)
      return std::nullopt;
    const Counter &Loop = Found.Counters[Own];
    const Polynomial Factor = Left->Factors[Own], Moving = Factor * Polynomial::counter(Own);
    const Polynomial Stride = Factor * std::max<int64_t>(Loop.Step, 1),
                     Offset = Left->Rest - Right->Rest;
    const auto Size = Stride.constant(), Distance = Offset.constant();
    if (Left->Factors.size() + Right->Factors.size() == 2 && Size && Distance)
      return *Distance == 0 || *Distance % *Size != 0 ? optional(Proved.str()) : std::nullopt;
    const auto Ahead = lead(First - Moving, Second - Moving),
               Behind = lead(Second - Moving, First - Moving);
    if (Ahead && Behind && isPositive(Stride - *Ahead) && isPositive(Stride - *Behind))
      return Proved.str();
    const auto Range = Found.bounds(Polynomial::counter(Own));
    SmallVector<string> Terms;
    if (!Range || Stride.has(DeviceSign) || Offset.has(DeviceSign) ||
        Offset.sharesSymbolsWith(Stride) || !addTerms(*Left, 1, Stride, Terms) ||
        !addTerms(*Right, -1, Stride, Terms))
      return std::nullopt;
    return worded(
        "__extension__({{ const long __berth_terms[] = {{0, {4}}; "
        "__berth_acc_separates({0}, (({1}) - ({2})) / {5}, {3}, {6}, __berth_terms + 1); })",
        Stride.text(), Range->High, Range->Low, Offset.text(), llvm::join(Terms, ", "),
        std::max<int64_t>(Loop.Step, 1), Terms.size());
  }

  optional<string> separation(const Access &Write, const Access &Other) const {
    std::set<string> Ways;
    for (const auto &[First, Second] : llvm::zip(Write.Subscripts, Other.Subscripts))
      if (const auto Way = First && Second ? separation(*First, *Second) : std::nullopt)
        Ways.insert(*Way);
    if (Ways.contains(Proved.str()))
      return Proved.str();
    return Ways.empty() ? std::nullopt : optional('(' + llvm::join(Ways, " || ") + ')');
  }

  bool hasRows(const Access &Of) const {
    return llvm::any_of(Found.All,
                        [&](const Access &One) { return One.Key == Of.Key && One.Depth; });
  }

  // The arguments of `__berth_acc_apart` for all that the loop touches of an array.
  string reachOf(const Access &Of) const {
    const string Base = With.Code.text(Of.Base);
    if (hasRows(Of))
      return worded("&({0})[{1}], {2}", Base, StartOf(Of.Base), Rows);
    if (const auto Range = Found.bounds(Of.Key))
      return worded("&({0})[{1}], __berth_acc_max(0, ({2}) - ({1}) + 1) * (long)sizeof(({0})[0])",
                    Base, Range->Low, Range->High);
    if (!Of.IsThroughBase)
      return worded("__builtin_addressof({0}), (long)sizeof({0})", Base);
    return worded("&({0})[{1}], {2}", Base, StartOf(Of.Base), Unknown);
  }

  bool areApart(const Access &Write, const Access &Other) const {
    const auto isRestricted = [&](const Access &One) {
      return One.IsThroughBase && One.Base->getType().isRestrictQualified();
    };
    const auto objectOf = [](const Access &One) {
      const VarDecl *Variable = One.IsThroughBase ? nullptr : variableOf(One.Base);
      return Variable && !Variable->getType()->isReferenceType() ? Variable : nullptr;
    };
    // No pointer that comes from the host leads to an array that the construct declares.
    const auto isBeyond = [&](const Access &One, const Access &From) {
      return objectOf(One) && With.Local.contains(objectOf(One)) && !hasRows(One) && isOnHost(From);
    };
    if (isBeyond(Write, Other) || isBeyond(Other, Write))
      return true;
    const QualType Stored = Write.At->getType();
    if (Stored->isArithmeticType() && !Stored->isCharType() && Other.At->getType()->isPointerType())
      return true;
    return !hasRows(Write) && !hasRows(Other) &&
           (isRestricted(Write) || isRestricted(Other) || (objectOf(Write) && objectOf(Other)));
  }

  // The host evaluates the address, so it must have each variable in it.
  bool isOnHost(const Access &One) const {
    const VarDecl *Root = rootOf(One.Base);
    return !Root || (isScalar(Root) ? With.IsOnHost(Root) : !With.Local.contains(Root));
  }

public:
  Independence Result;

  Tester(const Accesses &Found, const Surroundings &With,
         llvm::function_ref<string(const Expr *)> StartOf)
      : Found(Found), With(With), StartOf(StartOf) {}

  // Returns the obstacle, if there is one.
  string test(const Access &Write, const Access &Other) {
    const auto name = [&](const Access &One) { return With.Code.text(One.At); };
    if (!Write.Base || !Other.Base)
      return worded("Berth cannot tell which array '{0}' is in", name(Write.Base ? Other : Write));
    const bool IsSame = Write.Key == Other.Key;
    if (IsSame && Write.Depth <= Other.Depth) {
      const auto Condition = Write.Depth == Other.Depth ? separation(Write, Other) : std::nullopt;
      if (!Condition)
        return name(Write) == name(Other)
                   ? worded("two iterations may write '{0}' in one place", name(Write))
                   : worded("one iteration's '{0}' may be another's '{1}'", name(Write),
                            name(Other));
      if (*Condition != Proved)
        Result.Checks.insert(*Condition);
    }
    if (IsSame ? !Write.Depth : areApart(Write, Other))
      return "";
    if (!isOnHost(Write) || !isOnHost(Other))
      return worded("'{0}' may overlap '{1}'", name(Write), name(Other));
    const string Reach = reachOf(Write), OtherReach = IsSame ? "0, 0" : reachOf(Other);
    if (IsSame ||
        !Result.OverlapChecks.contains(worded("__berth_acc_apart({0}, {1})", OtherReach, Reach)))
      Result.OverlapChecks.insert(worded("__berth_acc_apart({0}, {1})", Reach, OtherReach));
    return "";
  }
};

} // namespace

Independence independenceOf(const Accesses &Found, const Surroundings &With,
                            llvm::function_ref<string(const Expr *)> StartOf) {
  if (!Found.Obstacle.empty())
    return {Found.Obstacle, {}, {}};
  Tester Pairs(Found, With, StartOf);
  Pairs.Result.Checks = Found.Checks;
  for (const Access &Write : Found.All)
    for (const Access &Other : Write.IsWrite ? ArrayRef(Found.All) : ArrayRef<Access>())
      if (const string Obstacle = Pairs.test(Write, Other); !Obstacle.empty())
        return {Obstacle, {}, {}};
  return Pairs.Result;
}

const Access *commonUpdate(const Accesses &Found) {
  // The counter does not show in it, nor in the bounds of the loops that do.
  const std::function<bool(const optional<Polynomial> &)> isCommon =
      [&](const optional<Polynomial> &Value) {
        const auto Parts = Value ? Value->affine() : std::nullopt;
        return Parts && llvm::all_of(llvm::make_first_range(Parts->Factors), [&](unsigned Number) {
                 return Number != Own && isCommon(Found.Counters[Number].Low) &&
                        isCommon(Found.Counters[Number].High);
               });
      };
  for (const Access &Write : Found.All) {
    const auto reads = [&](const Access &One) {
      return !One.IsWrite && One.Key == Write.Key && One.Subscripts == Write.Subscripts;
    };
    if (Write.IsWrite && Write.Base && Write.IsSure && !Write.IsAtomic &&
        llvm::all_of(Write.Subscripts, isCommon) && llvm::any_of(Found.All, reads))
      return &Write;
  }
  return nullptr;
}

} // namespace berth
