//! Checks the conditions of a kernel's fast variants against one launch, and picks the best that
//! holds. The general variant always does.

use super::Target;
use super::arguments::{self, Argument};
use super::footprint::{self, Bounds, Evaluated};
use super::grid::Request;
use super::{groups, tiling};
use crate::arena::Table;
use crate::device::Device;
use crate::module::{Kernel, Module};
use crate::short_lists::{Few, Words};
use anyhow::Result;
use berth_abi::{
    Access, Apart, GroupSize, Layout, Levels, MOST_PLACES, Operand, Optimisation, Preference,
    Sharing, TABLE_BYTES, Tiling, Touch, Variant, WARP,
};
use berth_backend::{Grid, Queue};
use berth_report as report;
use berth_sys::address::DeviceAddress;
use std::cell::LazyCell;
use std::ops::Range;

/// A table that has to be copied in first must be read this often for the copy to pay.
const READS_WORTH_A_COPY: u64 = 1 << 18;
/// From this size on, reads of a table miss the first cache of constant memory.
const CACHED_TABLE_BYTES: usize = 4 << 10;
/// For each multiprocessor.
const BUSY_THREADS: usize = 256;
const RESIDENT_TEAMS: usize = 32;
const MOST_THREADS: u64 = 1024;

pub type Refusal = &'static str;

/// What the choice depends on, besides the construct.
pub struct Facts<'a> {
    pub parameters: Words,
    pub operands: &'a [Argument],
    /// The launch would rather go in slices, which need the source's order of iterations.
    pub wants_order: bool,
    /// How often a table must be read to be copied to constant memory. `None` keeps the arena as it is,
    /// and out of this launch.
    pub reads_worth_a_copy: Option<u64>,
}

#[derive(Default)]
pub struct Choice<'m> {
    /// `None` is the general variant.
    pub variant: Option<usize>,
    /// What the variant takes after the kernel's own arguments, and before its tiling.
    pub parameters: Vec<usize>,
    pub tiling: Option<Tiling<usize>>,
    /// What it takes after its tiling.
    pub divisors: Vec<usize>,
    pub threads: Option<u32>,
    /// Thread numbers follow the source's order of iterations.
    pub is_in_order: bool,
    pub is_as_preferred: bool,
    pub outcome: report::Launch,
    /// Held until the kernel has finished, or until the schedule orders their next use after it.
    pub tables: Vec<Table<'m>>,
}

impl<'a> Facts<'a> {
    /// A parameter that no term names is 0, so that a launch with another coefficient has the same facts.
    pub fn of(kernel: &Kernel, arguments: &[Argument], operands: &'a [Argument]) -> Facts<'a> {
        let mut parameters = Words::from_elem(0, 1 + arguments.len());
        for &index in &kernel.parameters_in_terms {
            arguments
                .get(index.wrapping_sub(1))
                .inspect(|argument| parameters[index] = argument.value.0);
        }
        Facts::with_parameters(parameters, operands)
    }

    pub fn with_parameters(parameters: Words, operands: &'a [Argument]) -> Facts<'a> {
        Facts {
            parameters,
            operands,
            wants_order: false,
            reads_worth_a_copy: Some(READS_WORTH_A_COPY),
        }
    }
}

impl Choice<'_> {
    pub fn without_tables(&self) -> Choice<'static> {
        let (parameters, tiling, divisors) =
            (self.parameters.clone(), self.tiling.clone(), self.divisors.clone());
        let Choice { variant, threads, is_in_order, is_as_preferred, outcome, .. } = *self;
        Choice {
            variant,
            parameters,
            tiling,
            divisors,
            threads,
            is_in_order,
            is_as_preferred,
            outcome,
            tables: Vec::new(),
        }
    }

    /// The kernel's parameters. A function that has fewer ignores the rest.
    pub fn words(&self, scratch: DeviceAddress, arguments: &[Argument]) -> Words {
        let mut words = arguments::parameters(arguments);
        words[0] = scratch.0;
        words.extend_from_slice(&self.parameters);
        self.tiling.iter().flat_map(Tiling::words).for_each(|word| words.push(word));
        words.extend_from_slice(&self.divisors);
        words
    }

    /// Prepares for some of the blocks of a grid with a thread for each iteration, in order.
    /// Returns what stands for the scratch memory.
    pub fn narrow(&mut self, blocks: Range<u32>, grid: Grid) -> DeviceAddress {
        if let Some(tiling) = &mut self.tiling {
            let places: usize = tiling.axes.iter().map(|axis| axis.count).product();
            let place = |block| places.min(block as usize * grid.threads as usize);
            (tiling.first, tiling.end) = (place(blocks.start), place(blocks.end));
        }
        // The device runtime takes an odd first parameter for the number of the first block.
        DeviceAddress(2 * blocks.start as usize + 1)
    }

    pub fn fill_tables(&mut self, queue: &mut dyn Queue) -> Result<()> {
        self.tables.iter_mut().try_for_each(|table| table.fill(queue))
    }
}

/// A preference that cannot be met is dropped whole.
pub fn choose<'m>(target: &Target<'m>, facts: &Facts, preference: &Preference) -> Choice<'m> {
    let summary = &target.kernel.summary;
    let is_preferred =
        |entry: &String| preference.variant.as_ref().is_none_or(|preferred| preferred == entry);
    let is_eligible = |variant: &Variant| {
        is_preferred(&variant.entry)
            && (preference.variant.is_some() || !variant.is_on_trial)
            && is_allowed(target.kernel, variant)
    };
    let is_in_order =
        |variant: &Variant| variant.layout.as_ref().is_none_or(|layout| layout.in_order);
    let keeps_order = facts.wants_order
        && summary.variants.iter().any(|one| is_eligible(one) && is_in_order(one));
    let mut fallback = None;
    for (index, variant) in summary.variants.iter().enumerate() {
        let holds = || variant.conditions.iter().all(|one| one.holds(&facts.parameters));
        if is_eligible(variant) && (is_in_order(variant) || !keeps_order) && holds() {
            match check(target, facts, variant, preference, keeps_order) {
                Ok(mut choice) => {
                    (choice.variant, choice.outcome.fallback) = (Some(index), fallback);
                    return choice;
                }
                Err(refusal) => fallback = fallback.or(refusal),
            }
        }
    }
    if !is_preferred(&summary.entry) || preference.tile.is_some() {
        return Choice { is_as_preferred: false, ..choose(target, facts, &Preference::default()) };
    }
    let outcome = report::Launch {
        fallback,
        tuned: *preference != Preference::default(),
        ..Default::default()
    };
    Choice {
        outcome,
        threads: preference.threads.map(u32::from),
        is_in_order: true,
        is_as_preferred: true,
        ..Choice::default()
    }
}

/// `None` unless the launch may be a part of a fused kernel.
pub fn fusible<'m>(target: &Target<'m>, facts: &Facts, variant: &Variant) -> Option<Choice<'m>> {
    let holds = variant.conditions.iter().all(|condition| condition.holds(&facts.parameters));
    (holds && is_allowed(target.kernel, variant))
        .then(|| check(target, facts, variant, &Preference::default(), false).ok())?
}

/// A variant with a check takes the read-only path for what it does not place elsewhere.
fn is_allowed(kernel: &Kernel, variant: &Variant) -> bool {
    (variant.apart == Apart::None || kernel.may_use(Optimisation::ReadOnly))
        && (variant.tables.is_empty() || kernel.may_use(Optimisation::Constant))
        && (variant.textures.is_empty() || kernel.may_use(Optimisation::Texture))
        && variant.optimisations.iter().all(|&one| kernel.may_use(one))
}

/// There is no refusal to report where a variant is just for other sizes.
fn check<'m>(
    target: &Target<'m>,
    facts: &Facts,
    variant: &Variant,
    preference: &Preference,
    keeps_order: bool,
) -> Result<Choice<'m>, Option<Refusal>> {
    let Target { device, module, kernel, request, .. } = *target;
    let (summary, operands) = (&kernel.summary.operands, facts.operands);
    let has = |optimisation| variant.optimisations.contains(&optimisation);
    let trips = request.trip_count as usize;
    let has_few_trips = preference.variant.is_none() && trips > 0 && !is_busy(target, trips);
    if has_few_trips && has(Optimisation::Merge) && !has(Optimisation::Spread) {
        return Err(None);
    }
    let evaluated = || {
        let is_traced = !target.reach(operands).0;
        let bounds = Bounds::of(kernel, &facts.parameters).filter(|_| is_traced)?;
        Some(bounds.evaluate(0..bounds.iterations))
    };
    check_disjoint(summary, operands, variant.apart, evaluated)?;
    let tiling = variant
        .layout
        .as_ref()
        .map(|layout| tile(target, facts, layout, preference, keeps_order))
        .transpose()?;
    // A thread alone runs a team's parallel loops only where there are enough such threads.
    let is_nested =
        variant.layout.as_ref().is_some_and(|layout| layout.sharing.levels == Levels::Nested);
    if is_nested
        && !has(Optimisation::Spread)
        && tiling.as_ref().is_some_and(|tiling| !is_busy(target, tiling.end))
    {
        return Err(None);
    }
    let divisors = variant.divisors.iter().map(|divisor| divisor.words(&facts.parameters));
    let divisors = divisors.collect::<Option<Vec<_>>>().ok_or(None)?.into_flattened();
    let textures = textures(device, variant, operands)?;
    let is_large = |&index: &usize| {
        summary[index].bytes.is_none()
            && operands[index].block.as_ref().is_some_and(|block| {
                (CACHED_TABLE_BYTES..=TABLE_BYTES as usize).contains(&block.range.bytes)
            })
    };
    if has_few_trips && variant.tables.iter().any(is_large) {
        return Err(Some("a table is large for so few threads"));
    }
    let tables = tables(module, variant, summary, facts, request.trip_count)?;
    let offsets = tables
        .iter()
        .zip(&variant.tables)
        .map(|(table, &one)| table.offset_of(operands[one].value));
    let outcome = report::Launch {
        fast: variant.apart != Apart::None,
        constant: !tables.is_empty(),
        texture: !textures.is_empty(),
        coalesced: has(Optimisation::Coalesce),
        spread: has(Optimisation::Spread),
        merged: has(Optimisation::Merge),
        staged: has(Optimisation::Stage),
        specialised: has(Optimisation::Specialise),
        tuned: *preference != Preference::default(),
        ..Default::default()
    };
    let parameters = offsets.chain(textures).collect();
    let groups = variant.layout.as_ref().and_then(|layout| layout.groups.as_ref());
    let is_block = groups.is_some_and(|groups| matches!(groups.size, GroupSize::Block(_)));
    let block = tiling
        .as_ref()
        .map(|tiling| 1 << tiling.group_bits)
        .filter(|&group| is_block || group > WARP);
    let (threads, is_in_order) = (block.or(preference.threads.map(u32::from)), keeps_order);
    Ok(Choice {
        variant: None,
        parameters,
        tiling,
        divisors,
        threads,
        is_in_order,
        is_as_preferred: true,
        outcome,
        tables,
    })
}

fn tile(
    target: &Target,
    facts: &Facts,
    layout: &Layout,
    preference: &Preference,
    keeps_order: bool,
) -> Result<Tiling<usize>, Option<Refusal>> {
    let (request, tiles) = (target.request.for_nest(layout.sharing), tiling::tiles(layout));
    check_order(target.request, layout.sharing)?;
    let limits = [request.thread_limit, request.most_threads, preference.threads.map(u32::from)];
    if (layout.by_warps || layout.groups.is_some())
        && limits.into_iter().flatten().any(|limit| limit % WARP != 0)
    {
        return Err(Some("its teams are not whole warps"));
    }
    if layout.by_blocks && !limits.into_iter().flatten().all(u32::is_power_of_two) {
        return Err(None);
    }
    let shape = target.kernel.summary.shape;
    let has_few_teams = shape.is_some_and(|shape| shape.reduction_bytes + shape.team_bytes > 0);
    if layout.is_single_pass && (request.teams.is_some() || has_few_teams) {
        return Err(None);
    }
    if request.teams.is_some_and(|teams| u64::from(teams) * MOST_THREADS > MOST_PLACES) {
        return Err(Some("it has more than 2^21 teams"));
    }
    let preferences = match preference.tile {
        _ if keeps_order => &[tiling::FLAT],
        Some(tile) if tiles.contains(&tile) => &[tile],
        _ => tiles,
    };
    let is_plain = !layout.has_lockstep();
    let tiling = tiling::plan(layout, &facts.parameters, preferences)
        .map_err(|refusal| is_plain.then_some(refusal))?;
    if let Some(groups) = &layout.groups {
        return groups::size(target, facts, tiling, groups, layout.sharing.levels).ok_or(None);
    }
    // While all of its teams fit at once, each has a warp to itself, and no branch holds up another.
    if layout.sharing.levels == Levels::Teams
        && tiling.end < multiprocessors(target) * RESIDENT_TEAMS
    {
        return Err(None);
    }
    let is_worth_it =
        layout.merged == [1, 1] || is_busy(target, tiling.end) || preference.variant.is_some();
    is_worth_it.then_some(tiling).ok_or(None)
}

fn check_order(request: Request, Sharing { levels, is_free }: Sharing) -> Result<(), Refusal> {
    let has_one_thread = [request.thread_limit, request.most_threads].contains(&Some(1));
    match levels {
        Levels::Both | Levels::Teams | Levels::Nested if request.teams == Some(1) => {
            Err("it asks for one team")
        }
        Levels::Both | Levels::Threads | Levels::Nested if has_one_thread => {
            Err("it asks for one thread")
        }
        Levels::Teams | Levels::Nested if !is_free && request.teams.is_some() => {
            Err("its reduction may count its teams")
        }
        Levels::Threads if !is_free && request.thread_limit.is_some() => {
            Err("its schedule may count on its number of threads")
        }
        _ => Ok(()),
    }
}

pub fn multiprocessors(target: &Target) -> usize {
    target.device.backend.model().map_or(1, |model| model.multiprocessors) as usize
}

/// So many threads hide each other's waits.
fn is_busy(target: &Target, threads: usize) -> bool {
    threads >= multiprocessors(target) * BUSY_THREADS
}

/// What the kernel writes may share no byte with the other operands that `apart` names.
fn check_disjoint<'a>(
    summary: &[Operand],
    operands: &[Argument],
    apart: Apart,
    evaluate: impl FnOnce() -> Option<Evaluated<'a>>,
) -> Result<(), Refusal> {
    let evaluated = LazyCell::new(evaluate);
    let parts = |operand, whole| {
        let mut parts = Few::new();
        footprint::for_each_part(operand, whole, evaluated.as_ref(), |part| parts.push(part));
        parts
    };
    let all = summary.iter().zip(operands).enumerate();
    let used = all.filter(|(_, (one, operand))| one.access != Access::Unused && !operand.is_null());
    for (index, (output, written)) in used.clone().filter(|(_, (one, _))| one.access.may_write()) {
        for (other_index, (one, other)) in used.clone() {
            let refusal = match (apart, one.access) {
                (Apart::Read | Apart::All, Access::Read) => {
                    "what it reads may overlap what it writes"
                }
                (Apart::All, _) if other_index != index => "two arrays that it writes may overlap",
                _ => continue,
            };
            let (written, other) = written
                .block
                .as_ref()
                .zip(other.block.as_ref())
                .ok_or("a pointer's extent is unknown")?;
            if !written.range.overlaps(other.range) {
                continue;
            }
            let (outputs, others) = (parts(output, written.range), parts(one, other.range));
            let mut outputs = outputs.iter().filter(|(_, touch)| *touch != Touch::Read);
            if outputs.any(|(output, _)| others.iter().any(|(other, _)| output.overlaps(*other))) {
                return Err(refusal);
            }
        }
    }
    Ok(())
}

fn textures(
    device: &Device,
    variant: &Variant,
    operands: &[Argument],
) -> Result<Vec<usize>, Refusal> {
    let mut parameters = Vec::new();
    for texture in &variant.textures {
        let (Argument { value, block }, bytes) =
            (&operands[texture.operand], texture.texel.bytes() as usize);
        let block = block
            .as_ref()
            .filter(|_| value.0 % bytes == 0)
            .ok_or("a texture's extent is unknown or unaligned")?;
        let (handle, start) = block
            .texture(&*device.backend, texture.texel)
            .ok_or("an array is too large for a texture")?;
        parameters.extend([handle, ((*value - start) as isize / bytes as isize) as usize]);
    }
    Ok(parameters)
}

fn tables<'m>(
    module: &'m Module,
    variant: &Variant,
    summary: &[Operand],
    facts: &Facts,
    trip_count: u64,
) -> Result<Vec<Table<'m>>, Refusal> {
    let place = |&index: &usize| {
        let block = facts.operands[index].block.as_ref().ok_or("a table's extent is unknown")?;
        if block.range.bytes > TABLE_BYTES as usize {
            return Err("a table is too large for constant memory");
        }
        let worth_a_copy = facts.reads_worth_a_copy.ok_or("another stream uses constant memory")?;
        if let Some(table) = module.arena.find(block) {
            return Ok(table);
        }
        if trip_count.max(1).saturating_mul(summary[index].uniform_reads) < worth_a_copy {
            return Err("a table is read too little to copy it to constant memory");
        }
        module.arena.reserve(block).ok_or("constant memory is full")
    };
    variant.tables.iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use berth_abi::Source;
    use berth_memory::Block;
    use berth_sys::address::DeviceRange;
    use std::sync::Arc;

    /// Each operand is an access, an address and, if its extent is known, a size.
    fn check(operands: &[(Access, usize, Option<usize>)]) -> Result<(), Refusal> {
        check_as(Apart::Read, operands)
    }

    fn check_as(apart: Apart, operands: &[(Access, usize, Option<usize>)]) -> Result<(), Refusal> {
        let pairs = operands.iter().map(|&(access, start, bytes)| {
            let (name, source, value) = (String::new(), Source::Parameter(1), DeviceAddress(start));
            let block =
                bytes.map(|bytes| Arc::new(Block::borrowed(DeviceRange { start: value, bytes })));
            (
                Operand {
                    name,
                    source,
                    access,
                    bytes: None,
                    reads: 0,
                    uniform_reads: 0,
                    result_only: false,
                    fields_only: false,
                },
                Argument { value, block },
            )
        });
        let (summary, arguments): (Vec<_>, Vec<_>) = pairs.unzip();
        check_disjoint(&summary, &arguments, apart, || None)
    }

    #[test]
    fn outputs_are_checked_against_each_other_on_request() {
        let outputs = [(Access::Written, 100, Some(50)), (Access::Written, 120, Some(50))];
        assert!(check_as(Apart::Read, &outputs).is_ok());
        assert!(check_as(Apart::All, &outputs).is_err());
        assert!(check_as(Apart::All, &outputs[..1]).is_ok());
    }

    #[test]
    fn disjoint_ranges_pass() {
        assert!(check(&[(Access::Read, 100, Some(50)), (Access::Written, 150, Some(50))]).is_ok());
        assert!(check(&[(Access::Read, 100, Some(50)), (Access::Read, 100, Some(50))]).is_ok());
        assert!(
            check(&[
                (Access::Read, 0, None),
                (Access::Unused, 7, None),
                (Access::Written, 100, Some(8))
            ])
            .is_ok()
        );
    }

    #[test]
    fn overlap_and_unknown_extents_fail() {
        assert!(check(&[(Access::Read, 100, Some(51)), (Access::Written, 150, Some(50))]).is_err());
        assert!(check(&[(Access::Read, 100, Some(50)), (Access::Unknown, 100, Some(50))]).is_err());
        assert!(check(&[(Access::Read, 100, Some(50)), (Access::Written, 900, None)]).is_err());
        assert!(check(&[(Access::Read, 900, None), (Access::Written, 100, Some(50))]).is_err());
    }
}
