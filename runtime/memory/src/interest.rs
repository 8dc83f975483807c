//! Why the runtime has to hear of every allocation, however small. All reasons share a word, so that the hooks in
//! front of `malloc` and `free` test them with one load.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// Each is larger than any block.
#[derive(Clone, Copy)]
#[repr(usize)]
#[expect(clippy::enum_clike_unportable_variant, reason = "the runtime is for 64 bits")]
pub enum Interest {
    Search = 1 << 61,
    Extents = 1 << 62,
    Managed = 1 << 63,
}

pub static ALL: AtomicUsize = AtomicUsize::new(Interest::Search as usize);

impl Interest {
    #[inline]
    pub fn holds(self) -> bool {
        ALL.load(Relaxed) & self as usize != 0
    }

    /// Tells whether that is news.
    pub fn begin(self) -> bool {
        ALL.fetch_or(self as usize, SeqCst) & self as usize == 0
    }

    pub fn end(self) {
        ALL.fetch_and(!(self as usize), SeqCst);
    }
}
