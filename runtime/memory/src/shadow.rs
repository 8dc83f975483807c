//! What was last read of a block or uploaded to it, for as long as it does not change.

use crate::transfer::Transfer;
use crate::{Block, Stamp};
use berth_sys::address::{DeviceAddress, DeviceRange};

/// One read takes about as long as that of a word.
const WINDOW_BYTES: usize = 4096;
/// The largest upload that is compared with what the block holds.
const UPLOAD_BYTES: usize = 256;
const MOST_WINDOWS: usize = 16;

#[derive(Default)]
pub struct Shadow {
    stamp: Option<Stamp>,
    follows_uploads: bool,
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

    /// From now on, the shadow also keeps what small uploads write.
    pub fn follow_uploads(&self) {
        self.shadow.lock().follows_uploads = true;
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

impl Transfer {
    /// What a small upload writes, if its block [follows uploads](Block::follow_uploads).
    pub fn followed_bytes(&self) -> Option<Vec<u8>> {
        let is_followed =
            self.host.bytes <= UPLOAD_BYTES && self.block.shadow.lock().follows_uploads;
        let mut bytes = is_followed.then(|| vec![0; self.host.bytes])?;
        self.host.copy_into(&mut bytes);
        Some(bytes)
    }

    pub fn would_change(&self, bytes: &[u8]) -> bool {
        let (mut held, part) =
            (vec![0; bytes.len()], DeviceRange { start: self.device, bytes: bytes.len() });
        !self.block.stamp().is_some_and(|stamp| self.block.recall(stamp, part, &mut held))
            || held != bytes
    }
}
