//! Lists of items whose number is not known when compiling: a strided section, or a clause with an
//! `iterator`. `frontend/openmp/lists.cpp` writes the code that uses them.
//!
//! That code first *gathers* each item with a construct of its own, which only appends to the list. The
//! program's construct then has one *marker* in place of the clause, and gets the list's items. A marker is
//! a section whose size no object can have.

use crate::map_entry::Entry;
use berth_abi::MapType;
use berth_sys::address::HostAddress;
use std::ffi::c_char;

/// The marker starts at a [`Gathering`].
const GATHER: usize = 0x7fff_ffff_ffff_be01;
/// The marker starts at a [`List`], or is null. The construct frees the list.
const USE: usize = GATHER + 1;
/// As `USE`, in a `target data` construct, which needs the list again at its end.
const USE_TWICE: usize = GATHER + 2;

/// What an item gets from the marker, which has the clause's own type and modifiers.
const OF_CLAUSE: MapType =
    MapType::TO.union(MapType::FROM).union(MapType::ALWAYS).union(MapType::DELETE).union(OF_HULL);
/// What a hull gets from its parts.
const OF_HULL: MapType = MapType::PRESENT.union(MapType::HOLD).union(MapType::CLOSE);
/// What Clang's code and the kernel find by an entry's index.
const OF_PLACE: MapType =
    MapType::KERNEL_PARAMETER.union(MapType::RETURN_ADDRESS).union(MapType::MEMBER_OF);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Begin,
    End,
    Update,
    Kernel,
}

/// The program's items, which have the type `to`, and the attachments of their pointers.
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
    let of_item = entries.iter().filter(|entry| entry.start != marker.start);
    let has_pointer = |entry: &&Entry| entry.kind.contains(MapType::POINTER_AND_OBJECT);
    if call == Call::Update {
        let moved = of_item.filter(|entry| entry.kind.contains(MapType::TO));
        list.extend(moved.map(|&entry| Entry { kind: MapType::TO, name: gathering.name, ..entry }));
    } else if let Some(&item) = of_item.clone().rfind(has_pointer) {
        // Clang 19 also maps each pointer on the way to the item. The list has Clang 22's form.
        list.push(Entry { base: array_of(&item), kind: MapType::TO, ..item });
        list.push(Entry { bytes: size_of::<usize>(), kind: MapType::ATTACH, mapper: None, ..item });
    } else {
        let own = of_item.filter(|entry| entry.kind.intersects(MapType::TO | MapType::ATTACH));
        list.extend(own.map(|&entry| Entry { kind: entry.kind - MapType::MEMBER_OF, ..entry }));
    }
    true
}

/// The array or structure that an entry is a part of. The program has just read a pointer to it.
fn array_of(entry: &Entry) -> HostAddress {
    match entry.kind.contains(MapType::POINTER_AND_OBJECT) {
        true => HostAddress(entry.base.read_word()),
        false => entry.base,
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
    if matches!(call, Call::Begin | Call::Kernel) && !items.is_empty() {
        leave_motion_to(&items, entries);
        add_hulls(&mut items, entries);
    }
    items
}

fn typed(entry: Entry, marker: Entry) -> Entry {
    let kind = match entry.kind.contains(MapType::ATTACH) {
        true => entry.kind | marker.kind & MapType::ALWAYS,
        false => (entry.kind - MapType::TO) | marker.kind & OF_CLAUSE,
    };
    Entry { kind, ..entry }
}

/// Clang no longer sees that the clause names elements of an array, so it maps all of that implicitly.
fn leave_motion_to(items: &[Entry], entries: &mut [Entry]) {
    let is_implicit =
        |entry: &&mut Entry| entry.is_storage() && entry.kind.contains(MapType::IMPLICIT);
    for whole in entries.iter_mut().filter(is_implicit) {
        let range = whole.range();
        for item in items.iter().filter(|item| item.is_storage() && range.holds(item.start)) {
            whole.kind = (whole.kind - MapType::TO - MapType::FROM) | item.kind & MapType::PRESENT;
        }
    }
}

/// An entry that only allocates, from the first byte of the parts to the last.
fn hull_of(parts: &[Entry]) -> Entry {
    let widen = |mut hull: Entry, part: &Entry| {
        hull.widen_to(part);
        Entry { kind: hull.kind | part.kind & OF_HULL, ..hull }
    };
    parts.iter().fold(Entry { kind: MapType::empty(), mapper: None, ..parts[0] }, widen)
}

/// The parts of one array or structure need one piece of device memory, with the gaps between them.
/// That hull comes before them all, so it takes the place of the first part that Clang has passed.
fn add_hulls(items: &mut List, entries: &mut [Entry]) {
    let mut listed: List = items.iter().copied().filter(Entry::is_storage).collect();
    listed.sort_by_key(|part| part.base);
    let mut hulls = List::new();
    for same in listed.chunk_by(|part, next| part.base == next.base) {
        let hull = hull_of(same);
        // An implicit map of the whole needs no hull, and may be present only in part.
        let is_part = |entry: &&mut Entry| {
            entry.is_storage()
                && array_of(entry) == hull.base
                && !(entry.kind.contains(MapType::IMPLICIT) && entry.range().contains(hull.range()))
        };
        let mut passed = entries.iter_mut().filter(is_part);
        if let Some(first) = passed.next() {
            let parts: List =
                [*first, hull].into_iter().chain(passed.map(|entry| *entry)).collect();
            let hull = hull_of(&parts);
            items.push(Entry { kind: first.kind - OF_PLACE, ..*first });
            let kept = first.kind & (OF_PLACE | MapType::POINTER_AND_OBJECT);
            *first = Entry { kind: hull.kind | kept, ..hull };
        } else if same.len() > 1 {
            hulls.push(hull);
        }
    }
    items.splice(0..0, hulls);
}
