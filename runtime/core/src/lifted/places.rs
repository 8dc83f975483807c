//! Finds the part of the host's memory that one of a kernel's pointers may reach.
//!
//! A pointer's value does not say which block it is for: code that counts from 1, or from any other
//! bound, keeps pointers that lie before or past their blocks, and perhaps in others. Only the
//! addresses that are accessed say so. A [`guess`] from the value has to be checked by the kernel.

use super::Reason;
use crate::coherence;
use anyhow::Result;
use berth_abi::Touch;
use berth_memory::extents::{self, Extent, Kind};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os;

/// No allocation lies outside these.
const ADDRESSES: std::ops::Range<usize> = 1 << 16..1 << 47;
/// A variable this small is no array, whose end a pointer might be at.
const SCALAR_BYTES: usize = 8;

pub type Touches = Vec<(HostRange, Touch)>;

/// What a pointer leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub pointer: HostAddress,
    /// What the device needs a copy of. The pointer may lie outside it.
    pub piece: HostRange,
    pub extent: HostRange,
    /// The kernel's accesses, where its footprint shows them all.
    pub touches: Option<Touches>,
    pub kind: Kind,
    /// All that is known is that the pointer is the piece's end.
    pub is_at_end: bool,
}

impl Place {
    pub fn whole(pointer: HostAddress, Extent { range, kind }: Extent) -> Place {
        Place { pointer, piece: range, extent: range, touches: None, kind, is_at_end: false }
    }

    /// Leaves out what lies outside the extent, and needs only the rest of that, unless it is most.
    pub fn touched(pointer: HostAddress, extent: Extent, touches: &[(HostRange, Touch)]) -> Place {
        let clipped =
            |&(range, touch): &(HostRange, Touch)| Some((range.intersection(extent.range)?, touch));
        let touches: Touches = touches.iter().filter_map(clipped).collect();
        let is_little = |needed: &HostRange| 3 * needed.bytes <= 2 * extent.range.bytes;
        let piece = hull(&touches).filter(is_little).unwrap_or(extent.range);
        Place { piece, touches: Some(touches), ..Place::whole(pointer, extent) }
    }

    /// A loop whose range creeps through an array would otherwise need a new mirror for each run.
    pub fn grow_from(&mut self, earlier: &Place) {
        if self.extent == earlier.extent && self.piece.overlaps(earlier.piece) {
            self.piece =
                if earlier.piece.contains(self.piece) { earlier.piece } else { self.extent };
        }
    }

    /// The bytes that the kernel may touch.
    pub fn reached(&self) -> impl Iterator<Item = HostRange> {
        let touched = self.touches.iter().flatten().map(|&(range, _)| range);
        touched.chain(self.touches.is_none().then_some(self.piece))
    }
}

pub struct Unknown;

impl Unknown {
    pub fn of(self, array: &str) -> Reason {
        format!("'{array}' points to memory of unknown extent").into()
    }
}

pub fn hull(touches: &[(HostRange, Touch)]) -> Option<HostRange> {
    touches.iter().map(|&(range, _)| range).reduce(joined)
}

pub fn holding_all(range: HostRange) -> Option<Extent> {
    extents::holding(range.start).filter(|extent| extent.range.contains(range))
}

/// A program that touched any of these bytes would crash.
pub fn is_unusable(range: HostRange) -> bool {
    range.end().0 <= ADDRESSES.start || range.start.0 >= ADDRESSES.end
}

/// The block that a pointer is in, or at the end of. `None` for one that leads nowhere.
pub fn guess(pointer: HostAddress) -> Result<Option<Place>, Unknown> {
    if is_unusable(pointer.slot()) {
        return Ok(None);
    }
    // Variables may lie side by side, so a pointer to the start of one may be the end of another.
    let within = extents::holding(pointer);
    let may_be_end =
        within.is_none_or(|extent| extent.range.start == pointer && extent.kind != Kind::Heap);
    let before = may_be_end
        .then(|| extents::ending_at(pointer))
        .flatten()
        .filter(|extent| within.is_none() || extent.range.bytes > SCALAR_BYTES);
    match within.into_iter().chain(before).reduce(united) {
        Some(extent) => {
            Ok(Some(Place { is_at_end: within.is_none(), ..Place::whole(pointer, extent) }))
        }
        None if os::is_mapped(pointer) => Err(Unknown),
        None => Ok(None),
    }
}

/// For accesses that may leave a block: the one that the pointer is in, if it has some of them, or
/// else one that has their middle or one of their ends.
pub fn guess_around(pointer: HostAddress, hull: HostRange) -> Option<Extent> {
    let own =
        guess(pointer).ok().flatten().map(|place| Extent { range: place.extent, kind: place.kind });
    let others =
        [hull.bytes / 2, 0, hull.bytes.saturating_sub(1)].map(|offset| hull.start + offset);
    let others = others.into_iter().filter_map(extents::holding);
    own.into_iter().chain(others).find(|extent| extent.range.overlaps(hull))
}

/// The first address in a table that leaves this remainder by the stride.
pub fn first_slot(table: HostRange, phase: usize, stride: usize) -> HostAddress {
    table.start + (phase + stride - table.start.0 % stride) % stride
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
