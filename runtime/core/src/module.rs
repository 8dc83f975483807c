//! A library's code as it is loaded on one device, and its kernels with their summaries.

use crate::arena::Arena;
use crate::library::Library;
use crate::recent_footprints::RecentFootprints;
use crate::tuning::Tuning;
use anyhow::{Context, Result, ensure};
use berth_abi::{
    ARENA_SYMBOL, Apart, Execution, Field, Optimisation, Shape, Source, Summary, THREAD_BYTES,
    Variant, fused_symbol, globals_symbol,
};
use berth_backend::{Backend, Function, GENERAL, Grid, Image, Names};
use berth_memory::copy::{Stream, Streams};
use berth_memory::{Block, Lease, Memory, unified};
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress};
use berth_sys::lock::{Mutex, rank};
use berth_sys::settings;
use rustc_hash::FxHashMap;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub struct Module {
    pub library: Arc<Library>,
    pub arena: Arena,
    pub tuning: Tuning,
    /// The variables of which the host has one, and the device another in an earlier library.
    pub second_copies: Vec<(DeviceAddress, String)>,
    /// Holds what [`crate::virtual_tables`] gave the device code.
    pub virtual_tables: Option<Lease>,
    image: Arc<dyn Image>,
    /// One block for each global, so that all kernels see each other's changes to it.
    globals: Mutex<HashMap<DeviceAddress, Arc<Block>>, rank::ModuleGlobals>,
    /// By the address that the host launches it by: a kernel's symbol, and the kernel once loaded.
    kernels: FxHashMap<HostAddress, (String, OnceLock<Kernel>)>,
    /// By their symbols, with those that the image lacks.
    fused: Mutex<HashMap<String, Option<Function>>, rank::FusedKernels>,
}

pub struct Kernel {
    /// No other kernel that the process loads has it.
    pub number: usize,
    pub summary: Summary,
    /// The parameters that its terms name, in order.
    pub parameters_in_terms: Vec<usize>,
    /// The address of each global operand, with its block if its size is known.
    pub globals: Vec<(DeviceAddress, Option<Arc<Block>>)>,
    pub footprints: RecentFootprints,
    /// The launches that have looked for its fields, and how many of those waited to read one.
    pub launches: AtomicUsize,
    pub waits: AtomicUsize,
    /// The summary's variants, then the general one. Each is loaded at its first launch.
    functions: Vec<OnceLock<Function>>,
    /// The same kernel, for a launch that knows these fields.
    unpacked: Option<(Vec<Field<Source>>, Box<Kernel>)>,
}

impl Module {
    pub fn new(library: Arc<Library>, image: Arc<dyn Image>, backend: &dyn Backend) -> Module {
        let kernels = library
            .kernels
            .iter()
            .map(|(key, symbol)| (*key, (symbol.clone(), OnceLock::new())))
            .collect();
        Module {
            tuning: Tuning::new(library.clone(), backend.model().map(|model| model.name.clone())),
            library,
            arena: Arena::new(image.variable(ARENA_SYMBOL)),
            second_copies: Vec::new(),
            virtual_tables: None,
            image,
            globals: Mutex::default(),
            kernels,
            fused: Mutex::default(),
        }
    }

    pub fn variable(&self, name: &str) -> Option<DeviceRange> {
        self.image.variable(name)
    }

    pub fn global_block(&self, range: DeviceRange) -> Arc<Block> {
        self.globals
            .lock()
            .entry(range.start)
            .or_insert_with(|| Arc::new(Block::borrowed(range)))
            .clone()
    }

    /// The block is one of its own variables.
    pub fn has_global(&self, block: &Arc<Block>) -> bool {
        self.globals.lock().get(&block.range.start).is_some_and(|own| Arc::ptr_eq(own, block))
    }

    pub fn has_kernel(&self, key: HostAddress) -> bool {
        self.kernels.contains_key(&key)
    }

    pub fn kernel(&self, key: HostAddress, streams: &Streams) -> Result<&Kernel> {
        let (symbol, kernel) = &self.kernels[&key];
        once(kernel, || {
            self.load_kernel(symbol, &mut *streams.borrow()?)
                .with_context(|| format!("cannot load the kernel {symbol}"))
        })
    }

    /// `None` is the general variant.
    pub fn function<'k>(&self, kernel: &'k Kernel, variant: Option<usize>) -> Result<&'k Function> {
        let Summary { entry, variants, name, .. } = &kernel.summary;
        once(&kernel.functions[variant.unwrap_or(variants.len())], || match variant {
            Some(index) => self.load(&variants[index].entry, name, &describe(&variants[index])),
            None => self.load(entry, name, GENERAL),
        })
    }

    /// `None` unless the two were compiled together. Each is a kernel's name and its fusible variant.
    pub fn fused(&self, [first, second]: [(&str, &Variant); 2]) -> Result<Option<Function>> {
        let (symbol, mut fused) =
            (fused_symbol(&first.1.entry, &second.1.entry), self.fused.lock());
        if let Some(&known) = fused.get(&symbol) {
            return Ok(known);
        }
        let names = Names {
            kernel: second.0.into(),
            variant: describe(second.1),
            earlier: Some(first.0.into()),
        };
        let found = self.image.function(&symbol)?.map(|function| named(function, names));
        fused.insert(symbol, found);
        Ok(found)
    }

    /// Loads a CUDA kernel's watcher at its first use.
    pub fn watcher_in<'f>(
        &self,
        cell: &'f OnceLock<Function>,
        symbol: &str,
        kernel: &Kernel,
    ) -> Result<&'f Function> {
        once(cell, || self.load(symbol, &kernel.summary.name, "general, noting what it writes"))
    }

    pub fn checker_in<'f>(
        &self,
        cell: &'f OnceLock<Function>,
        symbol: &str,
        kernel: &Kernel,
    ) -> Result<&'f Function> {
        once(cell, || self.load(symbol, &kernel.summary.name, "general, checking its accesses"))
    }

    fn load(&self, symbol: &str, kernel: &str, variant: &str) -> Result<Function> {
        let found = self.image.function(symbol)?;
        let function =
            found.with_context(|| format!("the device code has no function {symbol}"))?;
        Ok(named(function, Names { kernel: kernel.into(), variant: variant.into(), earlier: None }))
    }

    /// What can be said of a kernel that Clang built without the plugin.
    fn summarise_plain(&self, symbol: &str, stream: &mut Stream) -> Result<Summary> {
        const GENERIC: u8 = 1;
        const SPMD: u8 = 2;
        let function = self.image.function(symbol)?.context("it has no code for this device; compile every file with the same --offload-arch or --berth-device")?;
        let environment = self
            .variable(&format!("{symbol}_kernel_environment"))
            .map(|range| stream.read(range))
            .transpose()?;
        let shape = |environment: Vec<u8>| {
            let mode = *environment.get(2)?;
            Some(Shape {
                execution: if mode & SPMD != 0 { Execution::Spmd } else { Execution::Workers },
                loop_on_threads: mode & GENERIC == 0,
                threads_wanted: 0,
                reduction_bytes: u32::from_le_bytes(environment.get(20..24)?.try_into().ok()?)
                    .into(),
                team_bytes: THREAD_BYTES * u64::from(function.max_threads),
            })
        };
        Ok(Summary { shape: environment.and_then(shape), ..Summary::unknown(symbol) })
    }

    fn array_elements(&self, kind: &str) -> Vec<String> {
        self.image.names_from(&format!("__{kind}_array_object_"))
    }

    pub fn has_array(&self, kind: &str) -> bool {
        !self.array_elements(kind).is_empty()
    }

    /// Runs the constructors (`init`) or destructors (`fini`) of a GPU's globals, as LLVM lays them out.
    pub fn run_array(&self, kind: &str, memory: &Arc<Memory>, stream: &mut Stream) -> Result<()> {
        let mut names = self.array_elements(kind);
        if names.is_empty() {
            return Ok(());
        }
        names.sort_by_key(|name| {
            name.rsplit('_').next().and_then(|priority| priority.parse::<u32>().ok())
        });
        let variable = |name: &str| {
            self.variable(name).with_context(|| format!("the device code has no {name}"))
        };
        let mut functions = Vec::new();
        for name in &names {
            functions.extend(stream.read(variable(name)?)?);
        }
        let array = memory.lease(functions.len())?;
        stream.write(&functions, array.range.start)?;
        for (bound, offset) in [("start", 0), ("end", functions.len())] {
            stream.write(
                &(array.range.start + offset).0.to_ne_bytes(),
                variable(&format!("__{kind}_array_{bound}"))?.start,
            )?;
        }
        let runner = self
            .image
            .function(&format!("nvptx$device${kind}"))?
            .context("the device code cannot run them")?;
        stream.busy_queue()?.launch(&runner, Grid::default(), &[])?;
        stream.finish()
    }

    /// Under unified shared memory, the host variables that the device code has pointers to.
    pub fn shared_variables(&self) -> impl Iterator<Item = (HostAddress, &str)> {
        let variables = self.library.variables.iter().filter(|_| unified::is_required());
        variables.filter_map(|(pointer, name)| {
            name.strip_suffix("_decl_tgt_ref_ptr")
                .map(|name| (HostAddress(pointer.start.read_word()), name))
        })
    }

    pub fn load_kernel(&self, symbol: &str, stream: &mut Stream) -> Result<Kernel> {
        let summary = match Summary::find(symbol, |name| {
            self.variable(name).map(|range| stream.read(range)).transpose()
        })? {
            Some(summary) => summary,
            None => self.summarise_plain(symbol, stream)?,
        };
        let kernel = self.kernel_of(summary, |table| stream.read(table))?;
        self.check_copies(&kernel).map(|()| kernel)
    }

    /// No clause reaches a second copy, and no other library's kernel does.
    fn check_copies(&self, kernel: &Kernel) -> Result<()> {
        let summary = &kernel.summary;
        for (copy, name) in &self.second_copies {
            ensure!(
                !summary.has_unseen_code && kernel.globals.iter().all(|(start, _)| start != copy),
                "{} may use '{name}', which two libraries define, each with a device copy of its own; define it in one of them, or give each its own with -fvisibility=hidden",
                summary.name
            );
        }
        Ok(())
    }

    /// `read` gets the bytes of one of the image's variables.
    pub fn kernel_of(
        &self,
        summary: Summary,
        read: impl FnOnce(DeviceRange) -> Result<Vec<u8>>,
    ) -> Result<Kernel> {
        let has_globals =
            summary.operands.iter().any(|one| matches!(one.source, Source::Global(_)));
        let addresses = has_globals
            .then(|| self.variable(&globals_symbol(&summary.entry)))
            .flatten()
            .map(read)
            .transpose()?
            .unwrap_or_default();
        let addresses =
            addresses.as_chunks().0.iter().map(|&word| DeviceAddress(usize::from_le_bytes(word)));
        let operands =
            summary.operands.iter().filter(|operand| matches!(operand.source, Source::Global(_)));
        let globals = addresses.zip(operands).map(|(start, operand)| {
            let sized = operand
                .bytes
                .map(|bytes| self.global_block(DeviceRange { start, bytes: bytes as usize }));
            (start, sized.or_else(|| self.globals.lock().get(&start).cloned()))
        });
        let globals = globals.collect();
        Ok(Kernel::new(summary, globals))
    }
}

impl Kernel {
    fn new(mut summary: Summary, globals: Vec<(DeviceAddress, Option<Arc<Block>>)>) -> Kernel {
        static LOADED: AtomicUsize = AtomicUsize::new(0);
        let mut parameters_in_terms = summary.parameters_in_terms();
        parameters_in_terms.sort_unstable();
        parameters_in_terms.dedup();
        let functions = (0..=summary.variants.len()).map(|_| OnceLock::new()).collect();
        let unpacked = summary.unpacked.take();
        let unpacked =
            unpacked.map(|one| (one.fields, Kernel::new(one.summary, globals.clone()).into()));
        let (footprints, launches, waits) = Default::default();
        let number = LOADED.fetch_add(1, Relaxed);
        Kernel {
            number,
            summary,
            parameters_in_terms,
            globals,
            footprints,
            launches,
            waits,
            functions,
            unpacked,
        }
    }

    pub fn unpacked(&self) -> Option<(&[Field<Source>], &Kernel)> {
        let (fields, kernel) =
            self.unpacked.as_ref().filter(|_| self.may_use(Optimisation::Unpack))?;
        Some((fields, kernel))
    }

    #[inline]
    pub fn may_use(&self, optimisation: Optimisation) -> bool {
        settings::is_on_for(optimisation, &self.summary.name)
    }
}

fn named(function: Function, names: Names) -> Function {
    Function { names: Some(Box::leak(names.into())), ..function }
}

/// By the names of its optimisations.
fn describe(variant: &Variant) -> String {
    let placements = [
        (Optimisation::ReadOnly, variant.apart != Apart::None),
        (Optimisation::Constant, !variant.tables.is_empty()),
        (Optimisation::Texture, !variant.textures.is_empty()),
    ];
    let placed = placements.iter().filter(|(_, has)| *has).map(|(placement, _)| placement);
    let names: Vec<_> = placed.chain(&variant.optimisations).map(ToString::to_string).collect();
    if names.is_empty() { "fast".into() } else { names.join(", ") }
}

/// Two threads may both make the value; one is kept.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
