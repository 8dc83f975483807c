//! Gets several of a pool's chunks in one allocation, since the driver takes as long over one as the bus over several MiB.
//!
//! A slab is freed only with the last of its chunks, so all slabs together get a small share of the device.

use berth_backend::Allocation;
use berth_sys::address::DeviceAddress;
use std::sync::Arc;

/// A pool takes so many chunks of one size one by one, and then as many at a time as it has taken.
const CHUNKS_ALONE: usize = 4;
const SHARE_OF_ALL: usize = 32;
const SHARE_OF_ONE: usize = 512;
/// As the backend's own.
const ALIGNMENT: usize = 512;

#[derive(Default)]
pub struct Growth {
    /// Of the latest chunks, and how many in a row have had it.
    size: usize,
    in_a_row: usize,
    slab_bytes: usize,
}

struct Chunk {
    slab: Arc<dyn Allocation>,
    offset: usize,
}

impl Growth {
    /// The pool needs one chunk, and may hold `room` bytes more.
    pub fn chunks_to_take(&mut self, size: usize, room: usize, device_bytes: usize) -> usize {
        let earlier =
            if std::mem::replace(&mut self.size, size) == size { self.in_a_row } else { 0 };
        let left = (device_bytes / SHARE_OF_ALL).saturating_sub(self.slab_bytes);
        let most = room.min(left).min(device_bytes / SHARE_OF_ONE) / bytes_for(1, size);
        let count = if earlier < CHUNKS_ALONE { 1 } else { earlier.min(most).max(1) };
        self.in_a_row = earlier + count;
        self.slab_bytes += if count > 1 { bytes_for(count, size) } else { 0 };
        count
    }
}

pub fn bytes_for(count: usize, size: usize) -> usize {
    count * size.next_multiple_of(ALIGNMENT)
}

pub fn cut(
    slab: Box<dyn Allocation>,
    count: usize,
    size: usize,
) -> impl Iterator<Item = Box<dyn Allocation>> {
    let slab: Arc<dyn Allocation> = slab.into();
    (0..count).map(move |index| {
        Box::new(Chunk { slab: slab.clone(), offset: bytes_for(index, size) }) as _
    })
}

impl Allocation for Chunk {
    fn start(&self) -> DeviceAddress {
        self.slab.start() + self.offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slabs_double_for_one_size_and_stay_within_their_shares() {
        let (mut growth, size, device) = (Growth::default(), 1 << 20, 8 << 30);
        let counts: Vec<_> =
            (0..99).map(|_| growth.chunks_to_take(size, usize::MAX, device)).collect();
        assert_eq!(counts[..8], [1, 1, 1, 1, 4, 8, 16, 16]);
        assert_eq!(
            counts.iter().filter(|&&count| count > 1).sum::<usize>() * size,
            device / SHARE_OF_ALL
        );
        let mut growth = Growth::default();
        assert!(
            (0..99).all(|index| growth.chunks_to_take(size + index % 2, usize::MAX, device) == 1)
        );
        assert!((0..99).all(|_| growth.chunks_to_take(size, 0, device) == 1));
    }
}
