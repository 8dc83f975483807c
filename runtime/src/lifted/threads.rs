//! Runs a lifted loop on libomp's threads.
//!
//! Where the device may take over, the threads claim chunks from the front, so that what is left is
//! one range. The first thread measures how long that will take.

use super::Work;
use crate::address::HostAddress;
use crate::coherence::{self, Cause};
use crate::os;
use anyhow::{Context, Result};
use berth_summary::lifted::RECORD;
use parking_lot::Mutex;
use std::ffi::{CStr, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Neighbouring iterations often write one cache line, so a thread claims at least this many of a
/// loop that stays.
const GRAIN: usize = 16;
const CHUNK_SECONDS: f64 = 5e-4;
/// Until then, a thread's speed says more of cold caches and new pages than of the loop.
const FIRST_LOOK_SECONDS: f64 = 5e-3;

const NAP: Duration = Duration::from_millis(1);

/// A loop's functions in the host's code.
#[derive(Clone, Copy)]
pub struct Code {
    /// What each thread runs.
    pub body: HostAddress,
    /// Folds the second record into the first.
    pub combine: Option<extern "C" fn(HostAddress, HostAddress)>,
    pub team_size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Each thread has one stretch, as under `schedule(static)`.
    Stretches,
    Chunks,
}

/// One thread's state, which starts as zeros. The host's code reads the first two words.
#[repr(C)]
pub struct Chunk {
    first: usize,
    end: usize,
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

/// Is given the rounds that the host would keep and the seconds that the rest would take it. Only
/// the thread that started the loop calls it.
type Judge<'a> = dyn FnMut(usize, f64) -> Verdict + 'a;

pub struct Run<'a> {
    sharing: Sharing,
    next: AtomicUsize,
    end: usize,
    iterations_in_round: usize,
    /// Where the host's part ends.
    kept: AtomicUsize,
    started: Instant,
    judge: Mutex<&'a mut Judge<'a>>,
    /// Claims are short, so that none holds up the device.
    may_end_soon: AtomicBool,
    code: Code,
    total: Mutex<HostAddress>,
}

/// libomp's `ident_t`.
#[repr(C)]
struct Location([i32; 4], &'static u8);

struct Libomp {
    thread: extern "C" fn(&Location) -> i32,
    set_team_size: extern "C" fn(&Location, i32, i32),
    fork: unsafe extern "C" fn(&Location, i32, HostAddress, ...),
}

static LIBOMP: LazyLock<Option<Libomp>> = LazyLock::new(|| {
    fn find<Function>(name: &CStr) -> Option<Function> {
        // SAFETY: the fields of `Libomp` have libomp's types.
        os::symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
    Some(Libomp {
        thread: find(c"__kmpc_global_thread_num")?,
        set_team_size: find(c"__kmpc_push_num_threads")?,
        fork: find(c"__kmpc_fork_call")?,
    })
});

/// Returns the round of the outermost loop at which the host stopped, and the seconds that it took.
pub(super) fn run(
    work: &Work,
    first_round: usize,
    sharing: Sharing,
    mut judge: impl FnMut(usize, f64) -> Verdict,
) -> Result<(usize, f64)> {
    static HERE: Location = Location([0, 2, 0, 22], &b";unknown;unknown;0;0;;\0"[0]);
    let libomp = LIBOMP.as_ref().context("libomp is not loaded; link with berth-cc -fopenmp")?;
    coherence::for_host(|deferred| deferred.settle(Cause::HostLoop))?;
    let code = work.code;
    let (end, iterations_in_round) = (work.iterations(), work.iterations_in_round());
    let run = Run {
        sharing,
        next: (first_round * iterations_in_round).into(),
        end,
        iterations_in_round,
        kept: end.into(),
        started: Instant::now(),
        judge: Mutex::new(&mut judge),
        may_end_soon: true.into(),
        code,
        total: Mutex::new(HostAddress(work.words[RECORD])),
    };
    if code.team_size != os::most_threads() as usize {
        (libomp.set_team_size)(&HERE, (libomp.thread)(&HERE), code.team_size as i32);
    }
    // SAFETY: the body takes these two pointers, and has ended on all threads when this returns.
    unsafe {
        (libomp.fork)(&HERE, 2, code.body, (&raw const run).cast::<c_void>(), work.words.as_ptr())
    };
    Ok((run.kept.load(Relaxed) / iterations_in_round, run.started.elapsed().as_secs_f64()))
}

impl Run<'_> {
    /// Gives the calling thread its next iterations, if there are any.
    pub fn advance(&self, chunk: &mut Chunk) -> bool {
        let (thread, threads) = (os::thread_number() as usize, os::team_size() as usize);
        let latest = chunk.end - chunk.first;
        chunk.done += latest;
        if self.sharing == Sharing::Stretches {
            let edge = |thread: usize| self.end / threads * thread + thread.min(self.end % threads);
            (chunk.first, chunk.end) = (edge(thread), edge(thread + 1));
            return chunk.done == 0 && chunk.first < chunk.end;
        }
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
            return self.finish_round(thread, chunk);
        };
        (chunk.first, chunk.end) = claim;
        true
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
            let rounds = claimed.div_ceil(self.iterations_in_round);
            if rounds * self.iterations_in_round >= self.end {
                return;
            }
            let verdict = self.judge.lock()(rounds, (self.end - claimed) as f64 * seconds_for_each);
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

    /// The device takes whole rounds, so the first thread completes the one in which claims
    /// stopped.
    fn finish_round(&self, thread: usize, chunk: &mut Chunk) -> bool {
        if thread != 0 {
            return false;
        }
        chunk.first = self.kept.load(Relaxed);
        chunk.end = chunk.first.next_multiple_of(self.iterations_in_round);
        self.kept.store(chunk.end, Relaxed);
        chunk.first < chunk.end
    }

    pub fn fold(&self, record: HostAddress) {
        let total = self.total.lock();
        self.code.combine.into_iter().for_each(|combine| combine(*total, record));
    }
}
