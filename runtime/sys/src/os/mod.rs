//! What the runtime asks of Linux, the C library and libomp.

mod frames;
mod loader;
mod symbols;

pub use frames::*;
pub use loader::*;

use crate::address::{HostAddress, HostRange};
use rangemap::RangeSet;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::LazyLock;
use std::thread::JoinHandle;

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
    let status = unsafe { libc::mincore((address.0 / PAGE * PAGE) as *mut c_void, PAGE, &mut 0) };
    status == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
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

/// One of the process's mappings.
struct Region {
    range: HostRange,
    /// Such as `rw-p`.
    permissions: [u8; 4],
    has_file: bool,
    is_break: bool,
}

fn regions() -> Option<Vec<Region>> {
    let region = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        let (start, end) = fields.next()?.split_once('-')?;
        let [start, end] = [start, end].map(|one| usize::from_str_radix(one, 16).map(HostAddress));
        Some(Region {
            range: HostRange::between(start.ok()?..end.ok()?),
            permissions: *fields.next()?.as_bytes().first_chunk()?,
            has_file: fields.nth(2)? != "0",
            is_break: fields.next() == Some("[heap]"),
        })
    };
    let listing = std::fs::read("/proc/self/maps").ok()?;
    Some(String::from_utf8_lossy(&listing).lines().filter_map(region).collect())
}

/// The process's readable mappings, each with whether it is writable.
pub fn readable_regions() -> Vec<(HostRange, bool)> {
    let readable = regions().into_iter().flatten().filter(|one| one.permissions[0] == b'r');
    readable.map(|one| (one.range, one.permissions[1] == b'w')).collect()
}

/// The memory that is shared with no process, and with no file but where it `is_loaded_file`.
pub fn private_regions(is_loaded_file: impl Fn(HostAddress) -> bool) -> RangeSet<HostAddress> {
    let is_private = |one: &Region| {
        one.permissions[3] == b'p' && (!one.has_file || is_loaded_file(one.range.start))
    };
    regions().into_iter().flatten().filter(is_private).map(|one| one.range.span()).collect()
}

/// Writes a word that the loader may have made read-only.
///
/// # Safety
/// The word's readers can use the new value.
pub unsafe fn overwrite_slot(slot: HostAddress, value: usize) {
    let is_writable = readable_regions().iter().any(|&(range, writes)| writes && range.holds(slot));
    let page = HostAddress(slot.0 / PAGE * PAGE).as_ptr();
    // SAFETY: the page ends up as it was.
    let protect = |access| is_writable || unsafe { libc::mprotect(page, PAGE, access) } == 0;
    if protect(libc::PROT_READ | libc::PROT_WRITE) {
        slot.write_word(value);
        protect(libc::PROT_READ);
    }
}

/// The heap that grows with `brk` starts here.
#[inline]
pub fn break_start() -> Option<HostAddress> {
    static START: LazyLock<Option<HostAddress>> = LazyLock::new(|| {
        regions()?.into_iter().find(|region| region.is_break).map(|region| region.range.start)
    });
    *START
}

/// Of a live block of the C library's allocator.
#[inline]
pub fn usable_bytes(start: HostAddress) -> usize {
    // SAFETY: it only reads the block's header.
    unsafe { libc::malloc_usable_size(start.as_ptr()) }
}

#[inline]
pub fn break_end() -> HostAddress {
    // SAFETY: with 0 it only reads.
    HostAddress(unsafe { libc::sbrk(0) } as usize)
}

/// An address in the calling function's frame, or near it.
#[inline(always)]
pub fn stack_position() -> HostAddress {
    let here = 0_u8;
    HostAddress(&raw const here as usize)
}

/// The stack that the calling thread was started with.
#[inline]
pub fn thread_stack() -> Option<HostRange> {
    thread_local! {
        static STACK: Option<HostRange> = keeping_errno(find_stack);
    }
    STACK.with(|&stack| stack)
}

/// The frames of the calling thread, unless it runs on a stack of the program's own.
#[inline]
pub fn frames() -> Option<HostRange> {
    let stack = thread_stack().filter(|stack| stack.holds(stack_position()))?;
    Some(HostRange::between(HostAddress(stack_position().0 / PAGE * PAGE)..stack.end()))
}

fn find_stack() -> Option<HostRange> {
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

/// For a call between any two statements of the program.
#[inline]
pub fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: errno is this thread's.
    let errno = unsafe { *libc::__errno_location() };
    let result = call();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    result
}

#[inline]
pub fn is_main_thread() -> bool {
    thread_local! {
        // SAFETY: neither can fail.
        static IS_MAIN: bool = unsafe { libc::gettid() == libc::getpid() };
    }
    IS_MAIN.with(|&is_main| is_main)
}

#[inline]
pub fn thread_identity() -> usize {
    // SAFETY: it cannot fail.
    unsafe { libc::pthread_self() as usize }
}

/// The functions that handle signals now.
pub fn signal_handlers() -> impl Iterator<Item = HostAddress> {
    let handler = |signal| {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed();
        // SAFETY: it only reads the action, and leaves zeros for a signal that has none.
        unsafe {
            libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
            action.assume_init().sa_sigaction
        }
    };
    (1..=libc::SIGRTMAX()).map(handler).filter(|&one| one > libc::SIG_IGN).map(HostAddress)
}

/// Rust asks the loader for a symbol when it starts its first thread. That must not happen under one of the
/// runtime's locks, for which a library's constructor may be waiting.
pub fn prepare_threads() {
    // Without the join, ThreadSanitizer takes the end of the thread for a race.
    _ = spawn_without_signals("berth-first", || {}).map(JoinHandle::join);
}

/// Starts a thread on which none of the program's signal handlers runs.
pub fn spawn_without_signals(
    name: &str,
    run: impl FnOnce() + Send + 'static,
) -> Option<JoinHandle<()>> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled in before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let thread = std::thread::Builder::new().name(name.into()).spawn(run);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        thread.ok()
    }
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library runs the handler before this library is unloaded.
    unsafe { libc::atexit(handler) };
}

/// `after` runs in the parent and in the child.
pub fn around_fork(before: unsafe extern "C" fn(), after: unsafe extern "C" fn()) {
    // SAFETY: the runtime is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}

pub fn in_forked_child(handler: unsafe extern "C" fn()) {
    // SAFETY: the C library forgets the handler when this library is unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Defines a function that asks libomp for a number, and gives 0 in a program without libomp.
macro_rules! libomp_query {
    ($($(#[$doc:meta])* $name:ident = $routine:literal;)*) => {$(
        $(#[$doc])*
        #[inline]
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
    level = c"omp_get_level";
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

/// The size of an open file.
pub fn file_bytes(descriptor: std::ffi::c_int) -> Option<usize> {
    let mut status = std::mem::MaybeUninit::uninit();
    // SAFETY: the call fills the structure if it succeeds.
    unsafe {
        (libc::fstat(descriptor, status.as_mut_ptr()) == 0)
            .then(|| status.assume_init().st_size as usize)
    }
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
