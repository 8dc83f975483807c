//! What a data clause or a routine does to one contiguous item (OpenACC 3.3, 2.7).

use super::{Action, ROWS};
use crate::coherence::{self, Step, Waits};
use crate::device::Device;
use crate::mapping::{Item, Mapping, Table};
use anyhow::{Result, bail, ensure};
use berth_memory::copy::Stream;
use berth_memory::{managed, pinning};
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use std::iter::successors;

const ZEROS_BYTES: usize = 1 << 20;

/// Tells whether it entered anything. The item's `pointer` is attached to it where that is present.
pub fn run(
    device: &'static Device,
    mut item: Item,
    mut action: Action,
    may_defer: bool,
) -> Result<bool> {
    if action.contains(Action::IF_ABSENT)
        && !action.contains(Action::EXIT)
        && !is_absent(device, &item)
    {
        return Ok(false);
    }
    ensure!(item.range.bytes <= isize::MAX as usize, "{item} has a negative length");
    if action.contains(Action::BARE) && device.table_for(&[]).holding(item.range.start).is_none() {
        item.range = HostRange { start: item.base, bytes: 0 };
    } else if action.contains(Action::BARE) {
        item.base = item.range.start;
    } else if item.base.0 == 0 || item.range.bytes == 0 {
        // There are no bytes to count, but there may be a pointer to attach.
        if item.pointer.is_none() || action.contains(Action::UPDATE) {
            return Ok(false);
        }
        action = (action & (Action::EXIT | Action::FINALIZE)) | Action::POINTER;
        item.range.bytes = 0;
    }
    // Kernels reach it at its own address.
    if action.contains(Action::PRESENT)
        && managed::owns(item.range.start)
        && device.table_for(&[]).find(&item).is_none()
    {
        return Ok(false);
    }
    if item.range.bytes == 0 || !device.table_for(&[]).is_among_rows(item.range) {
        return run_within_mapping(device, item, action, may_defer);
    }
    run_among_rows(device, item, action)
}

/// Gives each mapping of rows that the item touches its part of the action.
fn run_among_rows(device: &'static Device, item: Item, action: Action) -> Result<bool> {
    let _alone = (ROWS.lock(), coherence::eager()?);
    let counts = !action.contains(Action::UPDATE);
    let mut table = device.table_for(&[]);
    if counts {
        table.split_around(item.range);
    }
    let next = |start| table.holding(start)?.host.intersection(item.range);
    let mut parts: Vec<_> = successors(next(item.range.start), |last| next(last.end())).collect();
    if parts.last().is_none_or(|last| last.end() != item.range.end()) {
        parts = vec![item.range];
    }
    drop(table);
    let mut has_entered = false;
    for range in parts {
        let pointer = item.pointer.filter(|_| range.start == item.range.start);
        has_entered |= run_within_mapping(device, Item { range, pointer, ..item }, action, false)?;
    }
    if counts {
        device.table_for(&[]).join_around(item.range);
    }
    Ok(has_entered)
}

fn run_within_mapping(
    device: &'static Device,
    item: Item,
    action: Action,
    may_defer: bool,
) -> Result<bool> {
    let (flat, is_mapped) = ([Item { pointer: None, ..item }], !action.contains(Action::POINTER));
    let was_present = is_mapped && is_present(&device.table_for(&flat), &item, action)?;
    if !was_present && (action.intersects(Action::IF_PRESENT | Action::BARE | Action::UPDATE)) {
        return Ok(false);
    }
    let zeroes = action.contains(Action::ZERO) && !action.contains(Action::EXIT) && !was_present;
    let mut step = Step::begin(device, (may_defer && !zeroes).then_some(Waits::ForNothing))?;
    if action.contains(Action::UPDATE) {
        step.update(&flat)?;
    } else if action.contains(Action::EXIT) {
        if is_mapped && !device.table_for(&flat).is_counted(&item) {
            return Ok(false);
        }
        let is_final = action.contains(Action::FINALIZE);
        step.change(&[item], |table, plan| table.count_detachment(&item, is_final, plan))?;
        step.exit(&flat[..usize::from(is_mapped)])?;
    } else {
        step.enter(&flat[..usize::from(is_mapped)])?;
        step.change(&[item], |table, plan| table.count_attachment(&item, plan))?;
    }
    if zeroes {
        clear(device, &[item.range], step.stream(0))?;
    }
    step.end().map(|()| true)
}

/// Ends what only `enter data` and the routines keep on the device, and copies nothing.
pub fn shut_down(device: &Device) -> Result<()> {
    let _alone = coherence::eager()?;
    let mut table = device.table_for(&[]);
    let is_dynamic = |mapping: &&Mapping| {
        mapping.references.is_some() && mapping.holds == 0 && mapping.directive.is_none()
    };
    let starts: Vec<_> = table.all().filter(is_dynamic).map(|mapping| mapping.host.start).collect();
    starts.into_iter().for_each(|start| drop(table.remove(start)));
    Ok(())
}

/// Memory that kernels reach at its own address needs no copy either.
fn is_absent(device: &Device, item: &Item) -> bool {
    let start = item.range.start;
    item.range.bytes as isize > 0
        && device.table_for(&[]).overlapping(item.range).is_none()
        && !managed::owns(start)
        && device.allocation_at(DeviceAddress(start.0)).is_none()
        && (!device.backend.is_known(item.range) || pinning::is_tracked(start))
}

pub fn is_present(table: &Table, item: &Item, action: Action) -> Result<bool> {
    match table.find(item) {
        Some(mapping) if item.range.bytes == 0 || mapping.host.contains(item.range) => Ok(true),
        Some(mapping) if !action.contains(Action::IF_PRESENT) => bail!(
            "{item} is only partly present: the device has {} bytes at {}",
            mapping.host.bytes,
            mapping.host.start
        ),
        None if action.contains(Action::PRESENT)
            && !action.contains(Action::EXIT)
            && item.base.0 != 0 =>
        {
            bail!("{item} is not present on the device; copy or create it first")
        }
        _ => Ok(false),
    }
}

/// Fills the device's copies of these ranges with zeros.
pub fn clear(device: &Device, ranges: &[HostRange], stream: &mut Stream) -> Result<()> {
    let zeros = vec![0; ZEROS_BYTES];
    for piece in ranges.iter().flat_map(|range| range.pieces(ZEROS_BYTES)) {
        if let Some(mapping) = device.table_for(&[]).holding(piece.start) {
            let start = mapping.translate(piece.start);
            stream.write(&zeros[..piece.bytes], start)?;
            mapping.block.mark_changed();
            crate::check::mappings::note_filled(
                &mapping.block,
                DeviceRange { start, bytes: piece.bytes },
            );
        }
    }
    stream.finish()
}

/// Writes the device's value of a variable to `value`, if it has one.
pub fn read_if_present(device: &Device, variable: HostRange, value: HostAddress) -> Result<()> {
    let table = device.table_for(&[]);
    let Some(block) = table.holding(variable.start).map(|one| one.block.clone()) else {
        return Ok(());
    };
    drop(table);
    let _alone = coherence::eager()?;
    HostRange::of(&device.streams.borrow()?.read(block.copy_of(variable))?).copy_to(value);
    Ok(())
}
