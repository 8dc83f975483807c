// The memory that a statement reads and writes, with its subscripts as formulas of its loops'
// counters.
//
// It relies on C's rules that subscripts stay within their arrays and that signed arithmetic does
// not overflow. Unsigned arithmetic may wrap around, which the launch checks. Scalar variables are
// left to variables.h.
#pragma once
#include "polynomial.h"
#include "source.h"
#include "variables.h"

namespace berth {

struct Access {
  const Expr *At = nullptr;
  // A variable or a member, which is the same in the whole statement. Null if there is none.
  const Expr *Base = nullptr;
  // Accesses with one key are to one array or object.
  string Key;
  SmallVector<optional<Polynomial>> Subscripts;
  // The base is a pointer, and the access is to its target.
  bool IsThroughBase = false;
  // How many more pointers it follows, from a table of rows.
  unsigned Depth = 0;
  bool IsWrite = false, IsAtomic = false;
  // Every round of the loops around it makes it.
  bool IsSure = false;
  // The numbers of those loops.
  SmallVector<unsigned> Within;
};

struct Counter {
  const Stmt *For;
  optional<Polynomial> Low, High;
  // Its size, or 0 if that is no constant.
  int64_t Step;
};

// As the host evaluates them.
struct Bounds {
  string Low, High;
};

struct Surroundings {
  const Source &Code;
  const Function &Around;
  // The host has a variable's value, where the kernel is launched.
  std::function<bool(const VarDecl *)> IsOnHost;
  // Those of which each iteration has its own.
  Variables Private;
  // Those that the compute construct declares.
  Variables Local = {};
};

struct Accesses {
  std::vector<Access> All;
  // In the order of the source.
  std::vector<Counter> Counters;
  // Why it may do more than these show, if it may.
  string Obstacle;
  // The formulas hold where these do.
  std::set<string> Checks;

  Accesses(const Surroundings &With, ArrayRef<const Stmt *> Whole);

  // The least or the greatest value, where each counter's factor is a constant.
  optional<Polynomial> extreme(const Polynomial &Value, bool IsHigh) const;
  optional<Bounds> bounds(const Polynomial &Value) const;
  // Of the first subscripts of all the accesses with a key.
  optional<Bounds> bounds(const string &Key) const;
};

} // namespace berth
