//! Whether any copy or kernel is put off. Only the holder of the directory's lock changes that, or a forked child.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Foreign code has not used a device since the last deferred construct, as that takes a flush.
static HAS_WORK: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn has_work() -> bool {
    HAS_WORK.load(Acquire)
}

/// Tells whether nothing was pending before.
#[inline]
pub fn begin() -> bool {
    !HAS_WORK.swap(true, Release)
}

#[inline]
pub fn end() {
    HAS_WORK.store(false, Release);
}
