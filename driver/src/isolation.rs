//! Finds whether the foreign objects of a link are [isolated](berth_abi::isolation) from its checked ones.

use berth_abi::checks::{NOTE_OWNER, NOTE_SECTION, Note, TABLE_SYMBOL};
use berth_abi::isolation::{breaks_isolation, hash, hashes_in};
use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, NoteIterator};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use std::collections::HashSet;

/// Symbols that compilers define alike in many objects, and that lead to none of the program's memory.
const COMPILERS_OWN: [&str; 2] = ["DW.ref.__gxx_personality_v0", "__clang_call_terminate"];

/// Symbols are known by their hashes.
#[derive(Default)]
pub struct Isolation {
    is_broken: bool,
    defined_by_checked: HashSet<u32>,
    unwatched: HashSet<u32>,
    defined_by_foreign: HashSet<u32>,
    used_by_foreign: HashSet<u32>,
}

impl Isolation {
    /// An object that is not `all_checked` is foreign if it has no checks at all.
    pub fn add(&mut self, object: &[u8], is_all_checked: bool) {
        let elf = ElfFile64::<Endianness>::parse(object).ok();
        // The linker makes the code of link-time optimisation.
        let has_bitcode = |elf: &ElfFile64| {
            [".gnu.lto_.opts", ".llvm.lto"].map(|name| elf.section_by_name(name).is_some())
        };
        let Some(elf) = elf.filter(|elf| has_bitcode(elf) == [false; 2]) else {
            self.is_broken = true;
            return;
        };
        let has_checks = elf.symbol_by_name(TABLE_SYMBOL).is_some();
        let notes = notes_of(&elf);
        let has_note = |kind: Note| notes.iter().any(|&(found, _)| found == kind as u32);
        self.is_broken |= has_checks && (!is_all_checked || has_note(Note::Unchecked));
        let lists = notes.iter().filter(|&&(kind, _)| kind == Note::Unwatched as u32);
        self.unwatched.extend(lists.flat_map(|(_, hashes)| hashes_in(hashes)));
        for symbol in elf.symbols().filter(|symbol| symbol.is_global()) {
            let name = String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default());
            let (id, is_defined) = (hash(name.as_bytes()), !symbol.is_undefined());
            if COMPILERS_OWN.contains(&&*name) {
                continue;
            } else if has_checks || is_all_checked {
                // An object of data alone has no list, and a section between two such names may be foreign in part.
                self.unwatched.extend((!has_checks && !is_defined).then_some(id));
                self.is_broken |= name.starts_with("__start_");
                self.defined_by_checked.extend(is_defined.then_some(id));
            } else {
                self.is_broken |= breaks_isolation(&name);
                self.defined_by_foreign.extend(is_defined.then_some(id));
                self.used_by_foreign.insert(id);
            }
        }
    }

    pub fn holds(&self) -> bool {
        !self.is_broken
            && self.used_by_foreign.is_disjoint(&self.defined_by_checked)
            && self.defined_by_foreign.is_disjoint(&self.unwatched)
    }
}

/// Berth's, each with its type.
fn notes_of<'d>(elf: &ElfFile64<'d>) -> Vec<(u32, &'d [u8])> {
    let (endian, mut found) = (elf.endian(), Vec::new());
    for section in elf.sections().filter(|section| section.name() == Ok(NOTE_SECTION)) {
        let bytes = section.data().unwrap_or_default();
        let notes = NoteIterator::<FileHeader64<Endianness>>::new(endian, 4, bytes);
        let own = notes.into_iter().flatten().flatten();
        let own = own.filter(|note| note.name() == NOTE_OWNER.as_bytes());
        found.extend(own.map(|note| (note.n_type(endian), note.desc())));
    }
    found
}
