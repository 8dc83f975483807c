//! With the feature `turns`, a test runs several threads as coroutines of one, and chooses which goes on at each lock.

use std::cell::Cell;

thread_local! {
    static GIVE_WAY: Cell<Option<fn()>> = const { Cell::new(None) };
}

#[cfg(feature = "turns")]
pub fn give_way_with(give_way: fn()) {
    GIVE_WAY.set(Some(give_way));
}

#[inline(always)]
pub(super) fn are_taken() -> bool {
    cfg!(feature = "turns") && GIVE_WAY.get().is_some()
}

/// In such a test, lets the other threads run until this one would not block.
#[inline(always)]
pub(super) fn wait_until(is_free: impl Fn() -> bool) {
    while let Some(give_way) = are_taken().then(|| GIVE_WAY.get()).flatten() {
        give_way();
        if is_free() {
            break;
        }
    }
}
