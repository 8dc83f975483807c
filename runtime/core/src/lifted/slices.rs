//! Finds a large table whose rows seem to be slices of one block, as those of a sparse matrix are.
//!
//! A checked kernel then reads the host's own pointers from a mirror of the table, and translates each
//! by one subtraction. No row costs the host anything. A row that lies elsewhere fails its check.

use super::places::{self, Place, make_current};
use anyhow::Result;
use berth_abi::lifted::{Array, Loop, Slots};
use berth_memory::extents::{self, Kind};
use berth_sys::address::{HostAddress, HostRange};

/// A smaller table is soon read whole.
const LEAST_ROWS: usize = 1024;
const SAMPLES: usize = 16;

pub struct Slices {
    pub parent: usize,
    /// Has all the pointers that the kernel may load.
    pub table: HostRange,
    pub block: Place,
}

/// `places` are those of the arrays before this one.
pub fn find(of: &Loop, array: &Array, places: &[Vec<Place>]) -> Result<Option<Slices>> {
    let slots = array.rows.as_ref().map_or(&[][..], |rows| &rows.slots);
    let &[Slots { parent, offset, stride: stride @ 1.. }] = slots else { return Ok(None) };
    let has_slots_there = |other: &&Array| {
        other.rows.iter().flat_map(|rows| &rows.slots).any(|slots| slots.parent == parent)
    };
    let is_plain = array.pointers.is_empty()
        && array.table.is_none()
        && of.arrays[parent].rows.is_none()
        && of.arrays.iter().filter(has_slots_there).count() == 1
        && stride.is_multiple_of(8);
    let ([holder], true) = (&places[parent][..], is_plain) else { return Ok(None) };
    let Some(table) = holder.reached().reduce(places::joined) else { return Ok(None) };
    let (stride, phase) = (stride as usize, (holder.pointer + offset as usize).0 % stride as usize);
    let first = places::first_slot(table, phase, stride);
    let count = table.bytes / stride;
    if count < LEAST_ROWS || !first.0.is_multiple_of(8) {
        return Ok(None);
    }
    let samples = (0..SAMPLES).map(|index| first + stride * (index * (count - 2) / (SAMPLES - 1)));
    let samples: Vec<_> = samples.map(HostAddress::slot).collect();
    make_current(&samples)?;
    let mut rows = samples.iter().map(|slot| HostAddress(slot.start.read_word()));
    let block = rows.find(|row| row.0 != 0).and_then(extents::holding);
    let block = block.filter(|block| {
        let holds = |row: HostAddress| block.range.holds(row) || row == block.range.end();
        block.kind != Kind::Local && rows.all(|row| row.0 == 0 || holds(row))
    });
    Ok(block.map(|block| Slices { parent, table, block: Place::whole(block.range.start, block) }))
}
