//! The kernels that the CUDA runtime has loaded on one GPU, with their summaries.

use super::client::Client;
use super::shortcut::Timing;
use crate::module::{Kernel, Module};
use anyhow::{Context, Result};
use berth_abi::Summary;
use berth_abi::cuda::{Pointer, Signature};
use berth_backend::cuda_program::{ProgramFunction, ProgramImage, beside_captures, read_constant};
use berth_backend::{Event, Function};
use berth_sys::lock::{Mutex, RwLock, rank};
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub struct Kernels {
    by_function: RwLock<HashMap<ProgramFunction, &'static Loaded>, rank::CudaKernels>,
    images: Mutex<HashMap<ProgramImage, &'static Image>, rank::CudaImages>,
}

pub struct Image {
    pub module: Module,
    /// The stream that last read a table in the arena, and the end of that kernel. No other stream may
    /// use the arena until then.
    pub arena_user: Mutex<Option<(u64, Event)>, rank::ArenaUser>,
}

pub struct Loaded {
    pub original: ProgramFunction,
    pub image: &'static Image,
    pub kernel: Kernel,
    pub signature: Signature,
    pub timing: Timing,
    watcher: OnceLock<Function>,
    checker: OnceLock<Function>,
}

impl Kernels {
    pub fn find(&self, client: &Client, function: ProgramFunction) -> Result<&'static Loaded> {
        if let Some(known) = self.by_function.read().get(&function) {
            return Ok(known);
        }
        let loaded = Box::leak(Box::new(beside_captures(|| self.load(client, function))?));
        Ok(self.by_function.write().entry(function).or_insert(loaded))
    }

    pub fn clear(&self) {
        self.by_function.write().clear();
        self.images.lock().clear();
    }

    fn load(&self, client: &Client, original: ProgramFunction) -> Result<Loaded> {
        let image = *self.images.lock().entry(original.image()?).or_insert_with_key(|image| {
            let module = Module::new(
                Arc::default(),
                image.in_context(client.context),
                &*client.device.backend,
            );
            Box::leak(Box::new(Image { module, arena_user: Mutex::default() }))
        });
        let symbol = original.symbol().unwrap_or_default();
        let found = Summary::find(&symbol, |name| {
            image.module.variable(name).map(read_constant).transpose()
        });
        let found = found.with_context(|| format!("cannot load the kernel {symbol}"))?;
        let mut summary = found.unwrap_or_else(|| Summary::unknown(&symbol));
        let signature = summary.signature.take().unwrap_or_else(|| guessed_signature(original));
        let kernel = image.module.kernel_of(summary, read_constant)?;
        // `cudaMemcpyToSymbol` writes them unseen.
        kernel
            .globals
            .iter()
            .filter_map(|(_, block)| block.as_ref())
            .for_each(|block| block.expose());
        Ok(Loaded {
            original,
            image,
            kernel,
            signature,
            timing: Timing::default(),
            watcher: OnceLock::new(),
            checker: OnceLock::new(),
        })
    }
}

/// Of a kernel that was built without Berth: any word of a parameter may be a pointer.
fn guessed_signature(function: ProgramFunction) -> Signature {
    const WORD: usize = size_of::<usize>();
    let sizes = function.parameter_bytes();
    let words = sizes.iter().enumerate().flat_map(|(index, bytes)| {
        (0..bytes / WORD).map(move |word| {
            Pointer::unknown(format!("argument {}", index + 1), index, word * WORD)
        })
    });
    Signature::unknown(sizes.clone(), words.collect())
}

impl Loaded {
    pub fn name(&self) -> &str {
        &self.kernel.summary.name
    }

    pub fn checker(&self) -> Option<&Function> {
        let symbol = self.signature.checker.as_ref()?;
        self.image.module.checker_in(&self.checker, symbol, &self.kernel).ok()
    }

    pub fn watcher(&self) -> Option<&Function> {
        let symbol = self.signature.watcher.as_ref()?;
        self.image.module.watcher_in(&self.watcher, symbol, &self.kernel).ok()
    }
}
