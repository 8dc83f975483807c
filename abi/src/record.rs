//! What a process leaves for `berth profile`: a [`Header`] and then [`Line`]s, each one line of JSON.
//!
//! It is only ever appended to, so a process that is killed leaves all but its last lines.

use crate::report::Report;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The folder in which each process makes its record.
pub const FOLDER_VARIABLE: &str = "BERTH_PROFILE_FOLDER";
/// How many events a process records.
pub const EVENTS_VARIABLE: &str = "BERTH_PROFILE_EVENTS";
pub const DEFAULT_EVENTS: u32 = 200_000;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub program: String,
    pub pid: u32,
    pub rank: Option<u32>,
    /// The time that events count from, in nanoseconds since 1970.
    pub origin: u64,
}

/// Tracks and subjects are numbered in the order of their lines.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Track(Track),
    Subject(Subject),
    Event(Event),
    /// It replaces the one before it.
    State(State),
}

/// A host thread, on which events nest, or a device's queue, on which they follow each other.
#[derive(Clone, Serialize, Deserialize)]
pub struct Track {
    pub name: String,
    pub device: Option<Device>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Device {
    pub number: usize,
    /// The CPU device has none.
    pub model: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Kernel,
    Upload,
    Download,
    /// Within a device, or of the runtime's own data.
    #[default]
    OtherCopy,
    Wait,
    /// The host fills or empties a pinned buffer.
    Staging,
    Pinning,
}

/// What many events have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub kind: Kind,
    /// The kernel or the array; for a wait, what is waited for.
    pub name: String,
    /// The line of the construct or the call; for a wait, the line that caused it.
    pub at: Option<String>,
    /// What forced a download, as the report has it.
    pub cause: Option<String>,
    pub is_staged: bool,
    pub launch: Option<Launch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    pub variant: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Event {
    pub track: usize,
    pub subject: usize,
    /// In nanoseconds.
    pub start: u64,
    pub end: u64,
    pub bytes: usize,
    /// Where a copy starts in the host's memory.
    pub address: usize,
    /// How many copies went together, each with an equal share of their time.
    pub batch: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub report: Report,
    /// The events that came after the bound.
    pub dropped: u64,
    /// The process has reached its exit.
    pub is_last: bool,
}

impl Subject {
    pub fn new(kind: Kind, name: impl Into<String>, at: Option<String>) -> Subject {
        Subject { kind, name: name.into(), at, ..Subject::default() }
    }

    /// As a timeline or an NVTX range shows it.
    pub fn title(&self) -> String {
        let verb = match self.kind {
            Kind::Kernel | Kind::OtherCopy => return self.name.clone(),
            Kind::Upload => "upload",
            Kind::Download => "download",
            Kind::Wait => "wait for",
            Kind::Staging => "stage",
            Kind::Pinning => "pin",
        };
        let at = self.at.as_ref().map(|at| format!(" at {at}")).unwrap_or_default();
        format!("{verb} {}{at}", self.name)
    }
}
