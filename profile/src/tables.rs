//! The page's tables. Each sums over the run's processes, but for the one that lists them.

use crate::run::{Process, Run, is_copy};
use crate::units::{bytes, count, time};
use berth_abi::record::{Kind, Subject};
use berth_abi::report::Array;
use maud::{Markup, html};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// The others are folded away.
const ROWS_SHOWN: usize = 15;

/// How many events, and their nanoseconds.
#[derive(Clone, Copy, Default)]
struct Sum(usize, u64);

pub fn lines(run: &Run) -> Markup {
    let mut arrays: BTreeMap<(&str, &str), Array> = BTreeMap::new();
    for one in run.processes.iter().flat_map(|process| &process.state.report.arrays) {
        let sum = arrays.entry((&one.at, &one.name)).or_default();
        sum.asked_to_device += one.asked_to_device;
        sum.asked_to_host += one.asked_to_host;
        sum.bytes_to_device += one.bytes_to_device;
        sum.bytes_to_host += one.bytes_to_host;
        for (cause, bytes) in &one.forced_back_by {
            *sum.forced_back_by.entry(cause.clone()).or_default() += bytes;
        }
    }
    // The program's own copies are not in the report's rows, and move what they ask for.
    let named: BTreeSet<_> = arrays.keys().copied().collect();
    for (event, subject) in run.events().filter(|(_, one)| is_copy(one)) {
        if !named.contains(&key_of(subject)) {
            let sum = arrays.entry(key_of(subject)).or_default();
            let (asked, moved) = match subject.kind {
                Kind::Upload => (&mut sum.asked_to_device, &mut sum.bytes_to_device),
                _ => (&mut sum.asked_to_host, &mut sum.bytes_to_host),
            };
            *moved += event.bytes;
            *asked = *moved;
        }
    }
    let sums = sums_by(run, |subject| is_copy(subject).then(|| key_of(subject)));
    let sizes = |one: &Array| {
        [one.bytes_to_device, one.bytes_to_host, one.asked_to_device, one.asked_to_host]
    };
    let most = arrays.values().flat_map(sizes).max().unwrap_or(0).max(1);
    let mut arrays: Vec<_> = arrays.into_iter().collect();
    arrays.sort_by_key(|(_, one)| Reverse((one.bytes_to_device + one.bytes_to_host, sizes(one))));
    let width = |size: usize| format!("width:{:.1}%", 100.0 * size as f64 / most as f64);
    let pair = |class: &str, asked: usize, moved: usize| {
        html! {
            td.number title={ (count(asked)) " bytes" } { (bytes(asked)) }
            td.number title={ (count(moved)) " bytes" } { (bytes(moved)) }
            td.bars { div.asked style=(width(asked)) {} div.(class) style=(width(moved)) {} }
        }
    };
    let rows = arrays.iter().map(|(key @ (at, name), one)| {
        html! {
            td { code { (at) } }
            td { code { (name) } }
            (pair("upload", one.asked_to_device, one.bytes_to_device))
            (pair("download", one.asked_to_host, one.bytes_to_host))
            td.number { (time(sums.get(key).map_or(0, |sum| sum.1))) }
            td { @for (cause, size) in &one.forced_back_by { div { code { (cause) } " " span.size { (bytes(*size)) } } } }
        }
    });
    let columns = [
        "Line",
        "Array",
        "#Asked up",
        "#Moved up",
        "",
        "#Asked down",
        "#Moved down",
        "",
        "#Time",
        "Forced back by",
    ];
    table(&columns, rows.collect(), "Nothing was copied.")
}

pub fn kernels(run: &Run) -> Markup {
    let sums = sums_by(run, |subject| {
        Some((&subject.name, subject.at.as_ref(), &subject.launch.as_ref()?.variant))
    });
    let rows = by_time(sums).map(|((name, at, variant), Sum(launches, took))| {
        html! {
            td { code { (name) } @if let Some(at) = at { " at " code { (at) } } }
            td { (variant) }
            td.number { (count(launches)) }
            td.number { (time(took)) }
            td.number { (time(took / launches as u64)) }
        }
    });
    let columns = ["Kernel", "Variant", "#Launches", "#Time", "#Each"];
    table(&columns, rows.collect(), "No kernel was timed.")
}

pub fn waits(run: &Run) -> Markup {
    let sums = sums_by(run, |one| (one.kind == Kind::Wait).then_some((&one.at, &one.name)));
    let rows = by_time(sums).map(|((at, name), Sum(waits, took))| {
        html! {
            td { code { (name) } @if let Some(at) = at { " at " code { (at) } } }
            td.number { (count(waits)) }
            td.number { (time(took)) }
        }
    });
    table(&["Waits for", "#Waits", "#Time"], rows.collect(), "The host never waited.")
}

pub fn processes(run: &Run) -> Markup {
    const SIZES: [&str; 5] = [
        "bytes_to_device",
        "bytes_to_host",
        "bytes_staged",
        "peak_device_bytes",
        "peak_pinned_bytes",
    ];
    let row = |process: &Process| {
        let devices = process.tracks.iter().filter_map(|track| track.device.as_ref());
        let devices: BTreeMap<_, _> =
            devices.map(|one| (one.number, one.model.as_deref())).collect();
        html! {
            td { (process.title()) }
            td { @for (number, model) in devices { div { (number) ": " (model.unwrap_or("the CPU device")) } } }
            @for name in ["launches", "copies"] { td.number { (count(process.total(name))) } }
            @for name in SIZES { td.number { (bytes(process.total(name))) } }
        }
    };
    let columns = [
        "Process",
        "Devices",
        "#Launches",
        "#Copies",
        "#Up",
        "#Down",
        "#Staged",
        "#Peak on device",
        "#Peak pinned",
    ];
    table(&columns, run.processes.iter().map(row).collect(), "")
}

fn key_of(copy: &Subject) -> (&str, &str) {
    (copy.at.as_deref().unwrap_or_default(), &copy.name)
}

fn sums_by<'r, Key: Ord>(
    run: &'r Run,
    key: impl Fn(&'r Subject) -> Option<Key>,
) -> BTreeMap<Key, Sum> {
    let mut sums = BTreeMap::<_, Sum>::new();
    for (event, key) in run.events().filter_map(|(event, subject)| Some((event, key(subject)?))) {
        let sum = sums.entry(key).or_default();
        *sum = Sum(sum.0 + 1, sum.1 + event.end - event.start);
    }
    sums
}

fn by_time<Key>(sums: BTreeMap<Key, Sum>) -> impl Iterator<Item = (Key, Sum)> {
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, sum)| Reverse(sum.1));
    sums.into_iter()
}

/// A column whose name starts with `#` holds numbers.
fn table(columns: &[&str], rows: Vec<Markup>, if_empty: &str) -> Markup {
    let of_rows = |rows: &[Markup]| {
        html! { div.table { table {
            thead { tr { @for name in columns {
                th.number[name.starts_with('#')] { (name.trim_start_matches('#')) }
            } } }
            tbody { @for row in rows { tr { (row) } } }
        } } }
    };
    let (shown, rest) = rows.split_at(rows.len().min(ROWS_SHOWN));
    html! {
        @if shown.is_empty() { p.quiet { (if_empty) } } @else { (of_rows(shown)) }
        @if !rest.is_empty() { details { summary { (count(rest.len())) " more" } (of_rows(rest)) } }
    }
}
