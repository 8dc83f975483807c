//! Stands in front of a stream's queue in a watched run, so that any other run pays nothing for it.
//!
//! The queue sees only pieces: a copy may be cut into many, and many may go as one batch. So the stream
//! says first which copy the next pieces belong to.

use crate::timeline::{self, Key, NOTICEABLE, TrackId, Work};
use crate::{PINNED, Row};
use anyhow::Result;
use berth_abi::record::{Kind, Launch, Subject};
use berth_backend::{
    Backend, Direction, Event, Function, Grid, Moment, Piece, Queue, deliver, nvtx,
};
use berth_sys::address::{DeviceAddress, HostRange};
use berth_sys::lock::{Mutex, rank};
use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub const OTHER_COPY: &str = "a copy within the device, or of Berth's own data";

/// The copies whose last piece is not yet in the queue, in order.
#[derive(Clone, Default)]
pub struct Copies(Arc<Mutex<VecDeque<Expected>, rank::ExpectedCopies>>);

struct Expected {
    work: Work,
    on_device: Range<usize>,
    bytes_left: usize,
}

struct Watched {
    queue: Box<dyn Queue>,
    track: TrackId,
    copies: Copies,
    /// The latest work, which a wait is named after, if it went through here.
    latest: Cell<Option<Subject>>,
}

pub fn watch(queue: Box<dyn Queue>, backend: &dyn Backend) -> (Box<dyn Queue>, Option<Copies>) {
    static STREAMS: AtomicUsize = AtomicUsize::new(0);
    if !timeline::is_watched() {
        return (queue, None);
    }
    // A CUDA kernel that is launched in the stream finds the track by the handle.
    let key = match queue.handle() {
        0 => Key::Numbered(STREAMS.fetch_add(1, Relaxed)),
        handle => Key::Stream(handle, None),
    };
    let (track, copies) = (TrackId::of("lane", backend, key), Copies::default());
    (
        Box::new(Watched { queue, track, copies: copies.clone(), latest: Cell::default() }),
        Some(copies),
    )
}

pub fn kernel(name: &str, launch: Launch) -> Work {
    let subject = Subject::new(Kind::Kernel, name, timeline::line());
    Work { subject: Subject { launch: Some(launch), ..subject }, ..Work::default() }
}

impl Copies {
    /// The next pieces for `on_device` bytes from `device` make this copy.
    pub fn expect(&self, work: Work, device: DeviceAddress, on_device: usize) {
        let expected =
            Expected { work, on_device: device.0..device.0 + on_device, bytes_left: on_device };
        if on_device > 0 {
            self.0.lock().push_back(expected);
        }
    }
}

impl Row {
    pub fn work(self, direction: Direction, host: HostRange, is_staged: bool) -> Work {
        let subject = Subject { is_staged, ..self.subject(direction) };
        Work { subject, bytes: host.bytes, address: host.start.0, begun: None }
    }

    pub fn staging<T>(self, bytes: usize, stage: impl FnOnce() -> T) -> T {
        let subject = Subject { kind: Kind::Staging, ..self.subject(Direction::ToDevice) };
        timeline::on_host(subject, bytes, NOTICEABLE, stage)
    }

    /// `prepare` is an event if it pins something.
    pub fn pinning(self, host: HostRange, prepare: impl FnOnce() -> bool) -> bool {
        let (start, before) = (Instant::now(), PINNED.now());
        let is_direct = prepare();
        if PINNED.now() > before {
            let subject = Subject { kind: Kind::Pinning, ..self.subject(Direction::ToDevice) };
            timeline::add_on_host(subject, host.bytes, [start, Instant::now()]);
        }
        is_direct
    }
}

impl Queue for Watched {
    fn copy_many(&mut self, pieces: &[Piece]) -> Result<()> {
        let (mut expected, mut works) = (self.copies.0.lock(), Vec::new());
        let mut own =
            Work { subject: Subject::new(Kind::OtherCopy, OTHER_COPY, None), ..Work::default() };
        let mut is_unfinished = false;
        for piece in pieces {
            let holds = |one: &&mut Expected| {
                one.on_device.contains(&piece.to) || one.on_device.contains(&piece.from)
            };
            let Some(copy) = expected.front_mut().filter(holds) else {
                own.bytes += piece.bytes;
                continue;
            };
            copy.bytes_left = copy.bytes_left.saturating_sub(piece.bytes);
            is_unfinished = copy.bytes_left > 0;
            if !is_unfinished {
                works.extend(expected.pop_front().map(|copy| copy.work));
            }
        }
        let unfinished = expected.front_mut().filter(|_| is_unfinished).map(|copy| &mut copy.work);
        let latest = unfinished.as_deref().or(works.last()).map(|work| work.subject.clone());
        let title = || latest.as_ref().map(Subject::title).unwrap_or_default();
        self.latest.set(latest.clone());
        works.extend((own.bytes > 0).then_some(own));
        if let Some(work) = unfinished.filter(|work| work.begun.is_none()) {
            work.begun = self.track.stamp(&mut *self.queue);
        }
        if works.is_empty() {
            return nvtx::range(title, || self.queue.copy_many(pieces));
        }
        self.track.time(&mut *self.queue, works, |queue| queue.copy_many(pieces), Result::is_ok)
    }

    fn launch(&mut self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<()> {
        let (name, variant) = function.names();
        let [blocks, block] = grid.dimensions();
        let work = kernel(name, Launch { variant: variant.into(), grid: blocks, block });
        self.latest.set(Some(work.subject.clone()));
        let launch = |queue: &mut dyn Queue| queue.launch(function, grid, arguments);
        self.track.time(&mut *self.queue, vec![work], launch, Result::is_ok)
    }

    fn mark(&mut self) -> Result<Event> {
        self.queue.mark()
    }

    fn follow(&mut self, event: &Event) -> Result<()> {
        self.latest.take();
        self.queue.follow(event)
    }

    fn stamp(&mut self, at_exit: extern "C" fn()) -> Option<Arc<dyn Moment>> {
        self.queue.stamp(at_exit)
    }

    fn wait(&mut self) -> Result<()> {
        let subject = match self.latest.get_mut() {
            Some(work) => {
                Subject::new(Kind::Wait, &work.name, timeline::line().or(work.cause.clone()))
            }
            None => Subject::new(Kind::Wait, "the device", timeline::line()),
        };
        let waited = timeline::on_host(subject, 0, Duration::ZERO, || self.queue.wait());
        waited.inspect_err(|_| timeline::save(false))
    }

    fn finish(&mut self, arriving: &[(HostRange, HostRange)]) -> Result<()> {
        self.wait()?;
        let bytes = arriving.iter().map(|(staged, _)| staged.bytes).sum();
        if bytes > 0 {
            let download = self.latest.take().filter(|work| work.kind == Kind::Download);
            let subject = Subject {
                kind: Kind::Staging,
                ..download.unwrap_or_else(|| Row::default().subject(Direction::ToHost))
            };
            timeline::on_host(subject, bytes, NOTICEABLE, || deliver(arriving));
        }
        Ok(())
    }

    /// A CUDA kernel is launched by it.
    fn handle(&self) -> usize {
        self.latest.take();
        self.queue.handle()
    }
}
