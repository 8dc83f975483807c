//! What was last read of a block or uploaded to it, for as long as the block does not change.

use berth_sys::address::{DeviceAddress, DeviceRange};

/// One read takes about as long as that of a word.
const WINDOW_BYTES: usize = 4096;
const MOST_WINDOWS: usize = 16;

/// Two equal stamps are of one block, which did not change between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub(crate) u64, pub(crate) u64);

#[derive(Default)]
pub struct Shadow {
    stamp: Option<Stamp>,
    /// It also keeps what small uploads write.
    pub follows_uploads: bool,
    windows: Vec<(DeviceAddress, Vec<u8>)>,
}

/// What to read for a few of a block's bytes.
pub fn window_around(part: DeviceRange, block: DeviceRange) -> DeviceRange {
    let offset = part.start - block.start;
    let start = offset / WINDOW_BYTES * WINDOW_BYTES;
    block.part(start, (offset + part.bytes).next_multiple_of(WINDOW_BYTES) - start)
}

impl Shadow {
    pub fn remember(&mut self, stamp: Stamp, start: DeviceAddress, bytes: Vec<u8>) {
        if self.stamp.replace(stamp) != Some(stamp) || self.windows.len() == MOST_WINDOWS {
            self.windows.clear();
        }
        self.windows.push((start, bytes));
    }

    /// What the part held at that stamp.
    pub fn recall(&self, stamp: Stamp, part: DeviceRange) -> Option<&[u8]> {
        let mut windows = self.windows.iter().filter(|_| self.stamp == Some(stamp));
        windows.find_map(|(start, held)| {
            held.get(part.start.0.checked_sub(start.0)?..)?.get(..part.bytes)
        })
    }
}
