//! Reads the fields of the structures that a construct uploads, for a kernel that takes them as
//! arguments.

use super::Target;
use super::arguments::{self, Argument};
use crate::mapping::{Patch, Plan};
use crate::module::Kernel;
use crate::short_lists::Few;
use anyhow::Result;
use berth_abi::Field;
use berth_sys::address::{DeviceAddress, DeviceRange, HostRange};

/// Where a field's value on the device comes from.
enum Origin<'p> {
    Host(HostRange),
    Patch(&'p Patch),
}

/// Returns the kernel to launch. That is the unpacked one if the `uploads` show every field and the
/// kernel cannot change one; the arguments then gain the fields. `make_current` is called before
/// host memory is read.
pub fn unpack<'k>(
    target: &Target<'k>,
    arguments: &mut Few<Argument>,
    uploads: [&Plan; 2],
    make_current: impl FnOnce(&[HostRange]) -> Result<()>,
) -> Result<&'k Kernel> {
    let Target { device, kernel, .. } = *target;
    let Some((fields, unpacked)) = kernel.unpacked() else { return Ok(kernel) };
    let places = fields.iter().map(|field| place(field, arguments));
    let Some(places) = places.collect::<Option<Vec<_>>>() else { return Ok(kernel) };
    let origins = places.iter().map(|&place| origin(place, uploads));
    let Some(origins) = origins.collect::<Option<Vec<_>>>() else { return Ok(kernel) };
    let on_host = origins.iter().filter_map(|origin| match origin {
        Origin::Host(range) => Some(*range),
        Origin::Patch(_) => None,
    });
    make_current(&on_host.collect::<Vec<_>>())?;

    let own = arguments.len();
    arguments.extend(origins.into_iter().map(|origin| match origin {
        Origin::Patch(Patch { value, pointee, .. }) => Argument {
            value: *value,
            block: pointee.clone().or_else(|| device.allocation_at(*value)),
        },
        Origin::Host(range) => {
            let mut word = [0; size_of::<usize>()];
            range.copy_into(&mut word);
            let value = DeviceAddress(usize::from_le_bytes(word));
            Argument { value, block: device.allocation_at(value) }
        }
    }));
    let may_reach_field = |operand: &Argument| match &operand.block {
        Some(block) => places.iter().any(|&place| block.range.overlaps(place)),
        None => !operand.is_null(),
    };
    let operands = arguments::operands(unpacked, arguments)?;
    let mut all = unpacked.summary.operands.iter().zip(&operands);
    if all.any(|(one, operand)| one.access.may_write() && may_reach_field(operand)) {
        arguments.truncate(own);
        return Ok(kernel);
    }
    Ok(unpacked)
}

fn place(field: &Field, arguments: &[Argument]) -> Option<DeviceRange> {
    let structure = arguments.get(field.parameter.checked_sub(1)?)?;
    let place = DeviceRange { start: structure.value + field.offset, bytes: field.bytes };
    (field.bytes <= size_of::<usize>()).then_some(place)
}

/// A plan's patches follow its transfers, and the second plan follows the first.
fn origin(place: DeviceRange, uploads: [&Plan; 2]) -> Option<Origin<'_>> {
    for plan in uploads.into_iter().rev() {
        let slot = |patch: &Patch| DeviceRange { start: patch.slot, bytes: size_of::<usize>() };
        if let Some(patch) = plan.patches.iter().rfind(|patch| slot(patch).overlaps(place)) {
            return (slot(patch) == place).then_some(Origin::Patch(patch));
        }
        let mut transfers = plan.transfers.iter();
        if let Some(one) = transfers
            .rfind(|one| DeviceRange { start: one.device, bytes: one.host.bytes }.contains(place))
        {
            return Some(Origin::Host(one.host.part(place.start - one.device, place.bytes)));
        }
    }
    None
}
