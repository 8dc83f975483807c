//! Times what the devices and the host do, for `berth profile`, and names it for an NVTX tool.
//!
//! A device's work lies between two [`Moment`]s in its queue. They are read only once they have
//! passed, so nothing here makes the host or a queue wait. Unless [`is_watched`], nothing
//! here does anything.

pub use crate::source_line::{AtLine, at_line, is_watched, line};

use crate::record::Record;
use crate::totals;
use berth_abi::record::{Device, Event, Kind, State, Subject, Track};
use berth_backend::{Backend, Moment, Queue, nvtx};
use berth_sys::lock::{Mutex, rank};
use berth_sys::{os, settings};
use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// A host that does not wait reads the moments that have passed after so many more.
const UNREAD: usize = 512;
/// How long the exit waits for work that the program left running.
const DRAIN_TIME: Duration = Duration::from_secs(2);
/// Shorter work on the host is no event, unless it is a wait for a queue.
pub const NOTICEABLE: Duration = Duration::from_micros(20);

static TIMELINE: LazyLock<Option<Mutex<Timeline, rank::Timeline>>> = LazyLock::new(|| {
    let record = Record::create(settings::get().profile_folder.as_ref()?);
    Some(Mutex::new(Timeline { record, tracks: Vec::new(), by_key: BTreeMap::new(), unread: 0 }))
});

static EVENTS: AtomicU64 = AtomicU64::new(0);
/// Those among them that came after the bound.
static DROPPED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_HELPER: Cell<bool> = const { Cell::new(false) };
}

struct Timeline {
    record: Record,
    tracks: Vec<TrackState>,
    by_key: BTreeMap<(Option<usize>, Key), usize>,
    unread: usize,
}

struct TrackState {
    /// What it is called, before its number.
    noun: &'static str,
    device: Option<usize>,
    pending: VecDeque<Pending>,
    latest: Option<Instant>,
}

/// What tells a track from the others of its device, or of the host.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// The driver's handle, and the thread if the handle stands for each thread's own stream.
    Stream(usize, Option<usize>),
    /// A stream of the CPU device, which has no handle.
    Numbered(usize),
    Thread(usize),
}

/// A track of a device. There is none unless the run is profiled.
#[derive(Clone, Copy)]
pub struct TrackId(Option<usize>);

/// A kernel or a copy.
#[derive(Default)]
pub struct Work {
    pub subject: Subject,
    pub bytes: usize,
    pub address: usize,
    /// Of a copy whose first pieces were queued earlier.
    pub begun: Option<Arc<dyn Moment>>,
}

/// Work that was queued in one call.
struct Pending {
    works: Vec<Work>,
    moments: [Arc<dyn Moment>; 2],
}

/// For a new thread that does a part of another's work, and so gets no track.
pub fn as_helper<T>(work: impl FnOnce() -> T) -> T {
    IS_HELPER.set(true);
    work()
}

fn with_timeline<T>(visit: impl FnOnce(&mut Timeline) -> T) -> Option<T> {
    TIMELINE.as_ref().map(|timeline| os::keeping_errno(|| visit(&mut timeline.lock())))
}

/// Counts events, and tells whether they are recorded.
fn admit(count: usize) -> bool {
    let most = u64::from(settings::get().profile_events);
    let has_room = TIMELINE.is_some() && EVENTS.fetch_add(count as u64, Relaxed) < most;
    DROPPED.fetch_add(if has_room { 0 } else { count as u64 }, Relaxed);
    has_room
}

/// Does work on the host, which is an event if it takes at least so long.
pub fn on_host<T>(subject: Subject, bytes: usize, least: Duration, work: impl FnOnce() -> T) -> T {
    LazyLock::force(&TIMELINE);
    let start = Instant::now();
    let result = nvtx::range(|| subject.title(), work);
    let (end, is_wait) = (Instant::now(), subject.kind == Kind::Wait);
    if end - start >= least {
        add_on_host(subject, bytes, [start, end]);
    }
    if is_wait {
        with_timeline(Timeline::catch_up);
    }
    result
}

pub fn add_on_host(subject: Subject, bytes: usize, times: [Instant; 2]) {
    if !IS_HELPER.get() && admit(1) {
        with_timeline(|timeline| {
            let track = timeline.track("thread", None, Key::Thread(os::thread_identity()));
            timeline.record.add_event(subject, times, Event { track, bytes, ..Event::default() });
        });
    }
}

impl TrackId {
    /// `noun` names a new track.
    pub fn of(noun: &'static str, backend: &dyn Backend, key: Key) -> TrackId {
        TrackId(with_timeline(|timeline| timeline.track(noun, Some(backend), key)))
    }

    /// For [`Work::begun`].
    pub fn stamp(self, queue: &mut dyn Queue) -> Option<Arc<dyn Moment>> {
        admit(0).then(|| queue.stamp(drain_at_exit))?
    }

    /// Has `issue` put the works in the queue. They are events if `is_issued` says so of its result.
    pub fn time<T>(
        self,
        queue: &mut dyn Queue,
        works: Vec<Work>,
        issue: impl FnOnce(&mut dyn Queue) -> T,
        is_issued: impl FnOnce(&T) -> bool,
    ) -> T {
        let start = admit(works.len()).then(|| queue.stamp(drain_at_exit)).flatten();
        let result = nvtx::range(|| title_of(&works), || issue(queue));
        if let Some((track, start)) = self.0.zip(start).filter(|_| is_issued(&result))
            && let Some(end) = queue.stamp(drain_at_exit)
        {
            with_timeline(|timeline| {
                timeline.tracks[track].pending.push_back(Pending { works, moments: [start, end] });
                timeline.unread += 1;
                if timeline.unread >= UNREAD {
                    timeline.catch_up();
                }
            });
        }
        result
    }
}

/// A large batch is named by its first few.
fn title_of(works: &[Work]) -> String {
    const NAMED: usize = 4;
    let mut titles: Vec<_> = works.iter().take(NAMED).map(|one| one.subject.title()).collect();
    titles.extend((works.len() > NAMED).then(|| format!("{} more", works.len() - NAMED)));
    titles.join(", ")
}

/// Records the work that is still running, before its device goes away.
pub fn drain() {
    let started = Instant::now();
    let is_running = |timeline: &mut Timeline| {
        timeline.record.is_own() && {
            timeline.read_moments();
            let mut first = timeline.tracks.iter().filter_map(|track| track.pending.front());
            first.any(|pending| pending.moments[1].comes_unasked())
        }
    };
    while with_timeline(is_running) == Some(true) && started.elapsed() < DRAIN_TIME {
        std::thread::sleep(Duration::from_millis(1));
    }
}

extern "C" fn drain_at_exit() {
    drain();
}

/// Saves all that is known, after a failure or at the exit.
pub fn save(is_last: bool) {
    with_timeline(|timeline| timeline.record.save(Some(State { is_last, ..state() })));
}

fn state() -> State {
    State { report: totals::so_far(), dropped: DROPPED.load(Relaxed), is_last: false }
}

impl Timeline {
    fn track(&mut self, noun: &'static str, backend: Option<&dyn Backend>, key: Key) -> usize {
        let device = backend.map(|backend| backend.number());
        *self.by_key.entry((device, key)).or_insert_with(|| {
            let alike = self.tracks.iter().filter(|one| (one.noun, one.device) == (noun, device));
            self.record.add_track(Track {
                name: format!("{noun} {}", alike.count()),
                device: backend.map(|backend| Device {
                    number: backend.number(),
                    model: backend.model().map(|model| model.name.clone()),
                }),
            });
            self.tracks.push(TrackState { noun, device, pending: VecDeque::new(), latest: None });
            self.tracks.len() - 1
        })
    }

    fn catch_up(&mut self) {
        self.read_moments();
        self.record.save_if_due(state);
    }

    fn read_moments(&mut self) {
        self.unread = 0;
        for (number, track) in self.tracks.iter_mut().enumerate() {
            while track.pending.front().is_some_and(|first| !first.moments[1].is_coming()) {
                let Some(Pending { works, moments }) = track.pending.pop_front() else { break };
                // Work that failed has no time.
                let [Some(first), Some(last)] = moments.map(|one| one.time()) else { continue };
                let batch = works.len();
                let share = |index| first + (last - first).mul_f64(index as f64 / batch as f64);
                for (index, Work { subject, bytes, address, begun }) in (0..).zip(works) {
                    let start = begun.and_then(|begun| begun.time()).unwrap_or(share(index));
                    // Moments that are measured from different anchors may be a little out of order.
                    let start = start.max(track.latest.unwrap_or(start));
                    let end = *track.latest.insert(share(index + 1).max(start));
                    let event = Event { track: number, bytes, address, batch, ..Event::default() };
                    self.record.add_event(subject, [start, end], event);
                }
            }
        }
    }
}
