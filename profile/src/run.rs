//! The records of a run's processes, on one clock and with one list of subjects.

use crate::units::count;
use anyhow::{Context, Result, ensure};
use berth_abi::record::{Event, Header, Kind, Line, State, Subject, Track, VERSION};
use serde::Deserialize;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::process::ExitStatus;

/// The most events of one process, and of the page's timeline.
pub const MOST_EVENTS: u32 = 1_000_000;

pub struct Run {
    pub command: String,
    pub status: ExitStatus,
    pub subjects: Vec<Subject>,
    /// By rank, and then by start.
    pub processes: Vec<Process>,
}

pub struct Process {
    pub header: Header,
    pub tracks: Vec<Track>,
    /// By start, each before those within it. The run's first starts at 0.
    pub events: Vec<Event>,
    pub state: State,
}

/// Gives each subject its number in the run.
#[derive(Default)]
struct Subjects {
    list: Vec<Subject>,
    numbers: HashMap<Subject, usize>,
}

pub fn is_copy(subject: &Subject) -> bool {
    matches!(subject.kind, Kind::Upload | Kind::Download)
}

impl Run {
    pub fn read(folder: &Path, command: String, status: ExitStatus) -> Result<Run> {
        let (mut subjects, mut processes) = (Subjects::default(), Vec::new());
        for entry in std::fs::read_dir(folder).context("cannot read the records")? {
            let path = entry?.path();
            let mut read = || Process::parse(&std::fs::read(&path)?, &mut subjects);
            processes.extend(read().with_context(|| format!("cannot read {}", path.display()))?);
        }
        processes.sort_by_key(|one| (one.header.rank, one.header.origin));
        let first = |one: &Process| Some(one.header.origin + one.events.first()?.start);
        let zero = processes.iter().filter_map(first).min().unwrap_or(0);
        for Process { header, events, .. } in &mut processes {
            for event in events {
                [event.start, event.end] =
                    [event.start, event.end].map(|time| header.origin + time - zero);
            }
        }
        Ok(Run { command, status, subjects: subjects.list, processes })
    }

    /// If the run is one rank of a larger job.
    pub fn only_rank(&self) -> Option<u32> {
        let rank = self.processes.first()?.header.rank;
        rank.filter(|_| self.processes.iter().all(|one| one.header.rank == rank))
    }

    pub fn events(&self) -> impl Iterator<Item = (&Event, &Subject)> {
        let events = self.processes.iter().flat_map(|process| &process.events);
        events.map(|event| (event, &self.subjects[event.subject]))
    }

    pub fn total(&self, name: &str) -> usize {
        self.processes.iter().map(|process| process.total(name)).sum()
    }

    /// What a reader must know before trusting the figures.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        if !self.status.success() {
            notices.push(format!("The program failed ({}).", self.status));
        }
        let is_offloaded = |(_, subject): (_, &Subject)| subject.kind != Kind::Wait;
        if self.total("launches") + self.total("copies") == 0 && !self.events().any(is_offloaded) {
            notices.push(
                "The program offloaded nothing. If it should have, `berth doctor` says whether \
                 there is a GPU, and OMP_TARGET_OFFLOAD=mandatory why a region stays on the host."
                    .into(),
            );
        }
        for process in &self.processes {
            let (title, State { dropped, is_last, .. }) = (process.title(), &process.state);
            if !is_last {
                notices.push(format!(
                    "{title} did not reach its exit, so its last events are missing and its totals \
                     may be too low."
                ));
            }
            if *dropped > 0 {
                notices.push(format!(
                    "{title} hit the bound on events: the first {} are recorded, and {} are not. \
                     Times and findings cover only those; bytes and launches are complete. \
                     --max-events raises the bound.",
                    count(process.events.len()),
                    count(*dropped as usize),
                ));
            }
        }
        notices
    }
}

impl Process {
    /// A process that was killed may have left half a line, or nothing.
    fn parse(text: &[u8], subjects: &mut Subjects) -> Result<Option<Process>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let mut lines =
            text.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let Some(first) = lines.next() else { return Ok(None) };
        let Versioned { version } = serde_json::from_slice(first)?;
        ensure!(
            version <= VERSION,
            "it has format {version}, and this berth reads up to {VERSION}; use the berth that the program was built with"
        );
        let (mut tracks, mut events, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        let mut state = State::default();
        for (line, number) in lines.zip(2..) {
            let damaged = || format!("line {number} is damaged");
            match serde_json::from_slice(line).with_context(damaged)? {
                Line::Track(track) => tracks.push(track),
                Line::Subject(subject) => numbers.push(subjects.number_of(subject)),
                Line::State(newer) => state = newer,
                Line::Event(event) => {
                    let is_sound = event.track < tracks.len() && event.start <= event.end;
                    let subject = numbers.get(event.subject).filter(|_| is_sound);
                    events.push(Event { subject: *subject.with_context(damaged)?, ..event });
                }
            }
        }
        events.sort_by_key(|event: &Event| (event.start, Reverse(event.end)));
        Ok(Some(Process { header: serde_json::from_slice(first)?, tracks, events, state }))
    }

    pub fn title(&self) -> String {
        let Header { program, pid, rank, .. } = &self.header;
        let name = Path::new(program).file_name().unwrap_or_default().display();
        match rank {
            Some(rank) => format!("Rank {rank} ({name})"),
            None => format!("Process {pid} ({name})"),
        }
    }

    pub fn total(&self, name: &str) -> usize {
        self.state.report.totals.get(name).copied().unwrap_or(0)
    }

    /// Those that have events, with their numbers and titles: the host's first.
    pub fn used_tracks(&self) -> Vec<(usize, String)> {
        let mut is_used = vec![false; self.tracks.len()];
        self.events.iter().for_each(|event| is_used[event.track] = true);
        let mut used: Vec<_> = (0..self.tracks.len()).filter(|&track| is_used[track]).collect();
        used.sort_by_key(|&track| self.tracks[track].device.as_ref().map(|one| one.number));
        let title = |Track { name, device }: &Track| match device {
            None => format!("Host, {name}"),
            Some(gpu) if gpu.model.is_some() => format!("GPU {}, {name}", gpu.number),
            Some(cpu) => format!("CPU device {}, {name}", cpu.number),
        };
        used.into_iter().map(|track| (track, title(&self.tracks[track]))).collect()
    }
}

impl Subjects {
    fn number_of(&mut self, subject: Subject) -> usize {
        *self.numbers.entry(subject).or_insert_with_key(|subject| {
            self.list.push(subject.clone());
            self.list.len() - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = r#"{"version":1,"program":"a","pid":1,"rank":null,"origin":0}
{"track":{"name":"thread 0","device":null}}
{"subject":{"kind":"wait","name":"k","is_staged":false}}
"#;
    const EVENT: &str = r#"{"event":{"track":0,"subject":0,"start":5,"end":9,"bytes":0,"address":0,"batch":0}}
"#;

    fn events_in(text: &str) -> Result<Option<usize>> {
        let process = Process::parse(text.as_bytes(), &mut Subjects::default())?;
        Ok(process.map(|process| process.events.len()))
    }

    #[test]
    fn a_record_may_end_at_any_byte() {
        let whole = [START, EVENT, EVENT].concat();
        for end in 0..=whole.len() {
            let lines = whole[..end].matches('\n').count();
            let expected = (lines > 0).then_some(lines.saturating_sub(3));
            assert_eq!(events_in(&whole[..end]).unwrap(), expected);
        }
    }

    #[test]
    fn a_newer_or_damaged_record_is_refused_by_name() {
        let error = |text: &str| events_in(text).unwrap_err().to_string();
        assert!(error("{\"version\":2}\n").starts_with("it has format 2"));
        for (good, bad) in [("track\":0", "track\":1"), ("ject\":0", "ject\":1"), ("9", "4")] {
            assert_eq!(error(&[START, &EVENT.replace(good, bad)].concat()), "line 4 is damaged");
        }
    }
}
