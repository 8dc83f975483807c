//! The CPU device: memory of its own, real copies, and device code compiled for the host.

use crate::cpu_queue::{Kernels, LazyQueue, Run};
use crate::{Allocation, Backend, Function, Grid, Image, MACHINE_X86_64, Queue, machine_of};
use anyhow::{Context, Result, ensure};
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use berth_sys::os::Pages;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};
use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// Fills new memory, so that a missing upload shows in the results.
const UNDEFINED_BYTE: u8 = 0xa5;
const REGISTER_ARGUMENTS: usize = 6;
const STACK_ARGUMENTS: usize = 506;

pub struct Cpu {
    /// In the order in which the devices were opened.
    number: usize,
    capacity: usize,
    used: Arc<AtomicUsize>,
}

impl Cpu {
    pub fn new(capacity: usize) -> Cpu {
        static OPENED: AtomicUsize = AtomicUsize::new(0);
        Cpu { number: OPENED.fetch_add(1, Relaxed), capacity, used: Arc::default() }
    }
}

fn on_host(range: DeviceRange) -> HostRange {
    HostRange { start: HostAddress(range.start.0), bytes: range.bytes }
}

impl Backend for Cpu {
    fn number(&self) -> usize {
        self.number
    }

    fn memory_bytes(&self) -> usize {
        self.capacity
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
        let Some(pages) = Pages::new(bytes) else { return Ok(None) };
        let fits = self.used.fetch_add(bytes, Relaxed) + bytes <= self.capacity;
        let memory = Memory { pages, used: self.used.clone() };
        Ok(fits.then(|| Box::new(memory) as _))
    }

    fn allocate_managed(&self, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
        self.allocate(bytes)
    }

    fn reaches_all_memory(&self) -> bool {
        true
    }

    fn mark_undefined(&self, range: DeviceRange) {
        // SAFETY: the range is in an allocation of this device, and nothing uses it yet.
        unsafe { on_host(range).start.as_ptr::<u8>().write_bytes(UNDEFINED_BYTE, range.bytes) }
    }

    fn pin(&self, _: HostRange) -> bool {
        true
    }

    fn unpin(&self, _: HostAddress) -> bool {
        true
    }

    fn new_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(LazyQueue::new(Calls)))
    }

    fn load(&self, images: &[&[u8]]) -> Result<Box<dyn Image>> {
        let image = images.iter().find(|image| machine_of(image) == Some(MACHINE_X86_64));
        let image = image.context("part of the program has no code for the CPU device; compile all of it with --berth-device=cpu, or none")?;
        Ok(Box::new(SharedObject::open(image).context("cannot load the code for the CPU device")?))
    }
}

struct Memory {
    pages: Pages,
    used: Arc<AtomicUsize>,
}

impl Allocation for Memory {
    fn start(&self) -> DeviceAddress {
        DeviceAddress(self.pages.range.start.0)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.used.fetch_sub(self.pages.range.bytes, Relaxed);
    }
}

/// Never unloaded: libomp keeps pointers into the code that it has run.
pub struct SharedObject {
    path: CString,
    /// Each one's offset and size. Asking the loader for them would take its lock.
    symbols: HashMap<String, (usize, usize)>,
    base: OnceLock<usize>,
}

impl SharedObject {
    /// Each call makes a copy of its own, with its own globals.
    pub fn open(image: &[u8]) -> Result<SharedObject> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"berth-device".as_ptr(), libc::MFD_CLOEXEC) };
        ensure!(descriptor >= 0, std::io::Error::last_os_error());
        // SAFETY: the descriptor is new. It stays open, since dlopen knows a library by its path.
        let mut file = std::mem::ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        file.write_all(image)?;
        let path = CString::new(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()))?;
        let (elf, mut symbols) = (ElfFile64::<Endianness>::parse(image)?, HashMap::new());
        for symbol in elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined()) {
            let place = (symbol.address() as usize, symbol.size() as usize);
            symbols.insert(symbol.name()?.to_owned(), place);
        }
        Ok(SharedObject { path, symbols, base: OnceLock::new() })
    }
}

impl Image for SharedObject {
    fn is_linked(&self) -> bool {
        self.base.get().is_some()
    }

    fn link(&self) -> Result<()> {
        let mut map: *const usize = std::ptr::null();
        // SAFETY: this is the program's own device code; dlerror has a message after a failure. A link map
        // starts with its file's base.
        let base = unsafe {
            let handle = libc::dlopen(self.path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
            ensure!(
                !handle.is_null()
                    && libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) == 0,
                "cannot load the code for the CPU device: {}",
                CStr::from_ptr(libc::dlerror()).to_string_lossy()
            );
            *map
        };
        _ = self.base.set(base);
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<DeviceRange> {
        let &(offset, bytes) = self.symbols.get(name)?;
        Some(DeviceRange { start: DeviceAddress(self.base.get()? + offset), bytes })
    }

    fn function(&self, name: &str) -> Result<Option<Function>> {
        let function = |code: DeviceRange| Function { handle: code.start.0, ..Function::default() };
        Ok(self.variable(name).map(function))
    }
}

/// A kernel is a plain function.
struct Calls;

impl Kernels for Calls {
    fn prepare(&self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<Run> {
        ensure!(
            grid.shared_bytes == 0,
            "the CPU device has no shared memory for ompx_dyn_cgroup_mem; build for a GPU"
        );
        let most = REGISTER_ARGUMENTS + STACK_ARGUMENTS;
        ensure!(
            arguments.len() <= most,
            "it has more than {most} arguments; put some in a structure"
        );
        let (function, arguments) = (function.handle, arguments.to_vec());
        Ok(Box::new(move || {
            call(function, arguments);
            Ok(())
        }))
    }
}

fn call(function: usize, mut arguments: Vec<usize>) {
    #[repr(C)]
    struct OnStack([usize; STACK_ARGUMENTS]);
    type Kernel = extern "C" fn(usize, usize, usize, usize, usize, usize, OnStack);
    const _: () = assert!(cfg!(target_arch = "x86_64"), "the CPU device needs x86-64");

    arguments.resize(REGISTER_ARGUMENTS + STACK_ARGUMENTS, 0);
    let rest = OnStack(std::array::from_fn(|index| arguments[REGISTER_ARGUMENTS + index]));
    // SAFETY: a kernel's parameters are all words. The System V ABI passes the first six in
    // registers and lays the rest out as it does a large structure; the caller removes them.
    let kernel = unsafe { std::mem::transmute::<usize, Kernel>(function) };
    kernel(
        arguments[0],
        arguments[1],
        arguments[2],
        arguments[3],
        arguments[4],
        arguments[5],
        rest,
    );
}
