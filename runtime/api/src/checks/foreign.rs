//! The checks around a watched call, which show the runtime what foreign code is given.

use super::Line;
use super::control::{destination, is_foreign, roots_of};
use berth_abi::checks::{MOST_ROOTS, UNKNOWN_ROOTS};
use berth_core::coherence::reach::{self, ForeignCall};
use berth_sys::address::HostAddress;
use berth_sys::foreign;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The sizes of the roots follow it.
#[repr(C)]
pub(super) struct Site {
    /// 0 turns its checks off.
    mask: AtomicUsize,
    may_answer: u32,
    count: u32,
}

pub(super) unsafe extern "C" fn expose(
    line: Line,
    callee: HostAddress,
    site: *const Site,
    frame: HostAddress,
    word_0: HostAddress,
    word_1: HostAddress,
    word_2: HostAddress,
    word_3: HostAddress,
    word_4: HostAddress,
    word_5: HostAddress,
    word_6: HostAddress,
) {
    let words: [_; MOST_ROOTS] = [word_0, word_1, word_2, word_3, word_4, word_5, word_6];
    // SAFETY: the host pass has made the site.
    let (site, sizes) = unsafe {
        let sizes = |count| std::slice::from_raw_parts(site.add(1).cast(), count as usize);
        (&*site, Some((*site).count).filter(|&count| count != UNKNOWN_ROOTS).map(sizes))
    };
    line.run(|cause| {
        let files = &foreign::abilities().files;
        if !is_foreign(destination(callee, files), files) {
            site.mask.store(0, Relaxed);
            return Ok(());
        }
        let roots = sizes.map(|sizes| roots_of(words, sizes));
        let may_answer = site.may_answer != 0;
        reach::before_foreign(ForeignCall { roots: roots.as_deref(), frame, may_answer }, cause)
    });
}

pub(super) extern "C" fn exposed(line: Line, result: HostAddress) {
    line.run(|cause| reach::after_foreign(result, cause));
}
