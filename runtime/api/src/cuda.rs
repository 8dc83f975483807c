//! What `runtime/wrappers/cuda.c`, `berth/memcuda.h` and the host pass call in a CUDA program.

use crate::abi::{Text, string};
use crate::or_fail;
use anyhow::{Context, Result};
use berth_backend::cuda_program::{Geometry, ProgramFunction, ProgramStream};
use berth_core::cuda::client::{self, Client, STARTS, Start};
use berth_core::cuda::shortcut::{self, Stub};
use berth_core::cuda::{Status, allocations, copies, directives, launch, site, watching};
use berth_core::directive::Named;
use berth_memory::pinning;
use berth_report::timeline;
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use berth_sys::{foreign, os};
use std::ffi::c_int;
use std::time::Duration;

#[repr(C)]
struct RawLaunch {
    stub: Stub,
    geometry: Geometry,
    list: HostAddress,
    stream: ProgramStream,
    is_ordinary: bool,
    may_defer: bool,
    make: extern "C" fn(&RawLaunch, HostAddress, ProgramStream) -> Status,
    /// Null if the CUDA runtime cannot load it.
    function_of: extern "C" fn(Stub) -> ProgramFunction,
}

#[repr(C)]
struct RawCopy {
    to: HostAddress,
    from: HostAddress,
    bytes: usize,
    kind: c_int,
    /// Null for a synchronous copy.
    stream: ProgramStream,
    make: extern "C" fn(&RawCopy, HostAddress) -> Status,
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_load(start: Start) {
    crate::constructs::prepare_exit();
    STARTS.lock().push(start);
    foreign::note_wrappers(HostAddress(start as usize));
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_unload(start: Start) {
    STARTS.lock().retain(|&other| !std::ptr::fn_addr_eq(other, start));
    foreign::forget_wrappers(HostAddress(start as usize));
    client::forget_kernels();
    shortcut::forget_all();
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_wants_padding(bytes: usize) -> bool {
    or_fail(|| Ok(allocations::wants_padding(bytes)))
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_padded(start: DeviceAddress, bytes: usize) {
    allocations::note_padded(start, bytes);
}

/// Before a call that could tell pinned memory from pageable.
#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_give_up(start: HostAddress, bytes: usize) {
    pinning::give_up(HostRange { start, bytes: bytes.min(usize::MAX - start.0) });
}

/// Before a call after which the driver may copy any memory unseen.
#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_stop_pinning() {
    pinning::stop();
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_copy(raw: &RawCopy) -> Status {
    copy(raw, ProgramStream::LEGACY)
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_copy_per_thread(raw: &RawCopy) -> Status {
    copy(raw, ProgramStream::PER_THREAD)
}

fn copy(raw: &RawCopy, default_stream: ProgramStream) -> Status {
    let &RawCopy { to, from, bytes, kind, stream, make } = raw;
    let stream = Some(stream).filter(|one| one.0 != 0);
    let copy = copies::Copy { to, from, bytes, kind, stream, default_stream };
    or_fail(|| copies::run(&copy, |from| make(raw, from)))
}

/// `make` waits for a stream, an event or the whole device.
#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_wait(
    name: Text,
    make: extern "C" fn(usize) -> Status,
    on: usize,
) -> Status {
    let watch = || {
        watching::wait(&name.get().to_string_lossy(), &site::take(), Duration::ZERO, || make(on))
    };
    or_fail(|| Ok(if timeline::is_watched() { watch() } else { make(on) }))
}

/// Before `cudaDeviceReset`, which destroys the pins, and what the GPU's times are read from.
#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_resetting() {
    or_fail(|| {
        timeline::drain();
        pinning::end_all_now();
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_site(line: Text) {
    if !or_fail(|| Ok(shortcut::is_open())) {
        site::begin(line.get());
    }
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_name(name: Text, pointer: HostAddress) {
    if !or_fail(|| Ok(shortcut::is_open())) {
        site::add_name(pointer, name.get());
    }
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_launch(raw: &RawLaunch) -> Status {
    let &RawLaunch { stub, geometry, list, stream, is_ordinary, may_defer, make, function_of } =
        raw;
    let make = &|list, stream| make(raw, list, stream);
    let function = (!or_fail(|| Ok(shortcut::takes(stub, geometry)))).then(|| function_of(stub));
    let Some(function) = function.filter(|one| one.0 != 0) else { return make(list, stream) };
    let call = launch::Call { stub, geometry, stream, list, is_ordinary, may_defer, make };
    crate::constructs::note_offloading();
    or_fail(|| launch::run(&call, function, &site::take()))
}

#[unsafe(no_mangle)]
extern "C" fn __berth_cuda_directives() {
    directives::note_use();
}

fn started_client() -> Result<&'static Client> {
    if let Some(client) = client::current()? {
        return Ok(client);
    }
    let start = *STARTS
        .lock()
        .first()
        .context("the program has no CUDA runtime; link it with berth-c++")?;
    // SAFETY: it returns null, or one of the CUDA runtime's messages.
    if let Some(reason) = unsafe { string(start()) } {
        anyhow::bail!("there is no GPU to map on: {}", reason.to_string_lossy());
    }
    client::current()?.context("memcuda needs a GPU's primary context, and the thread has another")
}

fn directive<T>(
    line: Text,
    name: Text,
    [pointer, variable]: [HostAddress; 2],
    run: impl FnOnce(Named) -> Result<T>,
) -> T {
    let [line, name] = [line, name].map(|text| text.get().to_string_lossy().into_owned());
    let _line = timeline::at_line(|| Some(line.clone()));
    let named = Named {
        line: line.clone(),
        name,
        pointer,
        variable: Some(variable).filter(|one| one.0 != 0),
    };
    crate::constructs::note_offloading();
    os::keeping_errno(|| or_fail(|| run(named).context(line)))
}

/// Defines the entry points of the directives, with whether the host pass has marked them.
macro_rules! memcuda {
    ($($map:ident $update:ident $release:ident $unmap:ident: $is_marked:literal;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $map(line: Text, name: Text, pointer: HostAddress, variable: HostAddress, bytes: usize) {
            directive(line, name, [pointer, variable], |named| directives::map(started_client()?, named, bytes, $is_marked))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $update(line: Text, name: Text, pointer: HostAddress, variable: HostAddress) {
            directive(line, name, [pointer, variable], |named| directives::update(started_client()?, &named, $is_marked))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $release(line: Text, name: Text, pointer: HostAddress, variable: HostAddress) -> usize {
            directive(line, name, [pointer, variable], |named| directives::release(started_client()?, &named, $is_marked))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $unmap(line: Text, name: Text, pointer: HostAddress, variable: HostAddress) {
            directive(line, name, [pointer, variable], |named| match started_client() {
                // A global's destructor may run after CUDA has shut down, and taken all blocks with it.
                Err(_) if client::has_any() => Ok(()),
                client => directives::unmap(client?, &named, $is_marked),
            })
        }
    )*};
}

memcuda! {
    __berth_memcuda_map __berth_memcuda_update __berth_memcuda_release __berth_memcuda_unmap: false;
    __berth_deferred_memcuda_map __berth_deferred_memcuda_update __berth_deferred_memcuda_release __berth_deferred_memcuda_unmap: true;
}
