//! Counts the entry points that each thread is in.

use std::cell::Cell;

thread_local! {
    /// How many entry points the thread is in.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// The calling entry point has interrupted another, whose locks the thread may hold.
#[inline]
pub fn is_reentered() -> bool {
    DEPTH.get() > 1
}

#[inline]
pub fn is_in_runtime() -> bool {
    DEPTH.get() > 0
}

/// The thread is in one more entry point while `body` runs, which must not unwind.
#[inline]
pub fn entered<T>(body: impl FnOnce() -> T) -> T {
    DEPTH.with(|depth| {
        depth.set(depth.get() + 1);
        let result = body();
        depth.set(depth.get() - 1);
        result
    })
}

/// The thread counts as in no entry point while `body`, which is the program's code, runs. It must hold no lock
/// that a host access check takes.
#[inline]
pub fn left<T>(body: impl FnOnce() -> T) -> T {
    let depth = DEPTH.replace(0);
    let result = body();
    DEPTH.set(depth);
    result
}
