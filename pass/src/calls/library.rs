//! What calls into the OpenMP runtime and the C library do to the program's memory.

use super::prototype;
use crate::device_code::{ALLOC_SHARED, FREE_SHARED, GRID_REDUCE, PARALLEL_REDUCE, TEAMS_REDUCE};
use crate::llvm::{Value, parallel_call};

/// The numbers are indices of a call's arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    /// Touches none of the program's memory.
    Inert,
    /// May read and write what its arguments point to, and keeps no pointer.
    UsesArguments,
    /// Calls `region` with two thread numbers, then the arguments from `first` on.
    Fork {
        region: usize,
        first: usize,
    },
    /// Calls `region` with two thread numbers, then the elements of the array `values`.
    ForkWithArray {
        region: usize,
        values: usize,
    },
    /// Updates what the array `list` points to, perhaps by calling `combine` with such arrays.
    Reduce {
        list: usize,
        combine: Option<usize>,
    },
    /// Returns new memory, whose size is the product of the arguments `size`.
    Allocate {
        size: &'static [usize],
    },
    /// `posix_memalign`.
    AllocateInto,
    Reallocate,
    Free,
    /// Reads through its arguments at any depth, and writes nowhere else.
    Print,
}

/// Stands for a `malloc` whose block reaches a transfer. It takes the size and that function.
pub const PINNING_MALLOC: &str = "__berth_pin_malloc";

/// Clang leaves these as declarations under `-S`.
const LIBDEVICE: &str = "__nv_";

const INERT: &[&str] = &[
    "__assert",
    "__berth_",
    "__kmpc_barrier",
    "__kmpc_cancel",
    "__kmpc_critical",
    "__kmpc_dispatch_deinit",
    "__kmpc_dispatch_fini",
    "__kmpc_distribute_static_fini",
    "__kmpc_end_",
    "__kmpc_flush",
    "__kmpc_for_static_fini",
    "__kmpc_get_hardware_",
    "__kmpc_get_warp_size",
    "__kmpc_global_thread_num",
    "__kmpc_is_spmd_exec_mode",
    "__kmpc_masked",
    "__kmpc_master",
    "__kmpc_ordered",
    "__kmpc_push_",
    "__kmpc_reduction_get_fixed_buffer",
    "__kmpc_serialized_parallel",
    "__kmpc_set_thread_limit",
    "__kmpc_shuffle_",
    "__kmpc_single",
    "__kmpc_syncwarp",
    "__kmpc_target_",
    "__kmpc_warp_active_thread_mask",
    "__nvvm_reflect",
    "__tgt_target_",
    "llvm.assume",
    "llvm.experimental.noalias.scope.decl",
    "llvm.invariant.",
    "llvm.lifetime.",
    "llvm.trap",
];

const USES_ARGUMENTS: &[&str] = &[
    "__kmpc_dispatch_",
    "__kmpc_dist_",
    "__kmpc_distribute_static_init",
    "__kmpc_for_static_init",
    "omp_get_schedule",
];

pub fn known(call: Value) -> Option<Known> {
    let callee = call.callee().filter(|callee| callee.is_declaration())?;
    let name = callee.name();
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|one| name.starts_with(one));
    let takes_pointer = call.arguments().iter().any(|argument| argument.type_of().is_pointer());
    Some(match name.as_str() {
        _ if allocator_prototype(&name).is_some_and(|wanted| !prototype::fits(call, wanted)) => {
            return None;
        }
        "__kmpc_fork_call" | "__kmpc_fork_teams" => Known::Fork { region: 2, first: 3 },
        _ if name == parallel_call() => Known::ForkWithArray { region: 5, values: 7 },
        "__kmpc_reduce" | "__kmpc_reduce_nowait" => Known::Reduce { list: 4, combine: Some(5) },
        PARALLEL_REDUCE => Known::Reduce { list: 2, combine: Some(3) },
        TEAMS_REDUCE | GRID_REDUCE => Known::Reduce { list: 4, combine: None },
        "malloc" | "valloc" | ALLOC_SHARED => Known::Allocate { size: &[0] },
        "calloc" => Known::Allocate { size: &[0, 1] },
        "aligned_alloc" | "memalign" => Known::Allocate { size: &[1] },
        "posix_memalign" => Known::AllocateInto,
        "realloc" => Known::Reallocate,
        "free" => Known::Free,
        FREE_SHARED | "abort" => Known::Inert,
        "printf" | "vprintf" | "__llvm_omp_vprintf" | "puts" | "putchar" => Known::Print,
        _ if is_operator_new(callee) => Known::Allocate { size: &[0] },
        _ if is_operator_delete(callee) => Known::Free,
        _ if starts_with_any(INERT) => Known::Inert,
        _ if starts_with_any(USES_ARGUMENTS) => Known::UsesArguments,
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

pub fn is_openmp_call(call: Value) -> bool {
    let name = call.callee_name();
    name.starts_with("__kmpc_") || name.starts_with("omp_")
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
