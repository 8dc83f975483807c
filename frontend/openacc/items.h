// The items of data clauses, and the calls of berth/openacc.h that stand for them.
#pragma once
#include "berth/openacc.h"
#include "source.h"
#include "variables.h"

namespace berth {

// All but the types' facts is the text of expressions.
struct Item {
  SourceLocation At;
  string Name;
  // The variable that it is, or is a part of. Null for a member of `this`.
  const VarDecl *Root = nullptr;
  // What a section is of, and its first dimension. An item that is no section has none.
  string Array, Low, Length;
  unsigned Dimensions = 0;
  bool IsPointer = false, IsWholeVariable = false;
  // Of `__berth_acc_item`.
  string Slot = "0", Base, Offset = "0", Bytes;
  SmallVector<string> Levels;
  int Entry = 0, Exit = 0;
  // How many members and elements lie between it and its root.
  unsigned Depth = 0;
  // The name of its `__berth_acc_item`, once it has one.
  string Record;

  // The index at which the section starts, as it was on entry.
  string start() const;
  // The same as a `map` clause, if that does just the same.
  optional<string> asMap() const;
};

using Items = std::vector<Item>;

// `Pointers` are the variables that may be on the device themselves, and so be attached.
Item itemOf(const Source &Code, const Expr *Written,
            const std::set<const VarDecl *> &Pointers = {});
// Those of all the data clauses. A structure comes before what its members point to.
Items itemsOf(const Source &Code, const Clauses &Of, OpenACCDirectiveKind Directive,
              const std::set<const VarDecl *> &Pointers);

// The items of `private` or `firstprivate` clauses.
struct Privates {
  Variables Whole;
  // Sections of pointers.
  SmallVector<const Expr *> Sections;

  Privates() = default;
  // Refuses a member.
  Privates(const Source &Code, ArrayRef<const Expr *> Written);
  // The variable or a section of it is among them.
  bool has(const VarDecl *Variable) const;
};

bool isSectionOfPointer(const Expr *Written);

// Enters the item if `Condition` holds, and leaves it at the end of the block.
string enterBlock(const Source &Code, Item &Entered, const string &Condition);
// Does `Entry` and nothing else.
string runOnce(const Source &Code, const Item &One);
// What a `wait`, `async` or size clause leaves to do: to evaluate its arguments.
string evaluate(const Source &Code, const Clauses &Of);
// Of `if` and `self`, or 1.
string conditionOf(const Source &Code, const Clauses &Of);

} // namespace berth
