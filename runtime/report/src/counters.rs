//! Counts copies, memory and launches.

use berth_abi::report::Kernel;
use berth_sys::lock::{Mutex, rank};
use berth_sys::settings;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Counter(AtomicUsize);

/// An amount that rises and falls, with the most that it has been.
pub struct Level {
    now: AtomicUsize,
    peak: AtomicUsize,
}

pub(crate) static BYTES_TO_DEVICE: Counter = Counter::new();
pub(crate) static BYTES_TO_HOST: Counter = Counter::new();
pub static BYTES_STAGED: Counter = Counter::new();
pub(crate) static COPIES: Counter = Counter::new();
pub static COPIES_BATCHED: Counter = Counter::new();
/// Rows that were surveyed or copied one by one. The report does not show it.
pub static ROWS_HANDLED: Counter = Counter::new();
pub static MAPPED: Level = Level::new();
pub static HELD: Level = Level::new();
pub static PINNED: Level = Level::new();

pub(crate) static KERNELS: Mutex<BTreeMap<String, Kernel>, rank::KernelCounts> =
    Mutex::new(BTreeMap::new());

impl Counter {
    const fn new() -> Counter {
        Counter(AtomicUsize::new(0))
    }

    #[inline]
    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub(crate) fn total(&self) -> usize {
        self.0.load(Relaxed)
    }
}

impl Level {
    const fn new() -> Level {
        Level { now: AtomicUsize::new(0), peak: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn raise(&self, amount: usize) {
        self.peak.fetch_max(self.now.fetch_add(amount, Relaxed) + amount, Relaxed);
    }

    #[inline]
    pub fn now(&self) -> usize {
        self.now.load(Relaxed)
    }

    pub(crate) fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    #[inline]
    pub fn lower(&self, amount: usize) {
        self.now.fetch_sub(amount, Relaxed);
    }
}

/// How a launch ran.
#[derive(Clone, Copy, Default)]
pub struct Launch {
    pub fast: bool,
    pub constant: bool,
    pub texture: bool,
    pub sliced: bool,
    pub coalesced: bool,
    pub spread: bool,
    pub merged: bool,
    pub staged: bool,
    pub specialised: bool,
    pub tuned: bool,
    /// It ran in one kernel with the launch before it.
    pub fused: bool,
    /// Why it did not take the kernel's best variant.
    pub fallback: Option<&'static str>,
}

pub fn count_launch(kernel: &str, launch: Launch) {
    if settings::get().report.is_none() {
        return;
    }
    let mut kernels = KERNELS.lock();
    let counts = kernels.entry(kernel.to_owned()).or_default();
    counts.launches += 1;
    counts.fast_launches += usize::from(launch.fast);
    counts.constant_launches += usize::from(launch.constant);
    counts.texture_launches += usize::from(launch.texture);
    counts.sliced_launches += usize::from(launch.sliced);
    let Launch { coalesced, spread, merged, staged, specialised, tuned, fused, .. } = launch;
    let shapes = [
        ("coalesced", coalesced),
        ("spread", spread),
        ("merged", merged),
        ("staged", staged),
        ("specialised", specialised),
        ("tuned", tuned),
        ("fused", fused),
    ];
    for (shape, _) in shapes.into_iter().filter(|&(_, has)| has) {
        *counts.shapes.entry(shape.into()).or_default() += 1;
    }
    launch
        .fallback
        .into_iter()
        .for_each(|reason| *counts.fallbacks.entry(reason.into()).or_default() += 1);
}

/// Of a launch that the simulator has run.
pub fn count_simulated(kernel: &str, threads: usize, sectors: usize) {
    if settings::get().report.is_some() {
        let mut kernels = KERNELS.lock();
        let counts = kernels.entry(kernel.to_owned()).or_default();
        *counts.threads.get_or_insert(0) += threads;
        *counts.sectors.get_or_insert(0) += sectors;
    }
}

/// How many copies there have been, of how many bytes, and [`ROWS_HANDLED`].
pub fn copies_so_far() -> [usize; 3] {
    let [copies, up, down, rows] =
        [&COPIES, &BYTES_TO_DEVICE, &BYTES_TO_HOST, &ROWS_HANDLED].map(Counter::total);
    [copies, up + down, rows]
}
