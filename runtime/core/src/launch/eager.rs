//! An eager `target` construct: it maps its items, runs its kernel, waits, and unmaps.

use super::arguments::{self, Argument};
use super::variant::Facts;
use super::watch::Watch;
use super::{Target, fields, operand_for, trials};
use crate::blame::FAILED;
use crate::check;
use crate::check::mappings::note_created;
use crate::device::copy_at_once;
use crate::mapping::{Item, Plan};
use crate::module::{Kernel, Module};
use anyhow::{Context, Result};
use berth_abi::{MapType, Optimisation};
use berth_backend::Direction;
use berth_memory::copy::BorrowedStream;
use berth_memory::{Stamp, unified};
use berth_report as report;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os;
use rangemap::RangeSet;

pub fn run(target: &Target) -> Result<()> {
    let Target { device, module, kernel, items, .. } = *target;
    let stream = &mut device.streams.borrow()?;
    let mut table = device.table_for(items);
    let (uploads, entered) = table.enter(items, note_created, |index, item| {
        target.memory_for(index, item).block(item.range.bytes, item.range.start - item.base)
    })?;
    let pending = arguments::resolve(device, &table, items);
    let is_fresh = |host: HostRange| {
        table.holding(host.start).is_some_and(|mapping| entered.has_created(mapping))
    };
    let fresh: Vec<_> = uploads.transfers.iter().filter(|one| is_fresh(one.host)).collect();
    device.carry_out(table, &uploads, stream)?;
    let (mut arguments, private) =
        pending.finish(|bytes, offset| device.memory.block(bytes, offset))?;
    copy_at_once(&private, stream)?;
    let fresh: Vec<_> =
        fresh.iter().filter_map(|one| Some((one.host, one.block.stamp()?))).collect();

    let reach = unified::reach(&*device.backend, shared_addresses(module, kernel, items))?;
    let launched = fields::unpack(target, &mut arguments, [&uploads, &private], |_| Ok(()))?;
    launch(&Target { kernel: launched, ..*target }, &arguments, stream)?;
    drop(reach);

    let mut table = device.table_for(items);
    let mut downloads = table.exit(items, Some(&entered))?;
    if kernel.may_use(Optimisation::CopyBack) {
        drop_unchanged(&mut downloads, &fresh);
    }
    device.carry_out(table, &downloads, stream)
}

fn launch(target: &Target, arguments: &[Argument], stream: &mut BorrowedStream) -> Result<()> {
    let Target { module, kernel, request, .. } = *target;
    let operands = arguments::operands(kernel, arguments)?;
    let facts = Facts::of(arguments, &operands);
    if module.tuning.is_due(&kernel.summary, request.trip_count)
        && let Some(outcome) = trials::run(target, &facts, arguments, stream)?
    {
        module.tuning.log(&kernel.summary, request.trip_count, outcome)?;
    }
    let watch =
        check::is_on().then(|| Watch::begin(target, arguments, &facts, stream)).transpose()?;
    let mut choice = target.choose(&facts);
    let (function, grid) = target.function_and_grid(&facts, &choice)?;
    let words = choice.words(target.scratch(stream, grid)?, arguments);
    choice.fill_tables(stream.busy_queue()?)?;
    stream.busy_queue()?.launch(function, grid, &words).context("cannot launch")?;
    stream.finish().with_context(|| match unified::is_required() {
        true => format!("it failed on the device; {}", unified::LIMITS),
        false => FAILED.to_owned(),
    })?;
    watch.map_or(Ok(()), |watch| watch.end(&RangeSet::new(), stream))?;
    target.mark_changes(&operands);
    report::count_launch(&kernel.summary.name, choice.outcome);
    Ok(())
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
        .map(|(_, item)| (item.range.start, item.name().unwrap_or("a variable")));
    let is_pointer = |item: &&Item| item.is_shared && item.range == item.range.start.slot();
    let pointees = (items.iter().filter(move |_| follows_pointers).filter(is_pointer))
        .map(|item| (HostAddress(item.range.start.read_word()), "what a variable points to"));
    let stack = follows_pointers.then(|| (os::stack_position(), "the stack"));
    named
        .chain(pointees)
        .chain(module.shared_variables().filter(move |_| follows_pointers))
        .chain(stack)
}

/// Drops each copy back of bytes that this construct uploaded into a mapping that it created and
/// now removes, if nothing has changed the mapping since.
fn drop_unchanged(downloads: &mut Plan, fresh: &[(HostRange, Stamp)]) {
    let removed = &downloads.in_transfer;
    downloads.transfers.retain(|one| {
        let is_unchanged = |&(uploaded, stamp): &(HostRange, Stamp)| {
            uploaded.contains(one.host) && one.block.stamp() == Some(stamp)
        };
        let is_needless = one.direction == Direction::ToHost
            && fresh.iter().any(is_unchanged)
            && removed.iter().any(|mapping| mapping.contains(one.host));
        if is_needless {
            one.row.asked(Direction::ToHost, one.host.bytes);
        }
        !is_needless
    });
}
