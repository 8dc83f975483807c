//! Stands in front of the C library, to learn whether the program has threads besides libomp's.

use super::allocator::{next, with_caller};
use crate::address::HostAddress;
use crate::extents::heap;
use crate::os;
use std::ffi::{CStr, c_int};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_THREADS: AtomicBool = AtomicBool::new(false);

/// Something may write the program's memory while a parallel region runs.
pub fn has_other_writers() -> bool {
    static HAS_MPI: LazyLock<bool> = LazyLock::new(|| os::symbol(c"MPI_Irecv").is_some());
    HAS_THREADS.load(Relaxed) || *HAS_MPI
}

fn create(name: &CStr, caller: HostAddress, [a, b, c, d]: [usize; 4]) -> c_int {
    HAS_THREADS.fetch_or(heap::is_programs(caller), Relaxed);
    next::<extern "C" fn(usize, usize, usize, usize) -> c_int>(name)(a, b, c, d)
}

with_caller! {
    fn pthread_create(thread: usize, attributes: usize, run: usize, argument: usize; caller in "r8") -> c_int {
        create(c"pthread_create", caller, [thread, attributes, run, argument])
    }
}

with_caller! {
    fn thrd_create(thread: usize, run: usize, argument: usize; caller in "rcx") -> c_int {
        create(c"thrd_create", caller, [thread, run, argument, 0])
    }
}
