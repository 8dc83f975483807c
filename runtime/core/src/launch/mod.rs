//! The launch of a kernel, from a [`construct`]'s items to the variant and the grid that run.

mod arguments;
pub mod construct;
mod fields;
mod footprint;
mod fusion;
mod grid;
mod groups;
pub mod kernel;
mod memo;
mod terms;
mod tiling;
mod trials;
mod variant;
mod watch;

pub use arguments::Argument;
pub use grid::Request;
pub use terms::strided;
pub use variant::{Choice, Facts, choose};

use crate::blame;
use crate::coherence::NEEDED_TO_DEFER;
use crate::device::Device;
use crate::mapping::Item;
use crate::module::{Kernel, Module};
use crate::uses::Touched;
use anyhow::{Context, Result};
use berth_abi::{
    Access, Execution, MOST_PLACES, MapType, Optimisation, Preference, SCRATCH_HEADER, Shape,
    Source, Variant,
};
use berth_backend::{Function, Grid};
use berth_memory::copy::Stream;
use berth_memory::{self as memory, Memory};
use berth_sys::address::DeviceAddress;
use footprint::Bounds;
use std::sync::Arc;

/// The largest reduction result that a kernel stores straight into host memory.
const HOST_RESULT_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub device: &'a Device,
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    pub items: &'a [Item<'a>],
    pub request: Request,
}

#[inline]
pub fn may_defer(kernel: &Kernel) -> bool {
    NEEDED_TO_DEFER.into_iter().all(|one| kernel.may_use(one))
}

impl<'a> Target<'a> {
    /// Where the item at `index` is mapped.
    fn memory_for(&self, index: usize, item: &Item) -> &Arc<Memory> {
        let is_host_result = item.range.bytes <= HOST_RESULT_BYTES
            && operand_for(self.kernel, self.items, index)
                .is_some_and(|operand| operand.result_only)
            && self.kernel.may_use(Optimisation::HostResult)
            && !self.device.backend.is_known(item.range);
        if is_host_result { &self.device.host_memory } else { &self.device.memory }
    }

    /// Follows what tuning has found, as far as this launch allows.
    fn choose(&self, facts: &Facts) -> Choice<'a> {
        let tuned = self.module.tuning.preference(&self.kernel.summary, self.request.trip_count);
        variant::choose(self, facts, tuned.unwrap_or(&Preference::default()))
    }

    /// `None` is the general variant. A nest's variants are loops over all threads, whatever the kernel is.
    fn shape_and_request(&self, variant: Option<&Variant>) -> (Option<Shape>, Request) {
        let summary = &self.kernel.summary;
        let as_loop = |shape| Shape { execution: Execution::Spmd, loop_on_threads: true, ..shape };
        match variant.and_then(|variant| variant.layout.as_ref()) {
            Some(layout) => (
                summary.shape.map(as_loop),
                Request { is_uneven: layout.is_uneven, ..self.request.for_nest(layout.sharing) },
            ),
            None => (summary.shape, self.request),
        }
    }

    fn function_and_grid(&self, facts: &Facts, choice: &Choice) -> Result<(&'a Function, Grid)> {
        let function = self.module.function(self.kernel, choice.variant)?;
        let variant = choice.variant.map(|index| &self.kernel.summary.variants[index]);
        Ok((function, self.grid(facts, choice, variant, function)?))
    }

    fn grid(
        &self,
        facts: &Facts,
        choice: &Choice,
        variant: Option<&Variant>,
        function: &Function,
    ) -> Result<Grid> {
        let (shape, request) = self.shape_and_request(variant);
        let request = Request {
            trip_count: choice.tiling.as_ref().map_or_else(
                || self.trip_count(facts),
                |tiling| (tiling.end << tiling.group_bits) as u64,
            ),
            thread_limit: request.thread_limit.or(choice.threads),
            ..request
        };
        match shape {
            Some(shape) => Ok(grid::choose(shape, function, request)),
            None => grid::as_written(function, request),
        }
    }

    /// For a loop whose end lies before its start, Clang gives a negative count as a huge one.
    fn trip_count(&self, facts: &Facts) -> u64 {
        let mut conditions = self.kernel.summary.footprint.iter().flat_map(|one| &one.conditions);
        let is_huge = self.request.trip_count >= MOST_PLACES;
        match is_huge && conditions.any(|one| one.verdict(&facts.parameters) == Some(false)) {
            true => 1,
            false => self.request.trip_count,
        }
    }

    /// The layout is `Launch` in the device runtime.
    fn scratch(&self, stream: &mut Stream, grid: Grid) -> Result<DeviceAddress> {
        let shape =
            self.kernel.summary.shape.filter(|shape| shape.reduction_bytes + shape.team_bytes > 0);
        let Some(shape) = shape else { return Ok(DeviceAddress(0)) };
        let teams = u64::from(grid.blocks);
        let records = (teams * shape.reduction_bytes).next_multiple_of(SCRATCH_HEADER);
        let bytes = (SCRATCH_HEADER + records + teams * shape.team_bytes) as usize;
        if let Some(scratch) =
            stream.scratch.as_ref().filter(|scratch| scratch.range.bytes >= bytes)
        {
            return Ok(scratch.range.start);
        }
        if stream.scratch.is_some() {
            stream.finish()?;
            stream.scratch = None;
        }
        let scratch = self
            .device
            .memory
            .lease(bytes)
            .with_context(|| format!("cannot get {bytes} bytes for {teams} teams"))?;
        stream.write(&[0; SCRATCH_HEADER as usize], scratch.range.start)?;
        Ok(stream.scratch.insert(scratch).range.start)
    }

    /// Whether the kernel may touch memory beyond its operands' blocks, and whether it may write there.
    pub fn reach(&self, operands: &[Argument]) -> (bool, bool) {
        let summary = &self.kernel.summary;
        let unbounded =
            summary.operands.iter().zip(operands).filter(|(_, operand)| match &operand.block {
                Some(block) => block.is_exposed() && !block.is_from(&self.device.memory),
                None => !operand.is_null(),
            });
        let most = unbounded.map(|(one, _)| one.access).max().unwrap_or(Access::Unused);
        let writes = summary.writes_elsewhere || most.may_write();
        (writes || summary.reads_elsewhere || most == Access::Read, writes)
    }

    /// All that the kernel is claimed to touch through its operands.
    pub fn touched(&self, facts: &Facts) -> Vec<Touched> {
        let is_bounded =
            self.kernel.may_use(Optimisation::DeadCopy) && !self.reach(facts.operands).0;
        let bounds = Bounds::of(self.kernel, &facts.parameters).filter(|_| is_bounded);
        let iterations = bounds.as_ref().map(|all| (all, 0..all.iterations));
        footprint::touched(&self.kernel.summary, facts.operands, iterations, true).into_vec()
    }

    /// Runs the general variant and waits for it, with no count in the report.
    pub fn run_general(
        &self,
        facts: &Facts,
        arguments: &[Argument],
        stream: &mut Stream,
    ) -> Result<()> {
        let general = Choice::default();
        let (function, grid) = self.function_and_grid(facts, &general)?;
        let words = general.words(self.scratch(stream, grid)?, arguments);
        stream.busy_queue()?.launch(function, grid, &words).context("cannot launch")?;
        stream.finish().map_err(blame::failed)
    }

    /// To be called before anything reads what the kernel writes.
    fn mark_changes(&self, operands: &[Argument]) {
        let summary = &self.kernel.summary;
        for (_, operand) in
            summary.operands.iter().zip(operands).filter(|(one, _)| one.access.may_write())
        {
            operand
                .block
                .as_ref()
                .map_or_else(memory::mark_all_changed, |block| block.mark_written());
        }
        if summary.writes_elsewhere {
            memory::mark_all_changed();
        }
    }
}

/// The summary's operand for the item at `index`, if that is one of the kernel's arguments.
fn operand_for<'k>(
    kernel: &'k Kernel,
    items: &[Item],
    index: usize,
) -> Option<&'k berth_abi::Operand> {
    let is_parameter = |item: &&Item| item.kind.contains(MapType::KERNEL_PARAMETER);
    items.get(index).filter(is_parameter)?;
    let source = Source::Parameter(items[..=index].iter().filter(is_parameter).count());
    kernel.summary.operands.iter().find(|operand| operand.source == source)
}
