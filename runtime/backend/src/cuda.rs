//! NVIDIA GPUs. Each type here owns one of the driver's objects.

pub use crate::cuda_context::Context;
pub use crate::cuda_stream::has_happened;

use crate::cuda_code::cubin_for;
use crate::cuda_context::beside_captures;
use crate::cuda_image::Borrowed;
use crate::cuda_stack;
use crate::cuda_stream::Stream;
use crate::{Allocation, Backend, DriverHandles, Function, Image, Loss, Model, Queue, Texture};
use anyhow::{Context as _, Result};
use berth_abi::Texel;
use berth_libcuda::sys::{self, CUdevice_attribute::*, CUlimit::*, CUresult::*};
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use berth_sys::settings;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};
use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::ptr::null_mut;

pub struct Gpu {
    ordinal: usize,
    context: Context,
    /// The context keeps its handle through a reset, and gets another of these.
    context_id: u64,
    model: Model,
    memory_bytes: usize,
    most_texels: usize,
}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<Gpu> {
        let context = Context::retain(ordinal)?;
        sys::look_up_all();
        std::sync::LazyLock::force(&crate::cuda_stream::HAS_COPY_BATCH);
        for (variable, limit, bytes) in [
            ("BERTH_DEVICE_HEAP", CU_LIMIT_MALLOC_HEAP_SIZE, settings::get().device_heap),
            ("BERTH_DEVICE_STACK", CU_LIMIT_STACK_SIZE, settings::get().device_stack),
        ] {
            // SAFETY: it takes no pointer.
            let set = |bytes| context.check(|| unsafe { sys::cuCtxSetLimit(limit, bytes) });
            bytes.map_or(Ok(()), set).context(variable)?;
        }
        let most_texels =
            context.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)? as usize;
        let multiprocessors = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let model = Model { name: context.name()?, multiprocessors };
        let (context_id, memory_bytes) = (id_of(context).1, context.memory_bytes()?);
        Ok(Gpu { ordinal, context, context_id, model, memory_bytes, most_texels })
    }

    fn allocate_with(
        &self,
        allocate: impl FnOnce(&mut sys::CUdeviceptr) -> sys::CUresult,
    ) -> Result<Option<Box<dyn Allocation>>> {
        let mut start = 0;
        match self.context.status(|| allocate(&mut start)) {
            CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            status => {
                berth_libcuda::check(status)?;
                Ok(Some(Box::new(Memory { context: self.context, start })))
            }
        }
    }

    fn register(&self, range: HostRange, flags: u32) -> bool {
        let flags = flags | sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the caller unpins the memory before it is freed.
        let register =
            || unsafe { sys::cuMemHostRegister_v2(range.start.as_ptr(), range.bytes, flags) };
        beside_captures(|| self.context.status(register)) == CUDA_SUCCESS
    }
}

fn id_of(context: Context) -> (sys::CUresult, u64) {
    let mut id = 0;
    // SAFETY: the context is retained, and the driver writes `id`.
    (unsafe { sys::cuCtxGetId(context.handles().context as _, &mut id) }, id)
}

impl Backend for Gpu {
    fn number(&self) -> usize {
        self.ordinal
    }

    fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    fn loss(&self) -> Option<Loss> {
        match id_of(self.context) {
            (CUDA_SUCCESS, id) => (id != self.context_id).then_some(Loss::Reset),
            (CUDA_ERROR_DEINITIALIZED, _) => Some(Loss::ShutDown),
            (CUDA_ERROR_CONTEXT_IS_DESTROYED | CUDA_ERROR_INVALID_CONTEXT, _) => Some(Loss::Reset),
            _ => None,
        }
    }

    fn free_bytes(&self) -> Option<usize> {
        let (mut free, mut all) = (0, 0);
        // SAFETY: the driver writes both.
        let asked = self.context.check(|| unsafe { sys::cuMemGetInfo_v2(&mut free, &mut all) });
        asked.ok().map(|()| free)
    }

    fn model(&self) -> Option<&Model> {
        Some(&self.model)
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
        // SAFETY: the driver writes `start`.
        self.allocate_with(|start| unsafe { sys::cuMemAlloc_v2(start, bytes) })
    }

    fn allocate_managed(&self, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
        let anywhere = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
        // SAFETY: the driver writes `start`.
        self.allocate_with(|start| unsafe { sys::cuMemAllocManaged(start, bytes, anywhere) })
    }

    fn pin(&self, range: HostRange) -> bool {
        self.register(range, 0)
    }

    fn pin_for_kernels(&self, range: HostRange, is_writable: bool) -> bool {
        self.register(range, if is_writable { 0 } else { sys::CU_MEMHOSTREGISTER_READ_ONLY })
    }

    /// Any other failure means that the pin has ended with its context.
    fn unpin(&self, start: HostAddress) -> bool {
        // SAFETY: no copy is using the memory.
        let unregister = || unsafe { sys::cuMemHostUnregister(start.as_ptr()) };
        let status = beside_captures(|| self.context.status(unregister));
        !matches!(status, CUDA_ERROR_NOT_PERMITTED | CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    }

    fn is_known(&self, range: HostRange) -> bool {
        use sys::CUpointer_attribute::*;
        let mut wanted = [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE];
        let mut known = HostRange { start: HostAddress(0), bytes: 0 };
        let mut results = [(&raw mut known.start).cast::<c_void>(), (&raw mut known.bytes).cast()];
        // SAFETY: both results are words. They stay 0 for memory that the driver does not know.
        self.context.status(|| unsafe {
            sys::cuPointerGetAttributes(
                2,
                wanted.as_mut_ptr(),
                results.as_mut_ptr(),
                range.start.0 as u64,
            )
        });
        known.contains(range)
    }

    fn driver_handles(&self) -> Option<DriverHandles> {
        Some(self.context.handles())
    }

    fn wait_for_all_streams(&self) -> Result<()> {
        // SAFETY: it takes no argument.
        self.context.check(|| unsafe { sys::cuCtxSynchronize() })
    }

    fn new_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Stream::new(self.context)?))
    }

    fn load(&self, images: &[&[u8]]) -> Result<Box<dyn Image>> {
        let gpu = berth_libcuda::architecture(self.ordinal)?;
        let image = &*cubin_for(self.context, images, gpu)?;
        let mut module = null_mut();
        // SAFETY: the image is a whole cubin, and the driver writes `module`.
        self.context.check(|| unsafe { sys::cuModuleLoadData(&mut module, image.as_ptr().cast()) }).with_context(|| {
            format!("the driver refuses the code for sm_{gpu}; if the CUDA toolkit is newer than the driver, compile with an older one")
        })?;
        let cubin = ElfFile64::<Endianness>::parse(image).context("damaged device code")?;
        let names: Vec<_> = cubin
            .symbols()
            .filter(|symbol| symbol.kind() != SymbolKind::Text)
            .filter_map(|symbol| Some(symbol.name().ok()?.to_owned()))
            .collect();
        let has_name =
            cubin.symbols().filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect();
        Ok(Box::new(Module {
            loaded: Borrowed { context: self.context, raw: module as usize },
            names,
            has_name,
            stacks: cuda_stack::wanted(&cubin),
        }))
    }

    fn new_texture(&self, range: DeviceRange, texel: Texel) -> Option<Box<dyn Texture>> {
        use sys::CUarray_format::*;
        let texels = range.bytes / texel.bytes() as usize;
        // SAFETY: zero is a valid value of both C structures.
        let (mut resource, mut reading): (sys::CUDA_RESOURCE_DESC, sys::CUDA_TEXTURE_DESC) =
            unsafe { std::mem::zeroed() };
        resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_LINEAR;
        resource.res.linear.devPtr = range.start.0 as u64;
        resource.res.linear.numChannels = 1;
        resource.res.linear.sizeInBytes = texels * texel.bytes() as usize;
        resource.res.linear.format = match texel {
            Texel::U8 => CU_AD_FORMAT_UNSIGNED_INT8,
            Texel::U16 => CU_AD_FORMAT_UNSIGNED_INT16,
            Texel::U32 => CU_AD_FORMAT_UNSIGNED_INT32,
            Texel::F32 => CU_AD_FORMAT_FLOAT,
        };
        reading.flags = sys::CU_TRSF_READ_AS_INTEGER;
        let mut handle = 0;
        // SAFETY: the descriptions are filled in, and the driver writes `handle`.
        let create = || unsafe {
            sys::cuTexObjectCreate(&mut handle, &resource, &reading, std::ptr::null())
        };
        let made = texels <= self.most_texels && self.context.status(create) == CUDA_SUCCESS;
        made.then(|| Box::new(TextureObject { context: self.context, handle }) as _)
    }
}

struct Memory {
    context: Context,
    start: sys::CUdeviceptr,
}

impl Allocation for Memory {
    fn start(&self) -> DeviceAddress {
        DeviceAddress(self.start as usize)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this owns the memory.
        beside_captures(|| self.context.status(|| unsafe { sys::cuMemFree_v2(self.start) }));
    }
}

struct TextureObject {
    context: Context,
    handle: sys::CUtexObject,
}

impl Texture for TextureObject {
    fn handle(&self) -> usize {
        self.handle as usize
    }
}

impl Drop for TextureObject {
    fn drop(&mut self) {
        // SAFETY: this owns the texture.
        self.context.status(|| unsafe { sys::cuTexObjectDestroy(self.handle) });
    }
}

struct Module {
    loaded: Borrowed,
    /// Of the variables, in order.
    names: Vec<String>,
    /// Of those and of the functions. Asking the driver for any other would count as an error under compute-sanitizer.
    has_name: HashSet<String>,
    stacks: HashMap<String, usize>,
}

impl Image for Module {
    fn names_from(&self, prefix: &str) -> Vec<String> {
        self.names.iter().filter(|name| name.starts_with(prefix)).cloned().collect()
    }

    fn variable(&self, name: &str) -> Option<DeviceRange> {
        self.loaded.variable(self.has_name.get(name)?)
    }

    fn function(&self, name: &str) -> Result<Option<Function>> {
        if let Some(&bytes) =
            self.stacks.get(name).filter(|_| settings::get().device_stack.is_none())
        {
            cuda_stack::raise_to(self.loaded.context, bytes);
        }
        self.has_name.get(name).map_or(Ok(None), |name| self.loaded.function(name))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this owns the module.
        self.loaded.context.status(|| unsafe { sys::cuModuleUnload(self.loaded.raw as _) });
    }
}
