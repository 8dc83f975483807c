//! What a lifted loop's runs have taken, and from that its *gain*: what the device would save of
//! the host's time. That is a guess until the loop has been timed on the device too.

use super::starter::{self, Status};
use super::{Reason, Work};
use crate::library;
use berth_abi::Summary;
use berth_abi::lifted::Locks;
use berth_sys::settings::{self, Auto};

/// A launch, and one that the host waits for.
const LAUNCH_SECONDS: f64 = 8e-6;
const ROUND_TRIP_SECONDS: f64 = 2e-5;
/// All threads of a launch take a lock in turn.
const TAIL_LOCK_SECONDS: f64 = 2e-2;
/// A GPU's thread is this much slower than a core, and it runs so many at that speed.
const THREAD_SLOWNESS: f64 = 50.0;
const THREADS_AT_ONCE: f64 = 50_000.0;
/// Of an inner loop that a kernel spreads over its threads.
const ASSUMED_ITERATIONS: f64 = 64.0;
/// A loop that takes this long is worth handing over in its middle.
const LONG_SECONDS: f64 = 1e-2;

/// What a loop's earlier runs took.
#[derive(Default)]
pub struct History {
    /// Seconds for each iteration.
    on_host: Option<f64>,
    on_device: Option<f64>,
    runs: u64,
    launches: u64,
    team_size: usize,
    shares: usize,
    /// Why it could not move, and the run until which it does not try again.
    refusal: Option<(Reason, u64)>,
    /// From the device's code, read before the device starts.
    summary: Option<Option<Summary>>,
}

impl History {
    /// The device would need so many launches for it.
    pub fn note_run(&mut self, team_size: usize, shares: usize) {
        (self.runs, self.team_size, self.shares) = (self.runs + 1, team_size, shares);
    }

    pub fn note_on_host(&mut self, iterations: usize, seconds: f64) {
        self.on_host = Some(seconds / iterations.max(1) as f64);
    }

    /// `seconds` are there if the launch [`Self::is_timed`].
    pub fn note_launch(&mut self, iterations: usize, seconds: Option<f64>) {
        self.launches += 1;
        self.on_device = seconds.map(|seconds| seconds / iterations as f64).or(self.on_device);
    }

    pub fn has_launched(&self) -> bool {
        self.launches > 0
    }

    pub fn has_no_code(&self) -> bool {
        matches!(self.summary, Some(None))
    }

    /// `None` until it has run on the host.
    pub(super) fn expected_gain(&mut self, work: &Work) -> Option<f64> {
        Some(self.gain(work, self.on_host? * work.iterations() as f64))
    }

    pub fn note_refusal(&mut self, reason: Reason) -> Reason {
        self.refusal = Some((reason.clone(), 2 * self.runs + 1));
        reason
    }

    pub fn standing_refusal(&self) -> Option<&Reason> {
        self.refusal.as_ref().filter(|(_, until)| self.runs <= *until).map(|(reason, _)| reason)
    }

    /// The first launch also loads the kernel.
    pub fn is_timed(&self) -> bool {
        settings::get().auto == Auto::Choose && self.launches.is_power_of_two()
    }

    /// The device might take over in the middle of this run.
    pub(super) fn may_hand_over(&self, work: &Work) -> bool {
        let is_long = |each: f64| each * work.iterations() as f64 > LONG_SECONDS;
        let is_open = settings::get().auto == Auto::Choose && work.of.locks != Locks::InIterations;
        is_open
            && self.standing_refusal().is_none()
            && self
                .on_host
                .is_none_or(|each| is_long(each) && matches!(starter::status(), Status::Starting))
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
        let device_seconds = match self.on_device {
            Some(each) => (each * work.iterations() as f64).max(fixed),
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
        work.iterations() as f64 * if is_spread { ASSUMED_ITERATIONS } else { 1.0 }
    }
}
