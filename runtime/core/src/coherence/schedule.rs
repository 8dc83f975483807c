//! Spreads deferred copies and kernels over a device's streams, and orders those that conflict.
//!
//! Each piece of work gets a sequence number, and names the memory that it uses. Host and device
//! addresses are told apart by their values alone, since both kinds of device share the process's addresses.

use super::last_uses::{LastUses, SequenceNumber};
use crate::blame;
use crate::uses::Use;
use anyhow::{Context, Error, Result};
use berth_abi::Optimisation;
use berth_backend::{Direction, Event};
use berth_memory::Block;
use berth_memory::copy::{BorrowedStream, Streams, runs};
use berth_memory::transfer::Transfer;
use berth_sys::checked::filter;
use berth_sys::settings;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The first streams are for kernels, and for the small copies that go with them.
const KERNEL_STREAMS: usize = 4;
const UPLOADS: usize = KERNEL_STREAMS;
const DOWNLOADS: usize = KERNEL_STREAMS + 1;
const STREAMS: usize = KERNEL_STREAMS + 2;
/// A smaller copy is done sooner than an event passes between two streams.
pub const LARGE_BYTES: usize = 256 << 10;
/// The host runs no further ahead than this, which bounds what the schedule holds.
const MOST_UNFINISHED: u64 = 2048;
const WORK_OF_CONSTRUCT: u64 = 4;

pub struct Schedule {
    tracks: Vec<Track>,
    /// Of the latest work.
    number: SequenceNumber,
    /// The sequence number at which all streams were last idle.
    idle_at: SequenceNumber,
    /// The blocks of unfinished work, by their addresses.
    held: BTreeMap<usize, Arc<Block>>,
    /// The kernels that may be unfinished.
    kernels: BTreeSet<String>,
}

/// A stream, and its unfinished work.
struct Track {
    stream: BorrowedStream<'static>,
    reads: LastUses,
    writes: LastUses,
    /// 0 when it is idle.
    last: SequenceNumber,
    events: BTreeMap<SequenceNumber, Event>,
    /// For each stream, the sequence number up to which this one waits for it.
    follows: [SequenceNumber; STREAMS],
}

impl Track {
    /// The latest of its work that must come before work with these uses.
    fn conflict(&self, uses: &[Use]) -> SequenceNumber {
        if self.last == 0 {
            return 0;
        }
        let conflict = |Use { span, writes }: &Use| {
            if *span == Use::EVERYTHING.span {
                return self.last;
            }
            self.writes.latest(span).max(if *writes { self.reads.latest(span) } else { 0 })
        };
        uses.iter().map(conflict).max().unwrap_or(0)
    }

    fn mark(&mut self) -> Result<()> {
        let event = self.stream.busy_queue()?.mark()?;
        self.events.insert(self.last, event);
        Ok(())
    }

    /// One that comes no sooner than the work with this sequence number, with its own number.
    fn event_after(&mut self, needed: SequenceNumber) -> Result<(SequenceNumber, &Event)> {
        if self.events.range(needed..).next().is_none() {
            self.mark()?;
        }
        self.events
            .range(needed..)
            .next()
            .map(|(&number, event)| (number, event))
            .context("just marked")
    }

    fn become_idle(&mut self) {
        self.last = 0;
        self.reads.clear();
        self.writes.clear();
        self.events.clear();
    }
}

impl Schedule {
    pub fn new(streams: &'static Streams) -> Result<Schedule> {
        let track = |_| {
            Ok(Track {
                stream: streams.borrow()?,
                reads: LastUses::default(),
                writes: LastUses::default(),
                last: 0,
                events: BTreeMap::new(),
                follows: [0; STREAMS],
            })
        };
        let tracks = (0..STREAMS).map(track).collect::<Result<_>>()?;
        Ok(Schedule {
            tracks,
            number: 0,
            idle_at: 0,
            held: BTreeMap::new(),
            kernels: BTreeSet::new(),
        })
    }

    pub fn is_idle(&self) -> bool {
        self.idle_at == self.number
    }

    /// The stream of the latest kernel that work with these uses must follow, unless other work is queued
    /// behind that; or else the least busy.
    pub fn stream_for(&self, uses: &[Use]) -> usize {
        let streams = || self.tracks[..KERNEL_STREAMS].iter().zip(0..);
        let latest = streams().map(|(track, stream)| (track.conflict(uses), stream)).max();
        let least_busy = || streams().map(|(track, stream)| (track.last, stream)).min();
        let is_last =
            |&(number, stream): &(_, usize)| number > 0 && number == self.tracks[stream].last;
        latest.filter(is_last).or_else(least_busy).map_or(0, |(_, stream)| stream)
    }

    /// The sequence number of the stream's latest work, or 0 if it is idle.
    pub fn latest_in(&self, stream: usize) -> SequenceNumber {
        self.tracks[stream].last
    }

    pub fn stream(&mut self, stream: usize) -> &mut BorrowedStream<'static> {
        &mut self.tracks[stream].stream
    }

    /// Has `work` fill a stream, after all earlier work that it conflicts with.
    pub fn run<'b>(
        &mut self,
        stream: usize,
        uses: &[Use],
        blocks: impl IntoIterator<Item = &'b Arc<Block>>,
        work: impl FnOnce(&mut BorrowedStream) -> Result<()>,
    ) -> Result<()> {
        self.follow(stream, uses)
            .and_then(|()| work(self.stream(stream)))
            .map_err(|error| self.blame(error))?;
        self.issue(stream, uses, blocks)
    }

    /// To be called before [`Schedule::run`] launches it, so that a failure can name it.
    pub fn note_kernel(&mut self, name: &str) {
        if !self.kernels.contains(name) {
            self.kernels.insert(name.to_owned());
        }
    }

    /// Lets later work wait for what is now in the stream, and not for all that comes to be in it.
    pub fn landmark(&mut self, stream: usize) -> Result<()> {
        if self.tracks[stream].last > 0 { self.tracks[stream].mark() } else { Ok(()) }
    }

    /// Makes transfers of different bytes. Small ones go together, in the stream `near` if there is
    /// one. Downloads have arrived when it returns.
    pub fn copy(&mut self, transfers: Vec<Transfer>, near: Option<usize>) -> Result<()> {
        let Some(direction) = transfers.first().map(|one| one.direction) else { return Ok(()) };
        let (mut small, mut large) = (Vec::new(), Vec::new());
        for one in transfers {
            match one.block.on_host(one.device) {
                Some(_) => {
                    one.count();
                    self.wait_for(&Use::of(&one))?;
                    one.make_on_host();
                }
                None if one.host.bytes < LARGE_BYTES => small.push(one),
                None => large.push(one),
            }
        }
        small.sort_by_key(|one| one.block.packing().map(|_| one.device));
        large.iter().for_each(Transfer::count);
        runs(&small).for_each(|run| {
            run[0].row.moved(direction, run.iter().map(|one| one.host.bytes).sum())
        });
        let uses: Vec<_> = small.iter().flat_map(Use::of).collect();
        if direction == Direction::ToDevice {
            large.chunks(1).try_for_each(|one| self.copy_in(UPLOADS, one))?;
            return self.copy_in(near.unwrap_or_else(|| self.stream_for(&uses)), &small);
        }
        let mut parts: Vec<_> = large.iter().flat_map(|one| self.cut_by_writer(one)).collect();
        parts.sort_by_key(|&(number, _)| number);
        parts.into_iter().try_for_each(|(_, part)| self.copy_in(DOWNLOADS, &[part]))?;
        // A stream that has nothing after the kernel which is waited for saves an event.
        let stream = Some(self.stream_for(&uses))
            .filter(|&stream| self.tracks[stream].conflict(&uses) == self.tracks[stream].last);
        let stream = stream.filter(|_| !small.is_empty()).unwrap_or(DOWNLOADS);
        self.copy_in(stream, &small)?;
        self.finish(stream)?;
        self.finish(DOWNLOADS)
    }

    /// Waits for the work that conflicts with these uses by the host.
    pub fn wait_for(&mut self, uses: &[Use]) -> Result<()> {
        (0..STREAMS).try_for_each(|stream| {
            if self.tracks[stream].conflict(uses) > 0 { self.finish(stream) } else { Ok(()) }
        })
    }

    /// What [`Schedule::wait_for`] would wait for.
    pub fn events_for(&mut self, uses: &[Use]) -> Result<Vec<Event>> {
        let needed = self.tracks.iter_mut().map(|track| (track.conflict(uses), track));
        let busy = needed.filter(|&(number, _)| number > 0);
        let events: Result<_> =
            busy.map(|(number, track)| Ok(track.event_after(number)?.1.clone())).collect();
        events.map_err(|error| self.blame(error))
    }

    /// The next construct may have to wait for all that is queued.
    pub fn is_nearly_full(&self) -> bool {
        self.number - self.idle_at >= MOST_UNFINISHED - WORK_OF_CONSTRUCT
    }

    pub fn wait(&mut self) -> Result<()> {
        (0..STREAMS).try_for_each(|stream| self.finish(stream))
    }

    /// Before a block of `bytes` is made, waits if that frees twice as much, so that a loop which
    /// drops a block each time round takes a few by turns.
    pub fn reclaim(&mut self, bytes: usize) -> Result<()> {
        let dead = || self.held.values().filter(|block| Arc::strong_count(block) == 1);
        if bytes >= LARGE_BYTES && dead().map(|block| block.range.bytes).sum::<usize>() / 2 >= bytes
        {
            self.wait()?;
        }
        Ok(())
    }

    /// Cuts a download where different kernels write it, and gives the sequence number that each part awaits.
    fn cut_by_writer(&mut self, download: &Transfer) -> Vec<(SequenceNumber, Transfer)> {
        let [Use { span, .. }, _] = Use::of(download);
        let mut writes: Vec<_> = self
            .tracks
            .iter_mut()
            .flat_map(|track| track.writes.by_byte().overlapping(&span))
            .collect();
        writes.sort_by_key(|(written, _)| written.end);
        let (mut parts, mut start, mut latest) = (Vec::new(), span.start, 0);
        for (written, &number) in writes {
            latest = latest.max(number);
            if written.end >= start + LARGE_BYTES && written.end + LARGE_BYTES <= span.end {
                parts.push((latest, download.part(start - span.start, written.end - start)));
                (start, latest) = (written.end, 0);
            }
        }
        parts.push((latest, download.part(start - span.start, span.end - start)));
        parts
    }

    fn copy_in(&mut self, stream: usize, transfers: &[Transfer]) -> Result<()> {
        if transfers.is_empty() {
            return Ok(());
        }
        self.follow(stream, &transfers.iter().flat_map(Use::of).collect::<Vec<_>>())
            .map_err(|error| self.blame(error))?;
        let mut uses = Vec::new();
        let (alone, together): (Vec<_>, Vec<_>) = runs(transfers).partition(|run| run.len() == 1);
        for one in alone.into_iter().flatten() {
            let copied =
                self.stream(stream).copy_of(|| one.row, one.direction, one.host, one.device);
            let is_direct = copied.map_err(|error| self.blame(error))?;
            uses.extend(Use::of(one).into_iter().take(1 + usize::from(is_direct)));
            if is_direct {
                filter::add(one.host);
            }
        }
        self.stream(stream).copy_runs(&together).map_err(|error| self.blame(error))?;
        for run in together {
            let [[first, _], [last, _]] = [&run[0], &run[run.len() - 1]].map(Use::of);
            uses.push(Use { span: first.span.start..last.span.end, ..first });
        }
        let uploads = transfers.iter().filter(|one| one.direction == Direction::ToDevice);
        uploads.for_each(|one| one.block.mark_changed());
        self.issue(stream, &uses, transfers.iter().map(|one| &one.block))
    }

    fn follow(&mut self, stream: usize, uses: &[Use]) -> Result<()> {
        for other in (0..STREAMS).filter(|&other| other != stream) {
            let needed = self.tracks[other].conflict(uses);
            if needed > self.tracks[stream].follows[other] {
                let [track, leader] = self.tracks.get_disjoint_mut([stream, other])?;
                let (number, event) = leader.event_after(needed)?;
                track.stream.busy_queue()?.follow(event)?;
                track.follows[other] = number;
            }
        }
        Ok(())
    }

    fn issue<'b>(
        &mut self,
        stream: usize,
        uses: &[Use],
        blocks: impl IntoIterator<Item = &'b Arc<Block>>,
    ) -> Result<()> {
        self.number += 1;
        let track = &mut self.tracks[stream];
        track.last = self.number;
        for one in uses.iter().filter(|one| !one.span.is_empty()) {
            let last_uses = if one.writes { &mut track.writes } else { &mut track.reads };
            last_uses.insert(one.span.clone(), self.number);
        }
        for block in blocks {
            block.note_use();
            self.held.entry(Arc::as_ptr(block) as usize).or_insert_with(|| block.clone());
        }
        track.stream.flush().map_err(|error| self.blame(error))?;
        if self.number - self.idle_at >= MOST_UNFINISHED || !settings::is_on(Optimisation::Overlap)
        {
            self.wait()?;
        }
        Ok(())
    }

    fn finish(&mut self, stream: usize) -> Result<()> {
        if self.tracks[stream].last == 0 {
            return Ok(());
        }
        self.stream(stream).finish().map_err(|error| self.blame(error))?;
        let follows = self.tracks[stream].follows;
        for (other, track) in self.tracks.iter_mut().enumerate() {
            if other == stream || (1..=follows[other]).contains(&track.last) {
                track.become_idle();
            }
        }
        if self.tracks.iter().all(|track| track.last == 0) {
            self.idle_at = self.number;
            self.held.clear();
            self.kernels.clear();
        }
        Ok(())
    }

    /// A kernel's failure comes to light at some later call of the driver.
    fn blame(&self, error: Error) -> Error {
        let names: Vec<_> = self.kernels.iter().map(String::as_str).collect();
        let blamed = match names[..] {
            [] => return error,
            [name] => name.to_owned(),
            _ => format!("{} (BERTH_DISABLE=overlap tells which)", names.join(" or ")),
        };
        blame::naming_kernel(blame::failed(error), &blamed)
    }
}

impl Drop for Schedule {
    /// A stream that is known to be idle only through another goes back to the device as finished.
    fn drop(&mut self) {
        self.tracks.iter_mut().for_each(|track| _ = track.stream.finish());
    }
}
