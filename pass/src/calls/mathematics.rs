//! Which of libdevice's functions stands for one of libm's, or for an intrinsic that a GPU's code generator lacks.

use crate::llvm::{Builder, Module, Opcode, Value, compiler_option};
use anyhow::Result;
use std::path::Path;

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

pub fn is_common_intrinsic(name: &str) -> bool {
    name.strip_prefix("llvm.")
        .is_some_and(|rest| INTRINSICS.iter().any(|start| rest.starts_with(start)))
}

/// For `frem`, an intrinsic, or a declared function of numbers that has the name of one of libm's.
pub fn in_libdevice(at: Value) -> Option<String> {
    let real = at.operands().next()?.type_of();
    let suffix = if real.is_float() { "f" } else { real.is_double().then_some("")? };
    if at.is(Opcode::LLVMFRem) {
        return Some(format!("__nv_fmod{suffix}"));
    }
    let name = at.callee().filter(|callee| callee.is_declaration())?.name();
    let stem = match name.strip_prefix("llvm.") {
        _ if is_common_intrinsic(&name) => return None,
        Some(rest) => rest.split('.').next()?,
        None if at.arguments().iter().any(|argument| argument.type_of().is_pointer()) => {
            return None;
        }
        None => name.strip_suffix(suffix)?,
    };
    Some(match stem {
        // A long has 64 bits.
        "lrint" | "lround" => format!("__nv_l{stem}{suffix}"),
        _ => MATHEMATICS.contains(&stem).then(|| format!("__nv_{stem}{suffix}"))?,
    })
}

pub fn replace(module: &Module, at: Value, function: &str) {
    let function = match function {
        "__nv_sqrt" => "llvm.sqrt.f64",
        "__nv_sqrtf" => "llvm.sqrt.f32",
        other => other,
    };
    let arguments = if at.is_call() { at.arguments() } else { at.operands().collect() };
    at.replace_with(Builder::before(module, at).call_named(function, at.type_of(), &arguments));
}

/// Clang has linked only what its own code calls.
pub fn link_libdevice(module: &Module) -> Result<()> {
    let is_libdevice = |path: &&Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libdevice"))
    };
    let is_wanted =
        |symbol: Value| symbol.name().starts_with("__nv_") && !symbol.users().is_empty();
    if let Some(libdevice) = compiler_option("-mlink-builtin-bitcode").find(is_libdevice)
        && module.external_symbols().into_iter().any(is_wanted)
    {
        module.link_library(libdevice)?;
        module.run_module_passes("nvvm-reflect")?;
    }
    Ok(())
}
