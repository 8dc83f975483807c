//! What the host's accesses cost: the copies that are owed on the bytes that they touch.

use super::ledger::{Holder, Ledger, Link, Part};
use super::{Deferred, Use, requests};
use crate::address::{HostAddress, HostRange};
use crate::copy::Direction;
use crate::mapping::Transfer;
use anyhow::Result;
use berth_summary::Touch;
use std::ffi::CStr;
use std::fmt;

/// A small read fetches this much around it, and after so many reads twice as much each time.
const WINDOW_BYTES: usize = 128;
const SMALL_FETCHES: u32 = 32;
const MOST_DOUBLINGS: u32 = 24;
/// Host code runs slowly while it announces each access, and at full speed once all is settled. So
/// it settles when the announcements have cost about as much as that will.
const ANNOUNCEMENTS_PER_SETTLE: usize = 2000;
const BYTES_PER_ANNOUNCEMENT: usize = 2000;

/// Why data goes back to the host.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    /// `file:line` of host code.
    Line(&'a CStr),
    Construct,
    Eager,
    HostLoop,
    OtherDevice,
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
            Cause::Room => "room on the device",
        })
    }
}

impl Deferred {
    pub fn is_settled(&self) -> bool {
        self.ledger.is_empty() && self.schedule.is_idle()
    }

    /// Makes every copy that is owed, waits, and gives up the kept blocks.
    pub fn settle(&mut self, cause: Cause) -> Result<()> {
        if !self.is_settled() {
            let uploads = self.ledger.take_owed_uploads();
            self.upload(uploads, None)?;
            self.download(self.ledger.everywhere(|link| link.holder == Holder::Device), cause)?;
            self.schedule.wait()?;
        }
        self.ledger.clear();
        requests::forget();
        Ok(())
    }

    /// Host code is about to touch these ranges.
    pub fn announce(&mut self, ranges: &[HostRange], touch: Touch, cause: Cause) -> Result<()> {
        self.touch(ranges, touch, cause)?;
        self.announcements += 1;
        let cost = ANNOUNCEMENTS_PER_SETTLE + self.ledger.linked_bytes / BYTES_PER_ANNOUNCEMENT;
        if self.announcements > cost { self.settle(cause) } else { Ok(()) }
    }

    /// Makes the host's memory current for a read. For a write, parts it from the device's.
    pub fn touch(&mut self, ranges: &[HostRange], touch: Touch, cause: Cause) -> Result<()> {
        let held_by = |ledger: &Ledger, ranges: &[HostRange], holder| -> Vec<Part> {
            ranges
                .iter()
                .flat_map(|&range| ledger.within(range, |link| link.holder == holder))
                .collect()
        };
        if touch != Touch::Overwrite {
            let mut owed = held_by(&self.ledger, ranges, Holder::Device);
            if !owed.is_empty() {
                if let [range] = ranges {
                    let window = self.next_window(*range);
                    owed = held_by(&self.ledger, &[window], Holder::Device);
                }
                self.download(owed, cause)?;
            }
        }
        if touch != Touch::Read {
            self.upload(held_by(&self.ledger, ranges, Holder::Host), None)?;
            for &range in ranges {
                self.schedule.wait_for(&[Use::host(range, true)])?;
                self.ledger.remove(range);
            }
        }
        Ok(())
    }

    fn next_window(&mut self, range: HostRange) -> HostRange {
        self.fetches += 1;
        let bytes = WINDOW_BYTES << self.fetches.saturating_sub(SMALL_FETCHES).min(MOST_DOUBLINGS);
        let end = range.end().0.checked_next_multiple_of(bytes).unwrap_or(usize::MAX);
        HostRange::between(HostAddress(range.start.0 / bytes * bytes)..HostAddress(end))
    }

    pub(super) fn upload(&mut self, parts: Vec<Part>, near: Option<usize>) -> Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let transfers = self.pay(parts, Direction::ToDevice);
        self.schedule.copy(transfers, near)
    }

    pub(super) fn download(&mut self, parts: Vec<Part>, cause: Cause) -> Result<()> {
        parts.iter().for_each(|(range, link)| link.row.forced_back(cause, range.bytes));
        let transfers = self.pay(parts, Direction::ToHost);
        self.schedule.copy(transfers, None)
    }

    /// The transfers after which both sides hold the parts. Parts may overlap.
    fn pay(&mut self, parts: Vec<Part>, direction: Direction) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        for (range, _) in parts {
            for (host, link) in self.ledger.within(range, |link| link.holder != Holder::Both) {
                let (device, block) = (link.block.copy_of(host).start, link.block.clone());
                transfers.push(Transfer { direction, host, device, block, row: link.row });
                self.ledger.set(host, Link { holder: Holder::Both, ..link });
            }
        }
        transfers
    }
}
