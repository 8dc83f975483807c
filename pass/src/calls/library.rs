//! What calls into the OpenMP runtime and the C library do to the program's memory.

use super::prototype;
use super::table::{self, Known};
use crate::llvm::Value;

/// Stands for a `malloc` whose block reaches a transfer. It takes the size and that function.
pub const PINNING_MALLOC: &str = "__berth_pin_malloc";

/// Clang leaves these as declarations under `-S`.
const LIBDEVICE: &str = "__nv_";

pub fn known(call: Value) -> Option<Known> {
    let callee = call.callee().filter(|callee| callee.is_declaration())?;
    let name = callee.name();
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|one| name.starts_with(one));
    let takes_pointer = call.arguments().iter().any(|argument| argument.type_of().is_pointer());
    if allocator_prototype(&name).is_some_and(|wanted| !prototype::fits(call, wanted)) {
        return None;
    } else if let Some(known) = table::known(&name) {
        return Some(known);
    }
    Some(match () {
        _ if is_operator_new(callee) => Known::Allocate { size: &[0] },
        _ if is_operator_delete(callee) => Known::Free,
        _ if name.starts_with("omp_") && name.contains("_lock") => Known::UsesArguments,
        _ if starts_with_any(&["omp_", "llvm.nvvm.", LIBDEVICE]) && !takes_pointer => Known::Inert,
        _ if name.starts_with(LIBDEVICE) => Known::UsesArguments,
        _ if is_libm(call, callee) => Known::Inert,
        _ => return None,
    })
}

/// Of the C library's allocator.
pub fn allocator_prototype(name: &str) -> Option<&'static str> {
    Some(match name {
        "malloc" | "valloc" => "p(l)",
        "calloc" | "aligned_alloc" | "memalign" => "p(ll)",
        "posix_memalign" => "i(pll)",
        "realloc" => "p(pl)",
        "free" => "v(p)",
        _ => return None,
    })
}

/// Any of the standard forms, but not those that go with a program's own placement new.
pub fn is_operator_delete(function: Value) -> bool {
    let name = function.name();
    (name.starts_with("_ZdlPv") || name.starts_with("_ZdaPv")) && function.is_library_function()
}

/// Any of the standard allocating forms, but not placement new.
pub fn is_operator_new(function: Value) -> bool {
    let name = function.name();
    (name.starts_with("_Znwm") || name.starts_with("_Znam")) && function.is_library_function()
}

/// A function of numbers alone.
pub fn is_libm(call: Value, callee: Value) -> bool {
    is_in_libm(callee, &call.arguments())
}

pub fn is_in_libm(callee: Value, arguments: &[Value]) -> bool {
    let takes_pointer = arguments.iter().any(|one| one.type_of().is_pointer());
    let takes_real = arguments.iter().any(|one| one.type_of().is_floating_point());
    // LLVM's table of the C library lacks these.
    let unlisted = ["erfc", "lgamma", "llrint", "llround", "lrint", "lround"]
        .contains(&callee.name().trim_end_matches('f'));
    takes_real && !takes_pointer && (unlisted || callee.is_library_function())
}

/// Its helpers count, such as the one that reduces the argument of `sin`.
pub fn is_in_libdevice(function: Value) -> bool {
    [LIBDEVICE, "__internal_"].iter().any(|prefix| function.name().starts_with(prefix))
}

/// One of libdevice's functions of numbers alone.
pub fn is_device_mathematics(function: Value) -> bool {
    function.name().starts_with(LIBDEVICE)
        && !function.parameters().iter().any(|one| one.type_of().is_pointer())
}

/// The call runs code that this module does not show, which may do anything.
pub fn is_unseen(call: Value) -> bool {
    let seen = call.callee().is_some_and(|callee| {
        callee.has_final_body() || callee.name().starts_with("llvm.") || known(call).is_some()
    });
    !seen && !call.calls_assembly()
}

/// Locks and state that belong to Clang or to the device runtime, not to the program.
pub fn is_runtime_variable(global: Value) -> bool {
    let name = global.name();
    name.starts_with("__berth_")
        || name.starts_with("berth.")
        || name.contains("gomp_critical_user")
}
