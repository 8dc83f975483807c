//! Cuts allocations from chunks, and keeps what is freed for the next. It never calls a driver.
//!
//! Small allocations share chunks, where free neighbours merge. A large one has a chunk to itself.

use berth_sys::address::{DeviceAddress, DeviceRange};
use std::collections::{BTreeMap, BTreeSet};

pub const ALIGNMENT: usize = 256;
const CHUNK_BYTES: usize = 2 << 20;

pub struct Pool<Chunk> {
    chunks: BTreeMap<DeviceAddress, (usize, Chunk)>,
    /// The chunks that nothing is cut from, by size.
    idle: BTreeSet<(usize, DeviceAddress)>,
    idle_bytes: usize,
    /// The free parts of shared chunks, by address and by size.
    gaps: BTreeMap<DeviceAddress, usize>,
    gaps_by_size: BTreeSet<(usize, DeviceAddress)>,
}

fn is_small(bytes: usize) -> bool {
    bytes <= CHUNK_BYTES / 2
}

/// The chunk to add when `bytes` do not fit.
pub fn chunk_for(bytes: usize) -> usize {
    if is_small(bytes) { CHUNK_BYTES } else { bytes }
}

impl<Chunk> Pool<Chunk> {
    pub fn new() -> Self {
        Pool {
            chunks: BTreeMap::new(),
            idle: BTreeSet::new(),
            idle_bytes: 0,
            gaps: BTreeMap::new(),
            gaps_by_size: BTreeSet::new(),
        }
    }

    /// `bytes` is positive. If every size is a multiple of [`ALIGNMENT`], so is every address.
    pub fn take(&mut self, bytes: usize) -> Option<DeviceRange> {
        let gap = self.gaps_by_size.range((bytes, DeviceAddress(0))..).next().copied();
        if let Some((size, start)) = gap.filter(|_| is_small(bytes)) {
            self.remove_gap(start, size);
            return Some(self.cut(DeviceRange { start, bytes: size }, bytes));
        }
        let wanted = chunk_for(bytes);
        let &(size, start) = self
            .idle
            .range((wanted, DeviceAddress(0))..)
            .next()
            .filter(|&&(size, _)| size <= wanted + wanted / 4)?;
        self.idle.remove(&(size, start));
        self.idle_bytes -= size;
        Some(self.cut(DeviceRange { start, bytes: size }, bytes))
    }

    /// Adds a chunk, and takes `bytes` from it.
    pub fn take_from_new(&mut self, chunk: Chunk, range: DeviceRange, bytes: usize) -> DeviceRange {
        self.chunks.insert(range.start, (range.bytes, chunk));
        self.cut(range, bytes)
    }

    pub fn give_back(&mut self, mut range: DeviceRange) {
        let (&start, &(bytes, _)) =
            self.chunks.range(..=range.start).next_back().expect("from this pool");
        let chunk = DeviceRange { start, bytes };
        if let Some((&start, &size)) = self.gaps.range(chunk.start..range.start).next_back()
            && start + size == range.start
        {
            self.remove_gap(start, size);
            range = DeviceRange { start, bytes: size + range.bytes };
        }
        if let Some(&size) = self.gaps.get(&range.end()).filter(|_| range.end() < chunk.end()) {
            self.remove_gap(range.end(), size);
            range.bytes += size;
        }
        if range == chunk {
            self.idle.insert((chunk.bytes, chunk.start));
            self.idle_bytes += chunk.bytes;
        } else {
            self.add_gap(range.start, range.bytes);
        }
    }

    pub fn idle_bytes(&self) -> usize {
        self.idle_bytes
    }

    /// Removes idle chunks, largest first, until at most `keep` bytes are idle.
    pub fn trim(&mut self, keep: usize) -> Vec<Chunk> {
        let mut removed = Vec::new();
        while self.idle_bytes > keep
            && let Some((bytes, start)) = self.idle.pop_last()
        {
            self.idle_bytes -= bytes;
            removed.extend(self.chunks.remove(&start).map(|(_, chunk)| chunk));
        }
        removed
    }

    fn cut(&mut self, free: DeviceRange, bytes: usize) -> DeviceRange {
        if !is_small(bytes) || free.bytes == bytes {
            return free;
        }
        self.add_gap(free.start + bytes, free.bytes - bytes);
        free.part(0, bytes)
    }

    fn add_gap(&mut self, start: DeviceAddress, bytes: usize) {
        self.gaps.insert(start, bytes);
        self.gaps_by_size.insert((bytes, start));
    }

    fn remove_gap(&mut self, start: DeviceAddress, bytes: usize) {
        self.gaps.remove(&start);
        self.gaps_by_size.remove(&(bytes, start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocations_never_overlap_and_every_chunk_comes_back() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut pool, mut live) = (Pool::new(), Vec::<DeviceRange>::new());
            // Chunks are adjacent, so that merging across their edges would show.
            let (mut next, mut chunks) = (DeviceAddress(CHUNK_BYTES), 0);
            for _ in 0..500 {
                if random.bool() && !live.is_empty() {
                    pool.give_back(live.swap_remove(random.usize(..live.len())));
                    chunks -= pool.trim(4 * CHUNK_BYTES).len();
                    continue;
                }
                let most = 1 << random.u32(1..15);
                let bytes = ALIGNMENT * random.usize(1..most);
                let range = pool.take(bytes).unwrap_or_else(|| {
                    let chunk = DeviceRange { start: next, bytes: chunk_for(bytes) };
                    (next, chunks) = (chunk.end(), chunks + 1);
                    pool.take_from_new((), chunk, bytes)
                });
                assert!(range.bytes >= bytes && range.start.0 % ALIGNMENT == 0, "seed {seed}");
                assert!(live.iter().all(|other| !other.overlaps(range)), "seed {seed}");
                live.push(range);
            }
            live.into_iter().for_each(|range| pool.give_back(range));
            assert_eq!(pool.trim(0).len(), chunks, "seed {seed}");
        }
    }
}
