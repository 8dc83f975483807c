//! What a lifted loop's runs have taken, and from that its *gain*: what the device would save of
//! the host's time. That is a guess until the loop has been timed on the device too.

use super::starter::{self, Status};
use super::{Reason, Work, spread, survey};
use crate::library;
use berth_abi::Summary;
use berth_abi::lifted::Locks;
use berth_sys::settings::{self, Auto};

/// A launch with the search for its data, and one that the host waits for.
const LAUNCH_SECONDS: f64 = 2e-5;
const ROUND_TRIP_SECONDS: f64 = 3.5e-5;
/// All threads of a launch take a lock in turn.
const TAIL_LOCK_SECONDS: f64 = 2e-2;
/// A GPU's thread is this much slower than a core, and it runs so many at that speed.
const THREAD_SLOWNESS: f64 = 50.0;
const THREADS_AT_ONCE: f64 = 50_000.0;
/// Of an inner loop that a kernel spreads over its threads.
const ASSUMED_ITERATIONS: f64 = 64.0;
/// A loop that takes this long is worth handing over in its middle.
const LONG_SECONDS: f64 = 1e-2;

/// A run that is this many times smaller than an earlier one says little of the larger ones.
const SMALLER: f64 = 4.0;

/// What a loop's earlier runs took.
#[derive(Default)]
pub struct History {
    on_host: Option<Timing>,
    on_device: Option<Timing>,
    runs: u64,
    launches: u64,
    team_size: usize,
    shares: usize,
    /// Of an iteration in the latest run: its work, and its threads if the spread kernel can run.
    weight: f64,
    spread: f64,
    /// The latest launch could not take that kernel.
    is_unspread: bool,
    /// Why it could not move, and the run until which it does not try again.
    refusal: Option<(Reason, u64)>,
    /// From the device's code, read before the device starts.
    summary: Option<Option<Summary>>,
}

/// A size is iterations times their weight.
#[derive(Clone, Copy)]
struct Timing {
    size: f64,
    seconds: f64,
}

impl Timing {
    fn for_size(self, size: f64) -> f64 {
        self.seconds * size / self.size
    }

    fn update(known: &mut Option<Timing>, new: Timing) {
        *known = known.filter(|old| old.size > SMALLER * new.size).or(Some(new));
    }
}

impl History {
    /// The device would need so many launches for it.
    pub(super) fn note_run(&mut self, work: &Work, team_size: usize, shares: usize) {
        (self.runs, self.team_size, self.shares) = (self.runs + 1, team_size, shares);
        let is_needed = settings::get().auto == Auto::Choose
            && (work.of.weight.is_some() || work.of.spread.is_some());
        let words = is_needed.then(|| survey::fetch(work).ok()).flatten().map(|(words, _)| words);
        let weight = words.as_ref().and_then(|words| work.of.weight.as_ref()?.value(words));
        let counts = words.and_then(|words| spread::counts(work, &words));
        self.weight = weight.unwrap_or(1).max(1) as f64;
        self.spread = counts.into_iter().flatten().product::<usize>() as f64;
    }

    /// A launch has found that each iteration gets so many threads. Tells whether more were expected.
    pub fn note_threads(&mut self, threads: usize) -> bool {
        let was_expected = !std::mem::replace(&mut self.is_unspread, threads == 1);
        was_expected && (threads as f64) < self.spread
    }

    pub fn note_on_host(&mut self, iterations: usize, seconds: f64) {
        let size = self.size(iterations);
        Timing::update(&mut self.on_host, Timing { size, seconds });
    }

    /// `seconds` are there if the launch [`Self::is_timed`].
    pub fn note_launch(&mut self, iterations: usize, seconds: Option<f64>) {
        self.launches += 1;
        if let Some(seconds) = seconds {
            let size = self.size(iterations);
            Timing::update(&mut self.on_device, Timing { size, seconds });
        }
    }

    fn size(&self, iterations: usize) -> f64 {
        iterations.max(1) as f64 * self.weight
    }

    pub fn has_launched(&self) -> bool {
        self.launches > 0
    }

    pub fn has_no_code(&self) -> bool {
        matches!(self.summary, Some(None))
    }

    /// `None` until it has run on the host.
    pub(super) fn expected_gain(&mut self, work: &Work) -> Option<f64> {
        Some(self.gain(work, self.on_host?.for_size(self.size(work.iterations()))))
    }

    pub fn note_refusal(&mut self, reason: Reason) -> Reason {
        self.refusal = Some((reason.clone(), 2 * self.runs + 1));
        reason
    }

    pub fn standing_refusal(&self) -> Option<&Reason> {
        self.refusal.as_ref().filter(|(_, until)| self.runs <= *until).map(|(reason, _)| reason)
    }

    /// The first launch also loads the kernel.
    pub(super) fn is_timed(&self, work: &Work) -> bool {
        let is_larger = |known: Timing| self.size(work.iterations()) > SMALLER * known.size;
        settings::get().auto == Auto::Choose
            && (self.launches.is_power_of_two() || self.on_device.is_some_and(is_larger))
    }

    /// The device might take over in the middle of this run.
    pub(super) fn may_hand_over(&self, work: &Work) -> bool {
        let is_long = |known: Timing| known.for_size(self.size(work.iterations())) > LONG_SECONDS;
        let is_open = settings::get().auto == Auto::Choose && work.of.locks != Locks::InIterations;
        is_open
            && self.standing_refusal().is_none()
            && self
                .on_host
                .is_none_or(|known| is_long(known) && matches!(starter::status(), Status::Starting))
    }

    /// What the device would save, if the host takes so long.
    pub(super) fn gain(&mut self, work: &Work, host_seconds: f64) -> f64 {
        let fixed = match work.of.locks {
            Locks::InIterations => return f64::NEG_INFINITY,
            Locks::InTail => TAIL_LOCK_SECONDS,
            Locks::Nowhere if work.of.record_bytes > 0 || work.of.error_flags.is_some() => {
                ROUND_TRIP_SECONDS
            }
            Locks::Nowhere => LAUNCH_SECONDS,
        };
        let (shares, fixed) = (self.shares as f64, fixed * self.shares as f64);
        let size = self.size(work.iterations());
        let device_seconds = match self.on_device.filter(|known| size <= SMALLER * known.size) {
            Some(known) => known.for_size(size).max(fixed),
            None if host_seconds < fixed => fixed,
            None => {
                fixed
                    + host_seconds * self.team_size as f64 * THREAD_SLOWNESS
                        / (self.threads(work) / shares).min(THREADS_AT_ONCE)
            }
        };
        host_seconds - device_seconds
    }

    /// A kernel that spreads an inner loop is taken to have enough threads.
    fn threads(&mut self, work: &Work) -> f64 {
        let summary =
            self.summary.get_or_insert_with(|| library::summary_of(work.of.usual_symbol()));
        let mut layouts = summary
            .iter()
            .flat_map(|one| &one.variants)
            .filter_map(|variant| variant.layout.as_ref());
        let is_spread = layouts.any(|layout| layout.counts.len() > work.of.digits);
        let by_variant = if is_spread { ASSUMED_ITERATIONS } else { 1.0 };
        work.iterations() as f64 * by_variant.max(if self.is_unspread { 1.0 } else { self.spread })
    }
}
