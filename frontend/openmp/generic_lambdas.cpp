// Gives a generic lambda's target regions their kernels.
//
// For a device, Clang takes a lambda's kernels from the body that the function around it shows,
// which for a generic one is the template. This shows it the instances' bodies instead. A kernel is
// named after that function, its file and its line, so each of several instances gets a file of its
// own.
#include "tree.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/SourceManager.h"

namespace berth::openmp {

using namespace clang;

namespace {

void findTargets(Stmt *Code, SmallVectorImpl<OMPExecutableDirective *> &Found) {
  auto *Construct = dyn_cast_or_null<OMPExecutableDirective>(Code);
  if (Construct && isOpenMPTargetExecutionDirective(Construct->getDirectiveKind()))
    Found.push_back(Construct);
  else if (Construct && Construct->hasAssociatedStmt())
    findTargets(Construct->getRawStmt(), Found);
  else if (Code)
    for (Stmt *Child : Code->children())
      findTargets(Child, Found);
}

// The same line, in a file whose name ends in the instance's arguments.
void moveToOwnFile(OMPExecutableDirective &Target, const FunctionDecl &Instance) {
  ASTContext &Context = Instance.getASTContext();
  SourceManager &Sources = Context.getSourceManager();
  const PresumedLoc Place = Sources.getPresumedLoc(Target.getBeginLoc());
  std::string Name = Place.getFilename();
  llvm::raw_string_ostream Out(Name);
  printTemplateArgumentList(Out, Instance.getTemplateSpecializationArgs()->asArray(),
                            Context.getPrintingPolicy());
  const FileID File = Sources.createFileID(
      llvm::MemoryBuffer::getMemBufferCopy(std::string(Place.getLine(), '\n'), Name));
  Target.setLocStart(Sources.translateLineCol(File, Place.getLine(), 1));
}

} // namespace

void showInstances(LambdaExpr &Lambda, ASTContext &Context) {
  SmallVector<FunctionDecl *> Instances;
  SmallVector<Stmt *> Bodies;
  for (FunctionDecl *Instance : Lambda.getDependentCallOperator()->specializations())
    if (Instance->doesThisDeclarationHaveABody())
      Instances.push_back(Instance), Bodies.push_back(Instance->getBody());
  const SourceLocation At = Lambda.getBeginLoc();
  *std::next(Lambda.children().begin(), Lambda.capture_size()) =
      CompoundStmt::Create(Context, Bodies, {}, At, At);
  for (const FunctionDecl *Instance : Instances) {
    SmallVector<OMPExecutableDirective *> Targets;
    if (Instances.size() > 1)
      findTargets(Instance->getBody(), Targets);
    for (OMPExecutableDirective *Target : Targets)
      moveToOwnFile(*Target, *Instance);
  }
}

} // namespace berth::openmp
