// Lets a GPU's compilation take what the host's takes.
#include "lowering.h"
#include "clang/Basic/TargetInfo.h"

namespace berth::openmp {

namespace {

// Clang has no public way to change what a target supports.
struct Support : TargetInfo {
  static void widen(TargetInfo &Gpu) {
    // `variable_arrays.rs` gives these arrays their memory.
    Gpu.*(&Support::VLASupported) = true;
    // This lets `long double` through. `long_doubles.rs` works out constants, and `unsupported.rs`
    // refuses the rest.
    Gpu.*(&Support::HasFloat128) = true;
  }
};

// A GPU's compilation has the host's macros, so Eigen would use the host's vector instructions. It
// is told not to once it has chosen its alignments, which must be the host's.
struct ScalarEigen : PPCallbacks {
  Preprocessor &PP;

  explicit ScalarEigen(Preprocessor &PP) : PP(PP) {}

  void MacroDefined(const Token &Name, const MacroDirective *) override {
    if (nameOf(Name) == "EIGEN_IDEAL_MAX_ALIGN_BYTES" && !PP.isMacroDefined("EIGEN_DONT_VECTORIZE"))
      PP.appendDefMacroDirective(PP.getIdentifierInfo("EIGEN_DONT_VECTORIZE"),
                                 PP.AllocateMacroInfo(Name.getLocation()));
  }
};

} // namespace

void widenLanguage(TargetInfo &Gpu, Preprocessor &PP) {
  Support::widen(Gpu);
  PP.addPPCallbacks(std::make_unique<ScalarEigen>(PP));
}

} // namespace berth::openmp
