//! Says what each kernel does to its operands: as remarks, and as the summary in its image.

use crate::analysis::operands::{Classification, Elsewhere, classify};
use crate::kernel::{Kernel, kernels};
use crate::llvm::{Module, Value};
use crate::options::Options;
use crate::remarks::Id;
use anyhow::Result;
use berth_summary::{Access, Summary, VERSION, Variant, globals_symbol, summary_symbol};
use std::hash::{DefaultHasher, Hash, Hasher};

pub fn explain(module: &Module, _: &Options) -> Result<()> {
    for kernel in kernels(module) {
        remark(&kernel, &classify(module, kernel.function));
    }
    Ok(())
}

pub fn remark(kernel: &Kernel, classification: &Classification) {
    for one in &classification.operands {
        let operand = &one.operand;
        let access = match operand.access {
            Access::Unused => "is unused".to_owned(),
            Access::Read => {
                let warp = match operand.uniform_reads {
                    0 => "varying",
                    uniform if uniform == operand.reads => "uniform",
                    _ => "partly uniform",
                };
                format!(
                    "is read-only (reads per thread: about {}, {warp} across a warp)",
                    operand.reads
                )
            }
            Access::Written => "is written".to_owned(),
            Access::Unknown => "is unknown: it escapes, or unseen code can reach it".to_owned(),
        };
        kernel.done(one.evidence, Id::Access, &format!("'{}' {access}", operand.name));
    }
    let (at, cause) = match classification.writes_elsewhere {
        None => return,
        Some(Elsewhere::TooLarge) => (None, "it is too large to analyse".to_owned()),
        Some(Elsewhere::At(at)) => match at
            .callee()
            .filter(|callee| !callee.name().starts_with("llvm."))
        {
            Some(callee) => (
                Some(at),
                format!("the body of '{}' is not in sight", crate::llvm::demangled(&callee.name())),
            ),
            None if at.is_call() && at.callee().is_none() => {
                (Some(at), "it calls through a pointer or uses assembly".to_owned())
            }
            None => (Some(at), "it stores through a pointer that it loads or computes".to_owned()),
        },
    };
    let message = format!(
        "may write any device memory, so no read is placed and every copy back is made: {cause}"
    );
    kernel.missed(at, Id::Access, &message);
}

/// Names the kernel's variants and puts its summary beside it.
pub fn emit(
    module: &Module,
    kernel: &Kernel,
    classification: &Classification,
    variants: Vec<(Value, Variant)>,
) -> Result<()> {
    let symbol = kernel.function.name();
    let (functions, variants): (Vec<_>, Vec<_>) = variants.into_iter().unzip();
    let mut summary = Summary {
        version: VERSION,
        name: kernel.name.clone(),
        entry: symbol.clone(),
        operands: classification.operands.iter().map(|one| one.operand.clone()).collect(),
        reads_elsewhere: classification.reads_elsewhere,
        writes_elsewhere: classification.writes_elsewhere.is_some(),
        shape: kernel.shape()?,
        variants,
        footprint: kernel.footprint()?,
    };
    // Several objects may hold this kernel, compiled with other flags, and nvlink keeps any one
    // function of a name. With the summary's hash in their names, it keeps those that fit.
    if module.is_nvptx() {
        let mut hasher = DefaultHasher::new();
        summary.encode()?.hash(&mut hasher);
        summary.entry = format!("{symbol}_{:08x}", hasher.finish() as u32);
        kernel.function.set_name(&summary.entry);
    }
    for (index, (function, variant)) in functions.into_iter().zip(&mut summary.variants).enumerate()
    {
        variant.entry = format!("{}_fast{index}", summary.entry);
        function.set_name(&variant.entry);
    }
    let globals: Vec<_> =
        classification.operands.iter().map(|one| one.value).filter(|one| one.is_global()).collect();
    if !globals.is_empty() {
        module
            .define_constant(&globals_symbol(&summary.entry), module.array_of_addresses(&globals))
            .export();
    }
    module
        .define_constant(&summary_symbol(&symbol), module.text(&summary.encode()?, false))
        .export();
    Ok(())
}
