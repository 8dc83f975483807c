//! Which of the host's instructions mean the same on a device.

use super::locks::{END_CRITICAL, enters_critical};
use super::marks::{self, BARRIER};
use super::{Lifting, Refusal, is_atomic};
use crate::calls::library::is_libm;
use crate::llvm::{Module, Opcode, Type, Value, demangled};

/// Without `llvm.`. Every target has them.
const INTRINSICS: &[&str] = &[
    "abs.",
    "bitreverse.",
    "bswap.",
    "ceil.",
    "copysign.",
    "ctlz.",
    "ctpop.",
    "cttz.",
    "fabs.",
    "floor.",
    "fma.",
    "fmuladd.",
    "fshl.",
    "fshr.",
    "is.fpclass.",
    "maximum.",
    "maxnum.",
    "memcpy.",
    "memmove.",
    "memset.",
    "minimum.",
    "minnum.",
    "nearbyint.",
    "rint.",
    "round.",
    "roundeven.",
    "sadd.",
    "scmp.",
    "smax.",
    "smin.",
    "smul.with",
    "sqrt.",
    "ssub.",
    "trunc.",
    "uadd.",
    "ucmp.",
    "umax.",
    "umin.",
    "umul.with",
    "usub.",
];

/// What libdevice has with `__nv_` before it, and for floats with `f` after it.
const MATHEMATICS: &[&str] = &[
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "ceil",
    "copysign",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fabs",
    "fdim",
    "floor",
    "fma",
    "fmax",
    "fmin",
    "fmod",
    "hypot",
    "ilogb",
    "ldexp",
    "lgamma",
    "llrint",
    "llround",
    "log",
    "log10",
    "log1p",
    "log2",
    "logb",
    "nearbyint",
    "nextafter",
    "pow",
    "powi",
    "remainder",
    "rint",
    "round",
    "scalbn",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "tgamma",
    "trunc",
];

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
        _ if operands.iter().any(|one| one.is_function()) => "it takes the address of a function",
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
    let is_intrinsic = name
        .strip_prefix("llvm.")
        .is_some_and(|rest| INTRINSICS.iter().any(|one| rest.starts_with(one)));
    is_intrinsic
        || marks::is_mark(call)
        || enters_critical(call)
        || [BARRIER, END_CRITICAL].contains(&name.as_str())
        || stand_in(call).is_some()
}

/// The function that stands for a call or an instruction which a GPU's code generator lacks.
/// It is libdevice's or the device runtime's.
pub fn stand_in(at: Value) -> Option<String> {
    let real = at.operands().next()?.type_of();
    let suffix = if real.is_float() { "f" } else { real.is_double().then_some("")? };
    if at.is(Opcode::LLVMFRem) {
        return Some(format!("__nv_fmod{suffix}"));
    }
    let callee = at.callee()?;
    let name = callee.name();
    // Clang's headers for a GPU define these too, with other types than the host's code calls them with.
    if ["__muldc3", "__mulsc3"].contains(&name.as_str()) {
        return Some(format!("__berth{}", &name[1..]));
    }
    callee.is_declaration().then_some(())?;
    let stem = match name.strip_prefix("llvm.") {
        None if name == "cabs" && at.arguments().len() == 2 => "hypot",
        Some(rest) if INTRINSICS.iter().any(|one| rest.starts_with(one)) => return None,
        Some(rest) => rest.split('.').next()?,
        None => name.strip_suffix(suffix).filter(|_| is_libm(at, callee))?,
    };
    // A long has 64 bits.
    let stem =
        if ["lrint", "lround"].contains(&stem) { format!("l{stem}") } else { stem.to_owned() };
    MATHEMATICS.contains(&stem.as_str()).then(|| format!("__nv_{stem}{suffix}"))
}

/// A call of libm that the compiler's flags do not free from setting `errno`.
pub fn sets_errno(at: Value) -> bool {
    at.is_call()
        && at.accesses_memory()
        && stand_in(at).is_some_and(|name| name.starts_with("__nv_"))
}

pub fn describe_call(call: Value) -> String {
    let Some(callee) = call.callee() else {
        return "it calls through a pointer or uses assembly".to_owned();
    };
    let name = demangled(&callee.name());
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let is_openmp = name.starts_with("__kmpc_");
    match () {
        () if has(&["omp_get_thread_num", "omp_get_num_threads"]) => {
            "it asks about its thread or its team, as for scratch space of each thread's own"
                .to_owned()
        }
        () if has(&["llvm.threadlocal", "__kmpc_threadprivate"]) => {
            "it uses a thread-local variable".to_owned()
        }
        () if has(&["llvm.experimental.constrained."]) => {
            "it is compiled to heed the floating-point environment".to_owned()
        }
        () if has(&["__errno_location"]) => "it uses errno".to_owned(),
        () if has(&["llvm.stacksave"]) => "it has an array of variable length".to_owned(),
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
        () if is_openmp && has(&["master", "single"]) => {
            "one thread's code uses what a thread computed in a loop".to_owned()
        }
        () if is_openmp => format!(
            "it has a construct that needs the host's threads, '{}'",
            name.trim_start_matches("__kmpc_")
        ),
        () if !callee.is_declaration() => {
            format!("it calls '{name}', which is recursive, replaceable or too large to copy")
        }
        () => format!("it calls '{name}', whose code is not in sight"),
    }
}
