//! Touches and pins a block that is expected to reach a transfer, on a thread of its own, while the program fills it.
//!
//! A thread claims the block for one piece at a time, so a `free` or a copy waits for no more than that.

use super::registry::{self, Slot, State};
use super::{BUDGET_USED, PINNER, is_pinning_process, make_resident, may_pin, pin, pins_pay};
use berth_abi::Optimisation;
use berth_backend::Backend;
use berth_sys::address::HostRange;
use berth_sys::lock::{Condvar, Mutex, MutexGuard, rank};
use berth_sys::{foreign, os, settings, threads};
use std::sync::Arc;
use std::sync::atomic::{
    AtomicBool,
    Ordering::{Relaxed, SeqCst},
};

const LEAST_BYTES: usize = 4 << 20;
const PIECE_BYTES: usize = 8 << 20;
/// The program may never use such a block, so these get only a share of the budget.
const BUDGET_SHARE: usize = 8;

/// Each takes a block, and has helpers: one thread touches pages little faster than the program fills them.
const MOST_THREADS: usize = 3;

struct Workers {
    threads: usize,
    /// The blocks that have been noted since a thread last looked.
    news: usize,
    idle: usize,
}

static WORKERS: Mutex<Workers, rank::PinningAhead> =
    Mutex::new(Workers { threads: 0, news: 0, idle: 0 });
static NEWS: Condvar = Condvar::new();
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// A device is up.
pub fn begin(backend: &Arc<dyn Backend>) {
    PINNER.get_or_init(|| (backend.clone(), std::process::id()));
    blocks_to_try().for_each(|(block, _)| note(block));
}

/// The driver must not shut down under a thread.
pub fn end() {
    IS_ENDING.store(true, SeqCst);
    registry::all().for_each(|(_, slot)| slot.await_ahead());
}

/// Of a block that is now expected.
pub(super) fn note(block: HostRange) {
    if block.bytes >= LEAST_BYTES && is_pinning_process() && is_wanted() {
        let mut workers = WORKERS.lock();
        workers.news += 1;
        NEWS.notify_all();
        if workers.news > workers.idle
            && workers.threads < MOST_THREADS.min(threads::copying_threads() - 1)
        {
            (workers.threads, workers.idle) = (workers.threads + 1, workers.idle + 1);
            drop(workers);
            os::spawn_without_signals("berth-pin", run);
        }
    }
}

/// A program that uses CUDA itself may reset the device at any time.
fn is_wanted() -> bool {
    settings::is_on(Optimisation::PinAhead)
        && threads::copying_threads() > 1
        && !IS_ENDING.load(SeqCst)
        && pins_pay()
        && may_pin()
        && !foreign::abilities().shares_gpu
}

fn is_waiting(block: HostRange, slot: &Slot) -> bool {
    block.bytes >= LEAST_BYTES
        && slot.expected.load(Relaxed)
        && slot.bytes_moved.load(SeqCst) == 0
        && BUDGET_USED.load(Relaxed) + block.bytes <= settings::get().pin_limit / BUDGET_SHARE
}

fn blocks_to_try() -> impl Iterator<Item = (HostRange, &'static Slot)> {
    registry::all().filter(|&(block, slot)| {
        slot.is(State::Unpinned) && !slot.was_tried_ahead.load(Relaxed) && is_waiting(block, slot)
    })
}

fn run() {
    let mut workers = WORKERS.lock();
    loop {
        NEWS.wait_while(&mut workers, |workers| workers.news == 0);
        (workers.news, workers.idle) = (workers.news - 1, workers.idle - 1);
        MutexGuard::unlocked(&mut workers, || {
            let take = |(_, slot): &(_, &Slot)| !slot.was_tried_ahead.swap(true, Relaxed);
            while let Some((block, slot)) = blocks_to_try().find(take) {
                touch_and_pin(block, slot);
            }
        });
        workers.idle += 1;
    }
}

fn touch_and_pin(block: HostRange, slot: &Slot) {
    let Some((backend, _)) = PINNER.get() else { return };
    let helpers = (threads::copying_threads() / MOST_THREADS).max(1);
    for piece in block.pieces(helpers * PIECE_BYTES).map(Some).chain([None]) {
        if !slot.claim_ahead() {
            return;
        }
        // The slot may have gone to another block since the last piece.
        let is_same = registry::starting_at(block.start)
            .is_some_and(|(now, its)| now == block && std::ptr::eq(its, slot));
        if !(is_same && is_waiting(block, slot) && is_wanted()) {
            return slot.set_state(State::Unpinned);
        }
        let Some(piece) = piece else { return pin(backend, block, slot) };
        make_resident(piece, helpers);
        slot.set_state(State::Unpinned);
    }
}
