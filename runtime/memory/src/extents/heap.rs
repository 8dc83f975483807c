//! The program's own blocks of the heap.
//!
//! The blocks of the C library, libomp, the CUDA driver and this runtime are left out: they change
//! with no check, so a stale pointer must never bring one to the device.

use super::starts::Starts;
use crate::interest::Interest;
use crate::pinning;
use berth_abi::PIN_BYTES;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::files::{self, Owner};
use berth_sys::{foreign, os};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

const MOST_FILES: usize = 128;

static STARTS: Starts = Starts::new();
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
            Interest::Extents.begin();
        }
    }
}

#[inline]
pub fn is_watched() -> bool {
    Interest::Extents.holds()
}

/// The address is in the program's own code.
#[inline]
pub fn is_programs(code: HostAddress) -> bool {
    FILES[..FILE_COUNT.load(Acquire)]
        .iter()
        .any(|[start, end]| (start.load(Relaxed)..end.load(Relaxed)).contains(&code.0))
}

/// What a small block has beyond the size that was asked for counts as its own. That is cleared,
/// lest a table of rows seem to hold a pointer there.
#[inline]
pub fn add(block: HostRange) {
    if block.start.0 == 0 {
        return;
    } else if block.bytes < PIN_BYTES as usize {
        let spare = os::usable_bytes(block.start).saturating_sub(block.bytes);
        HostRange { start: block.end(), bytes: spare }.clear();
    }
    if block.bytes > LARGEST.load(Relaxed) {
        LARGEST.fetch_max(block.bytes, Relaxed);
    }
    STARTS.insert(block.start.0);
}

#[inline]
pub fn remove(start: HostAddress) {
    if is_watched() && STARTS.remove(start.0) {
        note_change();
    }
}

#[inline]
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
    let start =
        HostAddress(STARTS.last_within(lowest, address.0).filter(|_| foreign::hooks().heap)?);
    let usable = || HostRange { start, bytes: os::usable_bytes(start) };
    Some(pinning::block_starting_at(start).unwrap_or_else(usable))
        .filter(|block| block.holds(address))
}
