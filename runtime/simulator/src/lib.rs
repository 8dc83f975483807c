//! A simulated GPU, which runs a program's real kernels on the host's processor. docs/simulator.md has the design.
//!
//! A [`launch`] runs [`block`]s of [`warp`]s, whose [`thread`]s are coroutines. A thread runs until it calls one of
//! the [`hooks`] that has to wait for others, or that lets them run first.

mod accesses;
mod block;
mod hooks;
mod image;
mod lanes;
mod launch;
mod memory;
mod messages;
mod sectors;
mod stacks;
mod thread;
mod warp;

pub use image::is_simulated;

use anyhow::{Context, Result};
use berth_abi::Texel;
use berth_backend::cpu::Cpu;
use berth_backend::cpu_queue::{Kernels, LazyQueue, Run};
use berth_backend::{Allocation, Backend, Function, Grid, Image, Model, Queue, Texture};
use berth_sys::address::{DeviceRange, HostAddress, HostRange};
use berth_sys::settings;
use memory::Memory;
use std::sync::Arc;

const MOST_TEXELS: usize = 1 << 28;

pub struct Simulator {
    /// Has the device's memory.
    cpu: Cpu,
    model: Model,
    memory: Arc<Memory>,
}

struct Launcher(Arc<Memory>);

/// Its address, plus the size of a texel.
struct TextureObject(usize);

impl Simulator {
    pub fn new(capacity: usize, heap_bytes: Option<usize>) -> Simulator {
        Simulator {
            cpu: Cpu::new(capacity),
            model: Model {
                name: "simulated GPU".into(),
                multiprocessors: settings::get().simulator_multiprocessors,
            },
            memory: Arc::new(Memory::new(heap_bytes)),
        }
    }
}

impl Backend for Simulator {
    fn number(&self) -> usize {
        self.cpu.number()
    }

    fn memory_bytes(&self) -> usize {
        self.cpu.memory_bytes()
    }

    fn model(&self) -> Option<&Model> {
        Some(&self.model)
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
        Ok(self.cpu.allocate(bytes)?.map(|pages| memory::new_chunk(pages, bytes)))
    }

    fn allocate_managed(&self, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
        self.allocate(bytes)
    }

    fn mark_undefined(&self, range: DeviceRange) {
        self.cpu.mark_undefined(range);
    }

    fn note_use(&self, range: DeviceRange) {
        memory::begin_use(range.start.0..range.end().0, memory::Kind::Global);
    }

    fn note_release(&self, range: DeviceRange) {
        memory::end_use(range.start.0..range.end().0);
    }

    /// A GPU's kernels reach any pinned memory. Here they do not, so that a missing map shows whatever is pinned.
    fn pin(&self, range: HostRange) -> bool {
        memory::pin(range, None)
    }

    fn pin_for_kernels(&self, range: HostRange, is_writable: bool) -> bool {
        memory::pin(
            range,
            Some(if is_writable { memory::Kind::Global } else { memory::Kind::ReadOnly }),
        )
    }

    fn unpin(&self, start: HostAddress) -> bool {
        memory::unpin(start);
        true
    }

    fn is_known(&self, range: HostRange) -> bool {
        memory::is_known(range.start.0..range.end().0)
    }

    fn new_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(LazyQueue::new(Launcher(self.memory.clone()))))
    }

    fn load(&self, images: &[&[u8]]) -> Result<Box<dyn Image>> {
        let image = images.iter().find(|image| is_simulated(image)).context(
            "part of the program has no code for the simulator; compile all of it with --berth-device=sim, or none",
        )?;
        Ok(Box::new(image::Loaded::open(image)?))
    }

    fn new_texture(&self, range: DeviceRange, texel: Texel) -> Option<Box<dyn Texture>> {
        let bytes = texel.bytes() as usize;
        (range.bytes / bytes <= MOST_TEXELS)
            .then(|| Box::new(TextureObject(range.start.0 + bytes)) as _)
    }
}

impl Kernels for Launcher {
    fn prepare(&self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<Run> {
        let launch = launch::Launch::new(function, grid, arguments, self.0.clone())?;
        Ok(Box::new(move || launch.run()))
    }
}

impl Texture for TextureObject {
    fn handle(&self) -> usize {
        self.0
    }
}
