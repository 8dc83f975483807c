//! Puts off copies and waits, keeps device copies after they are unmapped, and copies only what is stale.
//! docs/coherence.md has the states, and why this is sound.
//!
//! A construct that the host pass has marked may be *deferred*: it changes the mapping table as any other does,
//! but its copies only enter its device's [`directory`], and its kernel only enters the [`schedule`]. Checked
//! code then says what it touches ([`host`]). Every other construct is *eager*: it flushes first, and has done
//! all its work when it returns.

mod baselines;
mod constructs;
mod directory;
mod eviction;
mod host;
mod last_uses;
mod mirrors;
pub mod reach;
pub mod requests;
mod schedule;
mod sharing;
mod step;
#[cfg(test)]
mod tests;
mod verify;

pub use host::Cause;
pub use mirrors::SharedMemory;
pub use sharing::note_overlay;
pub use step::{NEEDED_TO_DEFER, Step, Submission, may_defer};

use crate::device::Device;
use anyhow::Result;
use berth_abi::Touch;
use berth_backend::Event;
use berth_memory::pinning;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::foreign::{self, Abilities};
use berth_sys::lock::{MappedMutexGuard, Mutex, MutexGuard, rank};
use berth_sys::pending::{self, has_work};
use berth_sys::{checked, code, mpi, os, providers, signals, threads, throws};
use directory::Directory;
use schedule::Schedule;
use sharing::PrivateMemory;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};

/// After another thread's construct, a thread counts as alone once it has made this many in a row.
const CONSTRUCTS_ALONE: u32 = 4;
/// Host code runs slowly while it checks each access, and at full speed once all is flushed. So it flushes when
/// the checks since the last construct have cost about as much as that will. The unit is a check that takes no
/// lock.
const FLUSH_COST: usize = 12_000;
const BYTES_PER_CHECK: usize = 330;
const LOCKED_CHECK_COST: usize = 6;
const UNLINKING_CHECK_COST: usize = 24;
const QUEUED_CHECK_COST: usize = 48;

/// What is put off on one device.
pub struct Deferred {
    pub device: &'static Device,
    pub schedule: Schedule,
    directory: Directory,
    private: PrivateMemory,
    /// As of the last time that nothing was pending.
    abilities: Arc<Abilities>,
    /// The host's reads that had to fetch, since the last construct.
    fetches: u32,
    /// The links that constructs have walked over and left unchanged, since some were last joined.
    idle_links: usize,
    /// An allocation that fails is an error, and evicts nothing.
    pub keeps_links: bool,
    /// The device of the latest construct holds the others.
    others: Vec<Deferred>,
}

struct State {
    deferred: Option<Deferred>,
    /// How many [`Eager`] there are.
    eager: usize,
    last_thread: Option<usize>,
    /// The constructs that the last thread has yet to make before it counts as alone.
    to_go: u32,
    /// How many there have been, and what the checks under this lock have cost since the last.
    constructs: u64,
    spent: usize,
    /// Queued kernels of [`Waits::AtJoin`], and other queued kernels.
    has_tasks: bool,
    has_kernels: bool,
}

static STATE: Mutex<State, rank::Coherence> = Mutex::new(State {
    deferred: None,
    eager: 0,
    last_thread: None,
    to_go: 0,
    constructs: 0,
    spent: 0,
    has_tasks: false,
    has_kernels: false,
});

/// These three hold of the time since nothing was pending.
static HAS_FOREIGN_CODE: AtomicBool = AtomicBool::new(false);
static HAS_OTHER_LAUNCHERS: AtomicBool = AtomicBool::new(false);
static HAS_MIRRORS: AtomicBool = AtomicBool::new(false);
static FLUSHES_BESIDE_TASKS: AtomicBool = AtomicBool::new(false);

/// While this lives, nothing is put off.
pub struct Eager(());

type Deferring = MappedMutexGuard<'static, Deferred>;

/// When the host has to wait for a construct's kernel, if it touches none of its data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waits {
    /// It has no kernel.
    ForNothing,
    /// As [`Waits::AtClock`], once the program has waited for the construct's task.
    AtJoin,
    AtClock,
    /// Before the construct returns, so it would hold up those of other threads.
    Yes,
}

pub fn eager() -> Result<Eager> {
    let mut state = STATE.lock();
    state.note_thread();
    state.eager += 1;
    wait_unlocked(&mut state, Deferred::all_work)?;
    state.flush(Cause::Eager)?;
    Ok(Eager(()))
}

/// Whether the host's accesses from here on are all checked: not under unified memory, beside a signal handler,
/// or where the runtime's own allocations run checked code.
#[inline]
fn is_host_checked() -> bool {
    !berth_memory::unified::is_required()
        && !may_be_interrupted()
        && !foreign::hooks().has_checked_allocator
}

/// The program has a signal handler.
#[inline]
pub fn may_be_interrupted() -> bool {
    signals::are_handled(!has_work())
}

/// Something may write the program's memory while a parallel region runs.
pub fn has_other_writers() -> bool {
    mpi::is_linked() || has_other_updaters()
}

/// Something may also update the same bytes as a region does, atomically or under its lock.
pub fn has_other_updaters() -> bool {
    let abilities = foreign::abilities();
    threads::has_threads()
        || abilities.writes_in_background
        || abilities.hooks_into_mpi
        || may_be_interrupted()
}

/// Some of the program's code has no checks.
#[inline]
pub fn has_foreign_code() -> bool {
    HAS_FOREIGN_CODE.load(Relaxed)
}

pub fn note_foreign_code() {
    HAS_FOREIGN_CODE.store(true, Relaxed);
}

/// Work was deferred in a parallel region, by a thread other than the first, or where a task may run later than it
/// is made.
#[inline]
pub fn has_other_launchers() -> bool {
    HAS_OTHER_LAUNCHERS.load(Relaxed)
}

#[inline]
pub fn has_mirrors() -> bool {
    HAS_MIRRORS.load(Relaxed)
}

/// Host code has had to flush, and so to wait, where it could have run beside a `nowait` kernel.
#[inline]
pub fn flushes_beside_tasks() -> bool {
    FLUSHES_BESIDE_TASKS.load(Relaxed)
}

/// `None` beside an eager construct, and for one that `waits` while other threads offload.
fn defer(device: &'static Device, waits: Waits) -> Result<Option<Deferring>> {
    let is_beside_others = !os::is_main_thread() || os::in_parallel() != 0 || os::team_count() > 1;
    let mut state = STATE.lock();
    state.note_thread();
    wait_unlocked(&mut state, |deferred| match deferred.schedule.is_nearly_full() {
        true => deferred.all_work(),
        false => Ok(Vec::new()),
    })?;
    if state.eager > 0 || (waits == Waits::Yes && state.to_go > 0) {
        return Ok(None);
    }
    state.switch_to(device)?;
    state.restart_costs();
    state.has_tasks |= waits == Waits::AtJoin;
    state.has_kernels |= matches!(waits, Waits::AtClock | Waits::Yes);
    let mut deferred = MutexGuard::map(state, |state| state.deferred.as_mut().expect("just made"));
    if pending::begin() {
        deferred.start_work();
    }
    if is_beside_others || threads::has_helpers() || deferred.abilities.runs_code_later {
        HAS_OTHER_LAUNCHERS.store(true, Relaxed);
    }
    deferred.fetches = 0;
    Ok(Some(deferred))
}

/// For the runtime's own use of the host's memory.
pub fn for_host(call: impl FnOnce(&mut Deferred) -> Result<()>) -> Result<()> {
    STATE.lock().for_host(call)
}

/// Host code is about to touch these ranges.
pub fn touch(ranges: &[HostRange], touch: Touch, cause: Cause) -> Result<()> {
    let at_once = STATE.try_lock();
    let has_queued = at_once.is_none();
    let mut state = at_once.unwrap_or_else(|| STATE.lock());
    wait_unlocked(&mut state, |deferred| deferred.work_before(ranges, touch))?;
    let linked = state.linked_bytes();
    state.for_host(|deferred| deferred.touch(ranges, touch, cause))?;
    if let ([range], Touch::Read, Some(deferred)) = (ranges, touch, &state.deferred) {
        deferred.current_around(range.start).into_iter().for_each(checked::current::add);
    }
    state.spent += match () {
        () if has_queued => QUEUED_CHECK_COST,
        () if state.linked_bytes() < linked => UNLINKING_CHECK_COST,
        () => LOCKED_CHECK_COST,
    };
    state.flush_if_due(0, cause)
}

/// This thread has made so many checks that took no lock. Threads make those side by side, so each counts its own.
pub fn count_checks(count: usize, cause: Cause) -> Result<()> {
    thread_local! {
        static SPENT: Cell<(u64, usize)> = const { Cell::new((0, 0)) };
    }
    let Some(mut state) = STATE.try_lock() else { return Ok(()) };
    let (constructs, spent) = SPENT.get();
    let spent = count + if constructs == state.constructs { spent } else { 0 };
    SPENT.set((state.constructs, spent));
    state.flush_if_due(spent, cause)
}

/// Before code that may do anything.
pub fn flush(cause: Cause) -> Result<()> {
    let mut state = STATE.lock();
    wait_unlocked(&mut state, Deferred::all_work)?;
    state.flush(cause)
}

/// The program is about to wait for its tasks.
pub fn join_tasks() {
    let mut state = STATE.lock();
    state.has_kernels |= std::mem::take(&mut state.has_tasks);
}

/// For all the work that is queued so far, unless its only kernels are of tasks that may still be running.
pub fn wait() -> Result<()> {
    let mut state = STATE.lock();
    if state.has_tasks && !state.has_kernels {
        return Ok(());
    }
    state.has_kernels = false;
    match wait_unlocked(&mut state, Deferred::all_work)? {
        true => Ok(()),
        false => state.for_host(|deferred| deferred.on_each(|device| device.schedule.wait())),
    }
}

/// Where other threads may need the lock, waits for some work without it. The caller's own wait is then short.
fn wait_unlocked(
    state: &mut MutexGuard<State>,
    work: impl Fn(&mut Deferred) -> Result<Vec<Event>>,
) -> Result<bool> {
    let is_shared = has_work() && (has_other_launchers() || threads::has_threads());
    let mut events = Vec::new();
    if let Some(deferred) = state.deferred.as_mut().filter(|_| is_shared) {
        deferred.on_each(|device| work(device).map(|found| events.extend(found)))?;
    }
    let wait = || events.iter().all(|event| event.wait().is_ok());
    // The wait under the lock reports a failure, with the kernel's name.
    Ok(!events.is_empty() && MutexGuard::unlocked(state, wait))
}

/// Host code has started an MPI request.
pub fn post(handle: usize, receives: &[HostRange]) {
    let mut state = STATE.lock();
    requests::add(handle, receives);
    state.restart_costs();
    if !checked::are_on() {
        checked::turn_on();
    }
}

/// A file with constructs has been loaded. Tells whether its word for the table of checks can be found.
pub fn note_checked_file(word: HostAddress) -> bool {
    checked::tell_files();
    foreign::abilities().files.all.iter().any(|file| file.tables.contains(&word))
}

/// For the child of a `fork`, which cannot use its parent's devices, and may find the lock held.
pub fn note_fork() {
    checked::turn_off_in_child();
    pending::end();
}

/// After a reset. The device's streams are gone, so they are not even destroyed. Nothing is pending.
pub fn abandon(device: &Device) {
    if device.mark_abandoned() {
        forget_device(device);
        pinning::end_all();
    }
}

fn forget_device(device: &Device) {
    let mut state = STATE.lock();
    let mut all = state.take_all();
    all.extract_if(.., |deferred| std::ptr::eq(deferred.device, device)).for_each(std::mem::forget);
    state.deferred = all.pop().map(|last| Deferred { others: all, ..last });
}

/// How many of the host's bytes have a copy on a device.
pub fn linked_bytes() -> usize {
    STATE.lock().linked_bytes()
}

impl Deferred {
    fn new(device: &'static Device) -> Result<Deferred> {
        Ok(Deferred {
            device,
            schedule: Schedule::new(&device.streams)?,
            directory: Directory::default(),
            private: PrivateMemory::new(),
            abilities: foreign::abilities(),
            fetches: 0,
            idle_links: 0,
            keeps_links: false,
            others: Vec::new(),
        })
    }

    /// On this device and on every other.
    pub fn on_each(&mut self, mut call: impl FnMut(&mut Deferred) -> Result<()>) -> Result<()> {
        call(self)?;
        self.others.iter_mut().try_for_each(call)
    }

    fn all(&self) -> impl Iterator<Item = &Deferred> {
        [self].into_iter().chain(&self.others)
    }

    /// Foreign code may have run, and loaded files.
    fn start_work(&mut self) {
        static LATEST: Mutex<Option<Arc<Abilities>>, rank::LatestFiles> = Mutex::new(None);
        let now = foreign::abilities();
        if LATEST.lock().replace(now.clone()).is_none_or(|earlier| !Arc::ptr_eq(&earlier, &now)) {
            providers::forget_answers();
            code::forget_functions();
            throws::redirect();
        }
        HAS_FOREIGN_CODE.store(now.has_foreign_code, Relaxed);
        self.others.iter_mut().for_each(|other| other.abilities = now.clone());
        self.abilities = now;
        checked::turn_on();
    }
}

impl State {
    fn note_thread(&mut self) {
        let thread = os::thread_identity();
        self.to_go = match self.last_thread.replace(thread) {
            Some(other) if other != thread => CONSTRUCTS_ALONE,
            _ => self.to_go.saturating_sub(1),
        };
    }

    fn take_all(&mut self) -> Vec<Deferred> {
        let others = self.deferred.as_mut().map(|latest| std::mem::take(&mut latest.others));
        others.into_iter().flatten().chain(self.deferred.take()).collect()
    }

    fn switch_to(&mut self, device: &'static Device) -> Result<()> {
        let is_wanted = |deferred: &Deferred| std::ptr::eq(deferred.device, device);
        if !self.deferred.as_ref().is_some_and(is_wanted) {
            let is_known = self.deferred.iter().flat_map(Deferred::all).any(is_wanted);
            let new = (!is_known).then(|| Deferred::new(device)).transpose()?;
            let (wanted, others): (Vec<_>, _) =
                self.take_all().into_iter().chain(new).partition(is_wanted);
            self.deferred = wanted.into_iter().next().map(|wanted| Deferred { others, ..wanted });
        }
        Ok(())
    }

    fn linked_bytes(&self) -> usize {
        self.deferred
            .iter()
            .flat_map(Deferred::all)
            .map(|device| device.directory.linked_bytes)
            .sum()
    }

    fn restart_costs(&mut self) {
        (self.constructs, self.spent) = (self.constructs + 1, 0);
    }

    fn flush_if_due(&mut self, own_cost: usize, cause: Cause) -> Result<()> {
        let is_due = self.spent + own_cost > FLUSH_COST + self.linked_bytes() / BYTES_PER_CHECK;
        if is_due { self.flush(cause) } else { Ok(()) }
    }

    /// Turns the checks off if the call leaves nothing pending.
    fn for_host(&mut self, call: impl FnOnce(&mut Deferred) -> Result<()>) -> Result<()> {
        if let Some(deferred) = &mut self.deferred {
            call(deferred)?;
            if !deferred.all().all(Deferred::is_idle) {
                return Ok(());
            }
            deferred.on_each(|idle| {
                idle.private.forget();
                idle.device.memory.share();
                Ok(())
            })?;
        }
        (self.has_tasks, self.has_kernels) = (false, false);
        pending::end();
        for flag in [&HAS_OTHER_LAUNCHERS, &HAS_MIRRORS] {
            flag.store(false, Release);
        }
        if !requests::are_known() {
            checked::turn_off();
        }
        Ok(())
    }

    fn flush(&mut self, cause: Cause) -> Result<()> {
        if self.has_tasks && matches!(cause, Cause::Line(_)) {
            FLUSHES_BESIDE_TASKS.store(true, Relaxed);
        }
        requests::forget();
        self.for_host(|deferred| deferred.flush(cause))
    }
}

impl Drop for Eager {
    fn drop(&mut self) {
        STATE.lock().eager -= 1;
    }
}
