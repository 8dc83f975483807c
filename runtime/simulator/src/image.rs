//! Retargeted device code, loaded as a shared library.

use crate::hooks;
use crate::memory::{self, Kind};
use crate::messages::text;
use crate::thread::Kernel;
use anyhow::{Context, Result};
use berth_abi::WARP;
use berth_abi::simulator::{ANY_CONTENTS, CONTENTS_SYMBOL, Contents, Space};
use berth_backend::cpu::SharedObject;
use berth_backend::{Function, Image, MACHINE_X86_64, OCCUPANCY_THREADS, machine_of};
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress};
use berth_sys::{os, settings};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};
use std::collections::HashMap;
use std::ops::Range;
use std::slice::from_raw_parts;
use std::sync::OnceLock;

/// An H100's limits, for a block and for a multiprocessor.
const BLOCK_THREADS: u32 = 1024;
const RESIDENT_THREADS: u32 = 2048;
const RESIDENT_BLOCKS: u32 = 32;
const SHARED_BYTES: u32 = 228 << 10;
const RESERVED_SHARED_BYTES: u32 = 1 << 10;
/// A multiprocessor has four parts, each with so many registers, of which a thread gets eight at a time.
const PART_REGISTERS: u32 = 16 << 10;

pub struct Loaded {
    object: SharedObject,
    names: OnceLock<Names>,
}

#[derive(Default)]
struct Names {
    /// In the order in which they were linked.
    all: Vec<String>,
    variables: HashMap<String, DeviceRange>,
    functions: HashMap<String, Function>,
}

pub fn is_simulated(image: &[u8]) -> bool {
    let has_contents = |elf: ElfFile64<Endianness>| {
        elf.dynamic_symbols()
            .flat_map(|symbol| symbol.name())
            .any(|name| name.starts_with(ANY_CONTENTS))
    };
    machine_of(image) == Some(MACHINE_X86_64) && ElfFile64::parse(image).is_ok_and(has_contents)
}

impl Loaded {
    pub fn open(image: &[u8]) -> Result<Loaded> {
        let object = SharedObject::open(image).context("cannot load the code for the simulator")?;
        Ok(Loaded { object, names: OnceLock::new() })
    }
}

impl Image for Loaded {
    fn is_linked(&self) -> bool {
        self.names.get().is_some()
    }

    fn link(&self) -> Result<()> {
        self.object.link()?;
        let contents = self.object.variable(CONTENTS_SYMBOL);
        let contents =
            contents.context("the code for the simulator is from another Berth; recompile it")?;
        // SAFETY: the plugin has made it, and only this thread uses it until the names are set.
        self.names.get_or_init(|| unsafe { read(&mut *(contents.start.0 as *mut Contents)) });
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<DeviceRange> {
        self.names.get()?.variables.get(name).copied()
    }

    fn function(&self, name: &str) -> Result<Option<Function>> {
        Ok(self.names.get().and_then(|names| names.functions.get(name).copied()))
    }

    fn names_from(&self, prefix: &str) -> Vec<String> {
        let all = self.names.get().into_iter().flat_map(|names| &names.all);
        all.filter(|name| name.starts_with(prefix)).cloned().collect()
    }
}

unsafe fn read(contents: &mut Contents) -> Names {
    contents.hooks = std::ptr::from_ref(&hooks::HOOKS) as usize;
    let (mut names, mut shared) = (Names::default(), Vec::new());
    let own = HostAddress(std::ptr::from_ref(contents) as usize);
    let files = os::loaded_files().into_iter().map(|(_, range)| range);
    files.filter(|file| file.holds(own)).for_each(memory::add_code);
    // SAFETY: the lists have these lengths, and the names are texts.
    unsafe {
        for variable in from_raw_parts(contents.variables, contents.variable_count) {
            let (start, bytes) = (variable.start, variable.bytes);
            let kind = match variable.space {
                Space::Global => Kind::Global,
                Space::Constant => Kind::Constant,
                Space::Shared => {
                    shared.push(start..start + bytes);
                    continue;
                }
            };
            memory::begin_use(start..start + bytes, kind);
            names.all.push(text(variable.name));
            names
                .variables
                .insert(text(variable.name), DeviceRange { start: DeviceAddress(start), bytes });
        }
        let shared = &*shared.leak();
        for kernel in from_raw_parts(contents.kernels, contents.kernel_count) {
            names
                .functions
                .insert(text(kernel.name), function(kernel, contents.shared_bytes, shared));
        }
    }
    names
}

/// With the limits that the CUDA driver would give for its real code.
fn function(
    kernel: &berth_abi::simulator::Kernel,
    shared_bytes: usize,
    shared_variables: &'static [Range<usize>],
) -> Function {
    let by_registers =
        PART_REGISTERS / (kernel.registers.max(1).next_multiple_of(8) * WARP) * 4 * WARP;
    let bound = Some(kernel.most_threads as u32).filter(|&threads| threads > 0);
    let max_threads = bound.unwrap_or(BLOCK_THREADS).min(BLOCK_THREADS).min(by_registers);
    let threads = OCCUPANCY_THREADS.min(max_threads);
    let by_threads = by_registers.min(RESIDENT_THREADS) / threads.next_multiple_of(WARP);
    let by_memory = SHARED_BYTES / (kernel.shared_bytes + RESERVED_SHARED_BYTES);
    let code = Kernel {
        entry: kernel.entry,
        parameter_count: kernel.parameter_count,
        shared_bytes,
        shared_variables,
    };
    Function {
        handle: std::ptr::from_ref(Box::leak(Box::new(code))) as usize,
        max_threads,
        multiprocessors: settings::get().simulator_multiprocessors,
        resident_threads: by_threads.min(by_memory).min(RESIDENT_BLOCKS) * threads,
        resident_blocks: RESIDENT_BLOCKS,
        names: None,
    }
}
