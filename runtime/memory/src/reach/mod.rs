//! Finds the memory that a call of code without checks can reach, so that no other is flushed.
//!
//! The search follows every word that could be a pointer, from the call's arguments on, as a conservative collector
//! does. It gives up at memory of unknown extent, at code, at the program's virtual tables, and when it would cost
//! more than a flush. docs/coherence.md has the argument that this is sound.

pub mod blocks;
mod exposed;
mod libraries;

pub use exposed::Exposed;
pub use libraries::{is_bounded_for_foreign_code, is_searched, look_up_streams};

use berth_abi::checks::Links;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::checked::filter;
use berth_sys::files::{File, Files, Owner};
use berth_sys::os;
use blocks::{Blocks, Found};
use rangemap::RangeSet;
use std::ops::Range;

/// No object lies outside these.
const ADDRESSES: Range<usize> = 1 << 16..1 << 47;
/// Where the system puts stacks and large blocks.
const MAPPINGS: Range<usize> = 0x7000 << 32..ADDRESSES.end;
/// Finding what a word points to takes as long as looking at so many bytes that hold no pointer.
const BYTES_PER_POINTER: usize = 200;
const TREE_NODE_BYTES: usize = 32;
const LIST_NODE_BYTES: usize = 16;

/// An argument that may be an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Word(HostAddress),
    /// The compiler knows which object it points into.
    Object(HostRange),
    /// The callee follows no pointer that it finds there.
    Leaf(HostAddress),
}

pub enum Outcome {
    /// Nothing is pending on what the call can reach. With the search's cost, in bytes.
    Current(usize),
    /// The host's value of this range has to be current, and parted from the device's, before the search can go on.
    Needs(HostRange),
    Anything,
}

pub struct Search<'a> {
    pub files: &'a Files,
    pub links: Links,
    /// What an earlier outcome has needed.
    pub current: &'a [HostRange],
    pub budget: usize,
}

struct Places {
    blocks: Blocks,
    heap: HostRange,
    frames: Option<HostRange>,
}

/// What a search for foreign code needs. Such code may add any offset to a pointer that lies beside an object, and
/// may take a pointer from a packed structure.
struct Foreign {
    /// A word in these leads to nothing but the object that it is in, which is among the roots.
    inside: RangeSet<HostAddress>,
    /// The starts of the blocks that the search has come to.
    blocks: Vec<HostAddress>,
}

impl Places {
    fn for_search(follow: impl FnOnce(&Places) -> Option<Outcome>) -> Outcome {
        // The first question about each of these frees memory, which another thread cannot while this one searches.
        let (start, frames) = (os::break_start(), os::frames());
        let search = |start| {
            let (heap, blocks) =
                (HostRange::between(start..os::break_end()), Blocks::for_search()?);
            follow(&Places { blocks, heap, frames })
        };
        start.and_then(search).unwrap_or(Outcome::Anything)
    }
}

impl Search<'_> {
    pub fn from(&self, roots: &[Root]) -> Outcome {
        Places::for_search(|places| self.follow(roots, places, None))
    }

    fn follow(
        &self,
        roots: &[Root],
        places: &Places,
        mut foreign: Option<&mut Foreign>,
    ) -> Option<Outcome> {
        let is_librarys = |file: &&File| matches!(file.owner, Owner::C | Owner::Cxx);
        let copied = self.files.all.iter().flat_map(|file| file.copied.iter().copied());
        let mut own_state =
            self.files.all.iter().filter(is_librarys).map(|file| file.range).chain(copied);
        if let Some(state) = own_state.find(|&state| self.needs(state)) {
            return Some(Outcome::Needs(state));
        }
        let (mut reached, mut cost) = (RangeSet::new(), 0);
        // A word may point into any of the objects, so those come first.
        let (mut words, mut objects): (Vec<Root>, Vec<_>) =
            roots.iter().partition(|root| matches!(root, Root::Word(_)));
        while let Some(root) = objects.pop().or_else(|| words.pop()) {
            let object = match root {
                Root::Object(object) => object,
                Root::Leaf(start) => match self.memory_around(start, places)? {
                    around if self.needs(around) => return Some(Outcome::Needs(around)),
                    _ => continue,
                },
                Root::Word(word) if !ADDRESSES.contains(&word.0) => continue,
                Root::Word(word)
                    if foreign.as_ref().map_or(&reached, |all| &all.inside).contains(&word) =>
                {
                    continue;
                }
                Root::Word(word) => match (self.object_at(word, places), &mut foreign) {
                    (Found::Block(block), Some(foreign)) => {
                        foreign.blocks.push(block.holds(word).then_some(block.start)?);
                        foreign.inside.insert(block.span());
                        block
                    }
                    (Found::Block(block), None) => block,
                    (Found::Nothing, Some(_)) if places.heap.holds(word) => return None,
                    (Found::Nothing, _) => HostRange { start: word, bytes: 0 },
                    (Found::Unknown, _) => return None,
                },
            };
            cost += BYTES_PER_POINTER + object.bytes;
            (cost <= self.budget).then_some(())?;
            if object.bytes == 0 || reached.gaps(&object.span()).next().is_none() {
                continue;
            } else if self.needs(object) {
                return Some(Outcome::Needs(object));
            }
            reached.insert(object.span());
            // A tree's node starts with its colour, and with padding.
            let found = object.words().skip(usize::from(self.links == Links::Tree));
            words.extend(found.filter(|word| ADDRESSES.contains(&word.0)).map(Root::Word));
            if foreign.is_some() && libraries::standard_stream_at(object.start).is_none() {
                // A part of an address looks like a low one, which only the system could tell from memory.
                let may_be_address = |word: &HostAddress| {
                    MAPPINGS.contains(&word.0)
                        || places.heap.holds(*word)
                        || self.files.at(*word).is_some()
                };
                words.extend(object.unaligned_words().filter(may_be_address).map(Root::Word));
            }
        }
        Some(Outcome::Current(cost))
    }

    fn needs(&self, range: HostRange) -> bool {
        filter::may_overlap(range) && !self.current.contains(&range)
    }

    /// It holds the whole object at an address, and perhaps others.
    fn memory_around(&self, address: HostAddress, places: &Places) -> Option<HostRange> {
        let file = self.files.at(address).map(|file| file.range);
        let stack = || places.frames.filter(|stack| stack.holds(address));
        file.or_else(stack).or_else(|| match places.blocks.at(address, places.heap) {
            Found::Block(block) => Some(block),
            Found::Nothing => Some(HostRange { start: address, bytes: 0 }),
            Found::Unknown => None,
        })
    }

    fn object_at(&self, address: HostAddress, places: &Places) -> Found {
        let known = match self.links {
            Links::Tree => Some(HostRange { start: address, bytes: TREE_NODE_BYTES }),
            Links::List => Some(HostRange { start: address, bytes: LIST_NODE_BYTES }),
            Links::Any => libraries::standard_stream_at(address),
        };
        if let Some(object) = known {
            return Found::Block(object);
        }
        match self.files.at(address) {
            None => places.blocks.at(address, places.heap),
            // A library's function may run the program's, as for `std::call_once`.
            Some(file) if file.code.iter().any(|code| code.holds(address)) => Found::Unknown,
            Some(file) if matches!(file.owner, Owner::C | Owner::Cxx) => Found::Nothing,
            Some(file) if file.plain_data.iter().any(|data| data.holds(address)) => Found::Nothing,
            Some(_) => Found::Unknown,
        }
    }
}
