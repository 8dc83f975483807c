//! Submits a repeating run of launches as graphs, which cost the driver and the GPU a third as much.
//!
//! No launch waits for a batch to fill. While launches come more quickly than the driver takes them, they go to a
//! backlog, and a *submitter* thread takes what is there: a batch if there is one, and else a single launch. Any other
//! use of the queue submits the backlog first, so the order is always the program's.
//!
//! A launch that is [held](Queue::hold) joins the backlog at the queue's next use, or when the submitter finds it overdue.
//!
//! A [lazy](Queue::is_lazy) queue has no submitter. It replays pairs at their first sight, so that most tests use graphs.

mod graphs;
#[cfg(test)]
mod tests;

use crate::{Event, Function, Grid, Launch, Moment, Piece, Queue};
use anyhow::{Error, Result};
use berth_abi::Optimisation;
use berth_sys::lock::{Condvar, Mutex, MutexGuard, rank};
use berth_sys::{foreign, os, settings, threads};
use graphs::Graphs;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

const BATCH: usize = 16;
const LAZY_BATCH: usize = 2;
/// Recording a batch costs about as much as launching it this often.
const WORTH_RECORDING: u32 = 4;
/// A batch of launches in a row, within this time, wakes the submitter.
const QUICK_BATCH: Duration = Duration::from_micros(300);
/// It goes back to sleep after so long with nothing to do.
const IDLE: Duration = Duration::from_micros(100);
/// The first launches after a wait or a copy are made at once, since the GPU may be idle.
const DIRECT_LAUNCHES: usize = 2;
/// A held launch is overdue after this time, and the submitter looks for one as often.
const PATIENCE: Duration = Duration::from_micros(250);
/// It goes on looking for so long after the latest, since to wake it would cost each of them more than fusion saves.
const WATCH: Duration = Duration::from_millis(20);

/// How many launches have gone in graphs.
pub static REPLAYED: AtomicUsize = AtomicUsize::new(0);
static IS_ENDING: AtomicBool = AtomicBool::new(false);
static SUBMITTING: AtomicUsize = AtomicUsize::new(0);

pub struct Replaying {
    shared: Arc<Shared>,
    is_lazy: bool,
    has_thread: bool,
    /// The backlog may have a held launch.
    has_held: bool,
    /// The launches since any other work, and when their latest batch began.
    in_a_row: usize,
    batch_start: Instant,
}

struct Shared {
    submission: Mutex<Submission, rank::Submission>,
    backlog: Mutex<Backlog, rank::Backlog>,
    /// The backlog's length.
    waiting: AtomicUsize,
    woken: Condvar,
}

struct Submission {
    queue: Box<dyn Queue>,
    graphs: Graphs,
    batch_size: usize,
    batch: Vec<Launch>,
    /// The submitter's, which the next use of the queue reports.
    failure: Option<Error>,
}

#[derive(Default)]
struct Backlog {
    launches: VecDeque<Launch>,
    held: Option<Launch>,
    /// Of the latest held launch, until the submitter stops looking for one.
    held_since: Option<Instant>,
    submitter: Submitter,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Submitter {
    #[default]
    Asleep,
    Waking,
    Awake,
    Ended,
}

/// The driver must not shut down under a submitter.
pub fn end() {
    const MOST_WAIT: Duration = Duration::from_secs(1);
    IS_ENDING.store(true, SeqCst);
    let start = Instant::now();
    while SUBMITTING.load(SeqCst) > 0 && start.elapsed() < MOST_WAIT {
        std::thread::yield_now();
    }
}

impl Replaying {
    pub fn new(queue: Box<dyn Queue>) -> Replaying {
        let is_lazy = queue.is_lazy();
        let (batch_size, worth_recording) =
            if is_lazy { (LAZY_BATCH, 1) } else { (BATCH, WORTH_RECORDING) };
        let graphs = Graphs::new(worth_recording);
        let submission = Submission { queue, graphs, batch_size, batch: Vec::new(), failure: None };
        let shared = Shared {
            submission: Mutex::new(submission),
            backlog: Mutex::default(),
            waiting: AtomicUsize::new(0),
            woken: Condvar::new(),
        };
        let batch_start = Instant::now();
        Replaying {
            shared: shared.into(),
            is_lazy,
            has_thread: false,
            has_held: false,
            in_a_row: 0,
            batch_start,
        }
    }

    fn after_backlog<T>(&mut self, work: impl FnOnce(&mut dyn Queue) -> Result<T>) -> Result<T> {
        self.in_a_row = 0;
        self.release_held();
        work(&mut *self.shared.submit_all()?.queue)
    }

    fn keep_back(&mut self, launch: Launch) -> Result<()> {
        self.withdraw().map_or(Ok(()), |earlier| earlier.make(self))?;
        let mut backlog = self.shared.backlog.lock();
        backlog.held = Some(launch);
        self.has_held = true;
        if !self.is_lazy && backlog.held_since.replace(Instant::now()).is_none() {
            drop(backlog);
            self.notify_submitter();
        }
        Ok(())
    }

    fn release_held(&mut self) {
        if std::mem::take(&mut self.has_held) {
            self.shared.release(&mut self.shared.backlog.lock());
        }
    }

    fn count_launch(&mut self) {
        self.in_a_row += 1;
        if self.in_a_row % BATCH == DIRECT_LAUNCHES + 1 && !self.is_lazy {
            let start = std::mem::replace(&mut self.batch_start, Instant::now());
            if self.in_a_row > BATCH && self.batch_start - start < QUICK_BATCH {
                self.wake();
            }
        }
    }

    /// The backlog, if a launch is to go there.
    fn backlog(&self) -> Option<MutexGuard<'_, Backlog>> {
        let is_wanted = (self.is_lazy || self.in_a_row > DIRECT_LAUNCHES)
            && settings::is_on(Optimisation::Replay);
        let backlog = is_wanted.then(|| self.shared.backlog.lock());
        backlog.filter(|backlog| self.is_lazy || backlog.submitter == Submitter::Awake)
    }

    fn wake(&mut self) {
        let is_asleep = self.shared.backlog.lock().submitter == Submitter::Asleep;
        if is_asleep && settings::is_on(Optimisation::Replay) && may_have_submitter() {
            self.shared.backlog.lock().submitter = Submitter::Waking;
            self.notify_submitter();
        }
    }

    fn notify_submitter(&mut self) {
        self.shared.woken.notify_all();
        if !std::mem::replace(&mut self.has_thread, true) {
            let shared = self.shared.clone();
            os::spawn_without_signals("berth-submit", move || shared.run_submitter());
        }
    }
}

/// The program's own CUDA calls count on finding earlier launches in their streams.
fn may_have_submitter() -> bool {
    threads::copying_threads() > 1 && !foreign::abilities().shares_gpu
}

impl Shared {
    fn release(&self, backlog: &mut Backlog) {
        backlog.launches.extend(backlog.held.take());
        self.waiting.store(backlog.launches.len(), Relaxed);
    }

    /// Until there is a launch to submit, or the submitter is woken.
    fn sleep(&self, backlog: &mut MutexGuard<Backlog>) {
        loop {
            if let Some(age) =
                backlog.held_since.map(|since| since.elapsed()).filter(|&age| age >= PATIENCE)
            {
                self.release(backlog);
                backlog.held_since.take_if(|_| age >= WATCH);
            }
            if !backlog.launches.is_empty() || backlog.submitter != Submitter::Asleep {
                return;
            }
            let is_asleep = |now: &mut Backlog| now.submitter == Submitter::Asleep;
            match backlog.held_since {
                Some(_) => self.woken.wait_while_for(backlog, is_asleep, PATIENCE),
                None => {
                    self.woken.wait_while(backlog, |now| is_asleep(now) && now.held_since.is_none())
                }
            }
        }
    }

    fn run_submitter(&self) {
        let mut backlog = self.backlog.lock();
        loop {
            self.sleep(&mut backlog);
            if backlog.submitter == Submitter::Ended {
                return;
            }
            backlog.submitter = Submitter::Awake;
            let may_go_on = MutexGuard::unlocked(&mut backlog, || self.submit_until_idle());
            if !may_go_on {
                backlog.submitter = Submitter::Ended;
                return;
            } else if backlog.submitter == Submitter::Awake && backlog.launches.is_empty() {
                backlog.submitter = Submitter::Asleep;
            }
        }
    }

    /// False once the process is ending.
    fn submit_until_idle(&self) -> bool {
        let mut latest = Instant::now();
        while latest.elapsed() < IDLE {
            let has_work = self.waiting.load(Relaxed) > 0;
            let Some(mut submission) = has_work.then(|| self.submission.try_lock()).flatten()
            else {
                std::hint::spin_loop();
                continue;
            };
            SUBMITTING.fetch_add(1, SeqCst);
            let is_ending = IS_ENDING.load(SeqCst);
            if !is_ending && let Err(error) = self.submit_next(&mut submission) {
                submission.failure.get_or_insert(error);
            }
            SUBMITTING.fetch_sub(1, SeqCst);
            if is_ending {
                return false;
            }
            latest = Instant::now();
        }
        true
    }

    fn submit_all(&self) -> Result<MutexGuard<'_, Submission>> {
        let mut submission = self.submission.lock();
        submission.failure.take().map_or(Ok(()), Err)?;
        while self.waiting.load(Relaxed) > 0 {
            self.submit_next(&mut submission)?;
        }
        Ok(submission)
    }

    fn submit_next(&self, submission: &mut Submission) -> Result<()> {
        let Submission { queue, graphs, batch_size, batch, .. } = submission;
        let mut backlog = self.backlog.lock();
        let length = backlog.launches.len();
        batch.clear();
        batch.extend(
            backlog
                .launches
                .drain(..if length < *batch_size { length.min(1) } else { *batch_size }),
        );
        self.waiting.store(backlog.launches.len(), Relaxed);
        drop(backlog);
        if batch.len() == *batch_size && graphs.replay(batch, &mut **queue)? {
            REPLAYED.fetch_add(batch.len(), Relaxed);
            return Ok(());
        }
        batch.iter().try_for_each(|launch| launch.make(&mut **queue))
    }
}

impl Queue for Replaying {
    fn copy_many(&mut self, copies: &[Piece]) -> Result<()> {
        self.after_backlog(|queue| queue.copy_many(copies))
    }

    fn launch(&mut self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<()> {
        // Only a kernel's names tell it from one that had its handle before.
        let may_be_recorded = function.names.is_some() && grid.shared_bytes == 0;
        self.count_launch();
        self.release_held();
        let Some(mut backlog) = self.backlog().filter(|_| may_be_recorded) else {
            return self.shared.submit_all()?.queue.launch(function, grid, arguments);
        };
        backlog.launches.push_back(Launch::of(function, grid, arguments));
        self.shared.waiting.store(backlog.launches.len(), Relaxed);
        Ok(())
    }

    fn hold(&mut self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<()> {
        if grid.shared_bytes > 0 || !(self.is_lazy || may_have_submitter()) {
            return self.launch(function, grid, arguments);
        }
        self.keep_back(Launch::of(function, grid, arguments))
    }

    fn withdraw(&mut self) -> Option<Launch> {
        std::mem::take(&mut self.has_held).then(|| self.shared.backlog.lock().held.take())?
    }

    fn is_lazy(&self) -> bool {
        self.is_lazy
    }

    fn mark(&mut self) -> Result<Event> {
        self.after_backlog(|queue| queue.mark())
    }

    fn follow(&mut self, event: &Event) -> Result<()> {
        self.after_backlog(|queue| queue.follow(event))
    }

    fn stamp(&mut self, at_exit: extern "C" fn()) -> Option<Arc<dyn Moment>> {
        self.after_backlog(|queue| Ok(queue.stamp(at_exit))).ok()?
    }

    fn wait(&mut self) -> Result<()> {
        self.after_backlog(|queue| queue.wait())
    }

    /// Only a program that uses CUDA itself asks, and its launches have no backlog.
    fn handle(&self) -> usize {
        self.shared.submission.lock().queue.handle()
    }
}

impl Drop for Replaying {
    fn drop(&mut self) {
        let mut backlog = self.shared.backlog.lock();
        *backlog = Backlog { submitter: Submitter::Ended, ..Backlog::default() };
        self.shared.waiting.store(0, Relaxed);
        self.shared.woken.notify_all();
    }
}
