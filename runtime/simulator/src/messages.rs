//! Words the faults of a kernel, from what the plugin has recorded of each site.

use anyhow::{Error, anyhow};
use berth_abi::simulator::{Site, Traits};
use std::ffi::{CStr, c_char};

/// # Safety
/// It is a text that the plugin has made.
pub unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}

pub fn line_of(site: &Site) -> String {
    // SAFETY: the plugin has made the site.
    unsafe { text(site.line) }
}

/// `place` says where the access is, or what is wrong with it.
#[cold]
pub fn bad_access(site: &Site, bytes: usize, place: &str) -> Error {
    let verb = if site.traits.contains(Traits::WRITES) { "writes" } else { "reads" };
    // SAFETY: the plugin has made the site.
    let through = Some(unsafe { text(site.through) }).filter(|name| !name.is_empty());
    let through = through.map(|name| format!(" through {name},")).unwrap_or_default();
    let unit = if bytes == 1 { "byte" } else { "bytes" };
    anyhow!("{}: a thread {verb} {bytes} {unit}{through} {place}", line_of(site))
}
