//! A `target` construct: maps its items, runs its kernel, waits, and unmaps.

mod arena;
mod arguments;
mod grid;
mod variant;

pub use arena::Arena;
pub use grid::Request;

use crate::address::{DeviceAddress, HostAddress, HostRange};
use crate::backend::Grid;
use crate::copy::{BorrowedLane, Direction};
use crate::device::Device;
use crate::mapping::{Item, Plan};
use crate::memory::{self, Stamp};
use crate::module::{Kernel, Module};
use crate::{os, report, unified};
use anyhow::{Context, Result};
use arguments::Argument;
use berth_summary::{MapType, Optimisation, SCRATCH_HEADER, Shape, Source};

/// The largest reduction result that a kernel stores straight into host memory.
const HOST_RESULT_BYTES: usize = 64;

pub fn target(device: &Device, key: HostAddress, items: &[Item], request: Request) -> Result<()> {
    let module = device.module_with(key)?;
    let mut lane = device.lanes.borrow()?;
    let kernel = module.kernel(key, &mut lane)?;

    run(device, &module, kernel, items, request, &mut lane)
        .with_context(|| format!("kernel {}", kernel.summary.name))
}

fn run(
    device: &Device,
    module: &Module,
    kernel: &Kernel,
    items: &[Item],
    request: Request,
    lane: &mut BorrowedLane,
) -> Result<()> {
    let mut table = device.table_for(items);
    let (uploads, entered) = table.enter(items, |index, item| {
        match is_host_result(kernel, items, index) && !device.backend.is_known(item.range) {
            true => device.host_memory.block(item.range.bytes, item.range.start - item.base),
            false => device.block_for(item),
        }
    })?;
    let pending = arguments::resolve(device, &table, items);
    let is_fresh = |host: HostRange| {
        table.holding(host.start).is_some_and(|mapping| entered.has_created(mapping))
    };
    let fresh: Vec<_> = uploads.transfers.iter().filter(|one| is_fresh(one.host)).collect();
    device.carry_out(table, &uploads, lane)?;
    let arguments = pending.finish(device, lane)?;
    let fresh: Vec<_> =
        fresh.iter().filter_map(|one| Some((one.host, one.block.stamp()?))).collect();

    let reach = unified::reach(&*device.backend, shared_addresses(module, kernel, items))?;
    launch(device, module, kernel, &arguments, request, lane)?;
    drop(reach);

    let mut table = device.table_for(items);
    let mut downloads = table.exit(items, Some(&entered))?;
    if kernel.may_use(Optimisation::CopyBack) {
        drop_unchanged(&mut downloads, &fresh);
    }
    device.carry_out(table, &downloads, lane)
}

fn launch(
    device: &Device,
    module: &Module,
    kernel: &Kernel,
    arguments: &[Argument],
    request: Request,
    lane: &mut BorrowedLane,
) -> Result<()> {
    let summary = &kernel.summary;
    let operands = arguments::operands(kernel, arguments)?;
    let choice = variant::choose(device, module, kernel, &operands, request.trip_count, lane)?;
    let function = module.function(kernel, choice.variant)?;
    let (grid, scratch) = match summary.shape {
        Some(shape) => {
            let grid = grid::choose(shape, function, request);
            (grid, scratch_for(device, lane, shape, grid)?)
        }
        None => (Grid { blocks: 1, threads: 1 }, DeviceAddress(0)),
    };
    let values = arguments.iter().map(|argument| argument.value.0);
    let words: Vec<_> =
        [scratch.0].into_iter().chain(values).chain(choice.parameters.iter().copied()).collect();
    lane.busy_queue().launch(function, grid, &words).context("cannot launch")?;
    lane.finish().with_context(|| match unified::is_required() {
        true => format!("it failed on the device; {}", unified::LIMITS),
        false => "it failed on the device; look for data that is not mapped or an index out of range, with -g and compute-sanitizer".to_owned(),
    })?;

    for (_, operand) in
        summary.operands.iter().zip(&operands).filter(|(one, _)| one.access.may_write())
    {
        operand.block.as_ref().map_or_else(memory::mark_all_changed, |block| block.mark_changed());
    }
    if summary.writes_elsewhere {
        memory::mark_all_changed();
    }
    report::count_launch(&summary.name, choice.outcome);
    Ok(())
}

/// The summary's operand for the item at `index`, if that is one of the kernel's arguments.
fn operand_for<'k>(
    kernel: &'k Kernel,
    items: &[Item],
    index: usize,
) -> Option<&'k berth_summary::Operand> {
    let is_parameter = |item: &&Item| item.kind.contains(MapType::KERNEL_PARAMETER);
    items.get(index).filter(is_parameter)?;
    let source = Source::Parameter(items[..=index].iter().filter(is_parameter).count());
    kernel.summary.operands.iter().find(|operand| operand.source == source)
}

/// Under unified shared memory, the host addresses that the launch is seen to use, with their names.
fn shared_addresses<'a>(
    module: &'a Module,
    kernel: &'a Kernel,
    items: &'a [Item],
) -> impl Iterator<Item = (HostAddress, &'a str)> {
    let follows_pointers = kernel.summary.reads_elsewhere || kernel.summary.writes_elsewhere;
    let named = items
        .iter()
        .enumerate()
        .filter(move |&(index, item)| {
            let is_pointer = || operand_for(kernel, items, index).is_some();
            item.is_shared
                || (unified::is_required() && item.kind.contains(MapType::LITERAL) && is_pointer())
        })
        .map(|(_, item)| (item.range.start, item.name.unwrap_or("a variable")));
    let is_pointer = |item: &&Item| item.is_shared && item.range == item.range.start.slot();
    let pointees = (items.iter().filter(move |_| follows_pointers).filter(is_pointer))
        .map(|item| (HostAddress(item.range.start.read_word()), "what a variable points to"));
    let stack = follows_pointers.then(|| (os::stack_position(), "the stack"));
    named
        .chain(pointees)
        .chain(module.shared_variables().filter(move |_| follows_pointers))
        .chain(stack)
}

fn is_host_result(kernel: &Kernel, items: &[Item], index: usize) -> bool {
    operand_for(kernel, items, index).is_some_and(|operand| operand.result_only)
        && items[index].range.bytes <= HOST_RESULT_BYTES
        && kernel.may_use(Optimisation::HostResult)
}

/// Drops each copy back of bytes that this construct uploaded into a mapping that it created and
/// now removes, if nothing has changed the mapping since.
fn drop_unchanged(downloads: &mut Plan, fresh: &[(HostRange, Stamp)]) {
    let removed = &downloads.unsettled;
    downloads.transfers.retain(|one| {
        let is_unchanged = |&(uploaded, stamp): &(HostRange, Stamp)| {
            uploaded.contains(one.host) && one.block.stamp() == Some(stamp)
        };
        let is_needless = one.direction == Direction::ToHost
            && fresh.iter().any(is_unchanged)
            && removed.iter().any(|mapping| mapping.contains(one.host));
        if is_needless {
            report::BYTES_NOT_COPIED_BACK.add(one.host.bytes);
        }
        !is_needless
    });
}

/// The layout is `Launch` in the device runtime.
fn scratch_for(
    device: &Device,
    lane: &mut BorrowedLane,
    shape: Shape,
    grid: Grid,
) -> Result<DeviceAddress> {
    if shape.reduction_bytes == 0 && shape.team_bytes == 0 {
        return Ok(DeviceAddress(0));
    }
    let teams = u64::from(grid.blocks);
    let records = (teams * shape.reduction_bytes).next_multiple_of(SCRATCH_HEADER);
    let bytes = (SCRATCH_HEADER + records + teams * shape.team_bytes) as usize;
    if let Some(scratch) = lane.scratch.as_ref().filter(|scratch| scratch.range.bytes >= bytes) {
        return Ok(scratch.range.start);
    }
    lane.scratch = None;
    let scratch = device
        .memory
        .lease(bytes)
        .with_context(|| format!("cannot get {bytes} bytes for {teams} teams"))?;
    lane.write(&[0; SCRATCH_HEADER as usize], scratch.range.start)?;
    Ok(lane.scratch.insert(scratch).range.start)
}
