//! Stands in front of the C library, to learn whether the program has threads besides libomp's.

use crate::allocator::with_caller;
use crate::checks::{Line, release};
use berth_sys::address::HostAddress;
use berth_sys::files::Owner;
use berth_sys::os::{self, Next};
use berth_sys::{checked, foreign, threads};
use std::ffi::c_int;

static POSIX: Next = Next::new(c"pthread_create");
static STANDARD: Next = Next::new(c"thrd_create");

pub(crate) fn look_up_all() {
    POSIX.address();
    STANDARD.address();
}

/// `code` is the caller, which a tail call hides, and the function that the thread runs.
fn create(next: &Next, code: [HostAddress; 2], [a, b, c, d]: [usize; 4]) -> c_int {
    let is_programs = |code| {
        !os::own_code().holds(code)
            && matches!(foreign::abilities().files.owner_of(code), Owner::Program | Owner::Cxx)
    };
    if !threads::has_seen_thread() && code.into_iter().any(is_programs) {
        threads::note_thread();
        // The caller's own check found no thread to tell.
        if checked::are_on() {
            release(Line::of(c"the start of a thread"));
        }
    }
    // SAFETY: both functions take at most four words.
    let create = unsafe { next.get::<extern "C" fn(usize, usize, usize, usize) -> c_int>() };
    create(a, b, c, d)
}

with_caller! {
    fn pthread_create(thread: usize, attributes: usize, run: usize, argument: usize; caller in "r8") -> c_int {
        create(&POSIX, [caller, HostAddress(run)], [thread, attributes, run, argument])
    }
}

with_caller! {
    fn thrd_create(thread: usize, run: usize, argument: usize; caller in "rcx") -> c_int {
        create(&STANDARD, [caller, HostAddress(run)], [thread, run, argument, 0])
    }
}
