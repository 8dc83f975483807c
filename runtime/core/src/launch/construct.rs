//! A `target` construct: it maps its items, launches its kernel, and unmaps.

use super::arguments::{self, Argument};
use super::{Target, fields, kernel, operand_for};
use crate::check::{self, mappings::note_created};
use crate::coherence::Step;
use crate::mapping::{Item, Plan};
use crate::module::{Kernel, Module};
use anyhow::Result;
use berth_abi::{MapType, Optimisation};
use berth_backend::Direction;
use berth_memory::{Block, Stamp, unified};
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use berth_sys::os;
use std::sync::Arc;

/// A larger block is an array, whose upload the launch has to know of from the start.
const STRUCTURE_BYTES: usize = 1 << 10;

/// A Fortran kernel takes `numbers` after its items.
pub fn run(target: &Target, numbers: &[usize], step: &mut Step) -> Result<()> {
    let Target { device, module, kernel, items, .. } = *target;
    // No other step runs beside a deferred one. So it need not hold what is mapped already, and it can plan its end
    // first, which tells its kernel what will be copied back.
    let is_alone = step.deferred().is_some();
    let mut table = device.table_for(items);
    let entry = (!(is_alone && table.has_all(items))).then(|| {
        table.enter(items, note_created, |index, item| {
            let reuses = item.kind.intersects(MapType::TO | MapType::FROM);
            step.block_for(target.memory_for(index, item), item, reuses)
        })
    });
    let (uploads, entered) = entry.transpose()?.unzip();
    let (mut uploads, pending) =
        (uploads.unwrap_or_default(), arguments::resolve(device, &table, items));
    let mut downloads = match &entered {
        Some(entered) if is_alone => table.exit(items, Some(entered))?,
        _ => Plan::default(),
    };
    // What ends with the construct need not be filled, if the kernel turns out to take its fields as arguments.
    let may_go_unread = is_alone && kernel.unpacked().is_some() && !check::is_on();
    let is_passing = |block: &Arc<Block>| {
        may_go_unread
            && (block.original_of(block.range).is_none()
                || downloads.removed.iter().any(|removed| Arc::ptr_eq(removed, block)))
    };
    let copied_back = downloads.transfers_around_pointers();
    let mut on_demand = uploads.take_for(|block| {
        block.range.bytes <= STRUCTURE_BYTES
            && is_passing(block)
            && !copied_back.iter().any(|download| Arc::ptr_eq(&download.block, block))
    });
    on_demand.patches.extend(
        uploads.patches.extract_if(.., |patch| patch.pointee.is_some() && is_passing(&patch.block)),
    );
    let held = entered.filter(|_| !is_alone);
    let is_fresh = |host: HostRange| {
        let found = held.as_ref().and_then(|held| Some((held, table.holding(host.start)?)));
        found.is_some_and(|(held, mapping)| held.has_created(mapping))
    };
    let fresh: Vec<_> = uploads.transfers.iter().filter(|upload| is_fresh(upload.host)).collect();
    step.carry_out(table, &uploads)?;

    let (mut arguments, mut private) = pending
        .finish(|bytes, offset| step.with_room(0, |_| device.memory.block(bytes, offset)))?;
    arguments.extend(
        numbers.iter().map(|&number| Argument { value: DeviceAddress(number), block: None }),
    );
    let Plan { transfers, patches, .. } = private.take_for(is_passing);
    on_demand.transfers.extend(transfers);
    on_demand.patches.extend(patches);
    step.copy(&private)?;
    let fresh: Vec<_> =
        fresh.iter().filter_map(|upload| Some((upload.host, upload.block.stamp()?))).collect();
    let shared = || unified::reach(&*device.backend, shared_addresses(module, kernel, items));
    let shared = unified::is_required().then(shared).transpose()?;
    let launched = fields::unpack(target, step, &mut arguments, &[&uploads, &on_demand, &private])?;
    kernel::launch(
        &Target { kernel: launched, ..*target },
        step,
        &arguments,
        on_demand,
        &copied_back,
    )?;
    drop(shared);

    let Some(held) = held else { return step.copy(&downloads) };
    let mut table = device.table_for(items);
    downloads = table.exit(items, Some(&held))?;
    if kernel.may_use(Optimisation::CopyBack) {
        drop_unchanged(&mut downloads, &fresh);
    }
    step.carry_out(table, &downloads)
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
