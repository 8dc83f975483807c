//! Puts the counts together as a report, and as its first table.

use crate::counters::{
    BYTES_STAGED, BYTES_TO_DEVICE, BYTES_TO_HOST, COPIES, COPIES_BATCHED, HELD, KERNELS, MAPPED,
    PINNED,
};
use crate::{arrays, regions};
use berth_abi::report::{Array, Kernel, Report, VERSION};
use berth_backend::replay::REPLAYED;
use berth_sys::ranks;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

/// In the table's order.
fn totals(kernels: &BTreeMap<String, Kernel>, arrays: &[Array]) -> [(&'static str, usize); 11] {
    [
        ("bytes_to_device", BYTES_TO_DEVICE.total()),
        ("bytes_to_host", BYTES_TO_HOST.total()),
        ("bytes_not_copied_back", arrays::bytes_not_copied_back(arrays)),
        ("bytes_staged", BYTES_STAGED.total()),
        ("copies", COPIES.total()),
        ("copies_batched", COPIES_BATCHED.total()),
        ("launches", kernels.values().map(|counts| counts.launches).sum()),
        ("launches_replayed", REPLAYED.load(Relaxed)),
        ("peak_mapped_bytes", MAPPED.peak()),
        ("peak_device_bytes", HELD.peak()),
        ("peak_pinned_bytes", PINNED.peak()),
    ]
}

pub fn so_far() -> Report {
    let (kernels, arrays) = (KERNELS.lock().clone(), arrays::all());
    let totals = totals(&kernels, &arrays).map(|(name, total)| (name.into(), total)).into();
    let (rank, regions) = (ranks::world_rank(), regions::all());
    Report { version: VERSION, rank, totals, kernels, arrays, regions }
}

pub fn table(Report { rank, kernels, arrays, .. }: &Report) -> String {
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
    let simulated =
        kernels.iter().filter_map(|(name, kernel)| Some((name, kernel.threads?, kernel.sectors?)));
    for (index, (name, threads, sectors)) in simulated.enumerate() {
        if index == 0 {
            text.push_str("         threads         sectors  kernel\n");
        }
        _ = writeln!(text, "{threads:>16}{sectors:>16}  {name}");
    }
    text
}
