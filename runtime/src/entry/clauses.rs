//! Decodes a construct's map and motion clauses into items, with mappers and lists spelled out.

use super::abi::string;
use super::lists::{self, Call};
use crate::address::{HostAddress, HostRange};
use crate::launch::Few;
use crate::mapping::Item;
use crate::report::Row;
use anyhow::{Result, ensure};
use berth_summary::MapType;
use std::ffi::c_char;

/// The base of such an item is the address of a pointer.
const HAS_POINTER: MapType = MapType::POINTER_AND_OBJECT.union(MapType::ATTACH);

/// Clang's function for a `declare mapper`, which pushes the components of an item.
pub type Mapper =
    unsafe extern "C" fn(&mut Vec<Item>, HostAddress, HostAddress, usize, u64, *const c_char);

/// The parallel arrays that describe a construct's items.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Clauses {
    pub bases: *mut HostAddress,
    pub starts: *const HostAddress,
    pub sizes: *const usize,
    pub kinds: *const u64,
    /// `;expression;file;line;column;;` for each, or null.
    pub names: *const *const c_char,
    pub mappers: *const Option<Mapper>,
}

/// One element of each of those arrays.
#[derive(Clone, Copy)]
pub struct Entry {
    pub base: HostAddress,
    pub start: HostAddress,
    pub bytes: usize,
    pub kind: MapType,
    pub name: *const c_char,
    pub mapper: Option<Mapper>,
}

/// A construct's entries: Clang's, in order, and then those of its [`lists`].
pub struct Entries(Few<Entry>);

impl Clauses {
    /// `None` if the construct only gathers items for another. Of the program's data, it reads only
    /// pointers that the program has just read.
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
            if lists::gather(&entries, call) {
                return None;
            }
            let listed = lists::expand(&mut entries, call);
            entries.extend(listed);
            Some(Entries(entries))
        }
    }
}

impl Entries {
    /// The pointers that [`Entries::items`] will read, or `None` if the construct must be eager: a
    /// mapper runs the program's own code, and `use_device_ptr` hands out addresses.
    pub fn pointers_if_deferrable(&self) -> Option<Vec<HostRange>> {
        let is_eager =
            |entry: &Entry| entry.mapper.is_some() || entry.kind.contains(MapType::RETURN_ADDRESS);
        let with_pointers = self.0.iter().filter(|entry| entry.kind.intersects(HAS_POINTER));
        let pointers = with_pointers.map(|entry| entry.base.slot());
        (!self.0.iter().any(is_eager)).then(|| pointers.collect())
    }

    pub fn copies_back(&self) -> bool {
        self.0.iter().any(|entry| entry.kind.contains(MapType::FROM))
    }

    /// The first items stand for the entries, in order. The parts of those with a mapper follow, and
    /// the whole then only finds its mapping.
    pub fn items(&self) -> Result<Vec<Item<'_>>> {
        let (mut items, mut parts) = (Vec::with_capacity(self.0.len()), Vec::new());
        for &Entry { base, start, bytes, kind, name, mapper } in &self.0 {
            ensure!(
                !kind.contains(MapType::NON_CONTIGUOUS),
                "Clang describes a section with gaps wrongly; recompile this file with berth-cc"
            );
            // SAFETY: the name is Clang's.
            let mut whole = unsafe { item(base, start, bytes, kind.bits(), name) };
            if let Some(mapper) = mapper.filter(|_| whole.is_mapped()) {
                let mut components = Vec::new();
                // SAFETY: Clang made the mapper for this entry.
                unsafe { mapper(&mut components, base, start, bytes, kind.bits(), name) };
                let of_whole = MapType::KERNEL_PARAMETER | MapType::RETURN_ADDRESS;
                parts.extend(
                    components.into_iter().map(|part| Item {
                        kind: part.kind - of_whole - MapType::MEMBER_OF,
                        ..part
                    }),
                );
                whole.kind &= of_whole | MapType::MEMBER_OF;
                whole.range.bytes = 0;
            }
            items.push(whole);
        }
        items.append(&mut parts);
        Ok(items)
    }
}

/// # Safety
/// `name` is null, or one of Clang's strings.
unsafe fn item<'a>(
    base: HostAddress,
    start: HostAddress,
    bytes: usize,
    kind: u64,
    name: *const c_char,
) -> Item<'a> {
    // SAFETY: the caller's promise.
    let source = unsafe { string(name) };
    let kind = MapType::from_bits_retain(kind);
    let pointer = kind.intersects(HAS_POINTER).then_some(base);
    // The size of an attachment is the pointer's.
    let range = HostRange { start, bytes: if kind.contains(MapType::ATTACH) { 0 } else { bytes } };
    Item {
        range,
        base: pointer.map_or(base, |pointer| HostAddress(pointer.read_word())),
        pointer,
        kind,
        is_shared: false,
        source,
        row: Row::default(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_mapper_num_components(components: &Vec<Item>) -> i64 {
    components.len() as i64
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_push_mapper_component(
    components: &mut Vec<Item>,
    base: HostAddress,
    start: HostAddress,
    bytes: usize,
    kind: u64,
    name: *const c_char,
) {
    // SAFETY: a mapper passes one of Clang's strings.
    components.push(unsafe { item(base, start, bytes, kind, name) });
}
