//! Writes this process's record for `berth profile`, as the program runs.

use anyhow::{Context, Result};
use berth_abi::record::{Event, Header, Line, State, Subject, Track, VERSION};
use berth_sys::ranks;
use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

/// So that a crash loses little, the file is brought up to date at each of the first waits, and then
/// at intervals.
const EAGER_SAVES: u32 = 64;
const SAVE_INTERVAL: Duration = Duration::from_millis(50);

pub struct Record {
    /// `None` after a failure.
    file: Option<File>,
    pid: u32,
    origin: Instant,
    unsaved: Vec<u8>,
    subjects: HashMap<Subject, usize>,
    events: usize,
    saves: u32,
    saved_at: Instant,
    events_at_state: usize,
}

impl Record {
    /// The program goes on if its record cannot be written.
    pub fn create(folder: &Path) -> Record {
        let (origin, pid) = (Instant::now(), std::process::id());
        let header = Header {
            version: VERSION,
            program: std::env::args_os().next().unwrap_or_default().to_string_lossy().into(),
            pid,
            rank: ranks::world_rank(),
            origin: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
        };
        let path = folder.join(format!("{}-{pid}.jsonl", header.origin));
        let create = || -> Result<File> {
            let mut file = File::create_new(&path)?;
            file.write_all((serde_json::to_string(&header)? + "\n").as_bytes())?;
            Ok(file)
        };
        Record {
            file: create().with_context(|| path.display().to_string()).inspect_err(warn).ok(),
            pid,
            origin,
            unsaved: Vec::new(),
            subjects: HashMap::new(),
            events: 0,
            saves: 0,
            saved_at: origin,
            events_at_state: 0,
        }
    }

    /// A forked child leaves its parent's record alone.
    pub fn is_own(&self) -> bool {
        self.pid == std::process::id()
    }

    pub fn add_track(&mut self, track: Track) {
        self.add(&Line::Track(track));
    }

    /// Fills in the event's subject and times.
    pub fn add_event(&mut self, subject: Subject, times: [Instant; 2], event: Event) {
        let subject = self.subjects.get(&subject).copied().unwrap_or_else(|| {
            let number = self.subjects.len();
            self.subjects.insert(subject.clone(), number);
            self.add(&Line::Subject(subject));
            number
        });
        let [start, end] = times.map(|time| (time - self.origin).as_nanos() as u64);
        self.events += 1;
        self.add(&Line::Event(Event { subject, start, end, ..event }));
    }

    /// A state may be large, so there is one for each doubling of the events.
    pub fn save_if_due(&mut self, state: impl FnOnce() -> State) {
        let is_early = self.saves < EAGER_SAVES;
        if !self.unsaved.is_empty() && (is_early || self.saved_at.elapsed() > SAVE_INTERVAL) {
            self.save((is_early || self.events >= 2 * self.events_at_state).then(state));
        }
    }

    pub fn save(&mut self, state: Option<State>) {
        if let Some(state) = state {
            self.events_at_state = self.events;
            self.add(&Line::State(state));
        }
        if self.is_own()
            && let Some(Err(error)) = self.file.as_mut().map(|file| file.write_all(&self.unsaved))
        {
            warn(&error.into());
            self.file = None;
        }
        self.unsaved.clear();
        (self.saves, self.saved_at) = (self.saves + 1, Instant::now());
    }

    fn add(&mut self, line: &Line) {
        serde_json::to_writer(&mut self.unsaved, line).expect("its keys are strings");
        self.unsaved.push(b'\n');
    }
}

fn warn(error: &anyhow::Error) {
    eprintln!("berth: warning: cannot write this process's profile: {error:#}");
}
