//! Counts the locks that each thread holds, in a build with the feature `lock-order`.

use super::rank::{NAMES, Rank};
use crate::fatal;
use anyhow::anyhow;
use std::cell::Cell;

const IS_CHECKED: bool = cfg!(feature = "lock-order");

thread_local! {
    /// By level. It has no destructor, since an exit handler may take a lock.
    static COUNTS: [Cell<u32>; NAMES.len()] = const { [const { Cell::new(0) }; NAMES.len()] };
}

/// The thread holds a lock while this lives. Without the feature it has no size, and does nothing.
pub struct Held([usize; IS_CHECKED as usize]);

/// The first of the thread's locks that does not come before this level.
fn in_the_way(level: usize) -> Option<usize> {
    COUNTS.with(|counts| (level..NAMES.len()).find(|&other| counts[other].get() > 0))
}

#[inline(always)]
fn check(level: usize) {
    if IS_CHECKED && let Some(other) = in_the_way(level) {
        fatal::fail(&anyhow!(
            "internal error: a thread waits for the lock {} while it holds {}; please report it",
            NAMES[level],
            NAMES[other]
        ));
    }
}

impl Held {
    /// Before the thread waits for a lock.
    #[inline(always)]
    pub fn waiting<R: Rank>() -> Held {
        check(R::LEVEL);
        Held::without_waiting::<R>()
    }

    /// As [`Held::waiting`], for a lock that its holder may take again.
    #[inline(always)]
    pub fn reentering<R: Rank>() -> Held {
        match IS_CHECKED && COUNTS.with(|counts| counts[R::LEVEL].get() > 0) {
            true => Held::without_waiting::<R>(),
            false => Held::waiting::<R>(),
        }
    }

    /// A lock that the thread only tries cannot deadlock it, whatever the order.
    #[inline(always)]
    pub fn without_waiting<R: Rank>() -> Held {
        let held = Held([R::LEVEL; IS_CHECKED as usize]);
        held.count(1);
        held
    }

    /// The thread lets go of the lock for `body`, and then waits for it.
    #[inline(always)]
    pub fn released<T>(&self, body: impl FnOnce() -> T) -> T {
        self.count(-1);
        let result = body();
        self.0.into_iter().for_each(check);
        self.count(1);
        result
    }

    #[inline(always)]
    fn count(&self, change: i32) {
        for level in self.0 {
            COUNTS.with(|counts| {
                counts[level].set(counts[level].get().saturating_add_signed(change))
            });
        }
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        self.count(-1);
    }
}

/// For a lock whose guard was forgotten.
#[inline(always)]
pub fn release<R: Rank>() {
    drop(Held([R::LEVEL; IS_CHECKED as usize]));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock::rank::{Coherence, Pool, Table};

    #[test]
    fn a_held_lock_bars_its_own_rank_and_earlier_ones_at_no_cost_unless_checked() {
        assert_eq!(size_of::<Held>() > 0, IS_CHECKED);
        let table = Held::waiting::<Table>();
        let barred = IS_CHECKED.then_some(Table::LEVEL);
        assert_eq!(
            [Coherence::LEVEL, Table::LEVEL, Pool::LEVEL].map(in_the_way),
            [barred, barred, None]
        );
        assert_eq!(table.released(|| in_the_way(0)), None);
        drop(table);
        assert_eq!(in_the_way(0), None);
    }
}
