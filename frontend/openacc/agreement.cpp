#include "agreement.h"
#include "../openmp/host_notes.h"
#include "llvm/Support/xxhash.h"

namespace berth {

void agreeOn(CompilerInstance &Compiler, const Plan &Planned) {
  const string Comment = worded("# OpenACC plan {0:x}", llvm::xxh3_64bits(Planned.Kernels));
  if (!Compiler.getLangOpts().OpenMPIsTargetDevice)
    return noteForDevice(Compiler, Comment);
  const auto Notes = notesOfHost(Compiler);
  DiagnosticsEngine &Errors = Compiler.getDiagnostics();
  if (Notes && !StringRef(*Notes).contains(Comment))
    Errors.Report(
        Errors.getCustomDiagID(DiagnosticsEngine::Error,
                               "this file's OpenACC constructs would run in one way for the host "
                               "and in another for the device; "
                               "keep what depends on the target, such as __NVPTX__, out of them"));
}

} // namespace berth
