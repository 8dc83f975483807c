//! Adds the fast variants of each kernel, and emits its summary.
//!
//! They are made from the kernel's [nest](crate::nest) where it has one, and else from the
//! kernel itself. Each placement is then given each shape that suits it.

use super::compile_budget::CompileBudget;
use super::fusion::{self, Part};
use super::reshape::{Lost, Reshaper, name_of, nest_of};
use super::summarise::{self, Account};
use super::{fields, narrow, placement, posted_atomics, small_copies, widen};
use crate::analysis::operands::{Classification, classify};
use crate::device_code::{Kernel, NestNote, kernels, nest_and_copies, take_nest_note};
use crate::llvm::{Loops, Module, Value};
use crate::nest::refusal::{Cause, Refusal};
use crate::nest::{Nest, indices};
use crate::options::Options;
use crate::remarks::{Id, variable_name};
use anyhow::Result;
use berth_abi::{Access, Apart, Field, Optimisation, Source, Variant};
use std::collections::HashMap;

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let compile_budget = CompileBudget::new(options);
    let kernels = kernels(module);
    let depths: Vec<_> =
        kernels.iter().map(|kernel| kernel.nest(module).and_then(loop_depth)).collect();
    let parent =
        |kernel: &Kernel| kernel.name.rsplit_once(':').map(|(function, _)| function.to_owned());
    let (mut parts, mut siblings) = (Vec::new(), HashMap::<_, usize>::new());
    kernels.iter().for_each(|kernel| *siblings.entry(parent(kernel)).or_default() += 1);
    for (index, kernel) in kernels.into_iter().enumerate() {
        compile_budget
            .add_kernel(depths[index + 1..].iter().filter(|&&later| later > depths[index]).count());
        let classification = classify(module, kernel.function);
        kernel.mark_summarised();
        let nest = usable_nest(module, &kernel, &classification)?;
        let unpacked = nest.as_ref().filter(|usable| !usable.fields.is_empty());
        summarise::remark(
            &kernel,
            unpacked.map_or(&classification, |usable| &usable.classification),
        );
        let reshaper = Reshaper {
            module,
            options,
            kernel: &kernel,
            compile_budget: &compile_budget,
            explains: true,
        };
        let nest = nest.map(|usable| account_of_nest(reshaper, usable)).transpose()?;
        let (variants, fusible, unpacked) = match nest.flatten() {
            Some((fields, account)) if fields.is_empty() => {
                (account.variants, account.fusible, None)
            }
            unpacked => (of_kernel(module, options, &kernel, &classification)?, None, unpacked),
        };
        let all = variants.iter().chain(unpacked.iter().flat_map(|(_, account)| &account.variants));
        posted_atomics::apply(module, options, &kernel, all.map(|&(function, _)| function));
        let account = Account { classification, variants, fusible, footprint: kernel.footprint()? };
        summarise::emit(module, &kernel, &account, unpacked.as_ref())?;
        let Account { classification, fusible, .. } =
            unpacked.map_or(account, |(_, account)| account);
        let is_helper = siblings[&parent(&kernel)] == 1;
        parts.extend(
            fusible
                .map(|fusible| Part::new(kernel, fusible, &classification, is_helper))
                .transpose()?,
        );
    }
    fusion::apply(module, options, &parts)
}

fn loop_depth(function: Value) -> Option<usize> {
    let loops = Loops::of(function);
    function.blocks().into_iter().map(|block| loops.around(block).count()).max()
}

struct Usable {
    nest: Nest,
    note: NestNote,
    /// It has the kernel's operands in their order, and then the nest's own fields.
    classification: Classification,
    fields: Vec<Field<Source>>,
}

/// Erases the nest.
fn account_of_nest(
    reshaper: Reshaper,
    Usable { nest, note, classification, fields }: Usable,
) -> Result<Option<(Vec<Field<Source>>, Account)>> {
    let Reshaper { module, kernel, .. } = reshaper;
    let (outcome, function) = (of_nest(reshaper, &nest, &classification, &note), nest.function);
    drop(nest);
    match outcome {
        Ok((variants, fusible)) => {
            function.erase_function();
            fields::remark(module, kernel, &note.fields);
            let own = kernel.function.parameters().len();
            let of_fields = kernel
                .field_footprint()?
                .and_then(|found| fields::footprint(found, own, &note.fields));
            let footprint = of_fields.or(kernel.footprint()?);
            Ok(Some((fields, Account { classification, variants, fusible, footprint })))
        }
        Err(error) if error.is::<Lost>() => {
            Refusal::from(Cause::LostLoop).remark(kernel, note.sharing.levels);
            nest_and_copies(module).into_iter().for_each(Value::erase_function);
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn usable_nest(
    module: &Module,
    kernel: &Kernel,
    of_kernel: &Classification,
) -> Result<Option<Usable>> {
    let Some(function) = kernel.nest(module) else { return Ok(None) };
    let note = take_nest_note(function)?;
    small_copies::apply(module, function);
    module.run_passes(function, "loop-simplify")?;
    let nest = Nest::of(function).filter(|nest| nest.digits.len() == note.counts.len());
    let own = classify(module, function);
    let mut found = match note.fields.is_empty() {
        true => own.ordered_like(of_kernel).map(|own| own.with_accesses_of(of_kernel)),
        false => own.ordered_like(of_kernel).filter(|own| own.writes_elsewhere.is_none()),
    };
    let fields = found.as_mut().and_then(|found| fields::with_sources(&note.fields, found));
    let levels = note.sharing.levels;
    let usable = (nest.zip(found).zip(fields)).map(|((nest, classification), fields)| Usable {
        nest,
        note,
        classification,
        fields,
    });
    if usable.is_none() {
        Refusal::from(Cause::OutOfSight).remark(kernel, levels);
        function.erase_function();
    }
    Ok(usable)
}

fn of_kernel(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    classification: &Classification,
) -> Result<Vec<(Value, Variant)>> {
    let operands = &classification.operands;
    let build = |(index, mut variant)| {
        let placed =
            placement::build(module, options, kernel, kernel.function, operands, &variant)?;
        align(module, options, kernel, placed, &mut variant, index == 0);
        Ok((placed, variant))
    };
    placement::plan(module, options, kernel, classification)?
        .into_iter()
        .enumerate()
        .map(build)
        .collect()
}

fn align(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    placed: Value,
    variant: &mut Variant,
    explains: bool,
) {
    let is_on = !options.disabled.for_kernel(Optimisation::Widen, &kernel.name);
    let chosen = if is_on { widen::choose(module, placed) } else { Vec::new() };
    for &(at, _) in
        chosen.iter().filter(|_| explains).filter_map(|aligned| aligned.accesses.first())
    {
        kernel.done(
            Some(at),
            Id::Widen,
            &format!("{} is one wide access with its neighbours", name_of(at)),
        );
    }
    variant.conditions.extend(chosen.iter().map(widen::apply));
    variant.optimisations.extend(chosen.first().map(|_| Optimisation::Widen));
}

/// Returns what all the nest's variants then have in common.
fn narrow_bounds(
    Reshaper { module, options, kernel, .. }: Reshaper,
    nest: Value,
    note: &NestNote,
) -> Variant {
    let mut common = Variant { conditions: note.conditions.clone(), ..Variant::default() };
    let is_on = !options.disabled.for_kernel(Optimisation::Narrow, &kernel.name);
    for index in narrow::choose(nest, &note.counts).into_iter().filter(|_| is_on) {
        let name = variable_name(nest.parameters()[index])
            .map_or("a bound".to_owned(), |name| format!("'{name}'"));
        kernel.done(
            None,
            Id::Narrow,
            &format!("indices are computed in 32 bits where {name} fits them"),
        );
        common.conditions.push(narrow::apply(module, nest, index));
        common.optimisations = vec![Optimisation::Narrow];
    }
    common
}

type Made = (Value, Variant);

/// The variants, and the copy of the nest for fused kernels.
fn of_nest(
    reshaper: Reshaper,
    nest: &Nest,
    classification: &Classification,
    note: &NestNote,
) -> Result<(Vec<Made>, Option<Made>)> {
    let counts = &note.counts;
    let Reshaper { module, options, kernel, .. } = reshaper;
    let Classification { operands, reads_elsewhere, writes_elsewhere, .. } = classification;
    let is_checked = writes_elsewhere.is_none()
        && !options.disabled.for_kernel(Optimisation::ReadOnly, &kernel.name);
    // Only a loop within the iteration gains enough from knowing that outputs are apart too.
    let parts_outputs = is_checked
        && !reads_elsewhere
        && nest.hands_nothing_over()
        && !nest.inner_loops().is_empty()
        && operands.iter().all(|one| one.operand.access != Access::Unknown);
    let mut placements = placement::plan(module, options, kernel, classification)?;
    if placements.is_empty()
        && is_checked
        && (parts_outputs || counts.len() > 1 || note.sharing.is_free)
    {
        placements.push(Variant::default());
    }

    let (mut variants, common) = (Vec::new(), narrow_bounds(reshaper, nest.function, note));
    let explained = placements.iter().rposition(|one| !one.is_on_trial);
    let reshaper = |explains| Reshaper { explains, ..reshaper };
    for (index, mut variant) in placements.into_iter().enumerate() {
        variant.apart = if parts_outputs { Apart::All } else { Apart::Read };
        let placed = placement::build(module, options, kernel, nest.function, operands, &variant)?;
        align(module, options, kernel, placed, &mut variant, Some(index) == explained);
        variants.extend(reshaper(Some(index) == explained).shapes(
            placed,
            variant,
            note,
            index == 0,
        )?);
    }
    let is_reordered = || indices::axes(nest)[0] + 1 != counts.len();
    if note.always_gains || (counts.len() > 1 && (variants.is_empty() || is_reordered())) {
        let unchecked = Variant { apart: Apart::None, ..Variant::default() };
        let copy = nest.function.clone_with_parameters(&[]);
        variants.extend(reshaper(variants.is_empty()).shapes(copy, unchecked, note, false)?);
    }
    let may_fuse = !options.disabled.for_kernel(Optimisation::Fuse, &kernel.name)
        && (kernel.footprint()?.is_some() || kernel.field_footprint()?.is_some())
        && fusion::suits(nest, note, classification, variants.iter().map(|(_, variant)| variant));
    let apart = if parts_outputs { Apart::All } else { Apart::None };
    let mut fusible =
        may_fuse.then(|| part(reshaper(false), nest, classification, note, apart)).transpose()?;
    for (_, variant) in variants.iter_mut().chain(&mut fusible) {
        variant.conditions.extend(common.conditions.iter().cloned());
        variant.optimisations.extend(&common.optimisations);
    }
    Ok((variants, fusible))
}

/// Only an inner loop needs its operands to be disjoint, to keep its sums in registers.
fn part(
    reshaper: Reshaper,
    nest: &Nest,
    classification: &Classification,
    note: &NestNote,
    apart: Apart,
) -> Result<Made> {
    let Reshaper { module, options, kernel, .. } = reshaper;
    let optimisations = vec![Optimisation::Coalesce, Optimisation::Fuse];
    let mut variant = Variant { apart, optimisations, ..Variant::default() };
    let function = match apart {
        Apart::None => nest.function.clone_with_parameters(&[]),
        _ => placement::build(
            module,
            options,
            kernel,
            nest.function,
            &classification.operands,
            &variant,
        )?,
    };
    align(module, options, kernel, function, &mut variant, false);
    variant.layout =
        Some(reshaper.plain_layout(&nest_of(function)?, &note.counts, note.sharing)?.1);
    Ok((function, variant))
}
