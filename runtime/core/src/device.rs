//! One device: its table, memory and loaded code, and the carrying out of the table's plans.
//!
//! The table is locked only to plan. While a plan fills or drains a mapping, constructs that need
//! that mapping wait, and all others go on.

use crate::check::mappings::note_created;
use crate::library::{self, Library};
use crate::mapping::{Item, Mapping, Plan, Table};
use crate::module::{Kernel, Module};
use crate::{check, globals, virtual_tables};
use anyhow::{Context, Result};
use berth_abi::{MapType, summary_symbol};
use berth_backend::{Backend, Direction, Image};
use berth_memory::copy::{BorrowedStream, Streams};
use berth_memory::{Block, Kind, Memory, OutOfMemory};
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use berth_sys::lock::{Condvar, Mutex, MutexGuard, RwLock, rank};
use berth_sys::os;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};

type Unlinked = (Arc<Library>, Arc<dyn Image>);

pub struct Device {
    pub number: usize,
    /// What `omp_get_num_devices` gives.
    device_count: usize,
    pub backend: Arc<dyn Backend>,
    pub memory: Arc<Memory>,
    /// For the results of reductions, which then need no copy.
    pub host_memory: Arc<Memory>,
    pub streams: Streams,
    table: Mutex<Table, rank::Table>,
    transferred: Condvar,
    modules: RwLock<Vec<Arc<Module>>, rank::Modules>,
    /// The next library to load, once it has an image.
    unlinked: Mutex<Option<Unlinked>, rank::Unlinked>,
    loaded_generation: AtomicUsize,
    /// From `omp_target_alloc`.
    allocations: RwLock<BTreeMap<DeviceAddress, Arc<Block>>, rank::Allocations>,
    /// The mappings whose device addresses the program has been given.
    handed_out: RwLock<BTreeMap<DeviceAddress, Weak<Block>>, rank::HandedOut>,
    /// From `omp_target_associate_ptr`.
    associated: Mutex<BTreeSet<HostAddress>, rank::Associated>,
    /// The program holds a device address that is outside the block it stands for.
    has_stray_address: AtomicBool,
    is_abandoned: AtomicBool,
}

impl Device {
    pub fn new(number: usize, device_count: usize, backend: Arc<dyn Backend>) -> Device {
        Device {
            number,
            device_count,
            memory: Memory::new(backend.clone(), Kind::Device, device_count),
            host_memory: Memory::new(backend.clone(), Kind::Host, device_count),
            streams: Streams::new(backend.clone()),
            backend,
            table: Mutex::default(),
            transferred: Condvar::new(),
            modules: RwLock::default(),
            unlinked: Mutex::default(),
            loaded_generation: AtomicUsize::new(0),
            allocations: RwLock::default(),
            handed_out: RwLock::default(),
            associated: Mutex::default(),
            has_stray_address: AtomicBool::new(false),
            is_abandoned: AtomicBool::new(false),
        }
    }

    /// `cudaDeviceReset` has taken its streams, its memory and its pins. Tells whether that is news.
    pub fn mark_abandoned(&self) -> bool {
        !self.is_abandoned.swap(true, SeqCst)
    }

    /// The program has mapped or allocated something, and not yet released it.
    pub fn holds_data(&self) -> bool {
        self.table.lock().all().any(|mapping| mapping.references.is_some())
            || !self.allocations.read().is_empty()
    }

    /// `target data` and `target enter data`. Returns the index and device address of each item of
    /// a `use_device_ptr` or `use_device_addr` clause; one that is not present keeps its own.
    pub fn enter(
        &self,
        items: &[Item],
        stream: &mut BorrowedStream,
    ) -> Result<Vec<(usize, DeviceAddress)>> {
        let mut table = self.table_for(items);
        let (plan, _) = table.enter(items, note_created, |_, item| self.block_for(item))?;
        let addresses = self.addresses_for(&table, items);
        self.carry_out(table, &plan, stream)?;
        Ok(addresses)
    }

    pub fn addresses_for(&self, table: &Table, items: &[Item]) -> Vec<(usize, DeviceAddress)> {
        let address_of = |item: &Item| {
            table
                .find(item)
                .map_or(DeviceAddress(item.base.0), |mapping| self.hand_out(mapping, item.base))
        };
        let asking = items
            .iter()
            .enumerate()
            .filter(|(_, item)| item.kind.contains(MapType::RETURN_ADDRESS));
        asking.map(|(index, item)| (index, address_of(item))).collect()
    }

    /// Under unified shared memory, turns the items that need no device copy into plain addresses.
    pub fn share_host_memory(&self, items: &mut [Item]) {
        let table = self.table_for(&[]);
        let needs_copy = MapType::CLOSE | MapType::PRIVATE | MapType::ATTACH;
        let mut has_copy = Vec::new();
        for item in items {
            let in_copy =
                item.kind.parent().is_some_and(|parent| has_copy.get(parent) == Some(&true));
            has_copy
                .push(in_copy || item.kind.intersects(needs_copy) || table.find(item).is_some());
            if has_copy.last() == Some(&false) {
                item.is_shared = !item.kind.contains(MapType::LITERAL) || item.pointer.is_some();
                item.kind |= MapType::LITERAL;
                item.pointer = None;
            }
        }
    }

    pub fn block_for(&self, item: &Item) -> Result<Arc<Block>> {
        self.memory.block(item.range.bytes, item.range.start - item.base)
    }

    /// Locks the table, once no mapping that the items need is being filled or drained.
    pub fn table_for(&self, items: &[Item]) -> MutexGuard<'_, Table> {
        let mut table = self.table.lock();
        self.transferred.wait_while(&mut table, |table| table.must_wait(items));
        table
    }

    /// Unlocks the table, and makes the plan's copies.
    pub fn carry_out(
        &self,
        mut table: MutexGuard<Table>,
        plan: &Plan,
        stream: &mut BorrowedStream,
    ) -> Result<()> {
        check::mappings::note_plan(plan);
        if plan.transfers.is_empty() && plan.patches.is_empty() {
            return Ok(());
        }
        table.begin_transfer(&plan.in_transfer);
        drop(table);
        copy_at_once(plan, stream)?;
        if !plan.in_transfer.is_empty() {
            self.table.lock().end_transfer(&plan.in_transfer);
            self.transferred.notify_all();
        }
        Ok(())
    }

    /// Gives the program the device address of a host address.
    pub fn hand_out(&self, mapping: &Mapping, host: HostAddress) -> DeviceAddress {
        mapping.block.expose();
        let mut handed_out = self.handed_out.write();
        if handed_out.len().is_power_of_two() {
            handed_out.retain(|_, block| block.strong_count() > 0);
        }
        handed_out.insert(mapping.block.range.start, Arc::downgrade(&mapping.block));
        if !mapping.host.holds(host) {
            self.has_stray_address.store(true, SeqCst);
        }
        mapping.translate(host)
    }

    /// If there is no room, it tries again while the result of `flush` lives.
    pub fn allocate<Guard>(
        &self,
        bytes: usize,
        flush: impl FnOnce() -> Result<Guard>,
    ) -> Result<DeviceAddress> {
        let allocate = || self.memory.block(bytes, 0);
        let block = match allocate() {
            Err(error) if error.is::<OutOfMemory>() => {
                flush().and_then(|_no_kept_blocks| allocate())
            }
            outcome => outcome,
        }?;
        block.expose();
        let start = block.range.start;
        self.allocations.write().insert(start, block);
        Ok(start)
    }

    pub fn free(&self, start: DeviceAddress) -> Result<()> {
        let block = self.allocations.write().remove(&start);
        block.map(drop).with_context(|| {
            format!(
                "{start} is not from omp_target_alloc or acc_malloc on device {}, or is already freed",
                self.number
            )
        })
    }

    /// The allocation or mapping that a device address from the program is known to point into.
    pub fn allocation_at(&self, address: DeviceAddress) -> Option<Arc<Block>> {
        let allocated =
            self.allocations.read().range(..=address).next_back().map(|(_, block)| block.clone());
        let mapped = self
            .handed_out
            .read()
            .range(..=address)
            .next_back()
            .and_then(|(_, block)| block.upgrade());
        let nearest = allocated.into_iter().chain(mapped).max_by_key(|block| block.range.start);
        nearest.filter(|block| address <= block.range.end() && !self.has_stray_address.load(SeqCst))
    }

    /// Tells whether the host range is now associated with these device bytes.
    pub fn associate(&self, host: HostRange, start: DeviceAddress) -> bool {
        let mut table = self.table.lock();
        if let Some(other) = table.overlapping(host) {
            return other.references.is_none()
                && other.host == host
                && other.block.range.start == start;
        }
        let block = Arc::new(Block::borrowed(DeviceRange { start, bytes: host.bytes }));
        block.expose();
        self.associated.lock().insert(host.start);
        table.insert(Mapping::permanent(host, block));
        true
    }

    pub fn disassociate(&self, host: HostAddress) -> bool {
        let was_associated = self.associated.lock().remove(&host);
        was_associated && self.table.lock().remove(host).is_some()
    }

    pub fn module_with(&self, kernel: HostAddress) -> Result<Arc<Module>> {
        let module = self.modules.read().iter().find(|module| module.has_kernel(kernel)).cloned();
        module.context("this target region has no device code; link with berth-cc -fopenmp")
    }

    /// A kernel that the host knows by its symbol alone.
    pub fn lifted_kernel(&self, symbol: &str) -> Result<Option<(Arc<Module>, Kernel)>> {
        self.load_libraries()?;
        let has_it = |module: &&Arc<Module>| module.variable(&summary_symbol(symbol)).is_some();
        let module = self.modules.read().iter().find(has_it).cloned();
        let load = |module: Arc<Module>| {
            Ok((module.clone(), module.load_kernel(symbol, &mut *self.streams.borrow()?)?))
        };
        module.map(load).transpose()
    }

    /// Does what the first construct would, as far as that runs none of the program's code.
    pub fn prepare(&self) -> Result<()> {
        let (modules, mut unlinked) = (self.modules.write(), self.unlinked.lock());
        let first = library::with_libraries(|libraries| libraries.first().cloned());
        if let Some(library) = first.filter(|_| modules.is_empty() && unlinked.is_none()) {
            let image = self.backend.load(&library.images)?;
            *unlinked = Some((library, image.into()));
        }
        drop((unlinked, modules));
        self.streams.borrow().map(drop)
    }

    /// Loads the libraries that were registered since the last call, and unloads those that are gone.
    pub fn load_libraries(&self) -> Result<()> {
        let generation = library::generation();
        if self.loaded_generation.load(SeqCst) == generation {
            return Ok(());
        }
        while let Some(image) = self.load_linked_images()? {
            image.link()?;
        }
        self.loaded_generation.store(generation, SeqCst);
        Ok(())
    }

    /// Stops at an image that has yet to be linked, and returns that.
    fn load_linked_images(&self) -> Result<Option<Arc<dyn Image>>> {
        let (mut modules, mut unlinked) = (self.modules.write(), self.unlinked.lock());
        library::with_libraries(|libraries| {
            let is_of = |module: &Module, library| Arc::ptr_eq(&module.library, library);
            for gone in modules
                .extract_if(.., |module| !libraries.iter().any(|library| is_of(module, library)))
            {
                globals::unmap(&gone, &mut self.table.lock());
            }
            for library in libraries {
                if modules.iter().any(|module| is_of(module, library)) {
                    continue;
                }
                let image = match unlinked.take().filter(|(of, _)| Arc::ptr_eq(of, library)) {
                    Some((_, image)) => image,
                    None => self.backend.load(&library.images)?.into(),
                };
                if !image.is_linked() {
                    *unlinked = Some((library.clone(), image.clone()));
                    return Ok(Some(image));
                }
                let module = Module::new(library.clone(), image, &*self.backend);
                modules.push(Arc::new(self.load(module, libraries)?));
            }
            Ok(None)
        })
    }

    fn load(&self, mut module: Module, all: &[Arc<Library>]) -> Result<Module> {
        let library = &module.library.clone();
        let mut stream = self.streams.borrow()?;
        if let Some(identity) = module.variable("__berth_device") {
            let numbers = [self.number as i32, self.device_count as i32, os::default_teams()];
            let numbers = numbers.map(i32::to_ne_bytes);
            stream.write(numbers.as_flattened(), identity.start)?;
        }
        globals::check_imports(library, all)?;
        module.second_copies = globals::map(&module, &mut self.table.lock(), &mut stream)?;
        module.virtual_tables = virtual_tables::install(&module, all, &self.memory, &mut stream)?;
        // A pointer to such a function is then translated like a pointer to mapped data.
        for &(start, ref name) in &library.functions {
            let Some(pointer) = module.variable(name) else { continue };
            let address = usize::from_le_bytes(stream.read(pointer)?.as_slice().try_into()?);
            let block = Block::borrowed(DeviceRange { start: DeviceAddress(address), bytes: 1 });
            self.table
                .lock()
                .insert(Mapping::permanent(HostRange { start, bytes: 1 }, block.into()));
        }
        stream.finish()?;
        module
            .run_array("init", &self.memory, &mut stream)
            .context("a constructor of a device variable failed")?;
        Ok(module)
    }

    /// The destructors, if there are any, run while the result of `flush` lives.
    pub fn destroy_globals<Guard>(
        &self,
        library: HostAddress,
        flush: impl FnOnce() -> Result<Guard>,
    ) -> Result<()> {
        let module =
            self.modules.read().iter().find(|module| module.library.key == library).cloned();
        // A profiler that hooks the driver may have shut down by now, so the driver is asked last.
        let has_work =
            |module: &Arc<Module>| module.has_array("fini") && self.backend.loss().is_none();
        let Some(module) = module.filter(has_work) else { return Ok(()) };
        let _eager = flush()?;
        module
            .run_array("fini", &self.memory, &mut *self.streams.borrow()?)
            .context("a destructor of a device variable failed")
    }
}

/// Makes a plan's copies, and waits for them.
pub fn copy_at_once(plan: &Plan, stream: &mut BorrowedStream) -> Result<()> {
    if plan.is_empty() {
        return Ok(());
    }
    let _alone = check::alone();
    let kept: Vec<_> = plan.kept_pointers.iter().map(|pointer| pointer.read_word()).collect();
    for one in &plan.transfers {
        one.row.asked(one.direction, one.host.bytes);
        one.count();
        if !one.make_on_host() {
            stream.copy(one.direction, one.host, one.device)?;
        }
    }
    plan.write_patches(stream)?;
    stream.finish()?;
    plan.kept_pointers.iter().zip(kept).for_each(|(pointer, value)| pointer.write_word(value));
    let uploads = plan.transfers.iter().filter(|one| one.direction == Direction::ToDevice);
    let changed =
        uploads.map(|one| &one.block).chain(plan.patches.iter().map(|patch| &patch.block));
    changed.for_each(|block| block.mark_changed());
    Ok(())
}
