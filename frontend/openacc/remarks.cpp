#include "remarks.h"
#include "clang/Basic/DiagnosticFrontend.h"
#include "clang/Frontend/CompilerInstance.h"
#include "llvm/Remarks/Remark.h"
#include "llvm/Remarks/YAMLRemarkSerializer.h"

namespace berth {

namespace {

constexpr StringRef Pass = "berth";

void printRecord(const Remark &One, StringRef Message, PresumedLoc At) {
  llvm::remarks::Remark Record;
  Record.RemarkType = One.IsMissed ? llvm::remarks::Type::Missed : llvm::remarks::Type::Passed;
  Record.PassName = Pass, Record.RemarkName = One.Id;
  Record.Loc = {At.getFilename(), At.getLine(), At.getColumn()};
  Record.Args.emplace_back("String", Message);
  llvm::remarks::YAMLRemarkSerializer(llvm::outs()).emit(Record);
  llvm::outs().flush();
}

} // namespace

void report(CompilerInstance &Compiler, const Remark &One, SourceLocation At) {
  const CodeGenOptions &Options = Compiler.getCodeGenOpts();
  const string Message = worded("{0} [{1}]", One.Text, One.Id);
  if ((One.IsMissed ? Options.OptimizationRemarkMissed : Options.OptimizationRemark)
          .patternMatches(Pass))
    Compiler.getDiagnostics().Report(At, One.IsMissed
                                             ? diag::remark_fe_backend_optimization_remark_missed
                                             : diag::remark_fe_backend_optimization_remark)
        << AddFlagValue(Pass) << Message;
  // A record in a file is begun anew after the front end has run.
  if (Options.OptRecordFile == "-" && Options.OptRecordFormat == "yaml")
    printRecord(One, Message, Compiler.getSourceManager().getPresumedLoc(At));
}

} // namespace berth
