//! Which of the host's instructions mean the same on a device.

use super::locks::names_thread;
use super::marks;
use super::workspaces::allocates;
use super::{Lifting, Refusal, is_atomic};
use crate::calls::library::is_libm;
use crate::calls::mathematics;
use crate::llvm::{Module, Opcode, Type, Value, demangled};

pub const THREAD_NUMBER: &str =
    "it writes memory that it chooses by its thread's number, and that other code may read";
pub const THREAD_LOCAL: &str = "it uses a thread-local variable";
pub const KEPT_FOR_LATER: &str =
    "each thread keeps a value of its own from one loop for a later one";

pub fn check(module: &Module, at: Value) -> Lifting<()> {
    obstacle(module, at).map_or(Ok(()), |reason| Err(Refusal::at(at, &reason)))
}

fn obstacle(module: &Module, at: Value) -> Option<String> {
    use Opcode::*;
    if at.is_call() && !is_portable_call(at) {
        return Some(describe_call(at));
    } else if at.callee_name().starts_with("lgamma") && module.variable("signgam").is_some() {
        return Some("it sets 'signgam'".to_owned());
    } else if marks::is_mark(at) || at.callee_name().starts_with("__kmpc_") {
        return None;
    }
    let operands: Vec<_> = if at.is_call() {
        at.arguments()
    } else {
        at.operands().filter(|one| !one.is_block()).collect()
    };
    let values = || operands.iter().copied().chain([at]);
    let reason = match at.opcode()? {
        _ if !at.is(LLVMICmp) && operands.iter().any(|one| one.is_function()) => {
            "it takes the address of a function"
        }
        _ if !values().all(|one| is_portable_type(module, one.type_of())) => {
            "it uses a type that a GPU lacks, such as long double"
        }
        _ if at.is_volatile() => "it has a volatile access",
        _ if is_atomic(at)
            && values()
                .any(|one| !at.is(LLVMAtomicCmpXchg) && module.size_of(one.type_of()) > 8) =>
        {
            "it has an atomic access of more than 8 bytes"
        }
        LLVMStore if at.operand(0).type_of().is_pointer() => "it stores a pointer",
        LLVMAtomicRMW | LLVMAtomicCmpXchg if at.operand(1).type_of().is_pointer() => {
            "it stores a pointer"
        }
        LLVMAtomicCmpXchg if module.size_of(at.operand(1).type_of()) > 8 => {
            "it has an atomic access of more than 8 bytes"
        }
        _ if values().any(|one| one.is(LLVMIntToPtr)) => "it makes a pointer from an integer",
        _ if operands.iter().any(|one| one.is_expression()) => {
            "it computes with the address of a global"
        }
        LLVMFRem if at.type_of().is_vector() => "it takes the remainder of a vector",
        LLVMVAArg | LLVMIndirectBr | LLVMAddrSpaceCast => {
            "it uses a feature that only the host has"
        }
        _ => return None,
    };
    Some(reason.to_owned())
}

fn is_portable_type(module: &Module, of: Type) -> bool {
    match &of.parts()[..] {
        [] => {
            of.is_void()
                || of == module.pointer()
                || of.is_float()
                || of.is_double()
                || of.integer_bits().is_some()
        }
        parts => parts.iter().all(|&part| !part.is_pointer() && is_portable_type(module, part)),
    }
}

pub fn is_portable_call(call: Value) -> bool {
    let name = call.callee_name();
    mathematics::is_common_intrinsic(&name)
        || marks::is_mark(call)
        || names_thread(call)
        || stand_in(call).is_some()
}

/// The function that stands for a call or an instruction which a GPU's code generator lacks.
/// It is libdevice's or the device runtime's.
pub fn stand_in(at: Value) -> Option<String> {
    let Some(callee) = at.callee() else { return mathematics::in_libdevice(at) };
    match callee.name().as_str() {
        // Clang's headers for a GPU define these too, with other types than the host's code calls them with.
        name @ ("__muldc3" | "__mulsc3") => Some(format!("__berth{}", &name[1..])),
        "cabs" if callee.is_declaration() && at.arguments().len() == 2 => {
            Some("__nv_hypot".to_owned())
        }
        _ => mathematics::in_libdevice(at).filter(|_| callee.is_intrinsic() || is_libm(at, callee)),
    }
}

/// A call of libm that the compiler's flags do not free from setting `errno`.
pub fn sets_errno(at: Value) -> bool {
    at.is_call()
        && at.accesses_memory()
        && stand_in(at).is_some_and(|name| name.starts_with("__nv_"))
}

fn describe_call(call: Value) -> String {
    let Some(callee) = call.callee() else {
        return "it calls through a pointer or uses assembly".to_owned();
    };
    let name = demangled(&callee.name());
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let is_openmp = name.starts_with("__kmpc_");
    match () {
        () if has(&["llvm.threadlocal", "__kmpc_threadprivate"]) => THREAD_LOCAL.to_owned(),
        () if has(&["llvm.experimental.constrained."]) => {
            "it is compiled to heed the floating-point environment".to_owned()
        }
        () if has(&["__errno_location"]) => "it uses errno".to_owned(),
        () if allocates(call) => "it allocates memory that may outlive its iteration".to_owned(),
        () if is_openmp && has(&["fork", "serialized", "push"]) => {
            "it has a parallel region within it".to_owned()
        }
        () if has(&["__kmpc_flush"]) => {
            "it has a flush, so threads may wait for each other".to_owned()
        }
        () if is_openmp && has(&["task"]) => "it has tasks".to_owned(),
        () if is_openmp && has(&["ordered", "doacross", "dispatch_fini"]) => {
            "it has an ordered loop".to_owned()
        }
        () if is_openmp && has(&["static_init", "dispatch_init"]) => KEPT_FOR_LATER.to_owned(),
        () if is_openmp && has(&["master", "masked", "single"]) => {
            "one thread's code uses what a thread computed in a loop".to_owned()
        }
        () if is_openmp => format!(
            "it has a construct that needs the host's threads, '{}'",
            name.trim_start_matches("__kmpc_")
        ),
        () if !callee.is_declaration() => {
            format!(
                "it calls '{name}', which is recursive, replaceable, too large to copy or built for another processor"
            )
        }
        () => format!("it calls '{name}', whose code is not in sight"),
    }
}
