//! One copy of the program's data, between the host and a block.

use crate::Block;
use berth_backend::Direction;
use berth_report::Row;
use berth_sys::address::{DeviceAddress, HostRange};
use std::sync::Arc;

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
