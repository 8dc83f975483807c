//! What tells the runtime that code is checked: its file's word for the table, the notes that lead to that
//! word, and the bytes before each function.

use crate::llvm::{Module, Value, space};
use berth_abi::checks::{MAGIC, NOTE_OWNER, NOTE_SECTION, Note, PREFIX_BYTES, TABLE_SYMBOL};

const NOTE_ALIGNMENT: usize = 4;

pub fn define_table(module: &Module) -> Value {
    let table = module.define_variable(TABLE_SYMBOL, module.pointer().zero(), space::GENERIC);
    table.set_alignment(8);
    table.share_within_file();
    table.hide_from_sanitizers();
    table
}

/// It is the prefix that gets the function's alignment.
pub fn add_prefix(module: &Module, function: Value, table: Value) {
    let padding = function.alignment().saturating_sub(PREFIX_BYTES as u64);
    let padding = module.integer(8).array(padding).zero();
    let fields = [padding, module.distance(function, table), module.size(MAGIC)];
    function.set_prefix(module.packed_structure(&fields));
}

pub fn add_notes(module: &Module, table: Option<Value>, is_whole: bool) {
    if table.is_some() {
        add_note(module, Note::Table, table);
    }
    if !is_whole {
        add_note(module, Note::Unchecked, None);
    }
}

fn add_note(module: &Module, kind: Note, target: Option<Value>) {
    let length = NOTE_OWNER.len() + 1;
    let padded = format!("{NOTE_OWNER:\0<0$}", length.next_multiple_of(NOTE_ALIGNMENT));
    let with = |distance| {
        let [length, bytes, kind] = [length as u32, 8, kind as u32].map(|word| module.int(word));
        module.packed_structure(&[length, bytes, kind, module.text(&padded, false), distance])
    };
    let note = module.define_constant("berth.note", with(module.size(0)));
    note.set_initializer(with(target.map_or(module.size(0), |to| module.distance(note, to))));
    note.set_alignment(NOTE_ALIGNMENT as u64);
    note.set_section(NOTE_SECTION);
    note.hide_from_sanitizers();
    note.keep();
}
