// Sums of products of symbols, in which subscripts and bounds are compared.
#pragma once
#include "clang.h"

namespace berth {

// A symbol is the text of an expression. These come before one that the host cannot evaluate, and
// before the number of a loop whose counter it is.
constexpr char DeviceSign = '@', CounterSign = '#';

class Polynomial {
  using Product = std::multiset<string>;
  std::map<Product, int64_t> Terms;

  void add(const Product &Symbols, int64_t Factor) {
    Terms[Symbols] += Factor;
    if (Terms[Symbols] == 0)
      Terms.erase(Symbols);
  }

public:
  Polynomial(int64_t Constant = 0) { add({}, Constant); }
  explicit Polynomial(const string &Symbol) { add({Symbol}, 1); }
  static Polynomial counter(unsigned Number) {
    return Polynomial(CounterSign + std::to_string(Number));
  }

  auto operator<=>(const Polynomial &) const = default;

  Polynomial operator+(const Polynomial &Other) const {
    Polynomial Sum = *this;
    for (const auto &[Symbols, Factor] : Other.Terms)
      Sum.add(Symbols, Factor);
    return Sum;
  }

  Polynomial operator*(const Polynomial &Other) const {
    Polynomial All;
    for (const auto &[Symbols, Factor] : Terms)
      for (const auto &[Both, OtherFactor] : Other.Terms) {
        Product Joined = Both;
        Joined.insert(Symbols.begin(), Symbols.end());
        All.add(Joined, Factor * OtherFactor);
      }
    return All;
  }

  Polynomial operator-(const Polynomial &Other) const { return *this + Other * -1; }

  int64_t constantPart() const { return Terms.contains({}) ? Terms.at({}) : 0; }

  optional<int64_t> constant() const {
    return *this == constantPart() ? optional(constantPart()) : std::nullopt;
  }

  bool has(char Sign) const {
    return llvm::any_of(Terms, [&](const auto &Term) {
      return llvm::any_of(Term.first, [&](const string &Symbol) { return Symbol[0] == Sign; });
    });
  }

  bool sharesSymbolsWith(const Polynomial &Other) const {
    return llvm::any_of(Terms, [&](const auto &Term) {
      return !Term.first.empty() && Other.Terms.contains(Term.first);
    });
  }

  // As a factor for each counter, and a rest. There is none if counters multiply each other.
  struct Affine;
  optional<Affine> affine() const;

  // Of one that the host can evaluate.
  string text() const {
    SmallVector<string> Parts;
    for (const auto &[Symbols, Factor] : Terms) {
      Parts.push_back(worded("{0}L", Factor));
      for (const string &Symbol : Symbols)
        Parts.back() += worded(" * (long)({0})", Symbol);
    }
    return Parts.empty() ? "0L" : '(' + llvm::join(Parts, " + ") + ')';
  }
};

struct Polynomial::Affine {
  std::map<unsigned, Polynomial> Factors;
  Polynomial Rest;
};

inline optional<Polynomial::Affine> Polynomial::affine() const {
  const auto isCounter = [](const string &Symbol) { return Symbol[0] == CounterSign; };
  Affine Parts;
  for (const auto &[Symbols, Factor] : Terms) {
    Product Others = Symbols;
    if (std::erase_if(Others, isCounter) > 1)
      return std::nullopt;
    const auto Counter = llvm::find_if(Symbols, isCounter);
    (Counter == Symbols.end() ? Parts.Rest : Parts.Factors[std::stoul(Counter->substr(1))])
        .add(Others, Factor);
  }
  return Parts;
}

} // namespace berth
