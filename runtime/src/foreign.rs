//! What the process's code can do that the runtime would not see, judged by what its files import and open.
//!
//! An import that is never called costs speed, and nothing else.

use crate::address::HostAddress;
use crate::files::{Derived, File, Files, Owner};
use crate::os;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A link by Berth wraps these, so its files do not import them.
const REMAPPING: [&str; 6] = ["madvise", "process_madvise", "mmap", "mmap64", "mremap", "shmat"];
const JUMPS: [&str; 6] =
    ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "setcontext", "swapcontext"];
const SIGNALS: [&str; 7] =
    ["signal", "sigaction", "__sysv_signal", "sysv_signal", "bsd_signal", "ssignal", "sigset"];
/// After these, the C library's plain calls use the program's memory or run its code.
const HOOKS_IN_C: [&str; 4] =
    ["initstate", "setstate", "register_printf_specifier", "register_printf_function"];
/// The starts of the names of calls that go on writing the program's memory after they return.
const BACKGROUND_WRITES: [&str; 9] = [
    "aio_read",
    "lio_listio",
    "io_submit",
    "io_uring",
    "ibv_",
    "shmem_",
    "gasnet",
    "gex_",
    "timer_create",
];
/// Parts of the names of the CUDA calls that can tell pinned memory from pageable.
const PIN_TELLING: [&str; 8] = [
    "Async",
    "Graph",
    "HostRegister",
    "HostUnregister",
    "HostGet",
    "Pointer",
    "GetProcAddress",
    "EntryPoint",
];

/// An address in each loaded file that has CUDA's wrappers.
static WRAPPED: Mutex<Vec<HostAddress>> = Mutex::new(Vec::new());
static HAS_PRIVATE_BINDINGS: AtomicBool = AtomicBool::new(false);
static ABILITIES: Derived<Abilities> = Derived::new(Abilities::of);

pub struct Abilities {
    pub files: Files,
    /// It may change which pages lie behind a block.
    pub remaps: bool,
    /// It may call CUDA around the wrappers, in a way that shows a pin.
    pub sees_pins: bool,
    /// It may allocate on the GPU, where the runtime would not hear of a failure.
    pub shares_gpu: bool,
    /// It may leave a frame without running its clean-ups.
    pub jumps: bool,
    pub handles_signals: bool,
    pub hooks_into_c: bool,
    pub writes_in_background: bool,
    pub loads_mpi: bool,
    /// Any MPI call may touch any memory, through a window or the program's own code.
    pub hooks_into_mpi: bool,
}

pub fn abilities() -> Arc<Abilities> {
    ABILITIES.get()
}

/// A library is opened with `RTLD_DEEPBIND` or in a namespace of its own, so its calls go around the
/// runtime's hooks.
pub fn note_private_bindings() {
    HAS_PRIVATE_BINDINGS.store(true, Relaxed);
}

pub fn has_private_bindings() -> bool {
    HAS_PRIVATE_BINDINGS.load(Relaxed)
}

pub fn note_wrappers(address: HostAddress) {
    WRAPPED.lock().push(address);
    ABILITIES.forget();
}

pub fn has_wrappers(file: &File) -> bool {
    WRAPPED.lock().iter().any(|&address| file.range.holds(address))
}

pub fn forget_wrappers(address: HostAddress) {
    WRAPPED.lock().retain(|&other| other != address);
}

/// The name is that of the CUDA driver or of a library on top of it.
pub fn is_cuda_file(name: &str) -> bool {
    ["libcu", "libnccl", "libnpp"].iter().any(|start| name.starts_with(start))
        && !["libcurl", "libcups"].iter().any(|start| name.starts_with(start))
}

impl Abilities {
    fn of(files: Files) -> Abilities {
        let import = |names: &[&str]| files.import(|name| names.contains(&name));
        let is_blind = !os::are_interposed(&[c"dlopen"]);
        let is_cudas = |file: &File| matches!(file.owner, Owner::CudaRuntime | Owner::CudaLibrary);
        let cuda_openings = || files.opened.iter().filter(|(_, name)| is_cuda_file(name));
        // A static CUDA runtime opens the driver. In a file without the wrappers it may then do anything.
        let is_unwrapped = |(caller, name): &(HostAddress, String)| match files.at(*caller) {
            Some(file) if file.owner == Owner::Program => {
                !(has_wrappers(file) && name.starts_with("libcuda.so"))
            }
            file => !file.is_some_and(is_cudas),
        };
        let is_cuda_user =
            |file: &File| is_cudas(file) || has_wrappers(file) || file.imports(is_cuda_function);
        let mpi = |parts: &[&str]| files.import(|name| is_mpi_function(name, parts));
        Abilities {
            remaps: import(&REMAPPING),
            sees_pins: is_blind
                || cuda_openings().any(is_unwrapped)
                || files.all.iter().any(|file| {
                    let is_wrapped = has_wrappers(file);
                    file.imports(|name| tells_pins(name, is_wrapped))
                }),
            shares_gpu: is_blind
                || cuda_openings().next().is_some()
                || files.all.iter().any(is_cuda_user),
            jumps: import(&JUMPS),
            handles_signals: import(&SIGNALS),
            hooks_into_c: import(&HOOKS_IN_C),
            writes_in_background: files
                .import(|name| BACKGROUND_WRITES.iter().any(|start| name.starts_with(start))),
            loads_mpi: files.all.iter().any(|file| file.owner == Owner::Mpi)
                || mpi(&["mpi_init", "mpi_irecv"]),
            // A reduction that does not block runs its operation within any later call.
            hooks_into_mpi: mpi(&["_win_", "create_errhandler", "errhandler_create"])
                || files.import(|name| name.starts_with("shmem_"))
                || (mpi(&["_op_create"])
                    && mpi(&["_ireduce", "_iallreduce", "_iscan", "_iexscan", "_start"])),
            files,
        }
    }
}

fn is_cuda_function(name: &str) -> bool {
    let is_drivers = |rest: &str| rest.starts_with(|next: char| next.is_ascii_uppercase());
    let libraries = ["da", "blas", "fft", "rand"];
    name.strip_prefix("cu")
        .is_some_and(|rest| is_drivers(rest) || libraries.iter().any(|one| rest.starts_with(one)))
}

fn tells_pins(name: &str, is_wrapped: bool) -> bool {
    is_cuda_function(name)
        && !(is_wrapped && name.starts_with("cuda"))
        && !name.contains("PointerMode")
        && PIN_TELLING.iter().any(|part| name.contains(part))
}

/// In C's spelling or in Fortran's.
fn is_mpi_function(name: &str, parts: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains("mpi") && parts.iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapped_calls_and_synchronous_ones_cannot_tell_a_pin() {
        assert!(!tells_pins("cudaMemcpyAsync", true));
        for name in ["cudaMemcpy", "cublasSetVector", "cublasSetPointerMode_v2", "curl_AsyncRead"] {
            assert!(!tells_pins(name, false), "{name}");
        }
    }

    #[test]
    fn any_other_way_to_an_asynchronous_copy_can() {
        assert!(tells_pins("cudaMemcpyAsync_ptsz", false));
        assert!(tells_pins("cudaGraphAddMemcpyNode1D", false));
        assert!(tells_pins("cublasGetVectorAsync", true));
        assert!(tells_pins("cuMemcpyHtoDAsync_v2", true));
    }
}
