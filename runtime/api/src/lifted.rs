//! What code that is built with `--berth-auto` calls.

use crate::or_fail;
use anyhow::Result;
use berth_abi::lifted::Region;
use berth_core::lifted::threads::{Chunk, Code, Run};
use berth_core::lifted::{self, HostLoop, Site, environment, libomp, starter};
use berth_memory::extents::{Extent, Kind, heap, variables};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel, Ordering::Acquire};

/// The host pass's variable for one region.
#[repr(C)]
struct RawSite {
    site: AtomicPtr<Site>,
    description: *const c_char,
}

#[repr(C)]
struct Global {
    start: HostAddress,
    bytes: usize,
    is_constant: usize,
}

impl RawSite {
    /// A site is made at its first run, and never freed.
    fn get(&self) -> Result<&'static Site> {
        if self.site.load(Acquire).is_null() {
            // SAFETY: the host pass makes this a C string.
            let region = Region::decode(unsafe { CStr::from_ptr(self.description) }.to_bytes())?;
            _ = self.site.compare_exchange(
                std::ptr::null_mut(),
                Box::leak(Box::new(Site::new(region))),
                AcqRel,
                Acquire,
            );
        }
        // SAFETY: it is the leaked site of this thread or of another.
        Ok(unsafe { &*self.site.load(Acquire) })
    }
}

/// Returns the size of the team that the serial copy stands for, or 0 for the original region.
#[unsafe(no_mangle)]
extern "C" fn __berth_region(site: &RawSite, wanted: i32) -> i32 {
    os::keeping_errno(|| or_fail(|| site.get()?.takes_part(wanted))).unwrap_or(0)
}

/// Defines the entry points of a lifted loop, each with whether the host pass has marked it.
macro_rules! lifted_loop {
    ($($name:ident: $is_marked:literal),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            site: &RawSite,
            index: u32,
            team_size: u32,
            body: HostAddress,
            combine: Option<extern "C" fn(HostAddress, HostAddress)>,
            words: *const usize,
            chunk: isize,
        ) {
            let errno = Cell::new(environment::errno());
            or_fail(|| {
                let (site, index, team_size) = (site.get()?, index as usize, team_size as usize);
                let description = site.description(index);
                let schedule = libomp::get()?.schedule(description.schedule, chunk);
                // SAFETY: the host pass passes as many words as it describes.
                let words = unsafe { std::slice::from_raw_parts(words, description.given) };
                site.run_loop(index, words, Code { body, combine, team_size, schedule }, $is_marked, &errno)
            });
            environment::set_errno(errno.get());
        }
    )*};
}

lifted_loop!(__berth_eager_loop: false, __berth_deferred_loop: true);

#[unsafe(no_mangle)]
extern "C" fn __berth_chunk(run: &Run, chunk: &mut Chunk) -> i32 {
    os::keeping_errno(|| crate::within_entry(|| Ok(run.advance(chunk).into())))
}

#[unsafe(no_mangle)]
extern "C" fn __berth_fold(run: &Run, record: HostAddress) {
    os::keeping_errno(|| run.fold(record));
}

#[unsafe(no_mangle)]
extern "C" fn __berth_round(outer: &mut HostLoop, repeats: u64, is_exact: u32) {
    lifted::note_iteration(outer, repeats, is_exact != 0);
}

/// A file that may read the flags of floating-point exceptions calls this as it is loaded.
#[unsafe(no_mangle)]
extern "C" fn __berth_tests_exceptions() {
    environment::note_exception_test();
}

/// A file with `%m` in a string calls this as it is loaded.
#[unsafe(no_mangle)]
extern "C" fn __berth_prints_errno() {
    environment::note_printed_errno();
}

/// Every file that is built with `--berth-auto` calls this before the program's constructors.
#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_add_globals(first: *const Global, count: usize) {
    static AT_FORK: Once = Once::new();
    extern "C" fn before_fork() {
        starter::finish();
    }
    AT_FORK.call_once(|| {
        // SAFETY: the C library forgets the handlers when this library is unloaded.
        unsafe { libc::pthread_atfork(Some(before_fork), None, None) };
    });
    crate::constructs::prepare_exit();
    heap::watch_files();
    for index in 0..count {
        // SAFETY: the host pass passes so many.
        let Global { start, bytes, is_constant } = unsafe { first.add(index).read() };
        // A weak symbol may be absent.
        let bytes = if start == HostAddress(0) { 0 } else { bytes };
        variables::add_global(Extent {
            range: HostRange { start, bytes },
            kind: if is_constant == 0 { Kind::Global } else { Kind::Constant },
        });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_end_globals(first: *const Global, count: usize) {
    // SAFETY: the host pass passes so many.
    (0..count).for_each(|index| variables::remove_global(unsafe { (*first.add(index)).start }));
}

#[unsafe(no_mangle)]
extern "C" fn __berth_local(start: HostAddress, bytes: usize) {
    variables::add_local(HostRange { start, bytes });
}

#[unsafe(no_mangle)]
extern "C" fn __berth_end_local(start: HostAddress) {
    variables::remove_local(start);
}

#[unsafe(no_mangle)]
extern "C" fn __berth_end_locals_below(boundary: HostAddress) {
    variables::remove_locals_below(boundary);
}
