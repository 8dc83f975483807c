//! Empties the slots of a virtual table that no call may use, as Clang does for OpenMP.
//!
//! Clang fills them with functions of the host's library, which `ptxas` refuses.

use crate::llvm::Module;

pub fn run(module: &Module) {
    let fillers = ["__cxa_pure_virtual", "__cxa_deleted_virtual"].map(|name| module.function(name));
    for filler in fillers.into_iter().flatten().filter(|filler| filler.is_declaration()) {
        filler.replace_uses(filler.type_of().zero());
    }
}
