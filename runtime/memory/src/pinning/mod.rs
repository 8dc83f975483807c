//! Decides which host memory is pinned, and when.
//!
//! A pin must end before its memory does: a freed block often comes back at the same address, and
//! the driver would go on copying the old pages. So only blocks in the [`registry`] are pinned, and none
//! in a process with [`foreign`] code that could replace their pages or tell that they are pinned.

pub mod ahead;
mod buffer;
mod registry;
mod release;
pub mod stack;

pub use buffer::PinnedBuffer;
pub use registry::{BUCKET_BITS, HASH_FACTOR, TAKEN};

use crate::unified;
use berth_abi::{Optimisation, PIN_BYTES};
use berth_backend::Backend;
use berth_report as report;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::threads::copying_threads;
use berth_sys::{foreign, os, settings};
use registry::{Slot, State, may_start_at};
use std::sync::atomic::{
    AtomicBool, AtomicUsize,
    Ordering::{Relaxed, SeqCst},
};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// An expected block is pinned once this share of it has moved, so not for a glance at a corner.
const EXPECTED_SHARE: usize = 64;
/// Pinning costs about as much as staging a block this many times, when it has no huge pages.
const BREAK_EVEN_COPIES: usize = 2;
/// After this many blocks were freed before their pins paid, all but large expected ones have to earn them.
const WASTED_PINS_ALLOWED: usize = 8;
const SMALL_BLOCK_BYTES: usize = 16 << 20;
/// A new pin waits so long for those of freed blocks to end, which may take until a kernel does.
const RELEASE_WAIT: Duration = Duration::from_millis(100);

/// The device through which memory is pinned for all, and the process that its driver works in.
static PINNER: OnceLock<(Arc<dyn Backend>, u32)> = OnceLock::new();
static BUDGET_USED: AtomicUsize = AtomicUsize::new(0);
static WASTED_PINS: AtomicUsize = AtomicUsize::new(0);
/// The program has made a CUDA call after which any pin could show.
static IS_STOPPED: AtomicBool = AtomicBool::new(false);
/// A block that the program still has is waiting for its pin to end.
static HAS_LATE_PINS: AtomicBool = AtomicBool::new(false);

/// Called for every allocation that the program makes.
#[inline]
pub fn allocated(range: HostRange) {
    if range.bytes >= PIN_BYTES as usize && range.start != HostAddress(0) {
        forget(range.start);
        registry::insert(range);
    }
}

/// Takes a block off the registry, and returns it if it is pinned.
#[inline(always)]
fn remove(start: HostAddress) -> Option<HostRange> {
    let mut pinned = may_start_at(start).then_some(None)?;
    registry::remove(start, |block, slot| {
        // In a forked child, the thread that had claimed it does not run.
        if is_pinning_process() && slot.take() {
            let was_wasted = slot.bytes_moved.load(Relaxed) <= BREAK_EVEN_COPIES * block.bytes;
            WASTED_PINS.fetch_add(was_wasted.into(), Relaxed);
            pinned = Some(block);
        }
    });
    pinned
}

/// The block that starts here is ordinary memory from now on.
#[inline]
pub fn forget(start: HostAddress) {
    remove(start).into_iter().for_each(unpin);
}

/// Hands a block of the heap to `free`, once it is not pinned.
#[inline]
pub fn free(start: HostAddress, free: release::Free) {
    match remove(start) {
        Some(block) => release::add(block, Some(free)),
        None => free(start),
    }
}

/// The compiler found that the block which starts here reaches a transfer.
pub fn expect(start: HostAddress) {
    if let Some((block, slot)) =
        registry::starting_at(start).filter(|_| settings::is_on(Optimisation::Pin))
    {
        slot.expected.store(true, Relaxed);
        if block.bytes >= os::HUGE_PAGE {
            os::use_huge_pages(block);
        }
        ahead::note(block);
    }
}

/// A copy back into the range has been put off. A large block would be pinned for it, and can be so while kernels run.
pub fn expect_download(range: HostRange) {
    let found = (range.bytes >= SMALL_BLOCK_BYTES).then(|| registry::containing(range)).flatten();
    if let Some((block, slot)) = found
        && 2 * range.bytes >= block.bytes
        && !slot.expected.load(Relaxed)
    {
        expect(block.start);
    }
}

/// If the range is in a block of fewer bytes, that has to earn its pin by being copied often.
pub fn doubt(range: HostRange, bytes: usize) {
    if let Some((_, slot)) = registry::containing(range).filter(|(block, _)| block.bytes < bytes) {
        slot.expected.store(false, Relaxed);
    }
}

/// Adds a local or global array, which must be forgotten before it ends.
pub fn add_expected(array: HostRange) {
    if array.bytes >= PIN_BYTES as usize && registry::starting_at(array.start).is_none() {
        registry::insert(array);
        expect(array.start);
    }
}

/// A large block, with the size that the program asked for.
pub fn block_starting_at(start: HostAddress) -> Option<HostRange> {
    registry::starting_at(start).map(|(block, _)| block)
}

#[inline]
pub fn is_pinned_block(start: HostAddress) -> bool {
    registry::starting_at(start).is_some_and(|(_, slot)| slot.is(State::Pinned))
}

/// The address is in a block that only the runtime would pin, and might unpin at any time.
pub fn is_tracked(start: HostAddress) -> bool {
    registry::containing(HostRange { start, bytes: 1 }).is_some()
}

/// The block at an address, if the runtime has pinned it or is about to.
pub fn pinned_at(start: HostAddress) -> Option<HostRange> {
    let found = (BUDGET_USED.load(Relaxed) > 0)
        .then(|| registry::containing(HostRange { start, bytes: 1 }))?;
    found
        .filter(|(_, slot)| slot.is(State::Pinned) || slot.is(State::Claimed))
        .map(|(block, _)| block)
}

/// The blocks that share a byte with the range are ordinary memory from now on.
pub fn give_up(range: HostRange) {
    registry::all()
        .filter(|(block, _)| block.overlaps(range))
        .for_each(|(block, _)| forget(block.start));
}

/// Ends every pin of the program's memory. Each block may be pinned again.
pub fn end_all() {
    for (block, slot) in registry::all().filter(|(_, slot)| slot.take_pin()) {
        unpin(block);
        slot.set_state(State::Unpinned);
    }
}

/// Ends every pin of the program's memory, and makes no more.
pub fn stop() {
    IS_STOPPED.store(true, Relaxed);
    end_all();
}

/// Before a reset, during which no other thread may call the driver.
pub fn end_all_now() {
    end_all();
    while is_pinning_process() && !release::wait(RELEASE_WAIT) {}
}

/// The range is in a live block of the heap, or in an array.
pub fn is_private(range: HostRange) -> bool {
    registry::containing(range).is_some() && foreign::hooks().heap
}

/// A forked child has none of its parent's pins.
pub fn is_pinning_process() -> bool {
    PINNER.get().is_some_and(|(_, process)| *process == std::process::id())
}

/// Fails on a thread where CUDA may not be called.
fn try_unpin(block: HostRange) -> bool {
    let pinner = PINNER.get().filter(|_| is_pinning_process());
    let has_ended = pinner.is_none_or(|(backend, _)| backend.unpin(block.start));
    if has_ended {
        BUDGET_USED.fetch_sub(block.bytes, Relaxed);
        report::PINNED.lower(block.bytes);
    }
    has_ended
}

fn unpin(block: HostRange) {
    if !try_unpin(block) {
        release::add(block, None);
        HAS_LATE_PINS.store(true, Relaxed);
    }
}

/// Before a copy, which the driver would make from the old pages of such a block.
#[inline]
pub fn await_late_pins() {
    if HAS_LATE_PINS.load(Relaxed) {
        while !release::wait(RELEASE_WAIT) {}
    }
}

/// Tells whether a range that is about to be copied is pinned, and pins its block if that is due.
pub fn prepare(backend: &Arc<dyn Backend>, range: HostRange) -> bool {
    await_late_pins();
    let Some((block, slot)) = registry::containing(range) else {
        return backend.is_known(range);
    };
    let moved = slot.bytes_moved.fetch_add(range.bytes, SeqCst) + range.bytes;
    slot.await_ahead();
    if slot.is(State::Unpinned) && is_due(block, slot, moved) && slot.claim() {
        pin(backend, block, slot);
    }
    // Another thread may have loaded a library meanwhile.
    if slot.is(State::Pinned) && could_show() {
        end_all();
    }
    slot.is(State::Pinned) || (slot.is(State::Unpinned) && backend.is_known(range))
}

/// Pins the block of a large range that is likely to move, if that costs less than staging it once. One that
/// `comes_back` will have all of its pages anyway.
pub fn pin_for_copy(backend: &Arc<dyn Backend>, range: HostRange, comes_back: impl Fn() -> bool) {
    let found = (range.bytes >= SMALL_BLOCK_BYTES).then(|| registry::containing(range)).flatten();
    let is_worth_it = |(block, slot): &(HostRange, &Slot)| {
        slot.is(State::Unpinned)
            && 2 * range.bytes >= block.bytes
            && may_pin()
            && (os::seems_resident(*block) || comes_back())
    };
    if let Some((block, slot)) = found.filter(is_worth_it).filter(|(_, slot)| slot.claim()) {
        pin(backend, block, slot);
    }
}

fn may_pin() -> bool {
    !unified::is_required() && settings::is_on(Optimisation::Pin) && !could_show()
}

pub fn could_show() -> bool {
    let abilities = foreign::abilities();
    IS_STOPPED.load(Relaxed) || abilities.remaps || abilities.sees_pins || !foreign::hooks().heap
}

fn pins_pay() -> bool {
    WASTED_PINS.load(Relaxed) < WASTED_PINS_ALLOWED
}

fn is_due(block: HostRange, slot: &Slot, moved: usize) -> bool {
    let (is_large, is_expected) = (block.bytes >= SMALL_BLOCK_BYTES, slot.expected.load(Relaxed));
    let is_worth_it = if is_expected && (is_large || pins_pay()) {
        moved >= block.bytes / EXPECTED_SHARE
    } else if is_large && pins_pay() {
        // Staging it takes several threads, which compete with the program's own.
        moved >= block.bytes / 2
    } else {
        moved > BREAK_EVEN_COPIES * block.bytes
    };
    is_worth_it && may_pin()
}

fn pin(backend: &Arc<dyn Backend>, block: HostRange, slot: &Slot) {
    let within_budget =
        |used: usize| used.checked_add(block.bytes).filter(|&sum| sum <= settings::get().pin_limit);
    let (pinner, _) = PINNER.get_or_init(|| (backend.clone(), std::process::id()));
    let is_ready = release::start() && release::wait(RELEASE_WAIT);
    if !is_ready || BUDGET_USED.fetch_update(Relaxed, Relaxed, within_budget).is_err() {
        return slot.set_state(State::Unpinned);
    }
    // The driver would fault the pages in one by one, on one thread.
    if block.bytes >= SMALL_BLOCK_BYTES && !os::seems_resident(block) {
        make_resident(block, copying_threads());
    }
    if pinner.pin(block) {
        report::PINNED.raise(block.bytes);
        slot.set_state(State::Pinned);
    } else {
        BUDGET_USED.fetch_sub(block.bytes, Relaxed);
        slot.set_state(State::Refused);
    }
}

fn make_resident(range: HostRange, threads: usize) {
    let mut pieces = range.pieces(range.bytes.div_ceil(threads));
    let own = pieces.next();
    std::thread::scope(|scope| {
        for piece in pieces {
            _ = std::thread::Builder::new().spawn_scoped(scope, move || os::make_resident(piece));
        }
        own.into_iter().for_each(os::make_resident);
    });
}
