//! What tells the runtime that code is checked: its file's word for the table, the notes that lead to that
//! word, and the bytes before each function.

use crate::llvm::{Module, Value, space};
use berth_abi::checks::{MAGIC, NOTE_OWNER, NOTE_SECTION, Note, PREFIX_BYTES};
use std::collections::BTreeSet;

const NOTE_ALIGNMENT: usize = 4;

/// A word for the table's address, with the note that leads to it.
pub fn define_word(module: &Module, name: &str, kind: Note) -> Value {
    let table = module.define_variable(name, module.pointer().zero(), space::GENERIC);
    table.set_alignment(8);
    table.share_within_file();
    table.hide_from_sanitizers();
    add_note(module, kind, |note| note.map_or(module.size(0), |note| module.distance(note, table)));
    table
}

/// It is the prefix that gets the function's alignment.
pub fn add_prefix(module: &Module, function: Value, table: Value) {
    let padding = function.alignment().saturating_sub(PREFIX_BYTES as u64);
    let padding = module.integer(8).array(padding).zero();
    let fields = [padding, module.distance(function, table), module.size(MAGIC)];
    function.set_prefix(module.packed_structure(&fields));
}

pub fn note_unchecked(module: &Module) {
    add_note(module, Note::Unchecked, |_| module.size(0));
}

pub fn note_unwatched(module: &Module, hashes: &BTreeSet<u32>) {
    let hashes: Vec<_> = hashes.iter().map(|&hash| module.int(hash)).collect();
    if !hashes.is_empty() {
        add_note(module, Note::Unwatched, |_| module.packed_structure(&hashes));
    }
}

/// `contents` is given the note itself, once there is one.
fn add_note(module: &Module, kind: Note, contents: impl Fn(Option<Value>) -> Value) {
    let length = NOTE_OWNER.len() + 1;
    let padded = format!("{NOTE_OWNER:\0<0$}", length.next_multiple_of(NOTE_ALIGNMENT));
    let with = |contents: Value| {
        let header = [length as u32, module.size_of(contents.type_of()) as u32, kind as u32];
        let [length, bytes, kind] = header.map(|word| module.int(word));
        module.packed_structure(&[length, bytes, kind, module.text(&padded, false), contents])
    };
    let note = module.define_constant("berth.note", with(contents(None)));
    note.set_initializer(with(contents(Some(note))));
    note.set_alignment(NOTE_ALIGNMENT as u64);
    note.set_section(NOTE_SECTION);
    note.hide_from_sanitizers();
    note.keep();
}
