//! Lists of items whose number is not known when compiling: a strided section, or a clause with an
//! `iterator`. `frontend/openmp/lists.cpp` writes the code that uses them.
//!
//! That code first *gathers* each item with a construct of its own, which only appends to the list. The
//! program's construct then has one *marker* in place of the clause, and gets the list's items. A marker is
//! a section whose size no object can have.

use super::clauses::{Entry, HAS_POINTER};
use crate::address::HostAddress;
use berth_summary::MapType;
use std::ffi::c_char;

/// The marker starts at a [`Gathering`].
const GATHER: usize = 0x7fff_ffff_ffff_be01;
/// The marker starts at a [`List`], or is null. The construct frees the list.
const USE: usize = GATHER + 1;
/// As `USE`, in a `target data` construct, which needs the list again at its end.
const USE_TWICE: usize = GATHER + 2;

/// What an item gets from the marker, which has the clause's own type and modifiers.
const OF_CLAUSE: MapType = MapType::TO
    .union(MapType::FROM)
    .union(MapType::ALWAYS)
    .union(MapType::DELETE)
    .union(MapType::CLOSE);
const OF_ALL_ITEMS: MapType = MapType::PRESENT.union(MapType::HOLD);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Begin,
    End,
    Update,
    Kernel,
}

/// The items that stand for the program's have the type `to`. Any others are Clang's own.
type List = Vec<Entry>;

/// A variable of the program's.
#[repr(C)]
struct Gathering {
    list: Option<Box<List>>,
    /// What the items of a `target update` are called.
    name: *const c_char,
}

/// Tells whether these entries were only to be gathered.
///
/// # Safety
/// They are one construct's, as Clang passes them.
pub unsafe fn gather(entries: &[Entry], call: Call) -> bool {
    let Some(marker) = entries.iter().find(|entry| entry.bytes == GATHER) else { return false };
    // SAFETY: the front end made the marker, and the variable is this thread's.
    let gathering = unsafe { &mut *marker.start.as_ptr::<Gathering>() };
    let list = gathering.list.get_or_insert_default();
    for &entry in entries.iter().filter(|entry| entry.start != marker.start) {
        match call {
            Call::Update if !entry.kind.contains(MapType::TO) => {}
            Call::Update => push(list, Entry { kind: MapType::TO, name: gathering.name, ..entry }),
            _ => push(list, Entry { kind: entry.kind - MapType::MEMBER_OF, ..entry }),
        }
    }
    true
}

/// Joins an item to the last one if it follows that directly.
fn push(list: &mut List, entry: Entry) {
    let is_plain = |entry: &Entry| entry.kind == MapType::TO && entry.mapper.is_none();
    match list.last_mut().filter(|last| is_plain(last) && is_plain(&entry)) {
        Some(last) if last.start + last.bytes == entry.start && last.name == entry.name => {
            last.bytes += entry.bytes;
        }
        _ => list.push(entry),
    }
}

/// The items of each marker's list. The marker keeps its place, and maps nothing.
///
/// # Safety
/// As for [`gather`].
pub unsafe fn expand(entries: &mut [Entry], call: Call) -> List {
    let mut items = List::new();
    while let Some(&marker) = entries.iter().find(|entry| [USE, USE_TWICE].contains(&entry.bytes)) {
        // Clang 22 adds an entry that would attach the marker's pointer.
        let is_of_marker = |entry: &&mut Entry| {
            entry.start == marker.start
                && (entry.bytes == marker.bytes || entry.kind.contains(MapType::ATTACH))
        };
        for entry in entries.iter_mut().filter(is_of_marker) {
            (entry.bytes, entry.kind) =
                (0, entry.kind & MapType::KERNEL_PARAMETER | MapType::LITERAL);
        }
        let list = marker.start.as_ptr::<List>();
        // SAFETY: `gather` made the list, and this construct alone has it.
        unsafe {
            items.extend(list.as_ref().into_iter().flatten().map(|&entry| typed(entry, marker)));
            if !list.is_null() && (marker.bytes == USE || call == Call::End) {
                drop(Box::from_raw(list));
            }
        }
    }
    if call != Call::Update && !items.is_empty() {
        leave_motion_to(&items, entries);
        items.splice(0..0, hulls(&items));
    }
    items
}

fn typed(entry: Entry, marker: Entry) -> Entry {
    let kind = match entry.kind {
        kind if kind.contains(MapType::ATTACH) => kind | marker.kind & MapType::ALWAYS,
        kind if kind.contains(MapType::TO) => {
            (kind - MapType::TO) | marker.kind & (OF_CLAUSE | OF_ALL_ITEMS)
        }
        kind => kind | marker.kind & OF_ALL_ITEMS,
    };
    Entry { kind, ..entry }
}

fn is_storage(entry: &&Entry) -> bool {
    !entry.kind.intersects(HAS_POINTER | MapType::LITERAL) && entry.bytes > 0
}

/// Clang no longer sees that the clause names elements of an array, so it maps all of that implicitly.
fn leave_motion_to(items: &[Entry], entries: &mut [Entry]) {
    for whole in entries.iter_mut().filter(|entry| entry.kind.contains(MapType::IMPLICIT)) {
        let is_within = |item: &Entry| (item.start - whole.start) < whole.bytes;
        if !whole.kind.intersects(HAS_POINTER) && items.iter().filter(is_storage).any(is_within) {
            whole.kind -= MapType::TO | MapType::FROM;
        }
    }
}

/// The parts of one array or structure need one piece of device memory, with the gaps between them.
fn hulls(items: &[Entry]) -> List {
    let mut parts: Vec<_> = items.iter().filter(is_storage).collect();
    parts.sort_by_key(|part| (part.base, part.start));
    let hull = |same: &[&Entry]| {
        let end = same.iter().map(|part| part.start + part.bytes).max().unwrap_or(HostAddress(0));
        let kind = same[0].kind & MapType::HOLD;
        Entry { bytes: end - same[0].start, kind, mapper: None, ..*same[0] }
    };
    let groups = parts.chunk_by(|part, next| part.base == next.base);
    groups.filter(|same| same.len() > 1).map(hull).collect()
}
