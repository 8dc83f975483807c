//! The things to fix in a run, ranked by the time that they took in all its processes.
//!
//! That time bounds what a fix saves. A copy counts as made *again* as far as earlier copies of the
//! same name, in the same direction and process, covered its host addresses.

use crate::remedies;
use crate::run::{Process, Run};
use crate::units::{bytes, count, time};
use berth_abi::PIN_BYTES;
use berth_abi::record::{Event, Kind, Subject};
use rangemap::RangeSet;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Fewer repeated copies than this, of fewer bytes, are no finding.
const REPEATS: usize = 8;
const REPEATED_BYTES: usize = 64 << 10;
/// So many short launches or small copies from one line are a finding.
const MANY: usize = 100;
const SHORT_NANOSECONDS: u64 = 20_000;
const SMALL_BYTES: usize = 16 << 10;
/// A launch of one block that takes this long leaves the rest of a GPU idle for too long.
const LONG_NANOSECONDS: u64 = 1_000_000;
const UNKNOWN_LINE: &str = "an unknown line";

pub struct Finding {
    /// `file:line`, or `function:line`.
    pub place: String,
    pub title: String,
    pub evidence: String,
    pub remedy: &'static str,
    /// What the host ran is not timed.
    nanoseconds: Option<u64>,
    /// Those of its events.
    pub subjects: BTreeSet<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault<'a> {
    /// With its cause.
    ForcedBack(&'a str),
    DownloadedAgain,
    UploadedAgain,
    Staged,
    SmallCopies,
    ShortLaunches,
    OneBlock,
}

#[derive(Default)]
struct Tally<'a> {
    events: usize,
    bytes: usize,
    nanoseconds: u64,
    /// The host's part in staged copies, which overlaps the device's.
    staging_nanoseconds: u64,
    names: BTreeSet<&'a str>,
    subjects: BTreeSet<usize>,
}

/// By fault and place.
type Tallies<'a> = BTreeMap<(Fault<'a>, &'a str), Tally<'a>>;

pub fn of(run: &Run) -> Vec<Finding> {
    let mut tallies = Tallies::new();
    run.processes.iter().for_each(|process| tally(process, &run.subjects, &mut tallies));
    let timed = tallies.into_iter().filter_map(|((fault, place), one)| one.finding(fault, place));
    let mut findings: Vec<_> = timed.chain(fallbacks(run)).chain(left_on_host(run)).collect();
    findings.sort_by_key(|one| Reverse(one.nanoseconds));
    findings
}

impl Finding {
    pub fn cost(&self) -> String {
        self.nanoseconds.map_or("not timed".into(), time)
    }
}

fn tally<'a>(process: &Process, subjects: &'a [Subject], tallies: &mut Tallies<'a>) {
    let mut copied: HashMap<(Kind, &str), RangeSet<usize>> = HashMap::new();
    for event in &process.events {
        let (subject, took) = (&subjects[event.subject], event.end - event.start);
        let at = subject.at.as_deref();
        let place = at.unwrap_or(UNKNOWN_LINE);
        let mut add = |fault, place, bytes| {
            tallies.entry((fault, place)).or_default().add(event, subject, bytes);
        };
        match subject.kind {
            Kind::Upload | Kind::Download if event.bytes > 0 => {
                let earlier = copied.entry((subject.kind, &subject.name)).or_default();
                let span = event.address..event.address.saturating_add(event.bytes);
                let again = event.bytes - earlier.gaps(&span).map(|gap| gap.len()).sum::<usize>();
                earlier.insert(span);
                match (subject.kind, subject.cause.as_deref()) {
                    _ if again == 0 && event.bytes < SMALL_BYTES => {
                        add(Fault::SmallCopies, place, event.bytes)
                    }
                    _ if again == 0 => {}
                    (Kind::Upload, _) => add(Fault::UploadedAgain, place, again),
                    (_, None) => add(Fault::DownloadedAgain, place, again),
                    (_, Some(line)) if is_line(line) => add(Fault::ForcedBack(line), line, again),
                    (_, Some(cause)) => add(Fault::ForcedBack(cause), place, again),
                }
                if subject.is_staged && event.bytes >= PIN_BYTES as usize {
                    add(Fault::Staged, place, event.bytes);
                }
            }
            Kind::Staging if event.bytes >= PIN_BYTES as usize => {
                add(Fault::Staged, place, event.bytes)
            }
            Kind::Kernel if took < SHORT_NANOSECONDS => {
                add(Fault::ShortLaunches, at.unwrap_or(&subject.name), 0)
            }
            Kind::Kernel if took >= LONG_NANOSECONDS && is_one_block(process, event, subject) => {
                add(Fault::OneBlock, at.unwrap_or(&subject.name), 0)
            }
            _ => {}
        }
    }
}

fn is_line(cause: &str) -> bool {
    cause.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok())
}

/// The CPU device has no grid.
fn is_one_block(process: &Process, event: &Event, subject: &Subject) -> bool {
    process.tracks[event.track].device.as_ref().is_some_and(|device| device.model.is_some())
        && subject.launch.as_ref().is_some_and(|launch| launch.grid == [1; 3])
}

impl<'a> Tally<'a> {
    /// A copy's time counts by the share of its bytes that are at fault.
    fn add(&mut self, event: &Event, subject: &'a Subject, bytes: usize) {
        let took = event.end - event.start;
        self.subjects.insert(event.subject);
        if subject.kind == Kind::Staging {
            self.staging_nanoseconds += took;
            return;
        }
        let share = if event.bytes > 0 { bytes as f64 / event.bytes as f64 } else { 1.0 };
        self.nanoseconds += (took as f64 * share) as u64;
        self.events += 1;
        self.bytes += bytes;
        self.names.insert(&subject.name);
    }

    fn names(&self) -> String {
        const NAMED: usize = 3;
        let first: Vec<_> = self.names.iter().take(NAMED).map(|name| format!("'{name}'")).collect();
        match self.names.len() - first.len() {
            0 => first.join(", "),
            more => format!("{} and {more} more", first.join(", ")),
        }
    }

    fn finding(self, fault: Fault, place: &str) -> Option<Finding> {
        let (names, events, size) = (self.names(), count(self.events), bytes(self.bytes));
        let copies = if self.events == 1 { "1 copy".into() } else { format!("{events} copies") };
        let is_repeated = self.events >= REPEATS || self.bytes >= REPEATED_BYTES;
        let again = format!("{size} in {copies} had been copied that way before.");
        let each = time(self.nanoseconds / self.events.max(1) as u64);
        let (matters, title, evidence, remedy) = match fault {
            Fault::ForcedBack(line) if line == place => (
                is_repeated,
                format!("this line brings {names} back to the host again"),
                again,
                remedies::HOST_LINE,
            ),
            Fault::ForcedBack(cause) => (
                is_repeated,
                format!("{names} goes back to the host again, for {cause}"),
                again,
                remedies::for_cause(cause),
            ),
            Fault::DownloadedAgain => {
                (is_repeated, format!("{names} is downloaded again"), again, remedies::AT_ONCE)
            }
            Fault::UploadedAgain => {
                (is_repeated, format!("{names} is uploaded again"), again, remedies::UPLOADED_AGAIN)
            }
            Fault::Staged => (
                self.events > 0,
                format!("{names} is staged, since it is not pinned"),
                format!("{size} in {copies} went through a buffer."),
                remedies::STAGED,
            ),
            Fault::SmallCopies => (
                self.events >= MANY,
                format!("{names} moves in many small copies"),
                format!(
                    "{copies} had {} each, on average.",
                    bytes(self.bytes / self.events.max(1))
                ),
                remedies::SMALL_COPIES,
            ),
            Fault::ShortLaunches => (
                self.events >= MANY,
                format!("kernel {names} has many short launches"),
                format!("{events} launches took {each} each, on average."),
                remedies::SHORT_LAUNCHES,
            ),
            Fault::OneBlock => (
                true,
                format!("kernel {names} runs as one block"),
                format!("It uses one multiprocessor, for {each} a launch."),
                remedies::ONE_BLOCK,
            ),
        };
        let nanoseconds = Some(self.nanoseconds.max(self.staging_nanoseconds));
        let (place, subjects) = (place.to_owned(), self.subjects);
        matters.then_some(Finding { place, title, evidence, remedy, nanoseconds, subjects })
    }
}

/// Each costs its share of the kernel's time.
fn fallbacks(run: &Run) -> impl Iterator<Item = Finding> {
    let mut kernels: BTreeMap<&str, Tally> = BTreeMap::new();
    for (event, subject) in run.events().filter(|(_, subject)| subject.kind == Kind::Kernel) {
        kernels.entry(&subject.name).or_default().add(event, subject, 0);
    }
    let (mut launches, mut reasons) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
    for (name, kernel) in run.processes.iter().flat_map(|one| &one.state.report.kernels) {
        *launches.entry(name).or_default() += kernel.launches;
        for (reason, times) in &kernel.fallbacks {
            *reasons.entry((name, reason)).or_default() += times;
        }
    }
    reasons.into_iter().filter_map(move |((name, reason), times)| {
        let (timed, all) = (kernels.get(name.as_str()), launches[name]);
        let subjects = timed.map(|one| one.subjects.clone()).unwrap_or_default();
        let at = subjects.first().and_then(|&first| run.subjects[first].at.as_ref());
        Some(Finding {
            place: at.unwrap_or(name).clone(),
            title: format!("kernel '{name}' misses its best variant, because {reason}"),
            evidence: format!("{} of its {} launches fell back.", count(times), count(all)),
            remedy: remedies::for_fallback(reason)?,
            nanoseconds: timed
                .map(|one| (one.nanoseconds as f64 * times as f64 / all as f64) as u64),
            subjects,
        })
    })
}

fn left_on_host(run: &Run) -> impl Iterator<Item = Finding> {
    let mut reasons = BTreeMap::<_, usize>::new();
    for (name, region) in run.processes.iter().flat_map(|one| &one.state.report.regions) {
        for (reason, times) in &region.on_host {
            *reasons.entry((name, reason)).or_default() += times;
        }
    }
    reasons.into_iter().filter_map(|((name, reason), times)| {
        Some(Finding {
            place: name.clone(),
            title: format!("this parallel region stays on the host, because {reason}"),
            evidence: format!("Runs on the host: {}.", count(times)),
            remedy: remedies::for_region(reason)?,
            nanoseconds: None,
            subjects: BTreeSet::new(),
        })
    })
}

#[cfg(test)]
mod tests;
