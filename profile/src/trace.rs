//! Writes a run in Chrome's JSON trace format: a process for each of the run's, a thread for each
//! track, and a complete event for each event.

use crate::run::{Run, is_copy};
use anyhow::Result;
use berth_abi::record::{Event, Subject};
use serde_json::{Value, json};
use std::io::Write;

/// Of the names and arguments that Berth gives its events.
const VERSION: u32 = 1;

pub fn write(run: &Run, out: &mut impl Write) -> Result<()> {
    let about = json!({"version": VERSION, "command": run.command, "notices": run.notices()});
    write!(out, r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#)?;
    let mut separator = "";
    let mut add = |event: Value| write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","));
    // Ranks on different machines may have one process ID. Perfetto takes a thread whose number is
    // its process's for the main one, and knows threads by their numbers alone.
    let mut next_id = 1;
    for process in &run.processes {
        let (pid, tid) = (next_id, |track: usize| next_id + 1 + track);
        add(
            json!({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": process.title()}}),
        )?;
        for (track, title) in process.used_tracks() {
            add(
                json!({"ph": "M", "pid": pid, "tid": tid(track), "name": "thread_name", "args": {"name": title}}),
            )?;
        }
        for event in &process.events {
            let subject = &run.subjects[event.subject];
            let [ts, dur] = [event.start, event.end - event.start].map(|time| time as f64 / 1e3);
            add(json!({
                "ph": "X", "pid": pid, "tid": tid(event.track), "ts": ts, "dur": dur,
                "name": subject.title(), "cat": subject.kind, "args": arguments(event, subject),
            }))?;
        }
        next_id = tid(process.tracks.len());
    }
    Ok(writeln!(out, "\n]}}")?)
}

fn arguments(event: &Event, subject: &Subject) -> Value {
    let is_copy = is_copy(subject);
    let launch = subject.launch.as_ref();
    let all = [
        ("array", is_copy.then(|| json!(subject.name))),
        ("at", subject.at.as_ref().map(|at| json!(at))),
        ("bytes", (event.bytes > 0).then(|| json!(event.bytes))),
        ("memory", is_copy.then(|| json!(if subject.is_staged { "staged" } else { "pinned" }))),
        ("forced_by", subject.cause.as_ref().map(|cause| json!(cause))),
        ("batch", (event.batch > 1).then(|| json!(event.batch))),
        ("variant", launch.map(|launch| json!(launch.variant))),
        ("grid", launch.map(|launch| json!(launch.grid))),
        ("block", launch.map(|launch| json!(launch.block))),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
