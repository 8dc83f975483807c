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

/// The program's calls of this function come to this library.
pub fn is_interposed(name: &CStr) -> bool {
    let library_of = |address: *const c_void| {
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: dladdr fills `info` when it succeeds.
        unsafe {
            (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase)
        }
    };
    library_of(find_symbol(name)) == library_of(is_interposed as *const c_void)
}

/// The calling task's `default-device-var`, which libomp keeps.
pub fn default_device() -> i32 {
    static QUERY: LazyLock<Option<extern "C" fn() -> c_int>> = LazyLock::new(|| {
        // SAFETY: null becomes `None`, and OpenMP fixes the routine's type.
        unsafe { std::mem::transmute(find_symbol(c"omp_get_default_device")) }
    });
    QUERY.map_or(0, |query| query())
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
