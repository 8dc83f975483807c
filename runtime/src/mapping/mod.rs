//! OpenMP's device data environment: which host ranges are present, and their reference counts.
//!
//! It decides and never copies. Each construct changes the [`Table`] and gets a [`Plan`].

mod constructs;
mod table;
#[cfg(test)]
mod tests;

pub use table::{Mapping, Table};

use crate::address::{DeviceAddress, HostAddress, HostRange};
use crate::copy::Direction;
use crate::memory::Block;
use berth_summary::MapType;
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
    /// The expression in the source. Plain Clang gives it only with `-g`.
    pub name: Option<&'a str>,
}

impl Item<'_> {
    /// Takes part in reference counting.
    pub fn is_mapped(&self) -> bool {
        !self.kind.intersects(MapType::LITERAL | MapType::PRIVATE | MapType::ATTACH)
    }
}

impl std::fmt::Display for Item<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let HostRange { start, bytes } = self.range;
        match self.name {
            Some(name) => write!(out, "'{name}' ({} bytes at {start})", bytes as isize),
            None => {
                write!(out, "{} bytes at {start} (compile with -g for the name)", bytes as isize)
            }
        }
    }
}

pub struct Transfer {
    pub direction: Direction,
    pub host: HostRange,
    pub device: DeviceAddress,
    pub block: Arc<Block>,
}

/// A pointer in device memory, and the value that it must get after the transfers.
pub struct Patch {
    pub slot: DeviceAddress,
    pub value: DeviceAddress,
    pub block: Arc<Block>,
}

#[derive(Default)]
pub struct Plan {
    pub transfers: Vec<Transfer>,
    pub patches: Vec<Patch>,
    /// Attached pointers on the host, which must keep their values through the transfers.
    pub kept_pointers: Vec<HostAddress>,
    /// Mappings that are being filled or drained, which other constructs must wait for.
    pub unsettled: Vec<HostRange>,
    /// The memory of removed mappings, which is freed with the plan.
    pub removed: Vec<Arc<Block>>,
}
