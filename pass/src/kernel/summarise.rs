//! Says what each kernel does to its operands: as remarks, and as the summary in its image.

use crate::analysis::operands::{Classification, Elsewhere, classify};
use crate::device_code::{Kernel, cuda_kernels, is_cuda, is_cuda_device_code, kernels};
use crate::llvm::{Module, Value};
use crate::options::Options;
use crate::remarks::Id;
use anyhow::Result;
use berth_abi::{
    Access, Field, Footprint, Label, Source, Summary, Unpacked, Variant, globals_symbol,
    summary_symbol,
};
use std::hash::{DefaultHasher, Hash, Hasher};

pub fn explain(module: &Module, _: &Options) -> Result<()> {
    for kernel in if is_cuda_device_code(module) { cuda_kernels(module) } else { kernels(module) } {
        remark(&kernel, &classify(module, kernel.function));
    }
    Ok(())
}

pub fn remark(kernel: &Kernel, classification: &Classification) {
    for one in &classification.operands {
        let operand = &one.operand;
        let access = match operand.access {
            Access::Unused if kernel.is_lifted() => continue,
            Access::Read if operand.fields_only => continue,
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
    let copies = if is_cuda(kernel.function) { "" } else { " and every copy back is made" };
    let message = format!("may write any device memory, so no read is placed{copies}: {cause}");
    kernel.missed(at, Id::Access, &message);
}

/// A kernel's operands, with the variants that rely on that account of them.
pub struct Account {
    pub classification: Classification,
    pub variants: Vec<(Value, Variant)>,
    /// The function is a nest, from which [`super::fusion`] makes kernels.
    pub fusible: Option<(Value, Variant)>,
    pub footprint: Option<Footprint>,
}

impl Account {
    fn summary(&self, kernel: &Kernel) -> Result<Summary> {
        let Classification {
            operands,
            reads_elsewhere,
            writes_elsewhere,
            has_unseen_code,
            may_wait,
        } = &self.classification;
        Ok(Summary {
            name: kernel.name.clone(),
            entry: String::new(),
            operands: operands.iter().map(|one| one.operand.clone()).collect(),
            reads_elsewhere: *reads_elsewhere,
            writes_elsewhere: writes_elsewhere.is_some(),
            has_unseen_code: *has_unseen_code,
            may_wait: *may_wait,
            shape: kernel.shape()?,
            variants: self.variants.iter().map(|(_, variant)| variant.clone()).collect(),
            fusible: self.fusible.as_ref().map(|(_, variant)| variant.clone()),
            footprint: self.footprint.clone(),
            unpacked: None,
            signature: kernel.signature()?,
        })
    }

    fn name_functions(&self, summary: &mut Summary, entry: &str, kind: &str) {
        summary.entry = entry.to_owned();
        for (index, (one, variant)) in self.variants.iter().zip(&mut summary.variants).enumerate() {
            variant.entry = format!("{entry}_{kind}{index}");
            one.0.set_name(&variant.entry);
        }
        for ((nest, _), variant) in self.fusible.iter().zip(&mut summary.fusible) {
            variant.entry = format!("{entry}_part");
            nest.set_name(&variant.entry);
        }
    }
}

/// Names the kernel's variants and puts its summary beside it.
pub fn emit(
    module: &Module,
    kernel: &Kernel,
    account: &Account,
    unpacked: Option<&(Vec<Field<Source>>, Account)>,
) -> Result<()> {
    let symbol = kernel.function.name();
    let mut summary = account.summary(kernel)?;
    if let Some((fields, account)) = unpacked {
        let unpacked = Unpacked { fields: fields.clone(), summary: account.summary(kernel)? };
        summary.unpacked = Some(unpacked.into());
    }
    // Several objects may hold this kernel, compiled with other flags, and nvlink keeps any one
    // function of a name. With the summary's hash in their names, it keeps those that fit.
    let entry =
        if module.is_nvptx() { with_hash(&symbol, &summary.encode()?) } else { symbol.clone() };
    // The CUDA runtime knows its kernels by name.
    if !is_cuda(kernel.function) {
        kernel.function.set_name(&entry);
    }
    account.name_functions(&mut summary, &entry, "fast");
    if let Some(((_, account), unpacked)) = unpacked.iter().zip(&mut summary.unpacked).next() {
        account.name_functions(&mut unpacked.summary, &entry, "unpacked");
    }
    let operands = account.classification.operands.iter();
    let globals: Vec<_> = operands.map(|one| one.value).filter(|one| one.is_global()).collect();
    if !globals.is_empty() {
        module
            .define_constant(&globals_symbol(&summary.entry), module.array_of_addresses(&globals))
            .export();
    }
    let text = summary.encode()?;
    let label = Label::of(&text);
    for (name, text) in [(label.symbol(&symbol), text), (summary_symbol(&symbol), label.encode()?)]
    {
        module.define_constant(&name, module.text(&text, false)).export();
    }
    Ok(())
}

pub fn with_hash(symbol: &str, description: &str) -> String {
    let mut hasher = DefaultHasher::new();
    description.hash(&mut hasher);
    format!("{symbol}_{:08x}", hasher.finish() as u32)
}
