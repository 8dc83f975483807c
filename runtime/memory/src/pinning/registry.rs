//! The large host blocks whose end the runtime will hear of, and which it may therefore pin.
//!
//! Every `free` in the program looks here, from any thread and after `fork`, so the table has a
//! fixed size, no lock and no allocation. A block that finds its bucket full is never pinned.

use berth_sys::address::{HostAddress, HostRange};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

pub const BUCKET_BITS: u32 = 9;
pub const HASH_FACTOR: u32 = 0x9e37_79b9;
const BUCKET: usize = 8;
const SLOTS: usize = BUCKET << BUCKET_BITS;
const EMPTY: usize = 0;
const FILLING: usize = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Unpinned,
    /// A thread is pinning it or ending its pin.
    Claimed,
    /// As `Claimed`, by the thread that pins ahead, which soon gives it back or pins it.
    Ahead,
    /// The driver would not pin it.
    Refused,
    Pinned,
}

pub struct Slot {
    bytes: AtomicUsize,
    state: AtomicU8,
    /// The compiler found that it reaches a transfer.
    pub expected: AtomicBool,
    pub was_tried_ahead: AtomicBool,
    pub bytes_moved: AtomicUsize,
}

/// A bucket's starts fill one cache line.
#[repr(align(64))]
struct Starts([AtomicUsize; SLOTS]);

static STARTS: Starts = Starts([const { AtomicUsize::new(EMPTY) }; SLOTS]);
/// How many of each bucket's slots are taken.
pub static TAKEN: [AtomicU8; 1 << BUCKET_BITS] = [const { AtomicU8::new(0) }; 1 << BUCKET_BITS];
static DETAILS: [Slot; SLOTS] = [const {
    Slot {
        bytes: AtomicUsize::new(0),
        state: AtomicU8::new(0),
        expected: AtomicBool::new(false),
        was_tried_ahead: AtomicBool::new(false),
        bytes_moved: AtomicUsize::new(0),
    }
}; SLOTS];

/// The hook in front of `free` has this in assembly.
#[inline]
fn hash(start: HostAddress) -> usize {
    ((start.0 as u32).wrapping_mul(HASH_FACTOR) >> (u32::BITS - BUCKET_BITS)) as usize
}

#[inline]
fn bucket(start: HostAddress) -> std::ops::Range<usize> {
    hash(start) * BUCKET..(hash(start) + 1) * BUCKET
}

/// False for nearly every address at which no block starts, in one load.
#[inline]
pub fn may_start_at(start: HostAddress) -> bool {
    TAKEN[hash(start)].load(Acquire) > 0
}

#[inline]
fn index_of(start: HostAddress) -> Option<usize> {
    bucket(start)
        .find(|&index| STARTS.0[index].load(Acquire) == start.0)
        .filter(|_| start.0 > FILLING)
}

pub fn insert(range: HostRange) {
    let claim =
        |&index: &usize| STARTS.0[index].compare_exchange(EMPTY, FILLING, AcqRel, Acquire).is_ok();
    if let Some(index) = bucket(range.start).find(claim) {
        TAKEN[hash(range.start)].fetch_add(1, Release);
        let slot = &DETAILS[index];
        slot.bytes.store(range.bytes, Release);
        slot.set_state(State::Unpinned);
        slot.expected.store(false, Release);
        slot.was_tried_ahead.store(false, Release);
        slot.bytes_moved.store(0, Release);
        STARTS.0[index].store(range.start.0, Release);
    }
}

/// Shows the block's slot to `last_look`, and then frees it. Of two threads that come at once, one does.
pub fn remove(start: HostAddress, last_look: impl FnOnce(HostRange, &Slot)) {
    let claim = |&index: &usize| {
        STARTS.0[index].compare_exchange(start.0, FILLING, AcqRel, Acquire).is_ok()
    };
    if let Some(index) = index_of(start).filter(claim) {
        last_look(HostRange { start, bytes: DETAILS[index].bytes.load(Acquire) }, &DETAILS[index]);
        STARTS.0[index].store(EMPTY, Release);
        TAKEN[hash(start)].fetch_sub(1, Release);
    }
}

#[inline]
pub fn starting_at(start: HostAddress) -> Option<(HostRange, &'static Slot)> {
    index_of(start).and_then(block_in)
}

/// The caller keeps `range` alive, so its block is not removed meanwhile.
pub fn containing(range: HostRange) -> Option<(HostRange, &'static Slot)> {
    let holds = |(block, _): &(HostRange, _)| block.contains(range);
    starting_at(range.start).filter(holds).or_else(|| all().find(holds))
}

pub fn all() -> impl Iterator<Item = (HostRange, &'static Slot)> {
    let taken = TAKEN.iter().enumerate().filter(|(_, taken)| taken.load(Acquire) > 0);
    taken.flat_map(|(bucket, _)| bucket * BUCKET..(bucket + 1) * BUCKET).filter_map(block_in)
}

fn block_in(index: usize) -> Option<(HostRange, &'static Slot)> {
    let start = Some(STARTS.0[index].load(Acquire)).filter(|&start| start > FILLING)?;
    let range = HostRange { start: HostAddress(start), bytes: DETAILS[index].bytes.load(Acquire) };
    (STARTS.0[index].load(Acquire) == start).then_some((range, &DETAILS[index]))
}

impl Slot {
    pub fn is(&self, state: State) -> bool {
        self.state.load(Acquire) == state as u8
    }

    pub fn set_state(&self, state: State) {
        self.state.store(state as u8, Release);
    }

    /// True for the one thread that may now pin the block.
    pub fn claim(&self) -> bool {
        self.claim_from(State::Unpinned)
    }

    pub fn claim_ahead(&self) -> bool {
        self.state
            .compare_exchange(State::Unpinned as u8, State::Ahead as u8, SeqCst, SeqCst)
            .is_ok()
    }

    /// In a forked child, that thread does not run.
    pub fn await_ahead(&self) {
        while self.state.load(SeqCst) == State::Ahead as u8 && super::is_pinning_process() {
            std::thread::yield_now();
        }
    }

    /// Claims it for good, after any other thread's claim, and tells whether it is pinned.
    pub fn take(&self) -> bool {
        let states = [State::Unpinned, State::Pinned, State::Refused];
        loop {
            match states.into_iter().find(|&state| self.claim_from(state)) {
                Some(state) => return state == State::Pinned,
                None => std::thread::yield_now(),
            }
        }
    }

    /// True for the one thread that must now end the block's pin.
    pub fn take_pin(&self) -> bool {
        self.await_ahead();
        self.claim_from(State::Pinned)
    }

    fn claim_from(&self, state: State) -> bool {
        self.state.compare_exchange(state as u8, State::Claimed as u8, AcqRel, Acquire).is_ok()
    }
}
