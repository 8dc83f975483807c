//! Counts what the runtime does, and writes it at exit for `BERTH_REPORT`. A run that is
//! watched, by `berth profile` or through NVTX, also has a [`timeline`].

#![deny(unsafe_code)]

mod arrays;
mod counters;
mod record;
pub mod regions;
mod source_line;
pub mod timeline;
mod totals;
pub mod watched;

pub use arrays::Row;
pub use counters::{
    BYTES_STAGED, COPIES_BATCHED, Counter, HELD, Launch, Level, MAPPED, PINNED, ROWS_HANDLED,
    copies_so_far, count_launch, count_simulated,
};

use anyhow::{Context, Result};
use berth_sys::{os, settings};
use std::path::{Path, PathBuf};

pub fn write() -> Result<()> {
    let Some(wanted) = &settings::get().report else { return Ok(()) };
    timeline::drain();
    timeline::save(true);
    let report = totals::so_far();
    // One write keeps it apart from the other ranks' tables.
    let print_table = || {
        os::flush_program_output();
        let text = totals::table(&report)
            + &arrays::table(&report.arrays)
            + &regions::table(&report.regions);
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
        Some(rank) => berth_abi::report::with_rank(path, rank),
        None => path.to_owned(),
    }
}
