//! Counts what the runtime does, and writes it at exit for `BERTH_REPORT`. A run that is
//! watched, by `berth profile` or through NVTX, also has a [`timeline`].

mod arrays;
mod record;
pub mod regions;
pub mod timeline;
pub mod watched;

pub use arrays::Row;

use crate::ranks;
use crate::settings;
use anyhow::{Context, Result};
use berth_summary::report::{Array, Kernel, Report, VERSION};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Counter(AtomicUsize);

/// An amount that rises and falls, with the most that it has been.
pub struct Level {
    now: AtomicUsize,
    peak: AtomicUsize,
}

static BYTES_TO_DEVICE: Counter = Counter::new();
static BYTES_TO_HOST: Counter = Counter::new();
pub static BYTES_STAGED: Counter = Counter::new();
static COPIES: Counter = Counter::new();
pub static COPIES_BATCHED: Counter = Counter::new();
/// Rows that were surveyed or copied one by one. The report does not show it.
pub static ROWS_HANDLED: Counter = Counter::new();
pub static MAPPED: Level = Level::new();
pub static HELD: Level = Level::new();
pub static PINNED: Level = Level::new();

static KERNELS: Mutex<BTreeMap<String, Kernel>> = Mutex::new(BTreeMap::new());

impl Counter {
    const fn new() -> Counter {
        Counter(AtomicUsize::new(0))
    }

    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount, Relaxed);
    }
}

impl Level {
    const fn new() -> Level {
        Level { now: AtomicUsize::new(0), peak: AtomicUsize::new(0) }
    }

    pub fn raise(&self, amount: usize) {
        self.peak.fetch_max(self.now.fetch_add(amount, Relaxed) + amount, Relaxed);
    }

    pub fn now(&self) -> usize {
        self.now.load(Relaxed)
    }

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
    let Launch { coalesced, spread, merged, staged, specialised, tuned, .. } = launch;
    let shapes = [
        ("coalesced", coalesced),
        ("spread", spread),
        ("merged", merged),
        ("staged", staged),
        ("specialised", specialised),
        ("tuned", tuned),
    ];
    for (shape, _) in shapes.into_iter().filter(|&(_, has)| has) {
        *counts.shapes.entry(shape.into()).or_default() += 1;
    }
    launch
        .fallback
        .into_iter()
        .for_each(|reason| *counts.fallbacks.entry(reason.into()).or_default() += 1);
}

/// How many copies there have been, of how many bytes, and [`ROWS_HANDLED`].
pub fn copies_so_far() -> [usize; 3] {
    let [copies, up, down, rows] =
        [&COPIES, &BYTES_TO_DEVICE, &BYTES_TO_HOST, &ROWS_HANDLED].map(|one| one.0.load(Relaxed));
    [copies, up + down, rows]
}

/// In the table's order.
fn totals(kernels: &BTreeMap<String, Kernel>, arrays: &[Array]) -> [(&'static str, usize); 10] {
    [
        ("bytes_to_device", BYTES_TO_DEVICE.0.load(Relaxed)),
        ("bytes_to_host", BYTES_TO_HOST.0.load(Relaxed)),
        ("bytes_not_copied_back", arrays::bytes_not_copied_back(arrays)),
        ("bytes_staged", BYTES_STAGED.0.load(Relaxed)),
        ("copies", COPIES.0.load(Relaxed)),
        ("copies_batched", COPIES_BATCHED.0.load(Relaxed)),
        ("launches", kernels.values().map(|counts| counts.launches).sum()),
        ("peak_mapped_bytes", MAPPED.peak.load(Relaxed)),
        ("peak_device_bytes", HELD.peak.load(Relaxed)),
        ("peak_pinned_bytes", PINNED.peak.load(Relaxed)),
    ]
}

fn so_far() -> Report {
    let (kernels, arrays) = (KERNELS.lock().clone(), arrays::all());
    let totals = totals(&kernels, &arrays).map(|(name, total)| (name.into(), total)).into();
    let (rank, regions) = (ranks::world_rank(), regions::all());
    Report { version: VERSION, rank, totals, kernels, arrays, regions }
}

pub fn write() -> Result<()> {
    let Some(wanted) = &settings::get().report else { return Ok(()) };
    timeline::drain();
    timeline::save(true);
    let report = so_far();
    // One write keeps it apart from the other ranks' tables.
    let print_table = || {
        crate::os::flush_program_output();
        let text =
            table(&report) + &arrays::table(&report.arrays) + &regions::table(&report.regions);
        eprint!("{text}");
    };
    match wanted {
        settings::Report::Unasked => {}
        settings::Report::Table => print_table(),
        settings::Report::Json(path) => {
            let (path, json) = (path_of_rank(path, report.rank), serde_json::to_value(&report)?);
            let written = std::fs::write(&path, format!("{json:#}\n"));
            written.inspect_err(|_| print_table()).with_context(|| {
                format!("BERTH_REPORT: cannot write {}, so the report is above", path.display())
            })?;
        }
    }
    Ok(())
}

/// All ranks share a path such as `/dev/stdout`.
fn path_of_rank(path: &Path, rank: Option<u32>) -> PathBuf {
    let is_stream =
        path.parent().is_some_and(|folder| ["/dev", "/dev/fd"].map(Path::new).contains(&folder));
    match rank.filter(|_| !is_stream) {
        Some(rank) => berth_summary::report::with_rank(path, rank),
        None => path.to_owned(),
    }
}

fn table(Report { rank, kernels, arrays, .. }: &Report) -> String {
    let of_rank = rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default();
    let mut text = format!("Berth report{of_rank}\n");
    for (name, total) in totals(kernels, arrays) {
        _ = writeln!(text, "  {name:<22}{total:>16}");
    }
    if !kernels.is_empty() {
        text.push_str("  launches      fast  constant   texture    sliced  kernel\n");
    }
    for (name, one) in kernels {
        let counts = [
            one.launches,
            one.fast_launches,
            one.constant_launches,
            one.texture_launches,
            one.sliced_launches,
        ];
        counts.iter().for_each(|count| _ = write!(text, "{count:>10}"));
        _ = writeln!(text, "  {name}");
        let shapes: Vec<_> =
            one.shapes.iter().map(|(shape, count)| format!("{count} {shape}")).collect();
        if !shapes.is_empty() {
            _ = writeln!(text, "{:50}  {}", "", shapes.join(", "));
        }
        for (reason, count) in &one.fallbacks {
            _ = writeln!(text, "{:50}  {count} fell back: {reason}", "");
        }
    }
    text
}
