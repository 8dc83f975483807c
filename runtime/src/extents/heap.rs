//! Where the program's blocks of the heap start, as a bit for every eight bytes of the address
//! space.
//!
//! Every `malloc` and `free` comes here, so this takes no lock and allocates nothing from the heap.
//! The blocks of the C library, libomp, the CUDA driver and this runtime are left out: they change
//! with no announcement, so a stale pointer must never bring one to the device.

use crate::address::{HostAddress, HostRange};
use crate::files::{self, Owner};
use crate::{foreign, os, pinning};
use berth_summary::PIN_BYTES;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

const GRAIN_BYTES: usize = 8;
const WORD_BITS: usize = 64;
const LEAF_BYTES: usize = 1 << 30;
const LEAF_WORDS: usize = LEAF_BYTES / GRAIN_BYTES / WORD_BITS;
const LEAVES: usize = (1 << 47) / LEAF_BYTES;
const MOST_FILES: usize = 128;

/// The kernel gives it pages only where bits are set.
struct Leaf {
    starts: [AtomicU64; LEAF_WORDS],
    /// A bit for each word of `starts` that has ever had one.
    used: [AtomicU64; LEAF_WORDS / WORD_BITS],
}

static MAP: [AtomicPtr<Leaf>; LEAVES] = [const { AtomicPtr::new(std::ptr::null_mut()) }; LEAVES];
/// The start and the end of the code of each of the program's files.
static FILES: [[AtomicUsize; 2]; MOST_FILES] =
    [const { [const { AtomicUsize::new(0) }; 2] }; MOST_FILES];
static FILE_COUNT: AtomicUsize = AtomicUsize::new(0);
static LARGEST: AtomicUsize = AtomicUsize::new(0);
static HAS_CHANGED: AtomicBool = AtomicBool::new(false);
static EPOCH: AtomicU64 = AtomicU64::new(0);

/// Starts to record the blocks of the files that are loaded now. The loader runs one constructor at
/// a time.
pub fn watch_files() {
    if !foreign::hooks().fronts_heap {
        return;
    }
    let own = os::own_code();
    let around_own = |code: HostRange| match code.intersection(own) {
        Some(own) => [code.start..own.start, own.end()..code.end()].map(HostRange::between),
        None => [code, code.part(0, 0)],
    };
    let is_programs_file = |(path, _): &(String, _)| {
        let is_private = |owner| matches!(owner, Owner::C | Owner::OpenMp | Owner::CudaDriver);
        !files::known_owner(path).is_some_and(is_private)
    };
    let files = os::loaded_files().into_iter().filter(is_programs_file);
    for code in files.flat_map(|(_, code)| around_own(code)).filter(|code| code.bytes > 0) {
        let count = FILE_COUNT.load(Acquire);
        if let Some([start, end]) = FILES.get(count).filter(|_| !is_programs(code.start)) {
            start.store(code.start.0, Relaxed);
            end.store(code.end().0, Relaxed);
            FILE_COUNT.store(count + 1, Release);
        }
    }
}

pub fn is_watched() -> bool {
    FILE_COUNT.load(Relaxed) > 0
}

/// The address is in the program's own code.
pub fn is_programs(code: HostAddress) -> bool {
    FILES[..FILE_COUNT.load(Acquire)]
        .iter()
        .any(|[start, end]| (start.load(Relaxed)..end.load(Relaxed)).contains(&code.0))
}

fn leaf(number: usize) -> Option<&'static Leaf> {
    // SAFETY: a leaf is zeroed memory that is never unmapped.
    unsafe { MAP.get(number)?.load(Acquire).as_ref() }
}

#[cold]
fn new_leaf(number: usize) -> Option<&'static Leaf> {
    let (slot, kind) =
        (MAP.get(number)?, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
    // SAFETY: a new anonymous mapping disturbs nothing, and is unmapped only if no one has seen it.
    unsafe {
        let new = libc::mmap(
            std::ptr::null_mut(),
            size_of::<Leaf>(),
            libc::PROT_READ | libc::PROT_WRITE,
            kind,
            -1,
            0,
        );
        if new != libc::MAP_FAILED
            && slot.compare_exchange(std::ptr::null_mut(), new.cast(), AcqRel, Acquire).is_err()
        {
            libc::munmap(new, size_of::<Leaf>());
        }
    }
    leaf(number)
}

/// An address's word in its leaf, and its bit there.
fn place(address: usize) -> (usize, usize) {
    let grain = address % LEAF_BYTES / GRAIN_BYTES;
    (grain / WORD_BITS, grain % WORD_BITS)
}

/// What a small block has beyond the size that was asked for counts as its own. That is cleared,
/// lest a table of rows seem to hold a pointer there.
pub fn add(block: HostRange) {
    if block.start.0 != 0 && block.bytes < PIN_BYTES as usize {
        // SAFETY: the allocator has just returned the block.
        unsafe {
            let spare = libc::malloc_usable_size(block.start.as_ptr()).saturating_sub(block.bytes);
            block.end().as_ptr::<u8>().write_bytes(0, spare);
        }
    }
    mark(block);
}

fn mark(block: HostRange) {
    let (number, (word, bit)) = (block.start.0 / LEAF_BYTES, place(block.start.0));
    if block.start.0 == 0 || !block.start.0.is_multiple_of(GRAIN_BYTES) {
        return;
    }
    let Some(leaf) = leaf(number).or_else(|| new_leaf(number)) else { return };
    if block.bytes > LARGEST.load(Relaxed) {
        LARGEST.fetch_max(block.bytes, Relaxed);
    }
    let (used, mask) = (&leaf.used[word / WORD_BITS], 1 << (word % WORD_BITS));
    if used.load(Relaxed) & mask == 0 {
        used.fetch_or(mask, Relaxed);
    }
    leaf.starts[word].fetch_or(1 << bit, Release);
}

pub fn remove(start: HostAddress) {
    let (word, bit) = place(start.0);
    if let Some(starts) = leaf(start.0 / LEAF_BYTES)
        .map(|leaf| &leaf.starts[word])
        .filter(|starts| starts.load(Relaxed) & 1 << bit != 0)
    {
        starts.fetch_and(!(1 << bit), Release);
        note_change();
    }
}

pub fn note_change() {
    if !HAS_CHANGED.load(Relaxed) {
        HAS_CHANGED.store(true, Release);
    }
}

/// While this stays the same, no block and no global has ended.
pub fn epoch() -> u64 {
    let step = u64::from(HAS_CHANGED.swap(false, AcqRel));
    EPOCH.fetch_add(step, AcqRel) + step
}

pub fn block_at(address: HostAddress) -> Option<HostRange> {
    let lowest = address.0.saturating_sub(LARGEST.load(Relaxed).saturating_add(os::PAGE));
    let start = HostAddress(start_within(lowest, address.0).filter(|_| foreign::hooks().heap)?);
    // SAFETY: a block starts here, and has not been freed.
    let usable = || HostRange { start, bytes: unsafe { libc::malloc_usable_size(start.as_ptr()) } };
    Some(pinning::block_starting_at(start).unwrap_or_else(usable))
        .filter(|block| block.holds(address))
}

/// The greatest start that is at most `highest`. It need not look below `lowest`.
fn start_within(lowest: usize, highest: usize) -> Option<usize> {
    let top = |bits: u64, most: usize| {
        (bits << (WORD_BITS - 1 - most))
            .checked_ilog2()
            .map(|bit| bit as usize + most + 1 - WORD_BITS)
    };
    for number in (lowest / LEAF_BYTES..=highest / LEAF_BYTES).rev() {
        let (Some(leaf), base) = (leaf(number), number * LEAF_BYTES) else { continue };
        let ((last, last_bit), (first, _)) =
            (place(highest.min(base + LEAF_BYTES - 1)), place(lowest.max(base)));
        for group in (first / WORD_BITS..=last / WORD_BITS).rev() {
            let mut used = leaf.used[group].load(Relaxed);
            while let Some(index) = top(used, (last - group * WORD_BITS).min(WORD_BITS - 1)) {
                let word = group * WORD_BITS + index;
                if let Some(bit) = top(
                    leaf.starts[word].load(Acquire),
                    if word == last { last_bit } else { WORD_BITS - 1 },
                ) {
                    return Some(base + (word * WORD_BITS + bit) * GRAIN_BYTES);
                }
                used &= !(1 << index);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn the_nearest_start_is_that_of_an_ordered_set() {
        let (mut random, mut starts) = (fastrand::Rng::with_seed(6), BTreeSet::new());
        let edge = 0x1234 * LEAF_BYTES;
        let lowest = edge - (1 << 20);
        for _ in 0..20_000 {
            let reach = 1 << random.u32(4..20);
            let address = random.usize(edge - reach..edge + reach);
            let start = HostAddress(address / GRAIN_BYTES * GRAIN_BYTES);
            match random.u32(..8) {
                0 if starts.insert(start.0) => mark(HostRange { start, bytes: 1 }),
                1..4 if starts.remove(&start.0) => remove(start),
                _ => assert_eq!(
                    start_within(lowest, address),
                    starts.range(..=address).next_back().copied()
                ),
            }
        }
    }
}
