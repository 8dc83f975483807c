//! Replaces what only a GPU has: its intrinsics, its assembly, and the functions of its driver.
//!
//! The library's function has the name of the intrinsic or of the instruction, without the parts that say how it
//! rounds. Those are in the call's site.

use super::accesses::frame;
use super::sites::{Site, Sites};
use crate::llvm::{Builder, Module, Opcode, Predicate, Update, Value};
use berth_abi::simulator::Traits;

const OF_DRIVER: [&str; 4] = ["malloc", "free", "vprintf", "__assertfail"];
/// libdevice's assembly of several instructions, each known by the first of these texts that it has.
const SEQUENCES: [(&str, &str); 6] = [
    ("setp.equ.f64", "select_if_equal"),
    ("clo, chi", "multiply_add_wide"),
    ("alo, ahi", "multiply_wide"),
    ("sub.cc.u32      r0, a0, b0", "subtract_wide"),
    ("add.cc.u32      r0, a0, b0", "add_wide"),
    ("madc.hi.u32     $1, $2, $3,  0", "multiply_add_words"),
];

/// Undoes [`posted_atomics`](crate::kernel::posted_atomics), by the operation that the assembly names.
pub fn restore_atomics(module: &Module, function: Value) {
    use Update::*;
    for call in function.call_sites() {
        let text = call.assembly().unwrap_or_default();
        let operation =
            text.strip_prefix("red.global.").and_then(|rest| rest.strip_suffix(" [$0], $1;"));
        let update = match operation.map(|name| name.trim_end_matches(char::is_numeric)) {
            Some("add.u") => LLVMAtomicRMWBinOpAdd,
            Some("add.f") => LLVMAtomicRMWBinOpFAdd,
            Some("and.b") => LLVMAtomicRMWBinOpAnd,
            Some("or.b") => LLVMAtomicRMWBinOpOr,
            Some("xor.b") => LLVMAtomicRMWBinOpXor,
            Some("max.s") => LLVMAtomicRMWBinOpMax,
            Some("min.s") => LLVMAtomicRMWBinOpMin,
            Some("max.u") => LLVMAtomicRMWBinOpUMax,
            Some("min.u") => LLVMAtomicRMWBinOpUMin,
            _ => continue,
        };
        Builder::before(module, call).update(update, call.operand(0), call.operand(1));
        call.erase();
    }
}

pub fn replace(module: &Module, at: Value, sites: &mut Sites) {
    use Opcode::*;
    let name = at.callee_name();
    if matches!(at.opcode(), Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem)) {
        let (divisor, builder) = (at.operand(1), Builder::before(module, at));
        if !divisor.is_constant() {
            let of = divisor.type_of();
            let lanes =
                if of.is_vector() { module.size_of(of) / module.size_of(of.parts()[0]) } else { 1 };
            let zeros = builder.compare(Predicate::LLVMIntEQ, divisor, of.zero());
            let zeros = builder.cast(LLVMBitCast, zeros, module.integer(lanes as u32));
            sites.call(
                at,
                "divide",
                Site::default(),
                module.void(),
                &[builder.widen(zeros, false)],
            );
        }
    } else if at.is(LLVMFence) {
        sites.call(at, "membar.cta", Site::default(), module.void(), &[]);
    } else if let Some(of) = name.strip_prefix("llvm.fmuladd.") {
        let fused = format!("llvm.fma.{of}");
        at.replace_with(Builder::before(module, at).call_named(
            &fused,
            at.type_of(),
            &at.arguments(),
        ));
    } else if name.starts_with("llvm.nvvm.tex.unified.1d.v4") && name.ends_with("32.s32") {
        fetch(module, at, sites);
    } else if let Some(name) = name.strip_prefix("llvm.nvvm.") {
        call_library(module, at, name, sites);
    } else if OF_DRIVER.contains(&&*name) && at.callee().is_some_and(Value::is_declaration) {
        call_library(module, at, &name, sites);
    } else if name == "llvm.trap" || name == "llvm.debugtrap" {
        call_library(module, at, "trap", sites);
    } else if let Some(text) = at.assembly().filter(|text| !text.trim().is_empty()) {
        let sequence = SEQUENCES.iter().find(|(sign, _)| text.contains(sign));
        call_library(
            module,
            at,
            sequence.map_or_else(|| mnemonic(&text), |&(_, name)| name),
            sites,
        );
    }
}

/// Of one instruction on its operands in their order. Any other text stands for itself, and so is not found.
fn mnemonic(text: &str) -> &str {
    let is_plain = |(_, operands): &(_, &str)| {
        let mut operands = operands.trim().trim_end_matches(';').split(',').enumerate();
        operands.all(|(index, operand)| operand.trim() == format!("${index}"))
    };
    text.trim().split_once(' ').filter(is_plain).map_or(text, |(name, _)| name)
}

fn call_library(module: &Module, at: Value, name: &str, sites: &mut Sites) {
    let (mut traits, mut parts) = (Traits::empty(), Vec::new());
    for part in name.split('.') {
        match part {
            "rn" | "approx" | "full" | "aligned" => {}
            "rz" => traits |= Traits::ROUNDS_TO_ZERO,
            "rm" => traits |= Traits::ROUNDS_DOWN,
            "rp" => traits |= Traits::ROUNDS_UP,
            "ftz" => traits |= Traits::FLUSHES_TO_ZERO,
            "f32" => parts.push("f"),
            "f64" => parts.push("d"),
            _ => parts.push(part),
        }
    }
    let builder = Builder::before(module, at);
    let as_c_takes = |value: Value| match value.type_of().integer_bits() {
        Some(..32) => builder.resize(value, module.integer(32)),
        _ => value,
    };
    let arguments: Vec<_> = at.arguments().into_iter().map(as_c_takes).collect();
    let site = Site { traits, ..Site::default() };
    // C returns two words in the registers that LLVM returns any two integers in.
    at.replace_with(sites.call(at, &parts.join("."), site, at.type_of(), &arguments));
}

/// Berth's textures have one channel.
fn fetch(module: &Module, at: Value, sites: &mut Sites) {
    let traits = Traits::READS | Traits::READ_ONLY | Traits::TEXTURE;
    let (site, builder) =
        (Site { traits, width: 1, ..Site::default() }, Builder::before(module, at));
    let arguments = [frame(module, at), at.operand(0), at.operand(1)];
    let texel = sites.call(at, "fetch", site, module.integer(32), &arguments);
    let texel = builder.cast(Opcode::LLVMBitCast, texel, at.type_of().parts()[0]);
    at.replace_with(builder.with_field(at.type_of().zero(), 0, texel));
}
