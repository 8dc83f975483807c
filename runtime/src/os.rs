//! What the runtime asks of Linux, the C library and libomp.

use crate::address::{HostAddress, HostRange};
use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::LazyLock;

pub const PAGE: usize = 4 << 10;
pub const HUGE_PAGE: usize = 2 << 20;

/// Memory straight from the kernel, aligned to a huge page.
pub struct Pages {
    mapped: HostRange,
    pub range: HostRange,
}

impl Pages {
    pub fn new(bytes: usize) -> Option<Pages> {
        let length = bytes.checked_add(HUGE_PAGE)?;
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), length, access, kind, -1, 0) };
        (start != libc::MAP_FAILED).then(|| {
            let mapped = HostRange { start: HostAddress(start as usize), bytes: length };
            let range =
                HostRange { start: HostAddress(mapped.start.0.next_multiple_of(HUGE_PAGE)), bytes };
            use_huge_pages(range);
            Pages { mapped, range }
        })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made.
        unsafe { libc::munmap(self.mapped.start.as_ptr(), self.mapped.bytes) };
    }
}

/// Advice that the kernel may refuse, and that changes no byte.
fn advise(range: HostRange, advice: c_int) {
    let start = HostAddress(range.start.0 / PAGE * PAGE);
    // SAFETY: neither kind of advice changes what the memory holds.
    unsafe { libc::madvise(start.as_ptr(), range.end() - start, advice) };
}

pub fn use_huge_pages(range: HostRange) {
    advise(range, libc::MADV_HUGEPAGE);
}

/// Judges by a few of its pages.
pub fn seems_resident(range: HostRange) -> bool {
    const SAMPLES: usize = 4;
    (0..SAMPLES).all(|sample| {
        let page = (range.start.0 + range.bytes / (2 * SAMPLES) * (2 * sample + 1)) / PAGE * PAGE;
        let mut state = 0;
        // SAFETY: the kernel writes one byte for the one page.
        unsafe { libc::mincore(page as *mut c_void, PAGE, &mut state) == 0 && state & 1 != 0 }
    })
}

pub fn is_mapped(address: HostAddress) -> bool {
    // SAFETY: the kernel writes one byte for the one page.
    unsafe { libc::mincore((address.0 / PAGE * PAGE) as *mut c_void, PAGE, &mut 0) == 0 }
}

/// The addresses of a GPU's memory are mapped on the host too, but not for reading.
pub fn is_readable(address: HostAddress) -> bool {
    let mut byte = 0_u8;
    let one_at = |start: *mut u8| libc::iovec { iov_base: start.cast(), iov_len: 1 };
    // SAFETY: the kernel writes the one byte, or says that it cannot read it.
    unsafe {
        libc::process_vm_readv(
            libc::getpid(),
            &one_at(&raw mut byte),
            1,
            &one_at(address.as_ptr()),
            1,
            0,
        ) == 1
    }
}

pub fn make_resident(range: HostRange) {
    advise(range, libc::MADV_POPULATE_WRITE);
}

/// The lesser of the machine's memory and the limits of this process's control groups.
pub fn usable_memory() -> usize {
    // SAFETY: sysconf only reads.
    let physical =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits =
        groups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", path] => Some((format!("/sys/fs/cgroup{path}"), "memory.max")),
            [_, "memory", path] => {
                Some((format!("/sys/fs/cgroup/memory{path}"), "memory.limit_in_bytes"))
            }
            _ => None,
        });
    let limits = limits.flat_map(|(folder, file)| -> Vec<usize> {
        let read = |folder: &std::path::Path| {
            std::fs::read_to_string(folder.join(file)).ok()?.trim().parse().ok()
        };
        std::path::Path::new(&folder).ancestors().filter_map(read).collect()
    });
    limits.fold(physical as usize, usize::min)
}

/// The process's mappings, each with its permissions, such as `rw-p`.
fn regions() -> Option<Vec<(HostRange, [u8; 4])>> {
    let region = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|one| usize::from_str_radix(one, 16).map(HostAddress));
        Some((HostRange::between(start.ok()?..end.ok()?), *rest.as_bytes().first_chunk()?))
    };
    let listing = std::fs::read("/proc/self/maps").ok()?;
    Some(String::from_utf8_lossy(&listing).lines().filter_map(region).collect())
}

/// The process's readable mappings, each with whether it is writable.
pub fn readable_regions() -> Vec<(HostRange, bool)> {
    let readable = regions().into_iter().flatten().filter(|(_, [read, ..])| *read == b'r');
    readable.map(|(range, [_, write, ..])| (range, write == b'w')).collect()
}

/// The mappings that other processes may have too.
pub fn shared_regions() -> Option<Vec<HostRange>> {
    let shared = regions()?.into_iter().filter(|(_, [.., kind])| *kind == b's');
    Some(shared.map(|(range, _)| range).collect())
}

/// An address in the calling function's frame, or near it.
#[inline(always)]
pub fn stack_position() -> HostAddress {
    let here = 0_u8;
    HostAddress(&raw const here as usize)
}

/// The stack that the calling thread was started with.
pub fn thread_stack() -> Option<HostRange> {
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut bytes) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read only after they are filled in, and then destroyed.
    unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0)
            .then_some(())?;
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut bytes);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(HostRange { start: HostAddress(start as usize), bytes })
}

fn find_symbol(name: &CStr) -> *mut c_void {
    // SAFETY: dlsym only reads the name.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
}

fn library_of(address: *const c_void) -> Option<libc::Dl_info> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: dladdr fills `info` when it succeeds.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}

/// The address is in the code or the variables of the executable or of a library.
pub fn is_in_file(address: HostAddress) -> bool {
    library_of(address.as_ptr()).is_some()
}

/// The address is in a file whose name contains `name`.
pub fn is_in_library(address: *const c_void, name: &str) -> bool {
    library_of(address).is_some_and(|info| {
        // SAFETY: dladdr gives the file's path as a C string.
        let path = unsafe { CStr::from_ptr(info.dli_fname) }.to_string_lossy();
        file_name(&path).contains(name)
    })
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The path and the code of each loaded file. The executable's path is empty.
pub fn loaded_files() -> Vec<(String, HostRange)> {
    type Found = Vec<(String, HostRange)>;
    unsafe extern "C" fn visit(
        file: *mut libc::dl_phdr_info,
        _: usize,
        found: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a file, and `found` is the vector below.
        let (file, found, path, parts) = unsafe {
            let parts = std::slice::from_raw_parts((*file).dlpi_phdr, (*file).dlpi_phnum.into());
            (
                &*file,
                &mut *found.cast::<Found>(),
                CStr::from_ptr((*file).dlpi_name).to_string_lossy(),
                parts,
            )
        };
        for part in parts
            .iter()
            .filter(|part| part.p_type == libc::PT_LOAD && part.p_flags & libc::PF_X != 0)
        {
            let code = HostRange {
                start: HostAddress((file.dlpi_addr + part.p_vaddr) as usize),
                bytes: part.p_memsz as usize,
            };
            found.push((path.to_string(), code));
        }
        0
    }
    let mut found = Found::new();
    // SAFETY: the vector outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

/// For a call between any two statements of the program.
pub fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: errno is this thread's.
    let errno = unsafe { *libc::__errno_location() };
    let result = call();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    result
}

/// The program's calls of all these functions come to the runtime.
pub fn are_interposed(names: &[&CStr]) -> bool {
    let own = own_code();
    names.iter().all(|name| own.holds(HostAddress(find_symbol(name) as usize)))
}

// The linker defines these for the section that the static runtime has its code in.
std::arch::global_asm!(
    ".weak __start_berth_code, __stop_berth_code",
    ".hidden __start_berth_code, __stop_berth_code, __berth_static_code",
    ".globl __berth_static_code",
    ".pushsection .data.rel.ro.berth_static_code, \"aw\"",
    ".balign 8",
    "__berth_static_code: .quad __start_berth_code, __stop_berth_code",
    ".popsection",
);

/// The runtime's code: all of its library's, or a part of the executable's.
pub fn own_code() -> HostRange {
    unsafe extern "C" {
        safe static __berth_static_code: [HostAddress; 2];
    }
    let ([start, end], here) = (__berth_static_code, HostAddress(own_code as *const () as usize));
    let in_executable = HostRange::between(start..end);
    let library = || loaded_files().into_iter().map(|(_, code)| code).find(|code| code.holds(here));
    Some(in_executable).filter(|code| code.holds(here)).or_else(library).unwrap_or(in_executable)
}

/// Every `operator new` and `operator delete` is the C++ library's, and so rests on `malloc` and `free`.
pub fn has_standard_new() -> bool {
    static IS_STANDARD: LazyLock<bool> = LazyLock::new(|| {
        let operators =
            [c"_Znwm", c"_Znam", c"_ZnwmSt11align_val_t", c"_ZdlPv", c"_ZdlPvm", c"_ZdaPv"];
        operators.map(find_symbol).into_iter().all(|one| one.is_null() || is_in_library(one, "c++"))
    });
    *IS_STANDARD
}

/// A failing `operator new` would call the program's own code.
pub fn has_new_handler() -> bool {
    static GET: LazyLock<Option<extern "C" fn() -> usize>> = LazyLock::new(|| {
        // SAFETY: null becomes `None`, and std::get_new_handler() returns a pointer.
        unsafe { std::mem::transmute(find_symbol(c"_ZSt15get_new_handlerv")) }
    });
    GET.is_none_or(|get| get() != 0)
}

pub fn thread_identity() -> usize {
    // SAFETY: it cannot fail.
    unsafe { libc::pthread_self() as usize }
}

pub fn symbol(name: &CStr) -> Option<HostAddress> {
    Some(HostAddress(find_symbol(name) as usize)).filter(|address| address.0 != 0)
}

/// Defines a function that asks libomp for a number, and gives 0 in a program without libomp.
macro_rules! libomp_query {
    ($($(#[$doc:meta])* $name:ident = $routine:literal;)*) => {$(
        $(#[$doc])*
        pub fn $name() -> i32 {
            static QUERY: LazyLock<Option<extern "C" fn() -> c_int>> = LazyLock::new(|| {
                // SAFETY: null becomes `None`, and OpenMP fixes the routine's type.
                unsafe { std::mem::transmute(find_symbol($routine)) }
            });
            QUERY.map_or(0, |query| query())
        }
    )*};
}

libomp_query! {
    /// The calling task's `default-device-var`.
    default_device = c"omp_get_default_device";
    /// Not 0 in a parallel region with several threads.
    in_parallel = c"omp_in_parallel";
    team_count = c"omp_get_num_teams";
    thread_number = c"omp_get_thread_num";
    team_size = c"omp_get_num_threads";
    /// The size of a team that no clause sets.
    most_threads = c"omp_get_max_threads";
    /// From `OMP_NUM_TEAMS` or `omp_set_num_teams`; otherwise 0.
    default_teams = c"omp_get_max_teams";
    /// From `OMP_TEAMS_THREAD_LIMIT` or `omp_set_teams_thread_limit`; otherwise 0.
    default_team_threads = c"omp_get_teams_thread_limit";
}

/// libomp's `kmp_depend_info_t`.
pub type Dependence = [usize; 3];

/// Waits for the tasks that a task with these dependences would follow.
pub fn wait_for_dependences(mut list: Vec<Dependence>) {
    type Thread = extern "C" fn(*const c_void) -> i32;
    type Wait = unsafe extern "C" fn(*const c_void, i32, i32, *mut Dependence, i32, *const c_void);
    let none = std::ptr::null();
    // SAFETY: these are libomp's types.
    unsafe {
        let thread: Option<Thread> = std::mem::transmute(find_symbol(c"__kmpc_global_thread_num"));
        let wait: Option<Wait> = std::mem::transmute(find_symbol(c"__kmpc_omp_wait_deps"));
        if let Some((thread, wait)) = thread.zip(wait) {
            wait(none, thread(none), list.len() as i32, list.as_mut_ptr(), 0, none);
        }
    }
}

/// Writes what the program has printed so far, so that the runtime's output comes after it.
pub fn flush_program_output() {
    // SAFETY: null asks for every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Ends the process without running exit handlers, which may offload again.
pub fn exit_with_failure() -> ! {
    // SAFETY: it does not return.
    unsafe { libc::_exit(1) }
}
