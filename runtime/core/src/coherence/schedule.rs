//! Spreads deferred copies and kernels over a device's lanes, and orders those that conflict.
//!
//! Each piece of work gets a ticket, and names the memory that it uses. Host and device addresses
//! are told apart by their values alone, since both kinds of device share the process's addresses.

use super::tickets::{Ticket, Tickets};
use crate::blame;
use crate::uses::Use;
use anyhow::{Context, Error, Result};
use berth_backend::{Direction, Event};
use berth_memory::Block;
use berth_memory::copy::{BorrowedLane, Lanes, runs};
use berth_memory::transfer::Transfer;
use berth_summary::Optimisation;
use berth_sys::checked::filter;
use berth_sys::settings;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The first lanes are for kernels, and for the small copies that go with them.
const KERNEL_LANES: usize = 4;
const UPLOADS: usize = KERNEL_LANES;
const DOWNLOADS: usize = KERNEL_LANES + 1;
const LANES: usize = KERNEL_LANES + 2;
/// A smaller copy is done sooner than an event passes between two lanes.
pub const LARGE_BYTES: usize = 256 << 10;
/// The host runs no further ahead than this, which bounds what the schedule holds.
const MOST_TICKETS: u64 = 2048;
const TICKETS_OF_CONSTRUCT: u64 = 4;

pub struct Schedule {
    tracks: Vec<Track>,
    ticket: Ticket,
    /// The ticket at which all lanes were last idle.
    idle_at: Ticket,
    /// The blocks of unfinished work, by their addresses.
    held: BTreeMap<usize, Arc<Block>>,
    /// The kernels that may be unfinished.
    kernels: BTreeSet<String>,
}

/// A lane, and its unfinished work.
struct Track {
    lane: BorrowedLane<'static>,
    reads: Tickets,
    writes: Tickets,
    /// 0 when it is idle.
    last: Ticket,
    events: BTreeMap<Ticket, Event>,
    /// For each lane, the ticket up to which this one waits for it.
    follows: [Ticket; LANES],
}

impl Track {
    /// The latest of its work that must come before work with these uses.
    fn conflict(&self, uses: &[Use]) -> Ticket {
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
        let event = self.lane.busy_queue()?.mark()?;
        self.events.insert(self.last, event);
        Ok(())
    }

    /// One that comes no sooner than this ticket's work, with its own ticket.
    fn event_after(&mut self, needed: Ticket) -> Result<(Ticket, &Event)> {
        if self.events.range(needed..).next().is_none() {
            self.mark()?;
        }
        self.events
            .range(needed..)
            .next()
            .map(|(&ticket, event)| (ticket, event))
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
    pub fn new(lanes: &'static Lanes) -> Result<Schedule> {
        let track = |_| {
            Ok(Track {
                lane: lanes.borrow()?,
                reads: Tickets::default(),
                writes: Tickets::default(),
                last: 0,
                events: BTreeMap::new(),
                follows: [0; LANES],
            })
        };
        let tracks = (0..LANES).map(track).collect::<Result<_>>()?;
        Ok(Schedule {
            tracks,
            ticket: 0,
            idle_at: 0,
            held: BTreeMap::new(),
            kernels: BTreeSet::new(),
        })
    }

    pub fn is_idle(&self) -> bool {
        self.idle_at == self.ticket
    }

    /// The lane of the latest kernel that work with these uses must follow, unless other work is queued
    /// behind that; or else the least busy.
    pub fn lane_for(&self, uses: &[Use]) -> usize {
        let lanes = || self.tracks[..KERNEL_LANES].iter().zip(0..);
        let latest = lanes().map(|(track, lane)| (track.conflict(uses), lane)).max();
        let least_busy = || lanes().map(|(track, lane)| (track.last, lane)).min();
        let is_last = |&(ticket, lane): &(_, usize)| ticket > 0 && ticket == self.tracks[lane].last;
        latest.filter(is_last).or_else(least_busy).map_or(0, |(_, lane)| lane)
    }

    pub fn lane(&mut self, lane: usize) -> &mut BorrowedLane<'static> {
        &mut self.tracks[lane].lane
    }

    /// Has `work` fill a lane, after all earlier work that it conflicts with.
    pub fn run<'b>(
        &mut self,
        lane: usize,
        uses: &[Use],
        blocks: impl IntoIterator<Item = &'b Arc<Block>>,
        work: impl FnOnce(&mut BorrowedLane) -> Result<()>,
    ) -> Result<()> {
        self.follow(lane, uses)
            .and_then(|()| work(self.lane(lane)))
            .map_err(|error| self.blame(error))?;
        self.issue(lane, uses, blocks)
    }

    /// To be called before [`Schedule::run`] launches it, so that a failure can name it.
    pub fn note_kernel(&mut self, name: &str) {
        if !self.kernels.contains(name) {
            self.kernels.insert(name.to_owned());
        }
    }

    /// Lets later work wait for what is now in the lane, and not for all that comes to be in it.
    pub fn landmark(&mut self, lane: usize) -> Result<()> {
        if self.tracks[lane].last > 0 { self.tracks[lane].mark() } else { Ok(()) }
    }

    /// Makes transfers of different bytes. Small ones go together, in the lane `near` if there is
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
            return self.copy_in(near.unwrap_or_else(|| self.lane_for(&uses)), &small);
        }
        let mut parts: Vec<_> = large.iter().flat_map(|one| self.cut_by_writer(one)).collect();
        parts.sort_by_key(|&(ticket, _)| ticket);
        parts.into_iter().try_for_each(|(_, part)| self.copy_in(DOWNLOADS, &[part]))?;
        // A lane that has nothing after the kernel which is waited for saves an event.
        let lane = Some(self.lane_for(&uses))
            .filter(|&lane| self.tracks[lane].conflict(&uses) == self.tracks[lane].last);
        let lane = lane.filter(|_| !small.is_empty()).unwrap_or(DOWNLOADS);
        self.copy_in(lane, &small)?;
        self.finish(lane)?;
        self.finish(DOWNLOADS)
    }

    /// Waits for the work that conflicts with these uses by the host.
    pub fn wait_for(&mut self, uses: &[Use]) -> Result<()> {
        (0..LANES).try_for_each(|lane| {
            if self.tracks[lane].conflict(uses) > 0 { self.finish(lane) } else { Ok(()) }
        })
    }

    /// What [`Schedule::wait_for`] would wait for.
    pub fn events_for(&mut self, uses: &[Use]) -> Result<Vec<Event>> {
        let needed = self.tracks.iter_mut().map(|track| (track.conflict(uses), track));
        let busy = needed.filter(|&(ticket, _)| ticket > 0);
        let events: Result<_> =
            busy.map(|(ticket, track)| Ok(track.event_after(ticket)?.1.clone())).collect();
        events.map_err(|error| self.blame(error))
    }

    /// The next construct may have to wait for all that is queued.
    pub fn is_nearly_full(&self) -> bool {
        self.ticket - self.idle_at >= MOST_TICKETS - TICKETS_OF_CONSTRUCT
    }

    pub fn wait(&mut self) -> Result<()> {
        (0..LANES).try_for_each(|lane| self.finish(lane))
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

    /// Cuts a download where different kernels write it, and gives the ticket that each part awaits.
    fn cut_by_writer(&mut self, download: &Transfer) -> Vec<(Ticket, Transfer)> {
        let [Use { span, .. }, _] = Use::of(download);
        let mut writes: Vec<_> = self
            .tracks
            .iter_mut()
            .flat_map(|track| track.writes.by_byte().overlapping(&span))
            .collect();
        writes.sort_by_key(|(written, _)| written.end);
        let (mut parts, mut start, mut latest) = (Vec::new(), span.start, 0);
        for (written, &ticket) in writes {
            latest = latest.max(ticket);
            if written.end >= start + LARGE_BYTES && written.end + LARGE_BYTES <= span.end {
                parts.push((latest, download.part(start - span.start, written.end - start)));
                (start, latest) = (written.end, 0);
            }
        }
        parts.push((latest, download.part(start - span.start, span.end - start)));
        parts
    }

    fn copy_in(&mut self, lane: usize, transfers: &[Transfer]) -> Result<()> {
        if transfers.is_empty() {
            return Ok(());
        }
        self.follow(lane, &transfers.iter().flat_map(Use::of).collect::<Vec<_>>())
            .map_err(|error| self.blame(error))?;
        let mut uses = Vec::new();
        let (alone, together): (Vec<_>, Vec<_>) = runs(transfers).partition(|run| run.len() == 1);
        for one in alone.into_iter().flatten() {
            let copied = self.lane(lane).copy_of(|| one.row, one.direction, one.host, one.device);
            let is_direct = copied.map_err(|error| self.blame(error))?;
            uses.extend(Use::of(one).into_iter().take(1 + usize::from(is_direct)));
            if is_direct {
                filter::add(one.host);
            }
        }
        self.lane(lane).copy_runs(&together).map_err(|error| self.blame(error))?;
        for run in together {
            let [[first, _], [last, _]] = [&run[0], &run[run.len() - 1]].map(Use::of);
            uses.push(Use { span: first.span.start..last.span.end, ..first });
        }
        let uploads = transfers.iter().filter(|one| one.direction == Direction::ToDevice);
        uploads.for_each(|one| one.block.mark_changed());
        self.issue(lane, &uses, transfers.iter().map(|one| &one.block))
    }

    fn follow(&mut self, lane: usize, uses: &[Use]) -> Result<()> {
        for other in (0..LANES).filter(|&other| other != lane) {
            let needed = self.tracks[other].conflict(uses);
            if needed > self.tracks[lane].follows[other] {
                let [track, leader] = self.tracks.get_disjoint_mut([lane, other])?;
                let (ticket, event) = leader.event_after(needed)?;
                track.lane.busy_queue()?.follow(event)?;
                track.follows[other] = ticket;
            }
        }
        Ok(())
    }

    fn issue<'b>(
        &mut self,
        lane: usize,
        uses: &[Use],
        blocks: impl IntoIterator<Item = &'b Arc<Block>>,
    ) -> Result<()> {
        self.ticket += 1;
        let track = &mut self.tracks[lane];
        track.last = self.ticket;
        for one in uses.iter().filter(|one| !one.span.is_empty()) {
            let tickets = if one.writes { &mut track.writes } else { &mut track.reads };
            tickets.insert(one.span.clone(), self.ticket);
        }
        for block in blocks {
            block.note_use();
            self.held.entry(Arc::as_ptr(block) as usize).or_insert_with(|| block.clone());
        }
        track.lane.flush().map_err(|error| self.blame(error))?;
        if self.ticket - self.idle_at >= MOST_TICKETS || !settings::is_on(Optimisation::Overlap) {
            self.wait()?;
        }
        Ok(())
    }

    fn finish(&mut self, lane: usize) -> Result<()> {
        if self.tracks[lane].last == 0 {
            return Ok(());
        }
        self.lane(lane).finish().map_err(|error| self.blame(error))?;
        let follows = self.tracks[lane].follows;
        for (other, track) in self.tracks.iter_mut().enumerate() {
            if other == lane || (1..=follows[other]).contains(&track.last) {
                track.become_idle();
            }
        }
        if self.tracks.iter().all(|track| track.last == 0) {
            self.idle_at = self.ticket;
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
            [name] => name.into(),
            _ => format!("{} (BERTH_DISABLE=overlap tells which)", names.join(" or ")),
        };
        error.context(blame::FAILED).context(blame::Blamed(blamed))
    }
}

impl Drop for Schedule {
    /// A lane that is known to be idle only through another goes back to the device as finished.
    fn drop(&mut self) {
        self.tracks.iter_mut().for_each(|track| _ = track.lane.finish());
    }
}
