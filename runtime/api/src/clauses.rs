//! Decodes a construct's map and motion clauses into items, with mappers and lists spelled out.

use crate::abi::{Clauses, string};
use crate::checks::{self, Line};
use crate::lists::{self, Call};
use crate::map_entry::Entry;
use anyhow::{Result, ensure};
use berth_abi::MapType;
use berth_core::mapping::Item;
use berth_core::short_lists::Few;
use berth_report::Row;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::checked;
use std::ffi::c_char;

/// The base of such an item is the address of a pointer.
const HAS_POINTER: MapType = MapType::POINTER_AND_OBJECT.union(MapType::ATTACH);

/// What stays with an item that has a mapper, and does not pass to its parts.
const OF_WHOLE: MapType =
    MapType::KERNEL_PARAMETER.union(MapType::RETURN_ADDRESS).union(MapType::MEMBER_OF);

/// A construct's entries: Clang's, in order, then those of its [`lists`], and then the parts of those with a mapper.
pub struct Entries(Few<Entry>);

impl Clauses {
    /// `None` if the construct only gathers items for another. Of the program's data, it reads only
    /// pointers that the program has just read. It runs the mappers, whose checks work only outside an entry point.
    ///
    /// # Safety
    /// Each array is null where Clang allows that, or has `count` elements. The result is dropped
    /// before the construct ends.
    pub unsafe fn read(self, count: i32, call: Call) -> Option<Entries> {
        // SAFETY: the caller's promise.
        unsafe {
            let entry = |index| Entry {
                base: *self.bases.add(index),
                start: *self.starts.add(index),
                bytes: *self.sizes.add(index),
                kind: MapType::from_bits_retain(*self.kinds.add(index)),
                name: self.names.as_ref().map_or(std::ptr::null(), |_| *self.names.add(index)),
                mapper: self.mappers.as_ref().and_then(|_| *self.mappers.add(index)),
            };
            let mut entries: Few<_> = (0..count as usize).map(entry).collect();
            entries.iter_mut().for_each(Entry::drop_if_absent);
            if lists::gather(&entries, call) {
                return None;
            }
            let listed = lists::expand(&mut entries, call);
            entries.extend(listed);
            crate::parents::merge(&mut entries);
            let parts: Vec<_> = entries.iter_mut().flat_map(|entry| entry.split()).collect();
            entries.extend(parts);
            Some(Entries(entries))
        }
    }
}

impl Entry {
    /// Runs its mapper. It then only finds its mapping.
    ///
    /// # Safety
    /// Clang made the mapper for this entry.
    unsafe fn split(&mut self) -> Vec<Entry> {
        let Entry { base, start, bytes, kind, name, mapper } = *self;
        self.mapper = mapper.filter(|_| kind.is_mapped());
        let Some(mapper) = self.mapper else { return Vec::new() };
        let mut parts = Vec::new();
        if checked::are_on() {
            checks::call(Line::of(c"a mapper"), HostAddress(mapper as usize));
        }
        // SAFETY: the caller's promise.
        unsafe { mapper(&mut parts, base, start, bytes, kind.bits(), name) };
        parts.iter_mut().for_each(|part| part.kind -= OF_WHOLE);
        parts
    }
}

impl Entries {
    /// For a Fortran kernel, whose arguments may be sections of one array that have each other in their gaps. Each implicit item
    /// among those then covers them all.
    pub fn join_overlapping(&mut self) {
        let is_whole = |entry: &&mut Entry| {
            entry.is_storage() && entry.kind.contains(MapType::KERNEL_PARAMETER)
        };
        let mut wholes: Few<_> = self.0.iter_mut().filter(is_whole).collect();
        wholes.sort_by_key(|entry| entry.start);
        let mut rest = &mut wholes[..];
        while let Some(mut joined) = rest.first().map(|first| **first) {
            let mut count = 1;
            while let Some(next) =
                rest.get(count).filter(|next| joined.range().overlaps(next.range()))
            {
                joined.widen_to(next);
                count += 1;
            }
            let overlapping = rest.split_off_mut(..count).expect("just counted");
            for entry in
                overlapping.iter_mut().filter(|entry| entry.kind.contains(MapType::IMPLICIT))
            {
                entry.widen_to(&joined);
            }
        }
    }

    /// The pointers that [`Entries::items`] will read.
    pub fn pointers(&self) -> Vec<HostRange> {
        let with_pointers = self.0.iter().filter(|entry| entry.kind.intersects(HAS_POINTER));
        with_pointers.map(|entry| entry.base.slot()).collect()
    }

    /// Each with whether it is copied back.
    pub fn moved(&self) -> impl Iterator<Item = (HostRange, bool)> {
        let moved = self.0.iter().filter(|entry| entry.kind.moves_data());
        moved.map(|entry| {
            (
                HostRange { start: entry.start, bytes: entry.bytes },
                entry.kind.contains(MapType::FROM),
            )
        })
    }

    pub fn copies_back(&self) -> bool {
        self.0.iter().any(|entry| entry.kind.contains(MapType::FROM))
    }

    /// One for each entry.
    pub fn items(&self) -> Result<Vec<Item<'_>>> {
        let item = |&Entry { base, start, bytes, kind, name, mapper }: &Entry| {
            ensure!(
                !kind.contains(MapType::NON_CONTIGUOUS),
                "Clang describes a section with gaps wrongly; recompile this file with berth-cc"
            );
            let pointer = kind.intersects(HAS_POINTER).then_some(base);
            // The size of an attachment is the pointer's.
            let is_empty = kind.contains(MapType::ATTACH) || mapper.is_some();
            Ok(Item {
                range: HostRange { start, bytes: if is_empty { 0 } else { bytes } },
                base: pointer.map_or(base, |pointer| HostAddress(pointer.read_word())),
                pointer,
                kind: if mapper.is_some() { kind & OF_WHOLE } else { kind },
                is_shared: false,
                // SAFETY: the name is null, or one of Clang's strings.
                source: unsafe { string(name) },
                row: Row::default(),
            })
        };
        let mut items = Vec::with_capacity(self.0.len());
        self.0.iter().try_for_each(|entry| item(entry).map(|item| items.push(item)))?;
        Ok(items)
    }
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_mapper_num_components(components: &Vec<Entry>) -> i64 {
    components.len() as i64
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_push_mapper_component(
    components: &mut Vec<Entry>,
    base: HostAddress,
    start: HostAddress,
    bytes: usize,
    kind: u64,
    name: *const c_char,
) {
    let kind = MapType::from_bits_retain(kind);
    components.push(Entry { base, start, bytes, kind, name, mapper: None });
}
