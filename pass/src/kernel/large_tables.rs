//! Moves the largest of a file's constant tables to global memory, where they would not leave room in constant memory.
//!
//! Clang puts every constant of a CUDA file there. A `__constant__` variable, which the host may write, stays.

use crate::llvm::{Module, space};
use crate::options::Options;
use anyhow::Result;
use berth_abi::{CONSTANT_BYTES, TABLE_BYTES};

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let mut tables = module.variables();
    tables.retain(|table| {
        table.type_of().address_space() == Some(space::CONSTANT) && !table.is_declaration()
    });
    tables.sort_by_key(|&table| module.size_of_object(table));
    let mut total: u64 = tables.iter().filter_map(|&table| module.size_of_object(table)).sum();
    for table in
        tables.into_iter().rev().filter(|table| table.is_immutable() && table.is_discardable())
    {
        let (bytes, name) = (module.size_of_object(table).unwrap_or(0), table.name());
        // The other files of a link take their share too.
        if bytes <= TABLE_BYTES && total <= CONSTANT_BYTES {
            break;
        }
        let Some(contents) = table.initializer() else { continue };
        let moved = module.define_variable("berth.table", contents, space::GLOBAL);
        moved.make_immutable();
        moved.set_alignment(table.alignment());
        table.replace_uses(module.generic_address(moved).as_pointer(table.type_of()));
        table.erase_variable();
        moved.set_name(&name);
        total -= bytes;
    }
    Ok(())
}
