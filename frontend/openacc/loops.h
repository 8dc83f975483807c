// Lowers the device code of a compute construct or a routine: its loops, atomics and calls.
#pragma once
#include "nests.h"

namespace berth {

class LoopLowering {
  Setting In;

  void lowerNest(const Nest &All, Levels Free, bool IsKernel);
  bool wantsThreadsWithin(const Nest &All) const;
  void remarkOn(const Nest &All, StringRef Spread);

public:
  // The program has said how many gangs there are.
  bool HasGangCount = false;
  // Of the loops that took the gangs.
  bool TookGangs = false;
  Reductions OfGangs;
  // The host runs this before the launch.
  string Checks;
  // For a loop that is a kernel by itself: its directive, and whether its gangs have code of their
  // own.
  string Directive;
  bool HasGangCode = false;
  // Sections that each gang has a copy of, and whether that starts with the host's values.
  SmallVector<std::pair<const Expr *, bool>> GangSections;

  explicit LoopLowering(Setting In) : In(std::move(In)) {}

  void lower(const Stmt *Whole, Levels Free);
  void lowerKernel(const Nest &All) { lowerNest(All, {true, true}, true); }
  // Gives a loop that runs in order its private variables.
  void keepInOrder(const Loop &Of, const string &Reason);
  // Declares a private copy of a section, under its pointer's name.
  string privateCopy(const Expr *Section, bool IsFirst) const;
};

string clauseOf(StringRef Name, const Variables &Items);
string clausesOf(const Reductions &All);

} // namespace berth
