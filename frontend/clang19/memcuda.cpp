// Refuses `#pragma memcuda`. Clang itself would ignore it, and the program would then give host
// pointers to its kernels.

#include "clang/Lex/Preprocessor.h"

using namespace clang;

namespace {

struct Refusal : PragmaHandler {
  Refusal() : PragmaHandler("memcuda") {}

  void HandlePragma(Preprocessor &PP, PragmaIntroducer Introducer, Token &) override {
    PP.Diag(Introducer.Loc,
            PP.getDiagnostics().getCustomDiagID(
                DiagnosticsEngine::Error,
                "a memcuda directive needs Clang 22; name it with --berth-clang= or BERTH_CLANG"));
  }
};

const PragmaHandlerRegistry::Add<Refusal> Directives("memcuda", "Refuses Berth's directives");

} // namespace
