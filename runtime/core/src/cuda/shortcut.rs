//! The launches of a plain program that go straight to the CUDA runtime: those of a kernel with no
//! variant, and those that are over too soon to repay a variant's checks.
//!
//! Only the GPU can tell which are short, so now and then a launch is timed, as the program made it.

use super::kernel::Loaded;
use super::{SUCCESS, Status, directives};
use berth_backend::cuda_program::{Geometry, ProgramStream};
use berth_backend::cuda_stopwatch::Stopwatch;
use berth_memory::extents::heap;
use berth_sys::lock::{Mutex, RwLock, rank};
use berth_sys::settings;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The checks take up to 2 microseconds.
const SHORT_SECONDS: f32 = 30e-6;
const FIRST_TIMED: u64 = 8;
/// A short kernel is timed again after so many launches, and a long one after so many times as many.
const SHORT_INTERVAL: u64 = 128;
const LONG_FACTOR: u64 = 8;

/// What the program launches a kernel by: the address of its stub.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Stub(usize);

/// Of one kernel, on all GPUs.
pub struct Pace {
    launches: AtomicU64,
    next_timed: AtomicU64,
    /// A launch with no more threads is short.
    short_threads: AtomicU64,
}

/// A timed launch that may not have ended, and its threads.
#[derive(Default)]
pub struct Timing(Mutex<Option<(Stopwatch, u64)>, rank::CudaTiming>);

static PACES: RwLock<BTreeMap<Stub, &'static Pace>, rank::CudaPaces> = RwLock::new(BTreeMap::new());

/// No launch takes host pointers, and none is counted.
#[inline]
pub fn is_open() -> bool {
    !directives::are_used() && !heap::is_watched() && settings::get().report.is_none()
}

#[inline]
pub fn takes(stub: Stub, geometry: Geometry) -> bool {
    let pace = is_open().then(|| PACES.read().get(&stub).copied()).flatten();
    let taken = pace.filter(|pace| pace.is_short(geometry.threads()) && !pace.is_due());
    taken.inspect(|pace| _ = pace.launches.fetch_add(1, Relaxed)).is_some()
}

pub fn pace_of(stub: Stub, loaded: &Loaded) -> &'static Pace {
    let known = PACES.read().get(&stub).copied();
    let new = || &*Box::leak(Box::new(Pace::new(!loaded.kernel.summary.variants.is_empty())));
    known.unwrap_or_else(|| *PACES.write().entry(stub).or_insert_with(new))
}

pub fn forget_all() {
    PACES.write().clear();
}

impl Pace {
    fn new(has_variants: bool) -> Pace {
        let (next, short) = if has_variants { (FIRST_TIMED, 0) } else { (u64::MAX, u64::MAX) };
        Pace { launches: 0.into(), next_timed: next.into(), short_threads: short.into() }
    }

    fn is_short(&self, threads: u64) -> bool {
        threads <= self.short_threads.load(Relaxed)
    }

    fn is_due(&self) -> bool {
        self.launches.load(Relaxed) >= self.next_timed.load(Relaxed)
    }

    /// A kernel's time grows no faster than its threads.
    fn learn(&self, threads: u64, seconds: f32) {
        let (launches, times) = (self.launches.load(Relaxed), (SHORT_SECONDS / seconds) as u64);
        self.short_threads.store(threads.saturating_mul(times), Relaxed);
        let next = if times > 0 { launches + SHORT_INTERVAL } else { launches * LONG_FACTOR };
        self.next_timed.store(next, Relaxed);
    }

    /// Makes a launch that is short or is to be timed, through `as_written`, which takes the reason.
    pub fn launch(
        &self,
        timing: &Timing,
        geometry: Geometry,
        stream: ProgramStream,
        as_written: impl FnOnce(&'static str) -> Status,
    ) -> Option<Status> {
        self.launches.fetch_add(1, Relaxed);
        if let Some(mut timed) = self.is_due().then(|| timing.0.try_lock()).flatten() {
            let Some((stopwatch, threads)) = &*timed else {
                let (stopwatch, status) = Stopwatch::around(stream, || as_written("it is timed"));
                *timed = stopwatch.filter(|_| status == SUCCESS).zip(Some(geometry.threads()));
                return Some(status);
            };
            if let Some(seconds) = stopwatch.seconds() {
                self.learn(*threads, seconds);
                *timed = None;
            }
        }
        self.is_short(geometry.threads()).then(|| as_written("it is too short to repay the checks"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_is_short_only_as_far_as_the_last_timing_shows() {
        let pace = Pace::new(true);
        assert!(!pace.is_short(1));
        pace.learn(1000, 9e-6);
        assert!(pace.is_short(3000) && !pace.is_short(3001));
        pace.learn(1000, 40e-6);
        assert!(!pace.is_short(1));
    }

    #[test]
    fn a_kernel_with_no_variant_is_never_timed() {
        let pace = Pace::new(false);
        pace.launches.store(1 << 40, Relaxed);
        assert!(pace.is_short(1 << 40) && !pace.is_due());
    }
}
