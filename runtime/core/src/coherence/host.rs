//! What the host's accesses cost: the copies that are owed on the bytes that they touch.

use super::directory::{Directory, Holder, Link, Part};
use super::{Deferred, requests};
use crate::uses::Use;
use anyhow::Result;
use berth_abi::Touch;
use berth_backend::{Direction, Event};
use berth_memory::transfer::Transfer;
use berth_sys::address::{HostAddress, HostRange};
use std::ffi::CStr;
use std::fmt;

/// A small read fetches this much around it, and after so many reads twice as much each time.
const WINDOW_BYTES: usize = 128;
const SMALL_FETCHES: u32 = 32;
const MOST_DOUBLINGS: u32 = 24;
/// A read of another block never fetches one of this size.
const LARGE_BLOCK_BYTES: usize = 256 << 10;

/// Why data goes back to the host.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    /// `file:line` of host code.
    Line(&'a CStr),
    Construct,
    Eager,
    HostLoop,
    OtherDevice,
    Fragments,
    Room,
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Cause::Line(line) => return out.write_str(&line.to_string_lossy()),
            Cause::Construct => "a construct that needs it on the host",
            Cause::Eager => "a construct or a routine that is not deferred",
            Cause::HostLoop => "a parallel loop that ran on the host",
            Cause::OtherDevice => "a construct on another device",
            Cause::Fragments => "an array that the host and kernels write in many small parts",
            Cause::Room => "room on the device",
        })
    }
}

impl Deferred {
    pub(super) fn is_idle(&self) -> bool {
        self.directory.is_empty() && self.schedule.is_idle()
    }

    /// On every device, makes each copy that is owed, waits, and gives up the kept blocks.
    pub fn flush(&mut self, cause: Cause) -> Result<()> {
        requests::forget();
        self.on_each(|device| device.flush_device(cause))
    }

    pub(super) fn flush_device(&mut self, cause: Cause) -> Result<()> {
        if !self.is_idle() {
            let uploads = self.directory.take_owed_uploads();
            self.upload(uploads, None)?;
            self.download(self.directory.everywhere(|link| link.holder == Holder::Device), cause)?;
            self.schedule.wait()?;
        }
        self.directory.clear();
        Ok(())
    }

    pub(super) fn all_work(&mut self) -> Result<Vec<Event>> {
        self.schedule.events_for(&[Use::EVERYTHING])
    }

    /// What [`Deferred::touch`] would wait for on this device.
    pub(super) fn work_before(&mut self, ranges: &[HostRange], touch: Touch) -> Result<Vec<Event>> {
        let is_needed = |link: &Link| link.holder == Holder::Device && touch != Touch::Overwrite;
        let owed = ranges.iter().flat_map(|&range| self.directory.within(range, is_needed));
        let mut uses: Vec<_> =
            owed.map(|(part, link)| Use::device(link.block.copy_of(part), false)).collect();
        uses.extend(ranges.iter().map(|&range| Use::host(range, touch != Touch::Read)));
        self.schedule.events_for(&uses)
    }

    /// Makes the host's memory current for a read. For a write, parts it from every device's.
    pub fn touch(&mut self, ranges: &[HostRange], touch: Touch, cause: Cause) -> Result<()> {
        self.on_each(|device| device.touch_device(ranges, touch, cause))
    }

    /// A range around an address of which no device holds the only copy.
    pub(super) fn current_around(&self, address: HostAddress) -> Option<HostRange> {
        let ranges = self.all().map(|device| device.directory.current_around(address));
        ranges.reduce(|all, range| all?.intersection(range?))?
    }

    /// To the other devices, this one's copies are accesses by the host.
    pub(super) fn touch_others(&mut self, ranges: &[HostRange], touch: Touch) -> Result<()> {
        self.others
            .iter_mut()
            .try_for_each(|other| other.touch_device(ranges, touch, Cause::OtherDevice))
    }

    fn touch_device(&mut self, ranges: &[HostRange], touch: Touch, cause: Cause) -> Result<()> {
        let held_by = |directory: &Directory, ranges: &[HostRange], holder| -> Vec<Part> {
            ranges
                .iter()
                .flat_map(|&range| directory.within(range, |link| link.holder == holder))
                .collect()
        };
        if touch != Touch::Overwrite {
            let mut owed = held_by(&self.directory, ranges, Holder::Device);
            if !owed.is_empty() {
                if let [range] = ranges {
                    let window = self.next_window(*range);
                    let touched = owed[0].1.block.clone();
                    owed = held_by(&self.directory, &[window], Holder::Device);
                    owed.retain(|(part, link)| {
                        part.overlaps(*range)
                            || link.is_to(&touched)
                            || link.block.range.bytes < LARGE_BLOCK_BYTES
                    });
                }
                self.download(owed, cause)?;
            }
        }
        if touch != Touch::Read {
            self.upload(held_by(&self.directory, ranges, Holder::Host), None)?;
            for &range in ranges {
                self.schedule.wait_for(&[Use::host(range, true)])?;
                self.directory.remove(range);
            }
        }
        Ok(())
    }

    fn next_window(&mut self, range: HostRange) -> HostRange {
        self.fetches += 1;
        let doublings = self.fetches.saturating_sub(SMALL_FETCHES).min(MOST_DOUBLINGS);
        let least =
            if doublings == 0 { 0 } else { range.bytes.min(WINDOW_BYTES << MOST_DOUBLINGS) };
        let bytes = WINDOW_BYTES.max(least) << doublings;
        let end = range.end().0.checked_next_multiple_of(bytes).unwrap_or(usize::MAX);
        HostRange::between(HostAddress(range.start.0 / bytes * bytes)..HostAddress(end))
    }

    pub(super) fn upload(&mut self, parts: Vec<Part>, near: Option<usize>) -> Result<()> {
        let transfers = self.pay(parts, Direction::ToDevice);
        self.send(transfers, near)
    }

    /// The directory has these uploads as made.
    pub(super) fn send(&mut self, mut transfers: Vec<Transfer>, near: Option<usize>) -> Result<()> {
        let mut followed = Vec::new();
        // A bound that the host sets anew before each launch seldom changes.
        transfers.retain(|upload| {
            let Some(bytes) = upload.followed_bytes() else { return true };
            upload.would_change(&bytes).then(|| followed.push((upload.clone(), bytes))).is_some()
        });
        self.schedule.copy(transfers, near)?;
        for (Transfer { block, device, .. }, bytes) in followed {
            block
                .stamp()
                .into_iter()
                .for_each(|stamp| block.shadow.lock().remember(stamp, device, bytes.clone()));
        }
        Ok(())
    }

    pub(super) fn download(&mut self, parts: Vec<Part>, cause: Cause) -> Result<()> {
        parts.iter().for_each(|(range, link)| link.row.forced_back(cause, range.bytes));
        self.download_changes(&parts)?;
        let transfers = self.pay(parts, Direction::ToHost);
        self.schedule.copy(transfers, None)
    }

    /// The transfers after which both sides hold the parts. Parts may overlap.
    fn pay(&mut self, parts: Vec<Part>, direction: Direction) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        for (range, _) in parts {
            for (host, link) in self.directory.within(range, |link| link.holder != Holder::Both) {
                let (device, block) = (link.block.copy_of(host).start, link.block.clone());
                transfers.push(Transfer { direction, host, device, block, row: link.row });
                self.directory.set(host, Link { holder: Holder::Both, ..link });
            }
        }
        transfers
    }
}
