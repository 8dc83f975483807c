//! What was last read of a block, for as long as it does not change.

use crate::{Block, Stamp};
use berth_sys::address::{DeviceAddress, DeviceRange};

/// One read takes about as long as that of a word.
const WINDOW_BYTES: usize = 4096;
const MOST_WINDOWS: usize = 16;

#[derive(Default)]
pub struct Shadow {
    stamp: Option<Stamp>,
    windows: Vec<(DeviceAddress, Vec<u8>)>,
}

impl Block {
    /// What to read for a few of its bytes.
    pub fn window_around(&self, part: DeviceRange) -> DeviceRange {
        let offset = part.start - self.range.start;
        let start = offset / WINDOW_BYTES * WINDOW_BYTES;
        self.range.part(start, (offset + part.bytes).next_multiple_of(WINDOW_BYTES) - start)
    }

    pub fn remember(&self, stamp: Stamp, start: DeviceAddress, bytes: Vec<u8>) {
        let mut shadow = self.shadow.lock();
        if shadow.stamp.replace(stamp) != Some(stamp) || shadow.windows.len() == MOST_WINDOWS {
            shadow.windows.clear();
        }
        shadow.windows.push((start, bytes));
    }

    /// Tells whether it has filled `bytes` with what the part held at that stamp.
    pub fn recall(&self, stamp: Stamp, part: DeviceRange, bytes: &mut [u8]) -> bool {
        let shadow = self.shadow.lock();
        let mut windows = shadow.windows.iter().filter(|_| shadow.stamp == Some(stamp));
        let found = windows.find_map(|(start, held)| {
            held.get(part.start.0.checked_sub(start.0)?..)?.get(..part.bytes)
        });
        found.inspect(|found| bytes.copy_from_slice(found)).is_some()
    }
}
