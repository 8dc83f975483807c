//! Which threads the process has besides libomp's teams, and how many the runtime starts for one copy.

use crate::foreign;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MOST_THREADS: usize = 12;

static HAS_THREADS: AtomicBool = AtomicBool::new(false);
static HAS_HELPERS: AtomicBool = AtomicBool::new(false);

/// The program is starting a thread of its own.
pub fn note_thread() {
    HAS_THREADS.store(true, Relaxed);
}

#[inline]
pub fn has_seen_thread() -> bool {
    HAS_THREADS.load(Relaxed)
}

/// Also where the runtime cannot tell.
#[inline]
pub fn has_threads() -> bool {
    has_seen_thread() || !foreign::hooks().threads
}

/// A task is about to run on one of libomp's hidden helper threads.
pub fn note_helpers() {
    HAS_HELPERS.store(true, Relaxed);
}

#[inline]
pub fn has_helpers() -> bool {
    HAS_HELPERS.load(Relaxed)
}

/// The most threads that share one copy, or the first touch of one block.
pub fn copying_threads() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS))
    });
    *COUNT
}
