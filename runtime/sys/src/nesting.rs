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
