// The corrections that change the syntax tree, after Clang's checks and before it generates code.
#pragma once
#include "clang/AST/DeclCXX.h"
#include "clang/AST/StmtOpenMP.h"

namespace berth::openmp {

// For a lambda's call operator.
void keepCaptures(clang::CXXMethodDecl &Call);
// For each target region of the function, but for those in its lambdas.
void shareVariables(clang::FunctionDecl &Function);
// For each construct in a function's body.
void separatePrivates(clang::Stmt &Code);
// For each loop construct in a function's body.
void correctCounters(clang::Stmt &Code, const clang::ASTContext &Context);
// A parallel loop with a chunk size for `distribute`, whose region Clang starts for each chunk.
bool hasTeamChunks(const clang::OMPExecutableDirective &Region);
// Whether the program could tell if the region's teams or threads had copies of a variable from
// outside. The region is a combined `target` construct, or a `teams` construct.
bool needsSharing(const clang::OMPExecutableDirective &Region, const clang::VarDecl &Variable);

} // namespace berth::openmp
