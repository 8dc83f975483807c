//! The values of a kernel's arguments, and the memory that each is known to point into.

use crate::address::{DeviceAddress, HostAddress};
use crate::copy::{BorrowedLane, Direction};
use crate::device::Device;
use crate::mapping::{Item, Table};
use crate::memory::Block;
use crate::module::Kernel;
use anyhow::{Context, Result};
use berth_summary::{MapType, Source};
use std::sync::Arc;

/// Marks a pointer or reference that a lambda captures.
const CAPTURE: MapType =
    MapType::POINTER_AND_OBJECT.union(MapType::LITERAL).union(MapType::IMPLICIT);

#[derive(Clone)]
pub struct Argument {
    pub value: DeviceAddress,
    /// `None` if its extent is unknown.
    pub block: Option<Arc<Block>>,
}

/// Arguments whose private copies are not made yet, since the table is still locked.
pub struct Pending<'i> {
    arguments: Vec<(&'i Item<'i>, Argument)>,
    /// For each captured pointer: its lambda's argument, its offset there and its device value.
    captures: Vec<(usize, usize, DeviceAddress)>,
}

pub fn resolve<'i>(device: &Device, table: &Table, items: &'i [Item]) -> Pending<'i> {
    // A pointer to nothing that is mapped keeps its value: it may be to managed or device memory.
    let unchanged = |item: &Item| {
        let value = DeviceAddress(item.base.0);
        Argument { value, block: device.allocation_at(value) }
    };
    let translated = |item: &Item| match table.find(item) {
        Some(mapping) => {
            Argument { value: mapping.translate(item.base), block: Some(mapping.block.clone()) }
        }
        None => unchanged(item),
    };
    let is_parameter = |item: &&Item| item.kind.contains(MapType::KERNEL_PARAMETER);
    let mut pending = Pending { arguments: Vec::new(), captures: Vec::new() };
    for item in items {
        if is_parameter(&item) {
            let is_value = item.kind.contains(MapType::LITERAL) || is_private_copy(item);
            pending
                .arguments
                .push((item, if is_value { unchanged(item) } else { translated(item) }));
        } else if let (true, Some(parent), Some(slot)) =
            (item.kind.contains(CAPTURE), item.kind.parent(), item.pointer)
        {
            let lambda = items[..parent].iter().filter(is_parameter).count();
            let captured = Item { base: item.range.start, ..*item };
            pending.captures.push((lambda, slot - items[parent].base, translated(&captured).value));
        }
    }
    pending
}

fn is_private_copy(item: &Item) -> bool {
    item.kind.contains(MapType::PRIVATE) && !item.kind.contains(MapType::ATTACH)
}

impl Pending<'_> {
    pub fn finish(self, device: &Device, lane: &mut BorrowedLane) -> Result<Vec<Argument>> {
        let mut arguments = Vec::with_capacity(self.arguments.len());
        for (item, argument) in self.arguments {
            arguments.push(match item.kind.contains(MapType::PRIVATE) {
                true => private(device, lane, item, argument.value)
                    .with_context(|| format!("cannot make a private copy of {item}"))?,
                false => argument,
            });
        }
        for (lambda, offset, value) in self.captures {
            lane.write(&value.0.to_ne_bytes(), arguments[lambda].value + offset)?;
            arguments[lambda].block.iter().for_each(|block| block.mark_changed());
        }
        Ok(arguments)
    }
}

/// A private pointer to a mapped section starts as `pointee`; anything else is copied.
fn private(
    device: &Device,
    lane: &mut BorrowedLane,
    item: &Item,
    pointee: DeviceAddress,
) -> Result<Argument> {
    let original = item.pointer.map_or(item.range, HostAddress::slot);
    let offset = if item.pointer.is_some() { 0 } else { original.start - item.base };
    let block = device.memory.block(original.bytes, offset)?;
    let start = block.range.start;
    if item.pointer.is_some() {
        lane.write(&pointee.0.to_ne_bytes(), start)?;
    } else if item.kind.contains(MapType::TO) {
        lane.copy(Direction::ToDevice, original, start)?;
    }
    Ok(Argument { value: start + offset.wrapping_neg(), block: Some(block) })
}

/// One for each of the summary's operands.
pub fn operands(kernel: &Kernel, arguments: &[Argument]) -> Result<Vec<Argument>> {
    let operand = |source| match source {
        Source::Parameter(index) => arguments.get(index.checked_sub(1)?).cloned(),
        Source::Global(index) => {
            kernel.globals.get(index).cloned().map(|(value, block)| Argument { value, block })
        }
    };
    let all: Option<_> = kernel.summary.operands.iter().map(|one| operand(one.source)).collect();
    all.context(
        "its host code and its device code disagree about its arguments; recompile the file",
    )
}
