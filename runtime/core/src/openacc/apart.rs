//! The check at the launch of a loop that is independent unless two of its arrays overlap.

use crate::device::Device;
use berth_memory::Pieces;
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use std::sync::Arc;

/// What a loop may touch through one pointer, as `berth/openacc.h` passes it.
#[derive(Clone, Copy)]
pub struct Reach {
    pub start: HostAddress,
    pub bytes: isize,
}

/// It may touch all of the mapping or the allocation that `start` is in.
const UNKNOWN: isize = -1;
/// `start` is in a table of rows.
const ROWS: isize = -2;

enum Extent {
    Range(HostRange),
    Rows(Arc<Pieces>),
}

/// An array's rows must be apart from each other too. With no `second`, that is all that is asked.
pub fn are_apart(device: Option<&Device>, first: Reach, second: Option<Reach>) -> bool {
    let Some(first) = first.extent(device) else { return false };
    let Some(second) = second else { return true };
    match (first, second.extent(device)) {
        (_, None) => false,
        (Extent::Range(first), Some(Extent::Range(second))) => !first.overlaps(second),
        (Extent::Rows(rows), Some(Extent::Range(range)))
        | (Extent::Range(range), Some(Extent::Rows(rows))) => !rows.overlap(range),
        (Extent::Rows(first), Some(Extent::Rows(second))) => !first.shares_with(&second),
    }
}

impl Reach {
    fn extent(self, device: Option<&Device>) -> Option<Extent> {
        let Reach { start, bytes } = self;
        if bytes >= 0 {
            return Some(Extent::Range(HostRange { start, bytes: bytes as usize }));
        }
        let table = device?.table_for(&[]);
        match (table.holding(start), bytes) {
            (Some(mapping), ROWS) => mapping.rows.clone().map(Extent::Rows),
            (Some(mapping), UNKNOWN) if !mapping.is_part_of_run() => {
                Some(Extent::Range(mapping.host))
            }
            // The program's device pointers share its addresses.
            (None, UNKNOWN) => device?.allocation_at(DeviceAddress(start.0)).map(|block| {
                Extent::Range(HostRange {
                    start: HostAddress(block.range.start.0),
                    bytes: block.range.bytes,
                })
            }),
            _ => None,
        }
    }
}
