//! What the process's code can do that the runtime would not see, judged by what its files import and open.
//!
//! An import that is never called costs speed, and nothing else.

use crate::address::HostAddress;
use crate::files::{self, File, Files, Openings, Owner};
use crate::lock::{Mutex, rank};
use crate::{code, os};
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

const REMAPPING: [&str; 5] = ["madvise", "mmap", "mmap64", "mremap", "shmat"];
/// A file whose link has wrapped those imports this, unless it holds the runtime.
const REMAPPING_SIGN: &str = "__berth_remapping";
const UNMAPPING: [&str; 4] = ["mmap", "mmap64", "mremap", "munmap"];
/// As [`REMAPPING_SIGN`], for those.
const UNMAPPING_SIGN: &str = "__berth_mapped";
const JUMPS: [&str; 6] =
    ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "setcontext", "swapcontext"];
/// After these, the C library's plain calls use the program's memory or run its code.
const HOOKS_IN_C: [&str; 4] =
    ["initstate", "setstate", "register_printf_specifier", "register_printf_function"];
/// With these, the C or the C++ library keeps a pointer of the program's, and uses it in calls that are not given it.
const LOANS: [&str; 21] = [
    "setbuf",
    "setbuffer",
    "setvbuf",
    "fmemopen",
    "fopencookie",
    "open_memstream",
    "open_wmemstream",
    "putenv",
    "environ",
    "_environ",
    "__environ",
    "openlog",
    "aio_read",
    "aio_write",
    "lio_listio",
    "aio_read64",
    "aio_write64",
    "lio_listio64",
    "error_print_progname",
    "register_printf_type",
    "_ZNSt6locale6globalERKS_",
];
/// With these, the heap may hold memory that the runtime has not seen allocated, or cannot read.
const HEAP_CHANGES: [&str; 10] = [
    "brk",
    "sbrk",
    "pvalloc",
    "__libc_malloc",
    "__libc_calloc",
    "__libc_realloc",
    "__libc_memalign",
    "__libc_free",
    "mprotect",
    "pkey_mprotect",
];
/// The starts of their names.
const LATER_CALLS: [&str; 7] = [
    "omp_fulfill_event",
    "timer_create",
    "mq_notify",
    "aio_",
    "lio_listio",
    "getaddrinfo_a",
    "clone",
];
/// The starts of the names of calls that could tell that the CUDA driver has started on another thread, or that the driver
/// would have heeded.
const BEFORE_START: &[&str] = &[
    // Other processes, and other code.
    "fork",
    "vfork",
    "_Fork",
    "clone",
    "daemon",
    "exec",
    "system",
    "popen",
    "posix_spawn",
    "wait",
    "dlopen",
    "dlmopen",
    // The environment.
    "setenv",
    "putenv",
    "unsetenv",
    "clearenv",
    "environ",
    "_environ",
    "__environ",
    // The process's rights, limits and files.
    "setuid",
    "seteuid",
    "setreuid",
    "setresuid",
    "setgid",
    "unshare",
    "setns",
    "chroot",
    "prctl",
    "setrlimit",
    "prlimit",
    "mlockall",
    "closefrom",
    "close_range",
    "dup2",
    "dup3",
    "brk",
    "sbrk",
    // The driver imports these, whose state the whole process shares.
    "strtok",
    "getopt",
];
const THREAD_STARTS: [&str; 3] = ["pthread_create", "thrd_create", "_ZNSt6thread15_M_start_thread"];
const THREAD_DESTRUCTORS: [&str; 4] =
    ["pthread_key_create", "tss_create", "__cxa_thread_atexit", "__cxa_thread_atexit_impl"];
const EXCEPTION_TESTS: [&str; 2] = ["fetestexcept", "fetestexceptflag"];
const ERRNO_READERS: [&str; 6] = ["__errno_location", "perror", "err", "verr", "warn", "vwarn"];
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

/// The C++ library's forms of `new` and `delete` call these, so a program that replaces one changes others.
const BASIC_OPERATORS: [&CStr; 8] = [
    c"_Znwm",
    c"_Znam",
    c"_ZnwmSt11align_val_t",
    c"_ZnamSt11align_val_t",
    c"_ZdlPv",
    c"_ZdaPv",
    c"_ZdlPvSt11align_val_t",
    c"_ZdaPvSt11align_val_t",
];

static KNOWN: Mutex<Known, rank::KnownFiles> =
    Mutex::new(Known { opened: Openings::new(), wrapped: Vec::new(), changes: 0, latest: None });
static HAS_PRIVATE_BINDINGS: AtomicBool = AtomicBool::new(false);

struct Known {
    opened: Openings,
    /// An address in each loaded file that has CUDA's wrappers.
    wrapped: Vec<HostAddress>,
    /// Of those two.
    changes: u64,
    /// With the count of changes, and of the loader's, that it holds for.
    latest: Option<(u64, Arc<Abilities>)>,
}

/// Which calls of every library come to the runtime.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// The process's `malloc` and `free` are the C library's, with at most the runtime's hooks in front.
    pub has_plain_heap: bool,
    /// So are the C++ library's `new` and `delete`, if that library was loaded with the program.
    pub has_plain_operators: bool,
    /// Those that were loaded with the program call the runtime's.
    pub fronts_heap: bool,
    pub heap: bool,
    pub openings: bool,
    pub signals: bool,
    pub threads: bool,
    /// The program's own allocator is checked code, so a check could come to it while it holds its lock.
    pub has_checked_allocator: bool,
}

pub struct Abilities {
    pub files: Files,
    /// The loader's count, from before the files were found.
    pub loads: u64,
    /// Some of the program's code has no checks, may come to be loaded, or may end a thread with no check.
    pub has_foreign_code: bool,
    wrapped: Vec<HostAddress>,
    /// It may change which pages lie behind a block.
    pub remaps: bool,
    /// It may end or protect what the program has mapped.
    pub unmaps: bool,
    /// It may call CUDA around the wrappers, in a way that shows a pin.
    pub sees_pins: bool,
    /// It may allocate on the GPU, where the runtime would not hear of a failure.
    pub shares_gpu: bool,
    /// It could tell if the GPU were started before its first construct.
    pub sees_early_start: bool,
    /// It may leave a frame without running its clean-ups.
    pub jumps: bool,
    /// It may delay a task, or have the C library start a thread.
    pub runs_code_later: bool,
    pub starts_threads: bool,
    /// The C library may call one of its own functions on the program's memory when a thread ends.
    pub destroys_at_thread_exit: bool,
    pub hooks_into_c: bool,
    /// A search from a call's arguments could miss what a library reaches.
    pub defeats_search: bool,
    /// The flags of floating-point exceptions.
    pub tests_exceptions: bool,
    pub reads_errno: bool,
    pub writes_in_background: bool,
    pub loads_mpi: bool,
    /// Any MPI call may touch any memory, through a window or the program's own code.
    pub hooks_into_mpi: bool,
}

/// Waits for no constructor, so it may be called under any lock.
pub fn abilities() -> Arc<Abilities> {
    let (loads, known) = (os::load_count(), KNOWN.lock());
    let generation = loads + known.changes;
    if let Some((_, latest)) = known.latest.as_ref().filter(|(made, _)| *made == generation) {
        return latest.clone();
    }
    let (opened, wrapped) = (known.opened.clone(), known.wrapped.clone());
    drop(known);
    let latest = Arc::new(Abilities::of(Files::survey(opened, hooks().openings), wrapped, loads));
    KNOWN.lock().latest.insert((generation, latest)).1.clone()
}

/// The first call asks the loader.
#[inline]
pub fn hooks() -> Hooks {
    static AT_START: LazyLock<Hooks> = LazyLock::new(|| {
        let is_libc = |one| files::is_in(one, Owner::C);
        let heap = [c"malloc", c"calloc", c"realloc", c"free", c"malloc_usable_size"];
        let has_plain_heap = heap.into_iter().all(|name| {
            let is_hook = |one| os::own_code().holds(one) && is_libc(os::next_definition(name));
            os::definition(name).is_some_and(|first| is_libc(first) || is_hook(first))
        });
        let heap =
            has_plain_heap && os::are_interposed(&heap) && os::are_interposed(&[c"posix_memalign"]);
        Hooks {
            has_plain_heap,
            has_plain_operators: has_plain_heap && are_operators_standard(),
            fronts_heap: heap,
            heap,
            openings: os::are_interposed(&[c"dlopen"]),
            signals: os::are_interposed(&[c"sigaction", c"signal"]),
            threads: os::are_interposed(&[c"pthread_create"]),
            has_checked_allocator: [c"malloc", c"free", c"_Znwm"]
                .into_iter()
                .any(|name| os::definition(name).and_then(code::word_of).is_some()),
        }
    });
    match HAS_PRIVATE_BINDINGS.load(Relaxed) {
        true => Hooks { heap: false, openings: false, signals: false, threads: false, ..*AT_START },
        false => *AT_START,
    }
}

pub fn are_operators_standard() -> bool {
    BASIC_OPERATORS
        .into_iter()
        .filter_map(os::definition)
        .all(|operator| files::is_in(operator, Owner::Cxx))
}

fn change(edit: impl FnOnce(&mut Known)) {
    let mut known = KNOWN.lock();
    edit(&mut known);
    known.changes += 1;
}

/// Of a call of `dlopen` by code that is not the runtime's.
pub fn note_opening(caller: HostAddress, name: &str) {
    change(|known| _ = known.opened.insert((caller, name.to_owned())));
}

/// A library is opened with `RTLD_DEEPBIND` or in a namespace of its own, so its calls go around the
/// runtime's hooks.
pub fn note_private_bindings() {
    change(|_| HAS_PRIVATE_BINDINGS.store(true, Relaxed));
}

pub fn note_wrappers(address: HostAddress) {
    change(|known| known.wrapped.push(address));
}

pub fn forget_wrappers(address: HostAddress) {
    change(|known| known.wrapped.retain(|&other| other != address));
}

/// The child's own calls of `dlopen` and `pthread_create` take the lock, so no other thread may hold it.
pub extern "C" fn before_fork() {
    std::mem::forget(KNOWN.lock());
}

#[allow(unsafe_code)]
pub extern "C" fn after_fork() {
    // SAFETY: this thread took the lock before the fork.
    unsafe { KNOWN.force_unlock() };
}

/// The name is that of the CUDA driver or of a library on top of it.
pub fn is_cuda_file(name: &str) -> bool {
    ["libcu", "libnccl", "libnpp"].iter().any(|start| name.starts_with(start))
        && !["libcurl", "libcups"].iter().any(|start| name.starts_with(start))
}

impl Abilities {
    /// The address is in a file that has CUDA's wrappers.
    pub fn is_wrapped(&self, address: HostAddress) -> bool {
        self.files.at(address).is_some_and(|file| holds_any(file, &self.wrapped))
    }

    fn of(files: Files, wrapped: Vec<HostAddress>, loads: u64) -> Abilities {
        let has_wrappers = |file: &File| holds_any(file, &wrapped);
        let import = |names: &[&str]| files.import(|name| names.contains(&name));
        let import_starting = |starts: &[&str]| {
            files.import(|name| starts.iter().any(|start| name.starts_with(start)))
        };
        let is_blind = !hooks().openings;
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
        let is_foreign = |file: &File| file.owner == Owner::Program && !file.is_all_checked;
        let is_plugin =
            |(caller, name): &(_, String)| files.is_programs(*caller) && !is_cuda_file(name);
        let shares_gpu =
            is_blind || cuda_openings().next().is_some() || files.all.iter().any(is_cuda_user);
        let loads_mpi = files.all.iter().any(|file| file.owner == Owner::Mpi)
            || mpi(&["mpi_init", "mpi_irecv"]);
        Abilities {
            loads,
            has_foreign_code: is_blind
                || files.all.iter().any(is_foreign)
                || files.opened.iter().any(is_plugin)
                || import(&["pthread_cancel"]),
            remaps: files.all.iter().any(|file| calls_unseen(file, &REMAPPING, REMAPPING_SIGN)),
            unmaps: import(&["mprotect", "pkey_mprotect"])
                || files.all.iter().any(|file| calls_unseen(file, &UNMAPPING, UNMAPPING_SIGN)),
            sees_pins: is_blind
                || cuda_openings().any(is_unwrapped)
                || files.all.iter().any(|file| {
                    let is_wrapped = has_wrappers(file);
                    file.imports(|name| tells_pins(name, is_wrapped))
                }),
            shares_gpu,
            sees_early_start: shares_gpu || loads_mpi || import_starting(BEFORE_START),
            jumps: import(&JUMPS),
            runs_code_later: import_starting(&LATER_CALLS),
            starts_threads: import_starting(&THREAD_STARTS),
            destroys_at_thread_exit: import(&THREAD_DESTRUCTORS),
            hooks_into_c: import(&HOOKS_IN_C),
            defeats_search: import(&LOANS) || import(&HEAP_CHANGES),
            tests_exceptions: import(&EXCEPTION_TESTS),
            reads_errno: import(&ERRNO_READERS),
            writes_in_background: import_starting(&BACKGROUND_WRITES),
            loads_mpi,
            // A reduction that does not block runs its operation within any later call.
            hooks_into_mpi: mpi(&["_win_", "create_errhandler", "errhandler_create"])
                || files.import(|name| name.starts_with("shmem_"))
                || (mpi(&["_op_create"])
                    && mpi(&["_ireduce", "_iallreduce", "_iscan", "_iexscan", "_start"])),
            files,
            wrapped,
        }
    }
}

fn holds_any(file: &File, addresses: &[HostAddress]) -> bool {
    addresses.iter().any(|&address| file.range.holds(address))
}

fn calls_unseen(file: &File, calls: &[&str], sign: &str) -> bool {
    file.imports(|name| calls.contains(&name))
        && !file.imports(|name| name == sign)
        && !file.range.contains(os::own_code())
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
