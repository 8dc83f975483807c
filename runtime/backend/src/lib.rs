//! What the rest of the runtime needs of a device, with one implementation for each kind.

pub mod cpu;
pub mod cpu_queue;
pub mod cuda;
mod cuda_clock;
mod cuda_code;
mod cuda_context;
mod cuda_graph;
mod cuda_image;
pub mod cuda_program;
mod cuda_stack;
pub mod cuda_stopwatch;
mod cuda_stream;
pub mod exit_order;
pub mod nvtx;
pub mod replay;

use anyhow::Result;
use berth_abi::Texel;
use berth_abi::record::Kind;
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use smallvec::SmallVec;
use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

/// ELF's numbers for the two kinds of device code.
pub const MACHINE_X86_64: u16 = 62;
pub const MACHINE_CUDA: u16 = 190;

/// The processor that an ELF image is for.
pub fn machine_of(image: &[u8]) -> Option<u16> {
    image.starts_with(b"\x7fELF").then_some(u16::from_le_bytes([*image.get(18)?, *image.get(19)?]))
}

pub trait Backend: Send + Sync {
    /// Among the devices of its kind.
    fn number(&self) -> usize;

    fn memory_bytes(&self) -> usize;

    /// Why nothing that was made on the device may be used or freed.
    fn loss(&self) -> Option<Loss> {
        None
    }

    /// What the driver has left to give, if there is one.
    fn free_bytes(&self) -> Option<usize> {
        None
    }

    /// Absent for the CPU device.
    fn model(&self) -> Option<&Model> {
        None
    }

    /// `None` if the device has no room. The memory is aligned to at least 512 bytes.
    fn allocate(&self, bytes: usize) -> Result<Option<Box<dyn Allocation>>>;

    /// Memory that the host and every device reach at one address.
    fn allocate_managed(&self, bytes: usize) -> Result<Option<Box<dyn Allocation>>>;

    /// Is told of memory that is handed out anew, and so holds nothing that a program may rely on.
    fn mark_undefined(&self, _: DeviceRange) {}

    /// Is told of the bytes of an allocation that kernels may use from now on.
    fn note_use(&self, _: DeviceRange) {}

    /// Is told that kernels may no longer use any of these.
    fn note_release(&self, _: DeviceRange) {}

    /// Lets every device copy straight from and to host memory.
    fn pin(&self, range: HostRange) -> bool;

    /// Fails on a thread where the driver may not be called.
    fn unpin(&self, start: HostAddress) -> bool;

    /// As [`Backend::pin`], for memory that kernels are to reach at its own address.
    fn pin_for_kernels(&self, range: HostRange, _is_writable: bool) -> bool {
        self.pin(range)
    }

    /// The driver knows the memory: it is pinned, managed or a device's own.
    fn is_known(&self, _: HostRange) -> bool {
        false
    }

    /// Kernels can use any host address.
    fn reaches_all_memory(&self) -> bool {
        false
    }

    fn driver_handles(&self) -> Option<DriverHandles> {
        None
    }

    /// Also for those of the program and its libraries.
    fn wait_for_all_streams(&self) -> Result<()> {
        Ok(())
    }

    fn new_queue(&self) -> Result<Box<dyn Queue>>;

    /// Loads whichever of the images is for this device.
    fn load(&self, images: &[&[u8]]) -> Result<Box<dyn Image>>;

    /// `None` if the device cannot make such a texture.
    fn new_texture(&self, _: DeviceRange, _: Texel) -> Option<Box<dyn Texture>> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    /// By `cudaDeviceReset`.
    Reset,
    /// The process is ending.
    ShutDown,
}

/// What kind of GPU it is.
pub struct Model {
    pub name: String,
    pub multiprocessors: u32,
}

/// A GPU's `CUdevice` and `CUcontext`.
pub struct DriverHandles {
    pub device: usize,
    pub context: usize,
}

/// Device memory, which is freed when this is dropped.
pub trait Allocation: Send + Sync {
    fn start(&self) -> DeviceAddress;
}

pub trait Texture: Send + Sync {
    fn handle(&self) -> usize;
}

/// Loaded device code, which is unloaded when this is dropped.
pub trait Image: Send + Sync {
    /// Until then it has no variables and no functions.
    fn is_linked(&self) -> bool {
        true
    }

    /// It may wait for the loader, whose lock a library's constructor holds while it offloads. So the caller
    /// holds no lock, and several threads may call it at once.
    fn link(&self) -> Result<()> {
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<DeviceRange>;

    fn function(&self, name: &str) -> Result<Option<Function>>;

    /// The variables whose names start with `prefix`, in the order in which they were linked.
    fn names_from(&self, _prefix: &str) -> Vec<String> {
        Vec::new()
    }
}

/// Valid while its image is loaded.
#[derive(Clone, Copy, Default)]
pub struct Function {
    /// What its backend knows it by.
    pub handle: usize,
    /// The most threads that a block may have.
    pub max_threads: u32,
    pub multiprocessors: u32,
    /// How many threads of this function, and how many blocks, a multiprocessor holds at once.
    pub resident_threads: u32,
    pub resident_blocks: u32,
    pub names: Option<&'static Names>,
}

#[derive(Default)]
pub struct Names {
    pub kernel: String,
    pub variant: String,
    /// The kernel that it runs first, if it is fused.
    pub earlier: Option<String>,
}

impl Function {
    pub fn names(&self) -> (&str, &str) {
        let unnamed = ("the constructors or destructors of device variables", GENERAL);
        self.names.map_or(unnamed, |names| (&names.kernel, &names.variant))
    }

    pub fn blamed(&self) -> Blamed {
        let (kernel, _) = self.names();
        Blamed(match self.names.and_then(|names| names.earlier.as_ref()) {
            Some(earlier) if earlier != kernel => {
                format!("{earlier} or {kernel} (BERTH_DISABLE=fuse tells which)")
            }
            _ => kernel.into(),
        })
    }
}

/// Each load of a function has names of its own, but may get the handle of one that was unloaded.
impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        self.handle == other.handle
            && self.names.map(std::ptr::from_ref) == other.names.map(std::ptr::from_ref)
    }
}

/// The block size for which a [`Function`] has its resident threads.
pub const OCCUPANCY_THREADS: u32 = 128;

/// The context of an error that says which kernel it is about.
#[derive(Debug)]
pub struct Blamed(pub String);

impl std::fmt::Display for Blamed {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "kernel {}", self.0)
    }
}

/// The name of the variant that is right for every launch.
pub const GENERAL: &str = "general";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
    /// The second and the third dimension, which only an `ompx_bare` kernel has.
    pub blocks_yz: [u32; 2],
    pub threads_yz: [u32; 2],
    /// Each block's dynamic shared memory.
    pub shared_bytes: u32,
    /// So many of a block's first threads must reach each barrier that the block has. The others may exit.
    pub barrier_threads: u32,
}

impl Default for Grid {
    fn default() -> Grid {
        Grid {
            blocks: 1,
            threads: 1,
            blocks_yz: [1; 2],
            threads_yz: [1; 2],
            shared_bytes: 0,
            barrier_threads: 0,
        }
    }
}

impl Grid {
    /// Those of the grid, and those of a block.
    #[inline]
    pub fn dimensions(self) -> [[u32; 3]; 2] {
        [(self.blocks, self.blocks_yz), (self.threads, self.threads_yz)]
            .map(|(x, [y, z])| [x, y, z])
    }
}

/// The end of some of a queue's work. Each kind of device has its own.
pub trait Point: Any + Send + Sync {
    fn wait(&self) -> Result<()>;
}

pub type Event = Arc<dyn Point>;

/// When a queue reaches a point in its work.
pub trait Moment: Send + Sync {
    fn is_coming(&self) -> bool;

    /// The queue gets there even if nobody waits for it.
    fn comes_unasked(&self) -> bool {
        true
    }

    /// `None` while it is coming, and after a failure.
    fn time(&self) -> Option<Instant>;
}

/// Copies each staged range to where it belongs.
#[inline]
pub fn deliver(arriving: &[(HostRange, HostRange)]) {
    arriving.iter().for_each(|(staged, host)| staged.copy_to(host.start));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

impl From<Direction> for Kind {
    fn from(direction: Direction) -> Kind {
        match direction {
            Direction::ToDevice => Kind::Upload,
            Direction::ToHost => Kind::Download,
        }
    }
}

/// A copy between two addresses that the device reaches.
#[derive(Clone, Copy)]
pub struct Piece {
    pub from: usize,
    pub to: usize,
    pub bytes: usize,
}

#[derive(Clone, PartialEq)]
pub struct Launch {
    pub function: Function,
    pub grid: Grid,
    pub arguments: SmallVec<[usize; 24]>,
}

impl Launch {
    pub fn of(function: &Function, grid: Grid, arguments: &[usize]) -> Launch {
        Launch { function: *function, grid, arguments: SmallVec::from_slice(arguments) }
    }

    pub fn make(&self, queue: &mut dyn Queue) -> Result<()> {
        queue.launch(&self.function, self.grid, &self.arguments)
    }
}

/// Launches that a queue has [recorded](Queue::record), and takes as one.
pub trait Graph: Send {
    /// The function stays the same. What is in the queue already is left as it is.
    fn update(&mut self, index: usize, launch: &Launch) -> Result<()>;

    fn launch(&self, queue: &mut dyn Queue) -> Result<()>;
}

/// Work that is done in order. Host memory must be pinned, and stay untouched until [`Queue::wait`].
pub trait Queue: Send {
    /// Makes copies that may happen in any order.
    fn copy_many(&mut self, copies: &[Piece]) -> Result<()>;

    fn launch(&mut self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<()>;

    /// As [`Queue::launch`], but the queue may keep the launch back for a moment, or until its next use.
    fn hold(&mut self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<()> {
        self.launch(function, grid, arguments)
    }

    /// Takes back the launch that is held, if there still is one.
    fn withdraw(&mut self) -> Option<Launch> {
        None
    }

    /// Launches nothing. `None` if the device cannot make such a graph.
    fn record(&self, _: &[Launch]) -> Option<Box<dyn Graph>> {
        None
    }

    /// It starts no work until someone waits.
    fn is_lazy(&self) -> bool {
        false
    }

    /// Stands for the end of all the work so far.
    fn mark(&mut self) -> Result<Event>;

    /// Later work waits for an event from another queue of this device.
    fn follow(&mut self, event: &Event) -> Result<()>;

    /// As [`Queue::mark`], for the time. `None` if the device has failed. The process's first stamp
    /// on a GPU registers `at_exit`, which so can read moments before the driver shuts down.
    fn stamp(&mut self, at_exit: extern "C" fn()) -> Option<Arc<dyn Moment>>;

    fn wait(&mut self) -> Result<()>;

    /// Waits, and then has the downloads that are `arriving` [`deliver`]ed.
    fn finish(&mut self, arriving: &[(HostRange, HostRange)]) -> Result<()> {
        self.wait().map(|()| deliver(arriving))
    }

    /// The `CUstream`, on a device that has [`DriverHandles`].
    fn handle(&self) -> usize {
        0
    }
}
