//! Runs a lifted loop on libomp's threads.
//!
//! They get the chunks that libomp would give the original loop. Only where no result can show it,
//! and the device may take over, they claim chunks from the front instead, so that what is left is one
//! range. The first thread then measures how long that will take.

use super::libomp::{self, Libomp, Schedule};
use super::privates::Privates;
use super::team::Team;
use super::{Work, choice, environment};
use crate::coherence::{self, Cause};
use anyhow::Result;
use berth_abi::lifted::{COUNTS, RECORD};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{Mutex, rank};
use berth_sys::{nesting, os, pending};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Neighbouring iterations often write one cache line, so a thread claims at least this many of a
/// loop that stays.
const GRAIN: usize = 16;
const CHUNK_SECONDS: f64 = 5e-4;
/// Until then, a thread's speed says more of cold caches and new pages than of the loop.
const FIRST_LOOK_SECONDS: f64 = 5e-3;

const NAP: Duration = Duration::from_millis(1);

/// A loop's functions in the host's code, and how its threads share it.
#[derive(Clone, Copy)]
pub struct Code {
    /// What each thread runs.
    pub body: HostAddress,
    /// Folds the second record into the first.
    pub combine: Option<extern "C" fn(HostAddress, HostAddress)>,
    pub schedule: Schedule,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    BySchedule,
    FromFront,
    /// A thread by itself runs from its run's first iteration to its end.
    Alone,
}

/// One thread's state, which starts as zeros. The host's code reads the first two words.
#[repr(C)]
pub struct Chunk {
    first: usize,
    end: usize,
    /// Its iterations so far, or by a static schedule the distance between its chunks.
    done: usize,
    /// Seconds into the run at which it began its first chunk, and its latest.
    began: f64,
    resumed: f64,
}

/// What becomes of the rest of a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Keep,
    /// The device is starting.
    Wait,
    HandOver,
}

/// Is given the outer iterations that the host would keep and the seconds that the rest would take it. Only
/// the thread that started the loop calls it.
type Judge<'a> = dyn FnMut(usize, f64) -> Verdict + 'a;

pub struct Run<'a> {
    sharing: Sharing,
    next: AtomicUsize,
    end: usize,
    inner_iterations: usize,
    /// Where the host's part ends.
    kept: AtomicUsize,
    started: Instant,
    judge: Mutex<&'a mut Judge<'a>, rank::LiftedJudge>,
    /// Claims are short, so that none holds up the device.
    may_end_soon: AtomicBool,
    has_erred: &'a AtomicBool,
    code: Code,
    libomp: &'static Libomp,
    record_bytes: usize,
    /// Of each thread's reduction, as aligned as the host's code wants them.
    records: Mutex<BTreeMap<i32, Vec<u128>>, rank::LiftedRecords>,
    pub privates: Privates,
}

/// What a leader has each thread of its team do, with that thread's own words.
#[derive(Clone, Copy)]
pub enum Task {
    OwnShare,
    /// As that under `schedule(static)`, for the threads from this one on.
    SharesFrom(usize),
    /// The address of a [`Run`] that lives until all have done it.
    Part(usize),
}

impl Task {
    pub(super) fn run(self, work: &Work) -> Result<()> {
        match self {
            Task::OwnShare => return run_own_share(work),
            Task::SharesFrom(thread) => {
                let is_left = os::thread_number() as usize >= thread;
                let share = if is_left { libomp::get()?.share(work.iterations()) } else { 0..0 };
                let mut judge = |_, _| Verdict::Keep;
                let run = Run {
                    next: share.start.into(),
                    end: share.end,
                    ..Run::new(work, 0, Sharing::Alone, &mut judge)?
                };
                run.take_part(work);
                if is_left {
                    run.total(work);
                }
            }
            // SAFETY: the leader waits for all its team before it drops the run.
            Task::Part(run) => unsafe { &*(run as *const Run) }.take_part(work),
        }
        Ok(())
    }
}

/// Returns the iteration of the outermost loop at which the host stopped, and the seconds that it took.
pub(super) fn run(
    team: &Team,
    work: &Work,
    first_outer: usize,
    sharing: Sharing,
    mut judge: impl FnMut(usize, f64) -> Verdict,
) -> Result<(usize, f64)> {
    if work.is_own {
        let started = Instant::now();
        run_task(team, work, Task::OwnShare)?;
        return Ok((work.words[COUNTS], started.elapsed().as_secs_f64()));
    }
    let run = Run::new(work, first_outer, sharing, &mut judge)?;
    if team.is_serial() {
        environment::set_errno(work.errno.get());
        let arguments = [(&raw const run).cast(), work.words.as_ptr().cast()];
        // SAFETY: the body takes these two pointers.
        nesting::left(|| unsafe { run.libomp.fork(team.size as i32, work.code.body, arguments) });
        work.errno.set(environment::errno());
    } else {
        team.run_on_all(Task::Part(&raw const run as usize), || run.take_part(work));
    }
    run.total(work);
    let outer = run.kept.load(Relaxed) / run.inner_iterations.max(1);
    Ok((outer, run.started.elapsed().as_secs_f64()))
}

/// Runs the iterations that libomp gives this thread, with no word to the others.
pub fn run_own_share(work: &Work) -> Result<()> {
    let mut judge = |_, _| Verdict::Keep;
    let run = Run::new(work, 0, Sharing::BySchedule, &mut judge)?;
    run.take_part(work);
    run.total(work);
    Ok(())
}

pub(super) fn run_task(team: &Team, work: &Work, task: Task) -> Result<()> {
    let mut outcome = Ok(());
    team.run_on_all(task, || outcome = task.run(work));
    outcome
}

impl<'a> Run<'a> {
    fn new(
        work: &Work<'a>,
        first_outer: usize,
        sharing: Sharing,
        judge: &'a mut Judge<'a>,
    ) -> Result<Run<'a>> {
        // Checked code brings back only what it uses, which pays while other loops are on the device.
        if pending::has_work() && !(work.may_defer && choice::prefers_device()) {
            coherence::for_host(|deferred| deferred.flush(Cause::HostLoop))?;
        }
        let (end, inner_iterations) = (work.iterations(), work.inner_iterations());
        Ok(Run {
            sharing,
            next: (first_outer * inner_iterations).into(),
            end,
            inner_iterations,
            kept: end.into(),
            started: Instant::now(),
            judge: Mutex::new(judge),
            may_end_soon: true.into(),
            has_erred: work.has_erred,
            code: work.code,
            libomp: libomp::get()?,
            record_bytes: work.of.record_bytes,
            records: Mutex::default(),
            privates: Privates::default(),
        })
    }

    fn take_part(&self, work: &Work) {
        type Body = extern "C" fn(usize, usize, &Run, *const usize);
        environment::set_errno(work.errno.get());
        // SAFETY: the body has this type, and ignores libomp's two numbers.
        let body = unsafe { std::mem::transmute::<usize, Body>(work.code.body.0) };
        nesting::left(|| body(0, 0, self, work.words.as_ptr()));
        work.errno.set(environment::errno());
    }

    /// In the threads' order, a static schedule gives the same sum in every run. A thread with totals has started
    /// from its own.
    fn total(&self, work: &Work) {
        for record in self.records.lock().values() {
            let (total, own) =
                (HostAddress(work.words[RECORD]), HostAddress(record.as_ptr() as usize));
            match work.code.combine.filter(|_| !work.of.has_totals) {
                Some(combine) => combine(total, own),
                None => HostRange { start: own, bytes: self.record_bytes }.copy_to(total),
            }
        }
    }

    /// Gives the calling thread its next iterations, if there are any.
    #[inline]
    pub fn advance(&self, chunk: &mut Chunk) -> bool {
        if self.sharing == Sharing::BySchedule {
            return self.end > 0 && self.advance_by_schedule(chunk);
        } else if self.sharing == Sharing::Alone {
            (chunk.first, chunk.end) = (self.next.swap(self.end, Relaxed), self.end);
            return chunk.first < chunk.end;
        }
        let (thread, threads) = (os::thread_number() as usize, os::team_size() as usize);
        let latest = chunk.end - chunk.first;
        chunk.done += latest;
        let now = self.started.elapsed().as_secs_f64();
        chunk.began = if chunk.done == 0 { now } else { chunk.began };
        let (seconds, latest_seconds) =
            (now - chunk.began, now - std::mem::replace(&mut chunk.resumed, now));
        let size =
            ((chunk.done as f64 * CHUNK_SECONDS / seconds) as usize).clamp(1, 2 * chunk.done + 1);
        if thread == 0 && seconds > FIRST_LOOK_SECONDS && chunk.done > latest {
            // One interruption would slow only one of the two.
            let earlier = (seconds - latest_seconds) / (chunk.done - latest) as f64;
            self.offer(earlier.min(latest_seconds / latest as f64) / threads as f64, threads);
        }
        let Some(claim) = self.claim(size, threads) else {
            return self.finish_outer(thread, chunk);
        };
        (chunk.first, chunk.end) = claim;
        true
    }

    fn advance_by_schedule(&self, chunk: &mut Chunk) -> bool {
        let next = self.libomp.next_chunk(
            self.code.schedule,
            self.end,
            chunk.first..chunk.end,
            &mut chunk.done,
        );
        next.map(|next| (chunk.first, chunk.end) = (next.start, next.end)).is_some()
    }

    fn claim(&self, wanted: usize, threads: usize) -> Option<(usize, usize)> {
        let grain =
            if self.may_end_soon.load(Relaxed) { 1 } else { GRAIN.min(self.end.div_ceil(threads)) };
        let end_from = |first: usize| {
            let share = (self.end - first).div_ceil(threads).max(grain.div_ceil(4));
            self.end.min(first + wanted.max(grain).min(share))
        };
        let first = self
            .next
            .fetch_update(Relaxed, Relaxed, |first| (first < self.end).then(|| end_from(first)))
            .ok()?;
        Some((first, end_from(first)))
    }

    /// While the device starts, the first thread leaves it a core.
    fn offer(&self, seconds_for_each: f64, threads: usize) {
        loop {
            let claimed = self.next.load(Relaxed);
            let outer = claimed.div_ceil(self.inner_iterations);
            if outer * self.inner_iterations >= self.end {
                return;
            }
            let verdict = self.judge.lock()(outer, (self.end - claimed) as f64 * seconds_for_each);
            self.may_end_soon.store(verdict != Verdict::Keep, Relaxed);
            match verdict {
                Verdict::HandOver => {
                    return self.kept.store(self.next.swap(self.end, Relaxed), Relaxed);
                }
                Verdict::Wait if threads > 1 => std::thread::sleep(NAP),
                Verdict::Wait | Verdict::Keep => return,
            }
        }
    }

    /// The device takes whole outer iterations, so the first thread completes the one in which claims
    /// stopped.
    fn finish_outer(&self, thread: usize, chunk: &mut Chunk) -> bool {
        if thread != 0 {
            return false;
        }
        chunk.first = self.kept.load(Relaxed);
        chunk.end = chunk.first.next_multiple_of(self.inner_iterations);
        self.kept.store(chunk.end, Relaxed);
        chunk.first < chunk.end
    }

    pub fn note_error(&self) {
        self.has_erred.store(true, Relaxed);
    }

    #[inline]
    pub fn fold(&self, record: HostAddress) {
        let mut copy = vec![0; self.record_bytes.div_ceil(size_of::<u128>())];
        HostRange { start: record, bytes: self.record_bytes }
            .copy_to(HostAddress(copy.as_mut_ptr() as usize));
        self.records.lock().insert(os::thread_number(), copy);
    }
}
