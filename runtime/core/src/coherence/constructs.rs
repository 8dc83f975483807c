//! What deferred constructs do to the directory: their transfers link bytes, and their kernels part them.

use super::directory::{Holder, Link, Part};
use super::{Cause, Deferred, requests};
use crate::check;
use crate::check::mappings::note_created;
use crate::mapping::{Item, Plan};
use crate::uses::{Touched, Use};
use anyhow::Result;
use berth_abi::{MapType, Touch};
use berth_backend::Direction;
use berth_memory::transfer::Transfer;
use berth_memory::{Block, Memory, managed, pinning};
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use rangemap::RangeSet;
use std::sync::Arc;

const FEW_LINKS: usize = 128;
/// The bus moves so many in the time of a walk over one link.
const BYTES_PER_LINK: usize = 2000;

impl Deferred {
    /// As [`Device::enter`](crate::device::Device::enter).
    pub fn enter(&mut self, items: &[Item]) -> Result<Vec<(usize, DeviceAddress)>> {
        let device = self.device;
        let (plan, _) = device.table_for(items).enter(items, note_created, |_, item| {
            self.block_for(&device.memory, item, item.kind.contains(MapType::TO))
        })?;
        self.carry_out(&plan)?;
        let mut asking =
            items.iter().filter(|item| item.kind.contains(MapType::RETURN_ADDRESS)).peekable();
        if asking.peek().is_none() {
            return Ok(Vec::new());
        }
        // No copy is put off for a block whose address the program has.
        let table = device.table_for(&[]);
        let mappings = asking.filter_map(|item| table.find(item));
        let new: Vec<_> = mappings
            .filter(|mapping| !mapping.block.is_exposed())
            .map(|mapping| mapping.host)
            .collect();
        let addresses = device.addresses_for(&table, items);
        drop(table);
        self.touch(&new, Touch::Write, Cause::Construct)?;
        Ok(addresses)
    }

    /// The block for a new mapping: the kept copy of the same bytes, if `reuses`, or else a new one.
    pub fn block_for(
        &mut self,
        memory: &Arc<Memory>,
        item: &Item,
        reuses: bool,
    ) -> Result<Arc<Block>> {
        let (bytes, offset) = (item.range.bytes, item.range.start - item.base);
        let fits = |block: &Arc<Block>| {
            reuses
                && block.is_kept()
                && block.original_of(block.range) == Some(item.range)
                && memory.could_make(block, bytes, offset)
        };
        if let Some(block) = self
            .directory
            .first_in(item.range)
            .map(|link| &link.block)
            .filter(|block| fits(block))
            .cloned()
        {
            block.set_kept(false);
            self.directory.note_mapped(item.range);
            return Ok(block);
        }
        self.schedule.reclaim(bytes)?;
        self.with_room(|_| memory.block(bytes, offset))
    }

    pub fn carry_out(&mut self, plan: &Plan) -> Result<()> {
        if plan.is_empty() {
            return Ok(());
        }
        if check::is_on() {
            check::mappings::note_plan(plan);
            plan.transfers.iter().try_for_each(|one| self.verify(one.host))?;
        }
        let mut at_once = [Vec::new(), Vec::new()];
        for one in plan.transfers_around_pointers() {
            one.row.asked(one.direction, one.host.bytes);
            self.link(one, &mut at_once)?;
        }
        let [downloads, uploads] = at_once;
        self.schedule.copy(downloads, None)?;
        // Another process may write shared memory as soon as the construct has returned.
        let sources: Vec<_> = uploads
            .iter()
            .map(|one| one.host)
            .filter(|&host| !self.private.contains(host, &self.abilities))
            .map(|host| Use::host(host, true))
            .collect();
        self.schedule.copy(uploads, None)?;
        self.schedule.wait_for(&sources)?;
        self.patch(plan)?;
        plan.removed.iter().for_each(|block| self.unmap(block));
        Ok(())
    }

    /// Enters a transfer in the directory, or adds it to those that are made at once, by direction.
    fn link(&mut self, transfer: Transfer, at_once: &mut [Vec<Transfer>; 2]) -> Result<()> {
        let Transfer { direction, host, ref block, row, .. } = transfer;
        self.end_baselines(host)?;
        let parts = self.directory.apart_from(host, block);
        let is_upload = direction == Direction::ToDevice;
        let is_new = |(_, link): &(_, Option<Link>)| link.is_none();
        // Putting off the upload of a reduction's start would cost more than making it.
        let is_at_hand = is_upload
            && block.on_host(transfer.device).is_some()
            && self.directory.first_in(host).is_none();
        if is_at_hand
            || block.is_exposed()
            || block.original_of(block.range).is_none()
            || (parts.iter().any(is_new) && self.others_may_touch(host))
        {
            self.touch(
                &[host],
                if is_upload { Touch::Read } else { Touch::Overwrite },
                Cause::Construct,
            )?;
            at_once[usize::from(is_upload)].push(transfer);
            return Ok(());
        }
        self.touch_others(&[host], if is_upload { Touch::Read } else { Touch::Overwrite })?;
        let changes = parts.len();
        for (part, old) in parts {
            let link = match old {
                _ if !is_upload => Link { block: block.clone(), holder: Holder::Device, row },
                Some(old) if old.holder != Holder::Host => {
                    self.copy_within(part, &old.block, block)?;
                    Link { block: block.clone(), ..old }
                }
                _ => Link { block: block.clone(), holder: Holder::Host, row },
            };
            self.directory.set(part, link);
        }
        if !is_upload {
            pinning::expect_download(host);
            self.join_fragments(host, changes)?;
        }
        // A message may arrive before a download that is put off, which would then undo it.
        let arriving = if is_upload { Vec::new() } else { requests::receiving_in(host) };
        if arriving.is_empty() {
            Ok(())
        } else {
            self.touch(&arriving, Touch::Write, Cause::Construct)
        }
    }

    /// Each construct walks over all the links of its range. Once the walks over links that it leaves as they
    /// are have cost as much as the downloads would, it makes those, and the links become one.
    fn join_fragments(&mut self, host: HostRange, changes: usize) -> Result<()> {
        let links = self.directory.count_in(host);
        if links > FEW_LINKS + 2 * changes {
            self.idle_links += links - 2 * changes;
            let owed = self.directory.within(host, |link| link.holder == Holder::Device);
            if self.idle_links * BYTES_PER_LINK > owed.iter().map(|(part, _)| part.bytes).sum() {
                self.idle_links = 0;
                self.download(owed, Cause::Fragments)?;
                self.upload(self.directory.within(host, |link| link.holder == Holder::Host), None)?;
            }
        }
        Ok(())
    }

    /// Other processes can reach this host memory, or kernels can at its own address, where no footprint
    /// shows it.
    fn others_may_touch(&mut self, host: HostRange) -> bool {
        managed::owns(host.start)
            || !self.private.contains(host, &self.abilities)
            || (self.device.backend.is_known(host) && !pinning::is_tracked(host.start))
    }

    fn copy_within(&mut self, part: HostRange, from: &Arc<Block>, to: &Arc<Block>) -> Result<()> {
        let (source, target) = (from.copy_of(part), to.copy_of(part));
        let uses = [Use::device(source, false), Use::device(target, true)];
        to.mark_changed();
        let stream = self.schedule.stream_for(&uses);
        self.schedule
            .run(stream, &uses, [from, to], |stream| stream.copy_within(source, target.start))
    }

    fn patch(&mut self, plan: &Plan) -> Result<()> {
        if plan.patches.is_empty() {
            return Ok(());
        }
        let mut uses = Vec::new();
        for patch in &plan.patches {
            let range = DeviceRange { start: patch.slot, bytes: size_of::<usize>() };
            let parts = self.linked(&patch.block, range, |_| true);
            self.part(parts, &RangeSet::new())?;
            patch.block.mark_changed();
            uses.push(Use::device(range, true));
        }
        let (stream, blocks) =
            (self.schedule.stream_for(&uses), plan.patches.iter().map(|patch| &patch.block));
        self.schedule.run(stream, &uses, blocks, |stream| plan.write_patches(stream))
    }

    /// Its uploads are no longer owed. It lives on while anything is linked to it.
    fn unmap(&mut self, block: &Arc<Block>) {
        for (part, _) in self.linked(block, block.range, |link| link.holder == Holder::Host) {
            self.directory.remove(part);
        }
        block
            .original_of(block.range)
            .into_iter()
            .for_each(|host| self.directory.note_unmapped(host));
        block.set_kept(true);
    }

    fn linked(
        &self,
        block: &Arc<Block>,
        range: DeviceRange,
        wanted: fn(&Link) -> bool,
    ) -> Vec<Part> {
        let host = block.original_of(range).filter(|_| !self.directory.is_empty());
        host.map_or_else(Vec::new, |host| {
            self.directory.within(host, |link| link.is_to(block) && wanted(link))
        })
    }

    /// The host's bytes that have the value of these, or that are to be uploaded there.
    pub fn same_on_host(&self, Touched { block, range, .. }: &Touched) -> Option<HostRange> {
        let parts = self.linked(block, *range, |link| link.holder != Holder::Device);
        parts.first().map(|&(host, _)| host).filter(|host| host.bytes == range.bytes)
    }

    pub fn has_links(&self, block: &Block) -> bool {
        block.original_of(block.range).is_some_and(|host| self.directory.first_in(host).is_some())
    }

    fn owed_uploads<'t>(&self, touched: impl IntoIterator<Item = &'t Touched>) -> Vec<Part> {
        let owed =
            |one: &Touched| self.linked(&one.block, one.range, |link| link.holder == Holder::Host);
        touched.into_iter().flat_map(owed).collect()
    }

    /// What must be uploaded before a kernel reads.
    pub fn bytes_to_supply(&self, touched: &[Touched]) -> usize {
        let owed = self.owed_uploads(touched.iter().filter(|one| one.touch == Touch::Read));
        let spans: RangeSet<_> = owed.iter().map(|(part, _)| part.span()).collect();
        spans.into_iter().map(|span| span.end - span.start).sum()
    }

    /// Uploads what is owed of these ranges, for a kernel in `stream`.
    pub fn supply<'t>(
        &mut self,
        touched: impl IntoIterator<Item = &'t Touched>,
        stream: usize,
    ) -> Result<()> {
        self.upload(self.owed_uploads(touched), Some(stream))
    }

    /// Makes current what a kernel reads, and parts what it writes from the host's bytes. The
    /// construct will link again the bytes that are `copied_back`.
    pub fn prepare(
        &mut self,
        touched: &[Touched],
        copied_back: &RangeSet<HostAddress>,
        stream: usize,
    ) -> Result<()> {
        if self.directory.is_empty() {
            return Ok(());
        }
        let with = |touch| touched.iter().filter(move |one| one.touch == touch);
        self.supply(with(Touch::Read), stream)?;
        for one in with(Touch::Overwrite) {
            self.part(self.linked(&one.block, one.range, |_| true), copied_back)?;
        }
        self.supply(with(Touch::Write), stream)?;
        with(Touch::Write).try_for_each(|one| {
            self.part(self.linked(&one.block, one.range, |_| true), copied_back)
        })
    }

    /// As [`Deferred::prepare`], for a kernel that may read every mapping, and perhaps write it.
    pub fn prepare_all(
        &mut self,
        writes: bool,
        copied_back: &RangeSet<HostAddress>,
        stream: usize,
    ) -> Result<()> {
        let owed = self.directory.take_owed_uploads();
        self.upload(owed, Some(stream))?;
        let written = if writes { self.directory.take_mapped() } else { Vec::new() };
        self.part(written, copied_back)
    }

    /// Unlinks bytes that the device is about to write. Where it alone holds the host's value, that
    /// is first saved in a block of its own or, if there is no room, on the host.
    fn part(&mut self, parts: Vec<Part>, copied_back: &RangeSet<HostAddress>) -> Result<()> {
        for (range, link) in parts {
            self.directory.remove(range);
            let span = range.span();
            for needed in copied_back.gaps(&span).filter(|_| link.holder == Holder::Device) {
                let (needed, memory) = (HostRange::between(needed), &self.device.memory);
                let has_room = memory.room_to_keep() >= Some(needed.bytes);
                if let Some(block) = has_room.then(|| memory.block(needed.bytes, 0).ok()).flatten()
                {
                    block.set_original(needed.start);
                    block.set_kept(true);
                    self.copy_within(needed, &link.block, &block)?;
                    self.directory.set(needed, Link { block, ..link });
                } else {
                    self.directory.set(needed, link.clone());
                    self.download(vec![(needed, link.clone())], Cause::Room)?;
                    self.directory.remove(needed);
                }
            }
        }
        Ok(())
    }
}
