//! Which calls are the C or the C++ library's own, and the objects of theirs that the program can change.

use berth_sys::address::{HostAddress, HostRange};
use berth_sys::files::Owner;
use berth_sys::foreign::{self, Abilities};
use berth_sys::os;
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

pub fn standard_stream_at(address: HostAddress) -> Option<HostRange> {
    STANDARD_STREAMS.get()?.iter().copied().find(|stream| stream.holds(address))
}

/// The function reaches only what its arguments lead to, and the library's own state. The host pass has left
/// out those whose names say otherwise.
pub fn is_searched(function: HostAddress, abilities: &Abilities) -> bool {
    let is_known = match abilities.files.owner_of(function) {
        Owner::C => true,
        Owner::Cxx => {
            STANDARD_STREAMS.get().is_some()
                && foreign::hooks().has_plain_operators
                && !os::has_new_handler()
        }
        _ => false,
    };
    is_known && foreign::hooks().heap && !abilities.hooks_into_c && !abilities.defeats_search
}
