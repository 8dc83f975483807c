//! Decodes a construct's map and motion clauses into items, with mappers and strides spelled out.

use super::abi::string;
use crate::address::{HostAddress, HostRange};
use crate::mapping::Item;
use crate::report::Row;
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

/// One dimension of a strided section. The last is the element. In its index the plugin puts the
/// address of the section's first element, and in the first's the number of dimensions, negated.
#[repr(C)]
struct Dimension {
    index: usize,
    count: usize,
    step: usize,
}

impl Clauses {
    /// The pointers that [`Clauses::items`] will read, or `None` if the construct must be eager: a
    /// mapper runs the program's own code, and `use_device_ptr` hands out addresses.
    ///
    /// # Safety
    /// As for [`Clauses::items`].
    pub unsafe fn pointers_if_deferrable(self, count: i32) -> Option<Vec<HostRange>> {
        let mut pointers = Vec::new();
        for index in 0..count as usize {
            // SAFETY: the caller's promise.
            let (kind, base, mapper) = unsafe {
                let mapper = self.mappers.as_ref().and_then(|_| *self.mappers.add(index));
                (MapType::from_bits_retain(*self.kinds.add(index)), *self.bases.add(index), mapper)
            };
            if mapper.is_some() || kind.contains(MapType::RETURN_ADDRESS) {
                return None;
            }
            pointers.extend(kind.intersects(HAS_POINTER).then(|| base.slot()));
        }
        Some(pointers)
    }

    /// # Safety
    /// As for [`Clauses::items`].
    pub unsafe fn any_has(self, count: i32, flag: MapType) -> bool {
        // SAFETY: the caller's promise.
        let kind = |index| MapType::from_bits_retain(unsafe { *self.kinds.add(index) });
        (0..count as usize).any(|index| kind(index).contains(flag))
    }

    /// The first `count` items stand for Clang's, in order. The parts of those with a mapper or a
    /// stride follow, and the whole then only finds its mapping.
    ///
    /// # Safety
    /// Each array is null where Clang allows that, or has `count` elements.
    pub unsafe fn items<'a>(self, count: i32) -> Vec<Item<'a>> {
        let (mut items, mut parts) = (Vec::with_capacity(count as usize), Vec::new());
        for index in 0..count as usize {
            // SAFETY: the caller's promise. For a strided item, Clang passes its dimensions as the range.
            unsafe {
                let name = self.names.as_ref().map_or(std::ptr::null(), |_| *self.names.add(index));
                let (base, start) = (*self.bases.add(index), *self.starts.add(index));
                let (bytes, kind) = (*self.sizes.add(index), *self.kinds.add(index));
                let mut whole = item(base, start, bytes, kind, name);
                if whole.kind.contains(MapType::NON_CONTIGUOUS) {
                    let rank = Some(start.read_word() as isize).filter(|&index| index < 0);
                    let rank = rank.map_or(bytes, isize::unsigned_abs);
                    push_strided(
                        &mut parts,
                        whole,
                        std::slice::from_raw_parts(start.as_ptr(), rank),
                    );
                    whole.kind = MapType::LITERAL;
                } else if let Some(mapper) = self
                    .mappers
                    .as_ref()
                    .and_then(|_| *self.mappers.add(index))
                    .filter(|_| whole.is_mapped())
                {
                    let mut components = Vec::new();
                    mapper(&mut components, base, start, bytes, kind, name);
                    let of_whole = MapType::KERNEL_PARAMETER | MapType::RETURN_ADDRESS;
                    parts.extend(components.into_iter().map(|part| Item {
                        kind: part.kind - of_whole - MapType::MEMBER_OF,
                        ..part
                    }));
                    whole.kind &= of_whole | MapType::MEMBER_OF;
                    whole.range.bytes = 0;
                }
                items.push(whole);
            }
        }
        items.append(&mut parts);
        items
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

/// Pushes the contiguous runs of a strided section.
fn push_strided<'a>(items: &mut Vec<Item<'a>>, whole: Item<'a>, dimensions: &[Dimension]) {
    let Some((element, mut outer)) = dimensions.split_last() else { return };
    let first = match element.index {
        // From plain Clang. This is right unless a dimension has both a lower bound and a stride.
        0 => outer.iter().fold(whole.base, |address, one| address + one.index * one.step),
        address => HostAddress(address),
    };
    let mut bytes = element.step;
    while let Some((inner, rest)) = outer.split_last().filter(|(inner, _)| inner.step == bytes) {
        (bytes, outer) = (bytes * inner.count, rest);
    }
    let starts = outer.iter().fold(vec![first], |starts, one| {
        starts
            .into_iter()
            .flat_map(|start| (0..one.count).map(move |index| start + index * one.step))
            .collect()
    });
    let kind = whole.kind - MapType::NON_CONTIGUOUS;
    items.extend(starts.into_iter().map(|start| Item {
        range: HostRange { start, bytes },
        kind,
        ..whole
    }));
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
