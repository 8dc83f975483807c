//! What code that is built with `--berth-auto` calls.

use crate::or_fail;
use anyhow::Result;
use berth_abi::lifted::{Region, decode};
use berth_core::lifted::team::{Member, Team};
use berth_core::lifted::threads::{self, Chunk, Code, Run};
use berth_core::lifted::{self, HostLoop, RegionSite, Site, Work, environment, libomp, starter};
use berth_memory::extents::{Extent, Kind, heap, variables};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel, Ordering::Acquire};

/// The host pass's variable for one region or one loop.
#[repr(C)]
struct RawSite<T> {
    site: AtomicPtr<T>,
    description: *const c_char,
    /// A region's has one for each of its awaited functions.
    copies: [*const c_char; 0],
}

#[repr(C)]
struct Global {
    start: HostAddress,
    bytes: usize,
    is_constant: usize,
}

thread_local! {
    /// Empty while the thread is in a lifted loop. It has no destructor, which `exit` would run while the
    /// team goes on.
    static MEMBER: Cell<Option<&'static mut Member<'static>>> = const { Cell::new(None) };
}

impl<T> RawSite<T> {
    /// A site is made at its first run, and never freed.
    fn get(&self, make: impl FnOnce(&[u8]) -> Result<T>) -> Result<&'static T> {
        if self.site.load(Acquire).is_null() {
            // SAFETY: the host pass makes this a C string.
            let site = make(unsafe { CStr::from_ptr(self.description) }.to_bytes())?;
            let site = Box::leak(Box::new(site));
            _ = self.site.compare_exchange(std::ptr::null_mut(), site, AcqRel, Acquire);
        }
        // SAFETY: it is the leaked site of this thread or of another.
        Ok(unsafe { &*self.site.load(Acquire) })
    }
}

/// Returns no team if the region is to run its original code.
#[unsafe(no_mangle)]
extern "C" fn __berth_region(site: &RawSite<RegionSite>, wanted: i32) -> Option<Box<Team>> {
    let read = |text: &[u8]| {
        let region: Region = decode(text)?;
        // SAFETY: the host pass puts so many there.
        let copies =
            unsafe { std::slice::from_raw_parts(site.copies.as_ptr(), region.awaited.len()) };
        // SAFETY: the link makes each null or a C string.
        let text =
            |&copy: &*const c_char| (!copy.is_null()).then(|| unsafe { CStr::from_ptr(copy) });
        RegionSite::new(region, copies.iter().map(text))
    };
    let team = || site.get(read)?.team(wanted);
    os::keeping_errno(|| or_fail(team).map(Box::new))
}

#[unsafe(no_mangle)]
extern "C" fn __berth_end_region(team: Option<Box<Team>>) {
    os::keeping_errno(|| drop(team));
}

/// The team lives until each thread has left it.
#[unsafe(no_mangle)]
extern "C" fn __berth_join_team(team: Option<&'static Team>) {
    if let Some(team) = team {
        os::keeping_errno(|| MEMBER.set(team.join().map(|member| Box::leak(Box::new(member)))));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __berth_leave_team(team: Option<&Team>) {
    if let Some(member) = team.and_then(|_| MEMBER.take()) {
        // SAFETY: it was leaked as the thread joined, and this is the only reference.
        os::keeping_errno(|| drop(unsafe { Box::from_raw(member) }));
    }
}

/// Whether a function is to run its lifted copy.
#[unsafe(no_mangle)]
extern "C" fn __berth_in_team() -> i32 {
    let member = MEMBER.take();
    let is_current = member.as_ref().is_some_and(|member| member.is_current());
    MEMBER.set(member);
    is_current.into()
}

/// Defines the entry points of a lifted loop, each with whether the host pass has marked it.
macro_rules! lifted_loop {
    ($($name:ident: $is_marked:literal),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            site: &RawSite<Site>,
            body: HostAddress,
            combine: Option<extern "C" fn(HostAddress, HostAddress)>,
            words: *const usize,
            chunk: isize,
        ) {
            let errno = Cell::new(environment::errno());
            or_fail(|| {
                let site = site.get(|text| decode(text).map(Site::new))?;
                let schedule = libomp::get()?.schedule(site.of.schedule, chunk);
                // SAFETY: the host pass passes as many words as it describes.
                let words = unsafe { std::slice::from_raw_parts(words, site.of.given) }.to_vec();
                let code = Code { body, combine, schedule };
                run_loop(site, &Work { of: &site.of, has_erred: &site.has_erred, words, code, is_own: false, may_defer: $is_marked, errno: &errno })
            });
            environment::set_errno(errno.get());
        }
    )*};
}

fn run_loop(site: &Site, work: &Work) -> Result<()> {
    let Some(member) = MEMBER.take() else { return threads::run_own_share(work) };
    let outcome = member.run_loop(site, work);
    MEMBER.set(Some(member));
    outcome
}

lifted_loop!(__berth_eager_loop: false, __berth_deferred_loop: true);

#[unsafe(no_mangle)]
extern "C" fn __berth_chunk(run: &Run, chunk: &mut Chunk) -> i32 {
    os::keeping_errno(|| or_fail(|| Ok(run.advance(chunk).into())))
}

#[unsafe(no_mangle)]
extern "C" fn __berth_error_path(run: &Run) {
    run.note_error();
}

#[unsafe(no_mangle)]
extern "C" fn __berth_private(run: &Run, variable: usize, bytes: usize) -> HostAddress {
    os::keeping_errno(|| run.privates.take(os::thread_number(), variable, bytes))
}

#[unsafe(no_mangle)]
extern "C" fn __berth_fold(run: &Run, record: HostAddress) {
    os::keeping_errno(|| run.fold(record));
}

#[unsafe(no_mangle)]
extern "C" fn __berth_round(outer: &mut HostLoop, repeats: u64, is_exact: u32) {
    if os::thread_number() == 0 {
        lifted::note_iteration(outer, repeats, is_exact != 0);
    }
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
