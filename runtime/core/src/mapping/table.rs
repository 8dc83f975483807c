//! The present mappings of one device, and lookups in them. Their host ranges never overlap.

use super::{Item, Patch};
use crate::directive::Directive;
use berth_abi::MapType;
use berth_memory::{Block, Pieces};
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

/// The most pointers or sections that a launch looks through. A table of rows may have millions.
const NEIGHBOURS: usize = 64;

pub struct Mapping {
    pub host: HostRange,
    /// The start of the array or structure that `host` is a part of.
    pub base: HostAddress,
    pub block: Arc<Block>,
    /// `None` is infinite, for a `declare target` variable or an associated pointer.
    pub references: Option<usize>,
    /// What `references` would be if it were finite. It decides whether OpenACC detaches.
    pub entries: usize,
    /// The references of `ompx_hold`, which `delete` and `exit data` leave alone.
    pub holds: usize,
    /// The attached pointers in the mapping.
    pub attached: BTreeMap<HostAddress, Attachment>,
    /// OpenACC's counts of how often those are attached.
    pub attach_counts: BTreeMap<HostAddress, usize>,
    /// Of a table of rows that share no byte: all that it leads to, until one of its pointers changes.
    pub rows: Option<Arc<Pieces>>,
    /// Of a part of a run of rows that touch: where one row ends and the next starts, in the whole run.
    pub row_boundaries: Option<Arc<[HostAddress]>>,
    /// Of a mapping that `#pragma memcuda map` made.
    pub directive: Option<Arc<Directive>>,
}

pub struct Attachment {
    /// The pointer's value on the device.
    pub value: DeviceAddress,
    pub pointee: Weak<Block>,
}

#[derive(Default)]
pub struct Table {
    pub(super) mappings: BTreeMap<HostAddress, Mapping>,
    /// The starts of those that do not hold their base.
    sections: BTreeSet<HostAddress>,
    in_transfer: Vec<HostRange>,
}

impl Mapping {
    pub fn permanent(host: HostRange, block: Arc<Block>) -> Mapping {
        Mapping {
            host,
            base: host.start,
            block,
            references: None,
            entries: 0,
            holds: 0,
            attached: BTreeMap::new(),
            attach_counts: BTreeMap::new(),
            rows: None,
            row_boundaries: None,
            directive: None,
        }
    }

    /// The count that a clause changes: OpenACC's structured one, or its dynamic one.
    pub fn counter(&mut self, is_hold: bool) -> &mut usize {
        if is_hold {
            &mut self.holds
        } else {
            self.references.as_mut().unwrap_or(&mut self.entries)
        }
    }

    /// All that a pointer into it can reach, if that is known.
    pub fn extent(&self) -> Option<Arc<Block>> {
        (!self.is_part_of_run()).then(|| self.block.clone())
    }

    /// Returns the pointer's earlier value on the device.
    pub fn attach(&mut self, pointer: HostAddress, patch: &Patch) -> Option<DeviceAddress> {
        let pointee = patch.pointee.as_ref().map_or_else(Weak::new, Arc::downgrade);
        self.attached
            .insert(pointer, Attachment { value: patch.value, pointee })
            .map(|earlier| earlier.value)
    }

    /// Also for an address outside the mapping, such as the base of a section.
    pub fn translate(&self, address: HostAddress) -> DeviceAddress {
        self.block.range.start + (address - self.host.start)
    }
}

impl Table {
    /// The mapping must overlap no other.
    pub fn insert(&mut self, mapping: Mapping) {
        mapping.block.set_original(mapping.host.start);
        self.sections.extend((!mapping.host.holds(mapping.base)).then_some(mapping.host.start));
        self.mappings.insert(mapping.host.start, mapping);
    }

    pub fn remove(&mut self, start: HostAddress) -> Option<Mapping> {
        self.sections.remove(&start);
        self.mappings.remove(&start)
    }

    pub fn holding(&self, address: HostAddress) -> Option<&Mapping> {
        self.at_or_before(address).filter(|mapping| mapping.host.holds(address))
    }

    pub fn holding_mut(&mut self, address: HostAddress) -> Option<&mut Mapping> {
        let before = self.mappings.range_mut(..=address).next_back();
        before.map(|(_, mapping)| mapping).filter(|mapping| mapping.host.holds(address))
    }

    /// The address lies between a mapping's block and the start of the array or structure that it is a part of.
    pub fn may_be_base(&self, address: DeviceAddress) -> bool {
        let is_between = |start| {
            let mapping = &self.mappings[start];
            let (base, block) = (mapping.translate(mapping.base), mapping.block.range);
            (base..block.start).contains(&address) || (block.end()..=base).contains(&address)
        };
        self.sections.len() > NEIGHBOURS || self.sections.iter().any(is_between)
    }

    /// What a pointer that is stored in a block leads to, if it was attached with this value, or else one that it
    /// `may_be_swapped` with.
    pub fn pointee(
        &self,
        block: &Block,
        slot: DeviceRange,
        value: DeviceAddress,
        may_be_swapped: bool,
    ) -> Option<Arc<Block>> {
        let pointer = block.original_of(slot)?.start;
        let attached = &self.holding(pointer)?.attached;
        let mut candidates = attached
            .get(&pointer)
            .into_iter()
            .chain(attached.values().take(if may_be_swapped { NEIGHBOURS } else { 0 }));
        let found = candidates.find(|attachment| attachment.value == value)?;
        found.pointee.upgrade().filter(|pointee| !pointee.is_kept())
    }

    pub fn all(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.values()
    }

    /// The first mapping that shares a byte with the range.
    pub fn overlapping(&self, range: HostRange) -> Option<&Mapping> {
        self.holding(range.start)
            .or_else(|| self.after(range.start).filter(|next| next.host.overlaps(range)))
    }

    /// The mapping that an item refers to, or that it collides with.
    pub fn find(&self, item: &Item) -> Option<&Mapping> {
        if item.range.bytes == 0 {
            self.matching(item.range.start)
        } else {
            self.overlapping(item.range)
        }
    }

    /// OpenMP 5.1, 2.21.7.2: a pointer also matches a mapping when it lies between the mapping and
    /// its base address.
    fn matching(&self, pointer: HostAddress) -> Option<&Mapping> {
        let before = self
            .at_or_before(pointer)
            .filter(|mapping| pointer < mapping.host.end() || pointer <= mapping.base);
        before.or_else(|| self.after(pointer).filter(|mapping| pointer >= mapping.base))
    }

    fn at_or_before(&self, address: HostAddress) -> Option<&Mapping> {
        self.mappings.range(..=address).next_back().map(|(_, mapping)| mapping)
    }

    fn after(&self, address: HostAddress) -> Option<&Mapping> {
        self.mappings.range(address + 1..).next().map(|(_, mapping)| mapping)
    }

    /// Another construct is still filling or draining a mapping that one of the items needs.
    pub fn must_wait(&self, items: &[Item]) -> bool {
        let needed = |item: &Item| {
            [
                Some(item.range),
                self.find(item).map(|mapping| mapping.host),
                item.pointer.map(HostAddress::slot),
            ]
        };
        !self.in_transfer.is_empty()
            && (items
                .iter()
                .filter(|item| !item.kind.contains(MapType::LITERAL))
                .flat_map(needed)
                .flatten())
            .any(|range| self.in_transfer.iter().any(|busy| busy.overlaps(range)))
    }

    pub fn begin_transfer(&mut self, ranges: &[HostRange]) {
        self.in_transfer.extend(ranges);
    }

    pub fn end_transfer(&mut self, ranges: &[HostRange]) {
        let ranges: std::collections::HashSet<_> = ranges.iter().map(|range| range.start).collect();
        self.in_transfer.retain(|busy| !ranges.contains(&busy.start));
    }
}
