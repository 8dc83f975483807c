//! A set of the addresses at which blocks of the heap start, as a bit for every eight bytes of the address
//! space.
//!
//! `malloc` and `free` use it, so it takes no lock and allocates nothing from the heap.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};

const GRAIN_BYTES: usize = 8;
const WORD_BITS: usize = 64;
const LEAF_BYTES: usize = 1 << 30;
const LEAF_WORDS: usize = LEAF_BYTES / GRAIN_BYTES / WORD_BITS;
const LEAVES: usize = (1 << 47) / LEAF_BYTES;

/// The kernel gives it pages only where bits are set.
struct Leaf {
    starts: [AtomicU64; LEAF_WORDS],
    /// A bit for each word of `starts` that has ever had one.
    used: [AtomicU64; LEAF_WORDS / WORD_BITS],
}

pub struct Starts([AtomicPtr<Leaf>; LEAVES]);

/// An address's word in its leaf, and its bit there.
#[inline]
fn place(address: usize) -> (usize, usize) {
    let grain = address % LEAF_BYTES / GRAIN_BYTES;
    (grain / WORD_BITS, grain % WORD_BITS)
}

impl Starts {
    pub const fn new() -> Starts {
        Starts([const { AtomicPtr::new(std::ptr::null_mut()) }; LEAVES])
    }

    #[inline]
    fn leaf(&self, number: usize) -> Option<&Leaf> {
        // SAFETY: a leaf is zeroed memory that is never unmapped.
        unsafe { self.0.get(number)?.load(Acquire).as_ref() }
    }

    #[cold]
    fn new_leaf(&self, number: usize) -> Option<&Leaf> {
        let (slot, none) = (self.0.get(number)?, std::ptr::null_mut());
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing, and is unmapped only if no one has seen it.
        unsafe {
            let new = libc::mmap(
                none,
                size_of::<Leaf>(),
                libc::PROT_READ | libc::PROT_WRITE,
                kind,
                -1,
                0,
            );
            if new != libc::MAP_FAILED
                && slot.compare_exchange(none.cast(), new.cast(), AcqRel, Acquire).is_err()
            {
                libc::munmap(new, size_of::<Leaf>());
            }
        }
        self.leaf(number)
    }

    /// Tells whether it could.
    #[inline]
    pub fn insert(&self, start: usize) -> bool {
        let (number, (word, bit)) = (start / LEAF_BYTES, place(start));
        let leaf = start
            .is_multiple_of(GRAIN_BYTES)
            .then(|| self.leaf(number).or_else(|| self.new_leaf(number)));
        let Some(leaf) = leaf.flatten() else { return false };
        let (used, mask) = (&leaf.used[word / WORD_BITS], 1 << (word % WORD_BITS));
        if used.load(Relaxed) & mask == 0 {
            used.fetch_or(mask, Relaxed);
        }
        leaf.starts[word].fetch_or(1 << bit, Release);
        true
    }

    /// Tells whether it was there.
    #[inline]
    pub fn remove(&self, start: usize) -> bool {
        let (word, bit) = place(start);
        let starts = self.leaf(start / LEAF_BYTES).map(|leaf| &leaf.starts[word]);
        let starts = starts.filter(|starts| starts.load(Relaxed) & 1 << bit != 0);
        starts.map(|starts| starts.fetch_and(!(1 << bit), SeqCst)).is_some()
    }

    /// A start that is inserted meanwhile may stay.
    pub fn clear(&self) {
        for leaf in (0..LEAVES).filter_map(|number| self.leaf(number)) {
            let groups = leaf.starts.chunks(WORD_BITS).zip(&leaf.used);
            let used = groups.filter(|(_, used)| used.load(Relaxed) != 0);
            used.flat_map(|(words, _)| words).for_each(|word| word.store(0, Relaxed));
        }
    }

    /// The greatest start that is at most `highest`. It need not look below `lowest`.
    pub fn last_within(&self, lowest: usize, highest: usize) -> Option<usize> {
        let top = |bits: u64, most: usize| {
            (bits << (WORD_BITS - 1 - most))
                .checked_ilog2()
                .map(|bit| bit as usize + most + 1 - WORD_BITS)
        };
        for number in (lowest / LEAF_BYTES..=highest / LEAF_BYTES).rev() {
            let (Some(leaf), base) = (self.leaf(number), number * LEAF_BYTES) else { continue };
            let ((last, last_bit), (first, _)) =
                (place(highest.min(base + LEAF_BYTES - 1)), place(lowest.max(base)));
            for group in (first / WORD_BITS..=last / WORD_BITS).rev() {
                let mut used = leaf.used[group].load(Relaxed);
                while let Some(index) = top(used, (last - group * WORD_BITS).min(WORD_BITS - 1)) {
                    let word = group * WORD_BITS + index;
                    let most = if word == last { last_bit } else { WORD_BITS - 1 };
                    if let Some(bit) = top(leaf.starts[word].load(SeqCst), most) {
                        return Some(base + (word * WORD_BITS + bit) * GRAIN_BYTES);
                    }
                    used &= !(1 << index);
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn the_nearest_start_is_that_of_an_ordered_set() {
        static STARTS: Starts = Starts::new();
        let (mut random, mut model) = (fastrand::Rng::with_seed(6), BTreeSet::new());
        let edge = 0x1234 * LEAF_BYTES;
        for step in 1..20_000 {
            let reach = 1 << random.u32(4..20);
            let address = random.usize(edge - reach..edge + reach);
            let start = address / GRAIN_BYTES * GRAIN_BYTES;
            match random.u32(..8) {
                _ if step % 5000 == 0 => (STARTS.clear(), model.clear()).0,
                0 => assert!((model.insert(start), STARTS.insert(start)).1),
                1..4 => assert_eq!(STARTS.remove(start), model.remove(&start)),
                _ => assert_eq!(
                    STARTS.last_within(edge - (1 << 20), address),
                    model.range(..=address).next_back().copied()
                ),
            }
        }
    }
}
