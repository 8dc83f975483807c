//! Which calls are the C or the C++ library's own, and the objects of theirs that the program can change.

use berth_sys::address::{HostAddress, HostRange};
use berth_sys::files::Owner;
use berth_sys::foreign::{self, Abilities};
use berth_sys::pending::has_work;
use berth_sys::{os, throws};
use std::ffi::CString;
use std::sync::OnceLock;

/// The standard streams of C++, which the program may have given a buffer, a locale or a tie of its own.
const STREAMS: &str =
    "_ZSt3cin _ZSt4cout _ZSt4cerr _ZSt4clog _ZSt4wcin _ZSt5wcout _ZSt5wcerr _ZSt5wclog";

/// Set if libstdc++ was there to ask.
static STANDARD_STREAMS: OnceLock<Vec<HostRange>> = OnceLock::new();

/// It takes the loader's lock.
pub fn look_up_streams() {
    let stream = |name| {
        let start = os::symbol(&CString::new(name).ok()?)?;
        Some(HostRange { start, bytes: os::symbol_at(start)?.1.st_size as usize })
    };
    if let Some(streams) = STREAMS.split_whitespace().map(stream).collect() {
        _ = STANDARD_STREAMS.set(streams);
    }
}

pub fn standard_streams() -> &'static [HostRange] {
    STANDARD_STREAMS.get().map_or(&[], Vec::as_slice)
}

pub fn standard_stream_at(address: HostAddress) -> Option<HostRange> {
    standard_streams().iter().copied().find(|stream| stream.holds(address))
}

/// The function reaches only what its arguments lead to, and the library's own state. The host pass has left
/// out those whose names say otherwise.
pub fn is_searched(function: HostAddress, abilities: &Abilities) -> bool {
    match abilities.files.owner_of(function) {
        Owner::C => is_c_bounded(abilities),
        Owner::Cxx => is_c_bounded(abilities) && is_cxx_bounded(),
        _ => false,
    }
}

/// Foreign code reaches no more by calling those libraries.
pub fn is_bounded_for_foreign_code(abilities: &Abilities) -> bool {
    let has_cxx = abilities.files.all.iter().any(|file| file.owner == Owner::Cxx);
    is_c_bounded(abilities)
        && !abilities.jumps
        && !abilities.runs_code_later
        && (!has_cxx || (is_cxx_bounded() && (throws::unwinder() != 0 || !has_work())))
}

fn is_c_bounded(abilities: &Abilities) -> bool {
    foreign::hooks().heap && !abilities.hooks_into_c && !abilities.defeats_search
}

fn is_cxx_bounded() -> bool {
    STANDARD_STREAMS.get().is_some()
        && foreign::hooks().has_plain_operators
        && !os::has_new_handler()
}
