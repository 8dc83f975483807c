//! The checks where control or news may pass to foreign code: calls, returns, exceptions and other threads.

use super::{Line, flush};
use berth_abi::Touch;
use berth_abi::checks::{Links, MOST_ROOTS, NO_POINTERS, Provider};
use berth_core::coherence;
use berth_core::short_lists::Few;
use berth_memory::reach::{self, Root};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::files::{self, Files, Owner};
use berth_sys::threads::has_threads;
use berth_sys::{code, foreign, os, providers, throws};
use std::cell::Cell;

/// What a thread was started for.
#[derive(Clone, Copy)]
enum Origin {
    /// The process's first.
    Main,
    /// With the system's function that runs the program's, and then ends the thread.
    Program(HostAddress),
    /// The runtime or the CUDA driver started it, and may call the program's allocator or callbacks there.
    Helper,
}

thread_local! {
    static ORIGIN: Cell<Option<Origin>> = const { Cell::new(None) };
    /// What the thread's last check of a provider found.
    static IS_PROVIDED: Cell<bool> = const { Cell::new(true) };
}

fn origin() -> Origin {
    let find = || {
        let (files, frames) = (&foreign::abilities().files, os::return_addresses());
        let is_system = |&&frame: &&_| matches!(files.owner_of(frame), Owner::C | Owner::Cxx);
        let (system, rest) = frames.split_at(frames.iter().take_while(is_system).count());
        match (system.last(), rest.first()) {
            _ if os::is_main_thread() => Origin::Main,
            (_, Some(&first)) if os::own_code().holds(first) => Origin::Helper,
            (_, Some(&first)) if files.owner_of(first) == Owner::CudaDriver => Origin::Helper,
            (Some(&starter), _) => Origin::Program(code::holding(starter)),
            _ => Origin::Main,
        }
    };
    ORIGIN.set(ORIGIN.get().or_else(|| Some(find())));
    ORIGIN.get().expect("just set")
}

pub(super) fn is_helper_thread() -> bool {
    matches!(origin(), Origin::Helper)
}

fn runs_checked_code(callee: HostAddress) -> bool {
    let is_checked_behind = |slot: HostAddress| code::is_checked(HostAddress(slot.read_word()));
    code::is_checked(callee) || code::slot_of_stub(callee).is_some_and(is_checked_behind)
}

/// The function that a call will run. The loader binds a stub only at its first call.
pub(super) fn destination(callee: HostAddress, files: &Files) -> HostAddress {
    let file = files.at(callee).filter(|file| file.owner == Owner::Program);
    let Some((file, slot)) = file.zip(code::slot_of_stub(callee)) else { return callee };
    let bound = HostAddress(slot.read_word());
    // Where the runtime sees each `dlopen`, it knows that no file looks for symbols in an order of its own.
    let may_be_lazy = file.range.holds(bound) && foreign::hooks().openings;
    may_be_lazy.then(|| os::symbol(&files::name_in_slot(slot)?)).flatten().unwrap_or(bound)
}

pub(super) fn is_foreign(function: HostAddress, files: &Files) -> bool {
    files.is_programs(function) && code::word_of(function).is_none()
}

/// The function checks its own accesses, or the check of a watched call follows and flushes what it reaches.
fn needs_no_flush(function: HostAddress, is_watched: u32, files: &Files) -> bool {
    code::is_checked(function)
        || (is_watched != 0 && coherence::reach::is_watching() && is_foreign(function, files))
}

pub(crate) fn call(line: Line, callee: HostAddress) {
    call_at(line, callee, 0);
}

pub(super) extern "C" fn call_at(line: Line, callee: HostAddress, is_watched: u32) {
    if runs_checked_code(callee) {
        return line.count();
    }
    line.run(|cause| {
        let files = &foreign::abilities().files;
        match needs_no_flush(destination(callee, files), is_watched, files) {
            true => Ok(()),
            false => coherence::flush(cause),
        }
    });
}

/// Each size is that of the object which starts at its word, or 0.
pub(super) fn roots_of(words: [HostAddress; MOST_ROOTS], sizes: &[u32]) -> Few<Root> {
    let root = |(start, &bytes): (_, &u32)| match bytes {
        0 => Root::Word(start),
        NO_POINTERS => Root::Leaf(start),
        _ => Root::Object(HostRange { start, bytes: bytes as usize }),
    };
    words.into_iter().zip(sizes).map(root).collect()
}

/// As [`call`], for a callee that may be the C or the C++ library's. The `shape` has the count of the words, the
/// [`Links`], whether the call is watched, and the words' sizes.
pub(super) unsafe extern "C" fn library(
    line: Line,
    callee: HostAddress,
    shape: *const u32,
    word_0: HostAddress,
    word_1: HostAddress,
    word_2: HostAddress,
    word_3: HostAddress,
    word_4: HostAddress,
    word_5: HostAddress,
    word_6: HostAddress,
) {
    if runs_checked_code(callee) {
        return line.count();
    }
    // SAFETY: the host pass has made the shape.
    let (links, is_watched, sizes) = unsafe {
        let sizes = std::slice::from_raw_parts(shape.add(3), *shape as usize);
        (*shape.add(1).cast::<Links>(), *shape.add(2), sizes)
    };
    let words = [word_0, word_1, word_2, word_3, word_4, word_5, word_6];
    line.run(|cause| {
        let abilities = foreign::abilities();
        let callee = destination(callee, &abilities.files);
        if needs_no_flush(callee, is_watched, &abilities.files) {
            return Ok(());
        } else if must_flush_at_release()
            || throws::unwinder() == 0
            || !reach::is_searched(callee, &abilities)
        {
            return coherence::flush(cause);
        }
        coherence::reach::before_library(&roots_of(words, sizes), links, &abilities.files, cause)
    });
}

pub(super) extern "C" fn return_to(line: Line, return_address: HostAddress) {
    let caller = code::holding(return_address);
    if code::is_checked(caller) {
        return line.count();
    }
    line.run(|cause| match origin() {
        // The thread's own variables end with it.
        Origin::Program(starter)
            if starter == caller
                && !must_flush_at_release()
                && !foreign::abilities().destroys_at_thread_exit =>
        {
            coherence::touch(os::thread_stack().as_slice(), Touch::Write, cause)
        }
        _ => coherence::flush(cause),
    });
}

/// A lifted loop may have copied more than it uses, which another thread may have been writing.
#[inline(always)]
fn must_flush_at_release() -> bool {
    let has_company = || has_threads() || coherence::has_other_launchers();
    (coherence::has_foreign_code() && has_company()) || (coherence::has_mirrors() && has_threads())
}

pub(crate) extern "C" fn release(line: Line) {
    if must_flush_at_release() { flush(line) } else { line.count() }
}

/// Before the other checks of a library's call. Another thread may learn of a result through a message.
pub(super) extern "C" fn provider(line: Line, provider: Provider, function: HostAddress) {
    let may_throw_unseen =
        matches!(provider, Provider::Cxx | Provider::Operators) && throws::unwinder() == 0;
    let is_provided = providers::provides(provider, function)
        && !may_throw_unseen
        && !(provider == Provider::Mpi && has_threads());
    IS_PROVIDED.set(is_provided);
    if is_provided { line.count() } else { flush(line) }
}

/// For a check that reads what a library's function is given. Another thread may have made work pending since
/// the provider's check flushed.
pub(super) fn if_provided(line: Line, check: impl FnOnce()) {
    if IS_PROVIDED.get() { check() } else { flush(line) }
}

/// An exception ends frames with no check, and foreign code may catch it. So the C++ library's throws come here.
pub(super) fn flush_before_throws() {
    extern "C" fn before() -> usize {
        flush(Line::of(c"an exception"));
        throws::unwinder()
    }

    #[unsafe(naked)]
    unsafe extern "C" fn throw() {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rdi",
            ".cfi_adjust_cfa_offset 8",
            "call {}",
            "pop rdi",
            ".cfi_adjust_cfa_offset -8",
            "jmp rax",
            ".cfi_endproc",
            sym before
        )
    }

    // SAFETY: the hook goes on to the unwinder with its caller's argument, and is never unloaded.
    unsafe { throws::set_hook(throw) };
}
