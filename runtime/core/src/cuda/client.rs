//! What the runtime keeps for one GPU that a CUDA program uses, until that GPU is reset.

use super::directives::Empty;
use super::kernel::Kernels;
use crate::coherence::{self, Step, Waits};
use crate::device::Device;
use crate::program;
use anyhow::Result;
use berth_backend::Queue;
use berth_backend::cuda::Context;
use berth_backend::cuda_program::{Current, ProgramStream, current_context};
use berth_sys::lock::{Mutex, RwLock, rank};
use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Has a CUDA runtime give the calling thread its context. Returns why it cannot, or null.
pub type Start = extern "C" fn() -> *const c_char;

/// One for each loaded file that has the wrappers.
pub static STARTS: Mutex<Vec<Start>, rank::CudaStarts> = Mutex::new(Vec::new());

/// `None` for a context that the program made itself, which is left alone.
static CLIENTS: RwLock<Vec<(Current, Option<&'static Client>)>, rank::CudaClients> =
    RwLock::new(Vec::new());

pub struct Client {
    pub device: &'static Device,
    pub context: Context,
    pub kernels: Kernels,
    pub empty: Empty,
    /// A kernel may have stored the device address of a mapped block.
    pub has_exposed_blocks: AtomicBool,
    /// The latest launch went to a stream of the runtime's, and the program has made no unseen call since.
    is_in_own_streams: AtomicBool,
}

/// For the calling thread's context, if it has one.
pub fn current() -> Result<Option<&'static Client>> {
    let Some(now) = current_context() else { return Ok(None) };
    let find = |clients: &[(Current, _)]| {
        clients.iter().find(|(one, _)| *one == now).map(|&(_, client)| client)
    };
    if let Some(known) = find(&CLIENTS.read()) {
        return Ok(known);
    }
    let mut clients = CLIENTS.write();
    if let Some(known) = find(&clients) {
        return Ok(known);
    }
    let earlier = clients
        .extract_if(.., |(one, _)| one.handle == now.handle)
        .filter_map(|(_, client)| client)
        .last();
    earlier.inspect(|client| coherence::abandon(client.device));
    let open = |(number, context)| Client::open(number, context, earlier.is_some());
    let client = now.primary_of()?.map(open).transpose()?;
    clients.push((now, client));
    Ok(client)
}

pub fn has_any() -> bool {
    !CLIENTS.read().is_empty()
}

/// A file with CUDA code is unloaded, so its functions' handles may come back for others.
pub fn forget_kernels() {
    CLIENTS
        .read()
        .iter()
        .filter_map(|&(_, client)| client)
        .for_each(|client| client.kernels.clear());
}

impl Client {
    fn open(number: usize, context: Context, was_reset: bool) -> Result<&'static Client> {
        let device = match if was_reset { None } else { program::gpu(number)? } {
            Some(shared) => shared,
            None => {
                let backend = program::open(program::Kind::Gpu, number)?;
                Box::leak(Box::new(Device::new(number, program::device_count(), backend)))
            }
        };
        Ok(Box::leak(Box::new(Client {
            device,
            context,
            kernels: Kernels::default(),
            empty: Empty::default(),
            has_exposed_blocks: false.into(),
            is_in_own_streams: false.into(),
        })))
    }

    pub fn begin_step(&self, may_defer: bool) -> Result<Step> {
        if !berth_sys::checked::are_on() {
            self.is_in_own_streams.store(false, Relaxed);
        }
        Step::begin(self.device, may_defer.then_some(Waits::Yes))
    }

    /// A kernel in a stream of the runtime's stands for one in the default stream, which follows the program's
    /// other streams and comes before them. A mark in the default stream, between the two kinds, keeps that order.
    pub fn move_to(&self, own_streams: bool) -> Result<()> {
        if self.is_in_own_streams.load(Relaxed) != own_streams {
            self.is_in_own_streams.store(own_streams, Relaxed);
            ProgramStream::LEGACY.queue(self.context).mark()?;
        }
        Ok(())
    }
}
