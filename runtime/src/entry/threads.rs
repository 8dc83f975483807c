//! Stands in front of the C library, to learn whether the program has threads besides libomp's.

use super::allocator::{next, with_caller};
use crate::address::HostAddress;
use crate::files::Owner;
use crate::{coherence, foreign, mpi, os};
use std::ffi::{CStr, c_int};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_THREADS: AtomicBool = AtomicBool::new(false);

/// Also where the runtime cannot tell.
pub fn has_threads() -> bool {
    static IS_IN_FRONT: LazyLock<bool> = LazyLock::new(|| os::are_interposed(&[c"pthread_create"]));
    HAS_THREADS.load(Relaxed) || !*IS_IN_FRONT || foreign::has_private_bindings()
}

/// Something may write the program's memory while a parallel region runs.
pub fn has_other_writers() -> bool {
    has_threads()
        || mpi::is_linked()
        || foreign::abilities().writes_in_background
        || coherence::may_be_interrupted()
}

fn create(name: &CStr, caller: HostAddress, [a, b, c, d]: [usize; 4]) -> c_int {
    let is_programs = || {
        !os::own_code().holds(caller)
            && matches!(foreign::abilities().files.owner_of(caller), Owner::Program | Owner::Cxx)
    };
    if !HAS_THREADS.load(Relaxed) && is_programs() {
        HAS_THREADS.store(true, Relaxed);
    }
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
