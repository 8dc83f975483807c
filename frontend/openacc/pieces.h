// Cuts a compute construct into kernels. The host runs the loops and the branches between them,
// where it has all that those depend on.
#pragma once
#include "nests.h"

namespace berth {

// A nest whose iterations go to the gangs, or else statements for one gang.
struct Piece {
  SmallVector<const Stmt *> Statements;
  optional<Nest> Gangs;
  // The scalars that the host sets on its way there.
  Variables HostsOwn;
};

struct Cut {
  std::vector<Piece> Pieces;
  // The host's loops, each with the reason for its order.
  std::vector<std::pair<Loop, string>> HostLoops;
};

// `IsUnchanged` tells the variables that the host has, and the construct does not write.
Cut cut(const Setting &In, const Stmt *Body,
        const std::function<bool(const VarDecl *)> &IsUnchanged);

// The setting of the loops in a piece.
Setting within(const Setting &In, const Variables &HostsOwn,
               const std::function<bool(const VarDecl *)> &IsUnchanged);

} // namespace berth
