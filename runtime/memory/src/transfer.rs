//! One copy of the program's data, between the host and a block.

use crate::Block;
use berth_backend::Direction;
use berth_report::Row;
use berth_sys::address::{DeviceAddress, DeviceRange, HostRange};
use std::sync::Arc;

const FOLLOWED_BYTES: usize = 256;

#[derive(Clone)]
pub struct Transfer {
    pub direction: Direction,
    pub host: HostRange,
    pub device: DeviceAddress,
    pub block: Arc<Block>,
    pub row: Row,
}

impl Transfer {
    #[inline]
    pub fn part(&self, offset: usize, bytes: usize) -> Transfer {
        Transfer {
            host: self.host.part(offset, bytes),
            device: self.device + offset,
            ..self.clone()
        }
    }

    #[inline]
    pub fn count(&self) {
        self.row.moved(self.direction, self.host.bytes);
    }

    /// What a small upload writes, if its block's shadow follows uploads.
    pub fn followed_bytes(&self) -> Option<Vec<u8>> {
        let is_followed =
            self.host.bytes <= FOLLOWED_BYTES && self.block.shadow.lock().follows_uploads;
        let mut bytes = is_followed.then(|| vec![0; self.host.bytes])?;
        self.host.copy_into(&mut bytes);
        Some(bytes)
    }

    pub fn would_change(&self, bytes: &[u8]) -> bool {
        let part = DeviceRange { start: self.device, bytes: bytes.len() };
        self.block
            .stamp()
            .is_none_or(|stamp| self.block.shadow.lock().recall(stamp, part) != Some(bytes))
    }

    /// Makes the transfer if its block is in pinned host memory, and tells whether it is.
    #[inline]
    pub fn make_on_host(&self) -> bool {
        let Some(start) = self.block.on_host(self.device) else { return false };
        match self.direction {
            Direction::ToDevice => self.host.copy_to(start),
            Direction::ToHost => {
                HostRange { start, bytes: self.host.bytes }.copy_to(self.host.start)
            }
        }
        true
    }
}
