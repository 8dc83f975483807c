//! OpenMP's device data environment: which host ranges are present, and their reference counts.
//!
//! It decides and never copies. Each construct changes the [`Table`] and gets a [`Plan`].

mod attachments;
mod constructs;
mod rows;
mod table;
#[cfg(test)]
mod tests;

pub use table::{Mapping, Table};

use crate::source_text::item_name;
use anyhow::Result;
use berth_abi::MapType;
use berth_backend::Direction;
use berth_memory::Block;
use berth_memory::copy::Stream;
use berth_memory::transfer::Transfer;
use berth_report::Row;
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use rangemap::RangeSet;
use std::ffi::CStr;
use std::sync::Arc;

/// One list item of a map or motion clause.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub range: HostRange,
    /// The start of the array or structure that the range is a part of, or a literal's value.
    pub base: HostAddress,
    /// Where the pointer is stored that is to be attached to the item.
    pub pointer: Option<HostAddress>,
    pub kind: MapType,
    /// Under unified shared memory: it is now a literal, and kernels use the host's bytes.
    pub is_shared: bool,
    /// Clang's `;expression;file;line;column;;`, which plain Clang gives only with `-g`.
    pub source: Option<&'a CStr>,
    /// Where the report counts its bytes.
    pub row: Row,
}

impl Item<'_> {
    pub fn name(&self) -> Option<&str> {
        item_name(self.source?)
    }

    /// Takes part in reference counting.
    pub fn is_mapped(&self) -> bool {
        self.kind.is_mapped()
    }
}

impl std::fmt::Display for Item<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let HostRange { start, bytes } = self.range;
        match self.name() {
            Some(name) => write!(out, "'{name}' ({} bytes at {start})", bytes as isize),
            None => {
                write!(out, "{} bytes at {start} (compile with -g for the name)", bytes as isize)
            }
        }
    }
}

/// A pointer in device memory, and the value that it must get after the transfers.
pub struct Patch {
    pub slot: DeviceAddress,
    pub value: DeviceAddress,
    /// What holds the slot, and what the value points into if that is known.
    pub block: Arc<Block>,
    pub pointee: Option<Arc<Block>>,
}

#[derive(Default)]
pub struct Plan {
    pub transfers: Vec<Transfer>,
    pub patches: Vec<Patch>,
    /// Attached pointers on the host, which must keep their values through the transfers.
    pub kept_pointers: Vec<HostAddress>,
    /// Mappings that are being filled or drained, which other constructs must wait for.
    pub in_transfer: Vec<HostRange>,
    /// The memory of removed mappings, which is freed with the plan.
    pub removed: Vec<Arc<Block>>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.transfers.is_empty() && self.patches.is_empty() && self.removed.is_empty()
    }

    /// Takes out the transfers and the patches into these blocks.
    pub fn take_for(&mut self, is_wanted: impl Fn(&Arc<Block>) -> bool) -> Plan {
        Plan {
            transfers: self
                .transfers
                .extract_if(.., |transfer| is_wanted(&transfer.block))
                .collect(),
            patches: self.patches.extract_if(.., |patch| is_wanted(&patch.block)).collect(),
            ..Plan::default()
        }
    }

    /// The transfers, with the kept pointers cut out of the downloads.
    pub fn transfers_around_pointers(&self) -> Vec<Transfer> {
        let pointers: RangeSet<_> =
            self.kept_pointers.iter().map(|pointer| pointer.slot().span()).collect();
        let mut transfers = Vec::new();
        for one in &self.transfers {
            let span = one.host.span();
            match one.direction {
                Direction::ToHost => transfers.extend(
                    pointers
                        .gaps(&span)
                        .map(|gap| one.part(gap.start - span.start, gap.end - gap.start)),
                ),
                Direction::ToDevice => transfers.push(one.clone()),
            }
        }
        transfers
    }

    pub fn write_patches(&self, stream: &mut Stream) -> Result<()> {
        stream.flush()?;
        let mut runs =
            self.patches.chunk_by(|one, next| one.slot + size_of::<usize>() == next.slot);
        runs.try_for_each(|run| {
            let values: Vec<_> = run.iter().flat_map(|patch| patch.value.0.to_ne_bytes()).collect();
            stream.write(&values, run[0].slot)
        })
    }
}
