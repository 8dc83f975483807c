//! Finds the part of the host's memory that one of a lifted loop's pointers may reach.

use super::Reason;
use crate::address::{HostAddress, HostRange};
use crate::extents::{self, Extent, Kind};
use crate::{coherence, launch, os};
use anyhow::Result;
use berth_summary::lifted::Pointer;
use berth_summary::{Reach, Touch};

/// No allocation lies outside these.
const ADDRESSES: std::ops::Range<usize> = 1 << 16..1 << 47;
/// A variable this small is no array, whose end a pointer might be at.
const SCALAR_BYTES: usize = 8;

/// What a pointer leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub pointer: HostAddress,
    /// What the device needs a copy of. The pointer may lie outside it.
    pub piece: HostRange,
    pub extent: HostRange,
    /// The kernel's accesses, where its footprint shows them all.
    pub touches: Option<Vec<(HostRange, Touch)>>,
    pub kind: Kind,
    /// All that is known is that the pointer is the piece's end.
    pub is_at_end: bool,
}

impl Place {
    /// A loop whose range creeps through an array would otherwise need a new mirror for each run.
    pub fn grow_from(&mut self, earlier: &Place) {
        if self.extent == earlier.extent && self.piece.overlaps(earlier.piece) {
            self.piece =
                if earlier.piece.contains(self.piece) { earlier.piece } else { self.extent };
        }
    }
}

pub struct Unknown;

impl Unknown {
    pub fn of(self, array: &str) -> Reason {
        format!("'{array}' points to memory of unknown extent").into()
    }
}

/// `None` for a pointer that the loop cannot use.
pub fn of_row(pointer: HostAddress) -> Result<Option<Place>, Unknown> {
    match ADDRESSES.contains(&pointer.0).then(|| whole(pointer, false)) {
        Some(Err(unknown)) if os::is_mapped(pointer) => Err(unknown),
        found => Ok(found.and_then(Result::ok)),
    }
}

/// `reaches` are the pointer's own. With none, it may reach all of its allocation.
pub fn of_parameter(
    pointer: Pointer,
    reaches: &[&Reach],
    words: &[usize],
    iterations: usize,
) -> Result<Option<Place>, Unknown> {
    let address = HostAddress(words[pointer.parameter]);
    if address.0 == 0 {
        return Ok(None);
    }
    let touch = |reach: &&Reach| {
        let sweep = launch::sweep(
            reach.address.as_ref()?,
            reach.bytes as usize,
            words,
            0..iterations as i64,
        )?;
        let hull = HostRange { start: HostAddress(sweep.hull().start), bytes: sweep.hull().len() };
        Some((hull, if sweep.is_dense() { reach.touch } else { reach.touch.min(Touch::Write) }))
    };
    let touches =
        reaches.iter().map(touch).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
    let Some(mut touches) = touches else { return whole(address, pointer.is_variable).map(Some) };
    touches.retain(|(range, _)| range.bytes > 0);
    let Some(hull) = touches.iter().map(|&(range, _)| range).reduce(joined) else {
        return Ok(None);
    };

    let around = [
        extents::holding(address),
        extents::ending_at(address).filter(|_| !pointer.is_variable && hull.start < address),
    ];
    let extent = around
        .into_iter()
        .flatten()
        .filter(|one| one.range.overlaps(hull))
        .reduce(united)
        .ok_or(Unknown)?;
    let needed = extent.range.intersection(hull).ok_or(Unknown)?;
    // A pointer before its array, as in code that counts from 1, is in some other allocation.
    if 2 * needed.bytes < hull.bytes
        && address != extent.range.start
        && hull.end() > extent.range.end()
    {
        return Err(Unknown);
    }
    let is_most = 3 * needed.bytes > 2 * extent.range.bytes;
    let touches = touches
        .into_iter()
        .filter_map(|(range, touch)| Some((range.intersection(needed)?, touch)))
        .collect();
    Ok(Some(Place {
        pointer: address,
        piece: if is_most { extent.range } else { needed },
        extent: extent.range,
        touches: Some(touches),
        kind: extent.kind,
        is_at_end: false,
    }))
}

/// Variables may lie side by side, so a pointer to the start of one may be the end of another.
fn whole(pointer: HostAddress, is_variable: bool) -> Result<Place, Unknown> {
    let within = extents::holding(pointer);
    let may_be_end = !is_variable
        && within.is_none_or(|one| one.range.start == pointer && one.kind != Kind::Heap);
    let before = may_be_end
        .then(|| extents::ending_at(pointer))
        .flatten()
        .filter(|one| within.is_none() || one.range.bytes > SCALAR_BYTES);
    let extent = within.into_iter().chain(before).reduce(united).ok_or(Unknown)?;
    Ok(Place {
        pointer,
        piece: extent.range,
        extent: extent.range,
        touches: None,
        kind: extent.kind,
        is_at_end: within.is_none(),
    })
}

pub fn joined(one: HostRange, other: HostRange) -> HostRange {
    HostRange::between(one.start.min(other.start)..one.end().max(other.end()))
}

fn united(one: Extent, other: Extent) -> Extent {
    Extent {
        range: joined(one.range, other.range),
        kind: if other.kind == Kind::Constant { other.kind } else { one.kind },
    }
}

/// To be called before the runtime reads the program's memory.
pub fn make_current(ranges: &[HostRange]) -> Result<()> {
    coherence::for_host(|deferred| deferred.touch(ranges, Touch::Read, coherence::Cause::Construct))
}
