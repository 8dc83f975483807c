//! In a watched run, the line of source that each thread's work is put down to.

use berth_sys::lock::{Mutex, rank};
use berth_sys::{os, settings};
use std::cell::Cell;
use std::collections::BTreeSet;

thread_local! {
    static LINE: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// While it lives, what the thread does is put down to a line of source.
pub struct AtLine(Option<Option<&'static str>>);

#[inline]
pub fn is_watched() -> bool {
    settings::get().is_watched
}

#[inline]
pub fn at_line(line: impl FnOnce() -> Option<String>) -> AtLine {
    #[cold]
    fn enter(line: Option<String>) -> Option<&'static str> {
        static LINES: Mutex<BTreeSet<&'static str>, rank::SourceLines> =
            Mutex::new(BTreeSet::new());
        let mut lines = LINES.lock();
        let line =
            line.map(|line| lines.get(line.as_str()).copied().unwrap_or_else(|| line.leak()));
        lines.extend(line);
        LINE.replace(line)
    }
    AtLine(is_watched().then(|| os::keeping_errno(|| enter(line()))))
}

impl Drop for AtLine {
    #[inline]
    fn drop(&mut self) {
        if let Some(outer) = self.0 {
            LINE.set(outer);
        }
    }
}

pub fn line() -> Option<String> {
    LINE.get().map(str::to_owned)
}
