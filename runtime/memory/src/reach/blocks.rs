//! Every block of the heap, whoever allocated it, for the search to follow pointers through.
//!
//! Recording slows `malloc` and `free`. So it stops after many allocations with no search, and starts anew at the
//! next search, to which the older blocks are then unknown.

use crate::extents::starts::Starts;
use crate::interest::Interest;
use berth_abi::PIN_BYTES;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::{checked, os};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};

/// Recording so many takes about 10 ms.
const ALLOCATIONS_FOR_SEARCH: isize = 1 << 19;
/// A new block of up to this size is cleared, lest the search follow what an earlier one held.
const CLEARED_BYTES: usize = 16 << 10;

static STARTS: Starts = Starts::new();
static HAS_GAPS: AtomicBool = AtomicBool::new(false);
static ALLOCATIONS_LEFT: AtomicIsize = AtomicIsize::new(ALLOCATIONS_FOR_SEARCH);
/// The thread that holds [`Blocks`], or 0.
static HOLDER: AtomicUsize = AtomicUsize::new(0);

/// No other thread frees a recorded block while this lives. Its thread must not wait for any other.
pub struct Blocks(());

pub enum Found {
    Block(HostRange),
    /// No live object is there.
    Nothing,
    Unknown,
}

#[inline]
fn is_recording() -> bool {
    Interest::Search.holds()
}

/// It `is_new` unless it holds the program's values.
#[inline(always)]
pub fn add(start: HostAddress, is_new: bool) {
    // A search must not come to read its own lists.
    if !is_recording() || start.0 == 0 || is_holder() {
        return;
    }
    if is_new && (checked::are_on() || checked::is_watching()) {
        let block = HostRange { start, bytes: os::usable_bytes(start) };
        if block.bytes <= CLEARED_BYTES {
            block.clear();
        }
    }
    if !STARTS.insert(start.0) {
        HAS_GAPS.store(true, Relaxed);
    }
    if ALLOCATIONS_LEFT.fetch_sub(1, Relaxed) <= 0
        && let Some(_no_search) = Blocks::hold()
    {
        stop();
    }
}

#[inline]
fn is_holder() -> bool {
    let holder = HOLDER.load(Relaxed);
    holder != 0 && holder == os::thread_identity()
}

pub fn stop() {
    HAS_GAPS.store(true, Relaxed);
    Interest::Search.end();
}

#[inline]
pub fn remove(start: HostAddress) {
    if is_recording() && STARTS.remove(start.0) {
        while ![0, os::thread_identity()].contains(&HOLDER.load(SeqCst)) {
            std::thread::yield_now();
        }
    }
}

/// The holder does not run in the child of a `fork`.
pub extern "C" fn after_fork() {
    HOLDER.store(0, Relaxed);
}

impl Blocks {
    fn hold() -> Option<Blocks> {
        HOLDER.compare_exchange(0, os::thread_identity(), SeqCst, Relaxed).ok().map(|_| Blocks(()))
    }

    /// `None` while another thread searches.
    pub fn for_search() -> Option<Blocks> {
        let held = Blocks::hold()?;
        ALLOCATIONS_LEFT.store(ALLOCATIONS_FOR_SEARCH, Relaxed);
        if Interest::Search.begin() {
            STARTS.clear();
        }
        Some(held)
    }

    /// `heap` is the one that grows with `brk`. A large block that lies elsewhere is unknown.
    pub fn at(&self, address: HostAddress, heap: HostRange) -> Found {
        let lowest = if heap.holds(address) {
            heap.start.0
        } else {
            address.0.saturating_sub(PIN_BYTES as usize)
        };
        let start = STARTS.last_within(lowest, address.0).map(HostAddress);
        match start.map(|start| HostRange { start, bytes: os::usable_bytes(start) }) {
            Some(block) if address < block.end() => Found::Block(block),
            // A block that has pages of its own may end where another mapping starts.
            Some(block) if address == block.end() && address.0.is_multiple_of(os::PAGE) => {
                Found::Unknown
            }
            Some(block) if address == block.end() => Found::Block(block),
            _ if heap.holds(address) && !HAS_GAPS.load(Relaxed) => Found::Nothing,
            _ if os::is_mapped(address) => Found::Unknown,
            _ => Found::Nothing,
        }
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        HOLDER.store(0, Release);
    }
}
