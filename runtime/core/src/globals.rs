//! The `declare target` variables of a library, which are present for as long as it is loaded.

use crate::library::Library;
use crate::mapping::{Mapping, Table};
use crate::module::Module;
use anyhow::{Result, bail, ensure};
use berth_abi::LOCAL_VARIABLE_MARK;
use berth_backend::{MACHINE_X86_64, machine_of};
use berth_memory::copy::Stream;
use berth_memory::unified;
use berth_sys::address::DeviceAddress;
use berth_sys::os;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};
use std::sync::Arc;

/// Returns the module's [`Module::second_copies`].
pub fn map(
    module: &Module,
    table: &mut Table,
    stream: &mut Stream,
) -> Result<Vec<(DeviceAddress, String)>> {
    let mut second_copies = Vec::new();
    for (host, name) in &module.library.variables {
        let Some(device) = module.variable(name) else {
            // The host's compilation cannot know whether the device has a function's own variable.
            let may_be_absent = name.starts_with("_ZZ") || name.contains(LOCAL_VARIABLE_MARK);
            ensure!(may_be_absent, "the device code has no variable '{name}'");
            continue;
        };
        ensure!(
            device.bytes == host.bytes,
            "'{name}' has {} bytes on the host and {} on the device",
            host.bytes,
            device.bytes
        );
        if unified::is_required() && name.ends_with("_decl_tgt_ref_ptr") {
            stream.write(&host.start.read_word().to_ne_bytes(), device.start)?;
            continue;
        }
        let is_writable =
            || os::readable_regions().iter().any(|&(all, writes)| writes && all.holds(host.start));
        match table.overlapping(*host) {
            None => table.insert(Mapping::permanent(*host, module.global_block(device))),
            Some(first) if first.block.range != device && is_writable() => {
                second_copies.push((device.start, name.clone()));
            }
            Some(_) => {}
        }
    }
    Ok(second_copies)
}

pub fn unmap(module: &Module, table: &mut Table) {
    for (host, _) in &module.library.variables {
        if table.holding(host.start).is_some_and(|mapping| module.has_global(&mapping.block)) {
            table.remove(host.start);
        }
    }
    for &(start, _) in &module.library.functions {
        table.remove(start);
    }
}

/// A GPU's link refuses this. On the CPU device, the loader would give the code the host's variable.
pub fn check_imports(library: &Library, all: &[Arc<Library>]) -> Result<()> {
    let images = library.images.iter().filter(|image| machine_of(image) == Some(MACHINE_X86_64));
    for file in images.filter_map(|image| ElfFile64::<Endianness>::parse(*image).ok()) {
        let imports = file.dynamic_symbols().filter(|symbol| symbol.is_undefined());
        for name in imports.filter_map(|symbol| symbol.name().ok()) {
            if all.iter().flat_map(|other| &other.variables).any(|(_, defined)| defined == name) {
                bail!(
                    "device code uses '{name}', which another library defines; link the two statically"
                );
            }
        }
    }
    Ok(())
}
