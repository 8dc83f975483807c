//! The values of a kernel's arguments, and the memory that each is known to point into.

use crate::device::Device;
use crate::mapping::{Item, Patch, Plan, Table};
use crate::module::Kernel;
use crate::short_lists::{Few, Words};
use anyhow::{Context, Result};
use berth_abi::{MapType, Source};
use berth_backend::Direction;
use berth_memory::Block;
use berth_memory::transfer::Transfer;
use berth_sys::address::{DeviceAddress, HostAddress};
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

impl Argument {
    pub fn is_null(&self) -> bool {
        self.block.is_none() && self.value == DeviceAddress(0)
    }
}

/// Arguments whose private copies are not made yet, since the table is still locked.
pub struct Pending<'i> {
    arguments: Few<(&'i Item<'i>, Argument)>,
    /// For each captured pointer: its lambda's argument, its offset there and its device value.
    captures: Vec<(usize, usize, Argument)>,
}

pub fn resolve<'i>(device: &Device, table: &Table, items: &'i [Item]) -> Pending<'i> {
    // A pointer to nothing that is mapped keeps its value: it may be to managed or device memory.
    let unchanged = |item: &Item| {
        let value = DeviceAddress(item.base.0);
        Argument { value, block: device.allocation_at(value) }
    };
    let translated = |item: &Item| match table.find(item) {
        Some(mapping) => Argument { value: mapping.translate(item.base), block: mapping.extent() },
        None => unchanged(item),
    };
    let is_parameter = |item: &&Item| item.kind.contains(MapType::KERNEL_PARAMETER);
    let mut pending = Pending { arguments: Few::new(), captures: Vec::new() };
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
            pending.captures.push((lambda, slot - items[parent].base, translated(&captured)));
        }
    }
    pending
}

fn is_private_copy(item: &Item) -> bool {
    item.kind.contains(MapType::PRIVATE) && !item.kind.contains(MapType::ATTACH)
}

impl Pending<'_> {
    /// Also returns the plan that fills the private copies and the lambdas. `allocate` is given a
    /// size and an offset, as `Memory::block` is.
    pub fn finish(
        self,
        mut allocate: impl FnMut(usize, usize) -> Result<Arc<Block>>,
    ) -> Result<(Few<Argument>, Plan)> {
        let (mut arguments, mut plan) = (Few::<Argument>::new(), Plan::default());
        for (item, argument) in self.arguments {
            arguments.push(match item.kind.contains(MapType::PRIVATE) {
                true => private(&mut allocate, &mut plan, item, argument)
                    .with_context(|| format!("cannot make a private copy of {item}"))?,
                false => argument,
            });
        }
        for (lambda, offset, Argument { value, block: pointee }) in self.captures {
            let Argument { value: start, block } = arguments[lambda].clone();
            plan.patches.extend(block.map(|block| Patch {
                slot: start + offset,
                value,
                block,
                pointee,
            }));
        }
        Ok((arguments, plan))
    }
}

/// A private pointer to a mapped section starts as `pointee`; anything else is copied.
fn private(
    allocate: impl FnOnce(usize, usize) -> Result<Arc<Block>>,
    plan: &mut Plan,
    item: &Item,
    pointee: Argument,
) -> Result<Argument> {
    let host = item.pointer.map_or(item.range, HostAddress::slot);
    let offset = if item.pointer.is_some() { 0 } else { host.start - item.base };
    let block = allocate(host.bytes, offset)?;
    let device = block.range.start;
    let argument = Argument { value: device + offset.wrapping_neg(), block: Some(block.clone()) };
    if item.pointer.is_some() {
        plan.patches.push(Patch {
            slot: device,
            value: pointee.value,
            block,
            pointee: pointee.block,
        });
    } else if item.kind.contains(MapType::TO) && host.bytes > 0 {
        plan.transfers.push(Transfer {
            direction: Direction::ToDevice,
            host,
            device,
            block,
            row: item.row,
        });
    }
    Ok(argument)
}

/// One for each of the summary's operands.
pub fn operands(kernel: &Kernel, arguments: &[Argument]) -> Result<Few<Argument>> {
    kernel.summary.operands.iter().map(|told| operand(kernel, arguments, told.source)).collect()
}

#[inline]
pub fn operand(kernel: &Kernel, arguments: &[Argument], source: Source) -> Result<Argument> {
    let found = match source {
        Source::Parameter(index) => arguments.get(index.wrapping_sub(1)).cloned(),
        Source::Global(index) => {
            kernel.globals.get(index).cloned().map(|(value, block)| Argument { value, block })
        }
    };
    found.context(
        "its host code and its device code disagree about its arguments; recompile the file",
    )
}

/// The values that terms name. The first is the scratch memory's, which no term names.
pub fn parameters(arguments: &[Argument]) -> Words {
    let mut words = Words::from_slice(&[0]);
    arguments.iter().for_each(|argument| words.push(argument.value.0));
    words
}
