// The corrections that change the syntax tree, after Clang's checks and before it generates code.
#pragma once
#include "clang/AST/DeclCXX.h"
#include "clang/AST/StmtOpenMP.h"

namespace berth::openmp {

inline bool isUseOf(const clang::Stmt *Code, const clang::VarDecl &Variable) {
  const auto *Use = llvm::dyn_cast_or_null<clang::DeclRefExpr>(Code);
  return Use && Use->getDecl()->getCanonicalDecl() == &Variable;
}

inline bool isSame(const clang::Expr *First, const clang::Expr *Second,
                   const clang::ASTContext &Context) {
  const auto profile = [&](const clang::Expr *Code) {
    llvm::FoldingSetNodeID Profile;
    Code->IgnoreParenImpCasts()->Profile(Profile, Context, true);
    return Profile;
  };
  return profile(First) == profile(Second);
}

// Clang has no public way to change a construct's clauses.
struct ClauseSetter : clang::OMPExecutableDirective {
  ClauseSetter() : OMPExecutableDirective(NoStmtClass, llvm::omp::OMPD_unknown, {}, {}) {}

  static void set(OMPExecutableDirective &Construct, llvm::ArrayRef<clang::OMPClause *> Clauses,
                  Stmt *Regions, const clang::ASTContext &Context) {
    clang::OMPChildren *&Parts = Construct.*(&ClauseSetter::Data);
    const llvm::ArrayRef<Stmt *> Helpers = Parts->getChildren();
    Parts = createDirective<ClauseSetter>(Context, Clauses, Regions, Helpers.size())->Data;
    llvm::copy(Helpers, Parts->getChildren().begin());
  }
};

// For a lambda's call operator.
void keepCaptures(clang::CXXMethodDecl &Call);
// For each target region of the function, but for those in its lambdas.
void shareVariables(clang::FunctionDecl &Function);
// For a GPU alone, so it comes after all that shapes a kernel's arguments.
void reduceInPlace(clang::FunctionDecl &Function);
void warnOfRaces(const clang::OMPExecutableDirective &Target, const clang::ASTContext &Context);
void captureSections(clang::OMPExecutableDirective &Target, const clang::ASTContext &Context);
void mapParents(clang::OMPExecutableDirective &Target, const clang::ASTContext &Context);
// What to generate before a device variable, if anything.
clang::VarDecl *earlyUseOf(clang::VarDecl &Declared);
// For a generic lambda.
void showInstances(clang::LambdaExpr &Lambda, clang::ASTContext &Context);
// What takes the place of a construct that `lowerDispatch` has written.
clang::Stmt *withoutDispatch(clang::OMPDispatchDirective &Construct,
                             const clang::FunctionDecl &Function,
                             llvm::ArrayRef<clang::OpenMPDirectiveKind> Around);
void separatePrivates(clang::OMPExecutableDirective &Construct);
void correctCounters(clang::OMPLoopDirective &Construct, const clang::FunctionDecl &Function);
// The counters that a combined `target` construct gives their last values with no clause, and that
// the program may go on to read.
llvm::SmallVector<clang::VarDecl *> liveCounters(const clang::OMPExecutableDirective &Target,
                                                 const clang::FunctionDecl &Function);
// A parallel loop with a chunk size for `distribute`, whose region Clang starts for each chunk.
bool hasTeamChunks(const clang::OMPExecutableDirective &Region);
// Whether the program could tell if the region's teams or threads had copies of a variable from
// outside. The region is a combined `target` construct, or a `teams` construct.
bool needsSharing(const clang::OMPExecutableDirective &Region, const clang::VarDecl &Variable);

} // namespace berth::openmp
