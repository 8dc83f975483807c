//! `BERTH_CHECK=1`: verifies what Berth has claimed of each launch and each skipped copy, and warns of the
//! program's own mistakes in mapping.
//!
//! A false claim is an error, since results may be wrong from there on. A mistake is a warning, once for each
//! variable and line.

pub mod contents;
pub mod mappings;

use anyhow::{Error, Result, anyhow};
use berth_memory::Block;
use berth_memory::copy::Stream;
use berth_report::Row;
use berth_sys::address::HostRange;
use berth_sys::lock::{Mutex, MutexGuard, rank};
use berth_sys::{os, settings};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LAUNCHES: AtomicUsize = AtomicUsize::new(0);
/// Those that could not be run again, so that only their stores were verified.
static UNREPEATED: AtomicUsize = AtomicUsize::new(0);
static BYTES_COMPARED: AtomicUsize = AtomicUsize::new(0);
static WARNINGS: Mutex<BTreeSet<String>, rank::Warnings> = Mutex::new(BTreeSet::new());

pub fn is_on() -> bool {
    settings::get().is_checked
}

/// Keeps other threads' kernels and copies from changing the device's memory.
pub fn alone() -> Option<MutexGuard<'static, ()>> {
    static LOCK: Mutex<(), rank::CheckedWork> = Mutex::new(());
    is_on().then(|| LOCK.lock())
}

/// Verifies that a block holds the same as these bytes of the host's.
pub fn compare(host: HostRange, block: &Block, row: Row, stream: &mut Stream) -> Result<()> {
    let (copy, mut original) = (block.copy_of(host), vec![0; host.bytes]);
    host.copy_into(&mut original);
    BYTES_COMPARED.fetch_add(host.bytes, Relaxed);
    match contents::first_difference(&original, &stream.read(copy)?) {
        None => Ok(()),
        Some(at) => Err(false_claim(format!(
            "a copy of '{}', which {} maps, is skipped, but the host and the device differ at byte {}",
            row.name(),
            row.line(),
            copy.start + at - block.range.start
        ))),
    }
}

pub fn count_launch(can_repeat: bool) {
    LAUNCHES.fetch_add(1, Relaxed);
    UNREPEATED.fetch_add((!can_repeat).into(), Relaxed);
}

pub fn false_claim(what: impl Display) -> Error {
    anyhow!(
        "BERTH_CHECK: {what}. Unless the program has a data race or an index out of range, this is a fault of Berth's: please report it, and run with BERTH_DISABLE=all"
    )
}

pub fn is_told(warning: &str) -> bool {
    WARNINGS.lock().contains(warning)
}

pub fn warn(warning: String) {
    if WARNINGS.lock().insert(warning.clone()) {
        os::flush_program_output();
        eprintln!("berth: warning: {warning}");
    }
}

/// When the program ends.
pub fn finish() {
    if is_on() {
        mappings::end_all();
        let [launches, unrepeated, bytes] =
            [&LAUNCHES, &UNREPEATED, &BYTES_COMPARED].map(|count| count.load(Relaxed));
        let warnings = WARNINGS.lock().len();
        os::flush_program_output();
        eprintln!(
            "berth: check: no false claim; launches: {launches} ({unrepeated} checked only in part), bytes of kept copies: {bytes}, warnings: {warnings}"
        );
    }
}
