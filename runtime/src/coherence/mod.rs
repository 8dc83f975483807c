//! Puts off copies and waits, keeps device copies after they are unmapped, and copies only what is
//! stale.
//!
//! A construct that the host pass has marked may be *deferred*: it changes the mapping table as any
//! other does, but its copies only enter the [`ledger`], and its kernel only enters the [`schedule`].
//! That is sound because the code after it announces what it touches ([`host`]), and *settles*
//! everything before code that the compiler cannot see into. Every other construct is *eager*: it
//! settles first, and has done all its work when it returns.
//!
//! Work is put off for one device at a time, and only while one thread offloads alone.

mod constructs;
mod host;
mod ledger;
mod mirrors;
pub mod requests;
mod schedule;
mod sharing;
mod tickets;
mod turn;
mod verify;

pub use constructs::Touched;
pub use host::Cause;
pub use schedule::Use;
pub use sharing::note_overlay;
pub use turn::Turn;

use crate::address::HostRange;
use crate::device::Device;
use crate::entry::PENDING;
use crate::foreign::{self, Abilities};
use crate::{providers, signals};
use anyhow::Result;
use ledger::Ledger;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use schedule::Schedule;
use sharing::PrivateMemory;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

/// After another thread's construct, a thread makes this many in a row before it defers again.
const CONSTRUCTS_ALONE: u32 = 4;

/// What is put off.
pub struct Deferred {
    pub device: &'static Device,
    pub schedule: Schedule,
    ledger: Ledger,
    private: PrivateMemory,
    /// As of the last time that nothing was pending.
    abilities: Arc<Abilities>,
    /// Since the last construct: the host's announcements, and those that had to fetch.
    announcements: usize,
    fetches: u32,
}

struct State {
    deferred: Option<Deferred>,
    /// How many [`Eager`] there are.
    eager: usize,
    last_thread: Option<usize>,
    /// The constructs that the last thread has yet to make before it counts as alone.
    to_go: u32,
}

static STATE: Mutex<State> =
    Mutex::new(State { deferred: None, eager: 0, last_thread: None, to_go: 0 });

/// Foreign code runs only after a flush, so none has run since the last deferred construct.
static HAS_WORK: AtomicBool = AtomicBool::new(false);

/// While this lives, nothing is put off.
pub struct Eager(());

pub type Deferring = MappedMutexGuard<'static, Deferred>;

pub fn eager() -> Result<Eager> {
    let mut state = STATE.lock();
    state.take_turn();
    state.settle(Cause::Eager)?;
    state.eager += 1;
    Ok(Eager(()))
}

/// Whether the host's accesses from here on are all checked: not under unified memory, in a parallel
/// region, or beside a signal handler.
pub fn is_host_checked() -> bool {
    !crate::unified::is_required() && crate::os::in_parallel() == 0 && !may_be_interrupted()
}

/// The program has a signal handler.
pub fn may_be_interrupted() -> bool {
    signals::are_handled(!has_work())
}

pub fn has_work() -> bool {
    HAS_WORK.load(Acquire)
}

/// `None` while other threads offload, whose constructs would have to take turns with this one.
pub fn defer(device: &'static Device) -> Result<Option<Deferring>> {
    let abilities = (!has_work()).then(foreign::abilities);
    let mut state = STATE.lock();
    state.take_turn();
    if state.eager > 0 || state.to_go > 0 {
        return Ok(None);
    }
    if state.deferred.as_ref().is_none_or(|deferred| !std::ptr::eq(deferred.device, device)) {
        state.for_host(|deferred| deferred.settle(Cause::OtherDevice))?;
        state.deferred = Some(Deferred {
            device,
            schedule: Schedule::new(&device.lanes)?,
            ledger: Ledger::default(),
            private: PrivateMemory::new(),
            abilities: abilities.clone().unwrap_or_else(foreign::abilities),
            announcements: 0,
            fetches: 0,
        });
    }
    PENDING.store(1, Release);
    HAS_WORK.store(true, Release);
    let mut deferred = MutexGuard::map(state, |state| state.deferred.as_mut().expect("just made"));
    if let Some(abilities) = abilities.filter(|now| !Arc::ptr_eq(now, &deferred.abilities)) {
        deferred.abilities = abilities;
        providers::forget_answers();
    }
    (deferred.announcements, deferred.fetches) = (0, 0);
    Ok(Some(deferred))
}

/// Runs a call from the host pass's code, and then tells that code whether anything is left.
pub fn for_host(call: impl FnOnce(&mut Deferred) -> Result<()>) -> Result<()> {
    STATE.lock().for_host(call)
}

/// Before code that may do anything.
pub fn settle(cause: Cause) -> Result<()> {
    STATE.lock().settle(cause)
}

/// Host code has started an MPI request.
pub fn post(handle: usize, receives: &[HostRange]) {
    let _state = STATE.lock();
    requests::add(handle, receives);
    PENDING.store(1, Release);
}

pub fn is_pending() -> bool {
    PENDING.load(Acquire) != 0
}

/// For the child of a `fork`, which cannot use its parent's devices, and may find the lock held.
pub fn note_fork() {
    PENDING.store(0, Release);
    HAS_WORK.store(false, Release);
}

/// The device's streams are gone, so they are not even destroyed. Nothing is pending.
pub fn abandon(device: &Device) {
    std::mem::forget(
        STATE.lock().deferred.take_if(|deferred| std::ptr::eq(deferred.device, device)),
    );
}

/// How many of the host's bytes have a copy on the device.
pub fn linked_bytes() -> usize {
    STATE.lock().deferred.as_ref().map_or(0, |deferred| deferred.ledger.linked_bytes)
}

impl State {
    fn take_turn(&mut self) {
        let thread = crate::os::thread_identity();
        self.to_go = match self.last_thread.replace(thread) {
            Some(other) if other != thread => CONSTRUCTS_ALONE,
            _ => self.to_go.saturating_sub(1),
        };
    }

    fn for_host(&mut self, call: impl FnOnce(&mut Deferred) -> Result<()>) -> Result<()> {
        match &mut self.deferred {
            Some(deferred) => call(deferred)?,
            None => requests::count_announcement(),
        }
        let has_work = self.deferred.as_ref().is_some_and(|deferred| !deferred.is_settled());
        if let Some(deferred) = self.deferred.as_mut().filter(|_| !has_work) {
            deferred.private.forget();
            deferred.device.memory.share();
        }
        HAS_WORK.store(has_work, Release);
        PENDING.store((has_work || requests::are_known()).into(), Release);
        Ok(())
    }

    fn settle(&mut self, cause: Cause) -> Result<()> {
        requests::forget();
        self.for_host(|deferred| deferred.settle(cause))
    }
}

impl Drop for Eager {
    fn drop(&mut self) {
        STATE.lock().eager -= 1;
    }
}
