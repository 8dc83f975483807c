// Gives the device the virtual tables of the objects that a `target` construct may reach through a
// pointer or a section. Clang does that only for the class of a variable that a clause names whole.
//
// Such an object may be of a derived class. Its bytes are all there only if that class adds none.
// A class is left out if a GPU might lack what its functions use, since that would fail the link
// even where no kernel calls them. The host's compilation decides that for both.
#pragma once
#include "clang/AST/DeclCXX.h"
#include "clang/Frontend/CompilerInstance.h"

namespace berth::openmp {

class VirtualTables {
  clang::CompilerInstance &Compiler;
  llvm::SmallVector<const clang::CXXRecordDecl *> Polymorphic;
  llvm::DenseMap<const clang::CXXRecordDecl *, bool> Verdicts;
  std::optional<std::string> Notes;

  bool isWanted(const clang::CXXRecordDecl &Class);

public:
  explicit VirtualTables(clang::CompilerInstance &Compiler) : Compiler(Compiler) {}

  void note(const clang::CXXRecordDecl &Completed);
  // For each target region in the code, but for those in its lambdas. It comes after the other
  // corrections, which would take its clauses for maps.
  void addTo(clang::Stmt *Code);
};

} // namespace berth::openmp
