//! Touches and pins a block that is expected to reach a transfer, on a thread of its own, while the program fills it.
//!
//! The thread claims the block for one piece at a time, so a `free` or a copy waits for no more than that.

use super::registry::{self, Slot, State};
use super::{BUDGET_USED, PINNER, is_pinning_process, may_pin, pin, pins_pay};
use berth_abi::Optimisation;
use berth_backend::Backend;
use berth_sys::address::HostRange;
use berth_sys::lock::{Condvar, Mutex, rank};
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

struct Worker {
    has_thread: bool,
    has_news: bool,
}

static WORKER: Mutex<Worker, rank::PinningAhead> =
    Mutex::new(Worker { has_thread: false, has_news: false });
static NEWS: Condvar = Condvar::new();
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// A device is up.
pub fn begin(backend: &Arc<dyn Backend>) {
    PINNER.get_or_init(|| (backend.clone(), std::process::id()));
    if let Some((block, _)) = next_block() {
        note(block);
    }
}

/// The driver must not shut down under the thread.
pub fn end() {
    IS_ENDING.store(true, SeqCst);
    registry::all().for_each(|(_, slot)| slot.await_ahead());
}

/// Of a block that is now expected.
pub(super) fn note(block: HostRange) {
    if block.bytes >= LEAST_BYTES && is_pinning_process() && is_wanted() {
        let mut worker = WORKER.lock();
        worker.has_news = true;
        NEWS.notify_all();
        if !std::mem::replace(&mut worker.has_thread, true) {
            drop(worker);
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

fn next_block() -> Option<(HostRange, &'static Slot)> {
    registry::all().find(|&(block, slot)| {
        slot.is(State::Unpinned) && !slot.was_tried_ahead.load(Relaxed) && is_waiting(block, slot)
    })
}

fn run() {
    loop {
        let mut worker = WORKER.lock();
        NEWS.wait_while(&mut worker, |worker| !std::mem::take(&mut worker.has_news));
        drop(worker);
        while let Some((block, slot)) = next_block() {
            slot.was_tried_ahead.store(true, Relaxed);
            touch_and_pin(block, slot);
        }
    }
}

fn touch_and_pin(block: HostRange, slot: &Slot) {
    let Some((backend, _)) = PINNER.get() else { return };
    for piece in block.pieces(PIECE_BYTES).map(Some).chain([None]) {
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
        os::make_resident(piece);
        slot.set_state(State::Unpinned);
    }
}
