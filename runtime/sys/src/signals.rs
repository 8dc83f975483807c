//! Finds whether the program has a signal handler. One may run between any two instructions and read any
//! memory, so nothing is put off beside it.

use crate::files::Owner;
use crate::{foreign, os};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_CHANGED: AtomicBool = AtomicBool::new(true);
static ARE_HANDLED: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn note_change() {
    HAS_CHANGED.store(true, Relaxed);
}

/// `has_run_foreign_code` since the last call, which may have gone around the runtime's hooks. The handlers
/// of MPI and of language runtimes do not count: they print a backtrace, or set a flag of their own.
#[inline]
pub fn are_handled(has_run_foreign_code: bool) -> bool {
    let is_unsure = has_run_foreign_code && !foreign::hooks().signals;
    if is_unsure || (HAS_CHANGED.load(Relaxed) && HAS_CHANGED.swap(false, Relaxed)) {
        let files = &foreign::abilities().files;
        let is_programs =
            |one| matches!(files.owner_of(one), Owner::Program | Owner::C | Owner::Cxx);
        ARE_HANDLED.store(os::signal_handlers().any(is_programs), Relaxed);
    }
    ARE_HANDLED.load(Relaxed)
}
