//! What the host pass calls before output. A stream that only writes to a file needs nothing; any
//! other may run the program's own code or write its memory, so all is settled.

use super::host::{__berth_host_settle, Line, at};
use crate::address::HostAddress;
use crate::os;
use std::ffi::c_void;
use std::sync::LazyLock;

/// Offsets in libstdc++'s `basic_ios<char>`, which its ABI fixes.
const LOCALE: usize = 208;
const TIED_STREAM: usize = 216;
const BUFFER: usize = 232;
/// From the Itanium C++ ABI: where in a virtual table objects point, and where it has the offset of
/// the first virtual base from there.
const TABLE_START: usize = 16;
const BASE_OFFSET: usize = 24_usize.wrapping_neg();

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

struct CxxLibrary {
    classic_locale: usize,
    file_buffers: [usize; 2],
}

static CXX_LIBRARY: LazyLock<Option<CxxLibrary>> = LazyLock::new(|| {
    let classic = os::symbol(c"_ZNSt6locale7classicEv")?;
    // SAFETY: std::locale::classic() returns a reference to one pointer.
    let classic = unsafe {
        std::mem::transmute::<*mut c_void, extern "C" fn() -> HostAddress>(classic.as_ptr())
    };
    let table = |name| os::symbol(name).map(|table| table.0 + TABLE_START);
    Some(CxxLibrary {
        classic_locale: classic().read_word(),
        file_buffers: [
            table(c"_ZTVN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEEE")?,
            table(c"_ZTVSt13basic_filebufIcSt11char_traitsIcEE")?,
        ],
    })
});

fn settle_unless(line: Line, is_plain: impl FnOnce() -> bool) {
    if os::keeping_errno(is_plain) { at(line, |_, _| Ok(())) } else { __berth_host_settle(line) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_host_file(line: Line, file: *mut libc::FILE) {
    // SAFETY: the program is about to use the stream. Null, to `fflush`, is every stream.
    settle_unless(line, || !file.is_null() && unsafe { libc::fileno(file) } >= 0);
}

#[unsafe(no_mangle)]
extern "C" fn __berth_host_stdout(line: Line) {
    // SAFETY: the program is about to print.
    unsafe { __berth_host_file(line, stdout) }
}

#[unsafe(no_mangle)]
extern "C" fn __berth_host_ostream(line: Line, stream: HostAddress) {
    settle_unless(line, || CXX_LIBRARY.as_ref().is_some_and(|library| library.is_plain(stream, 2)));
}

/// Before a virtual call on an object that should be one of the C++ library's own facets.
#[unsafe(no_mangle)]
extern "C" fn __berth_host_facet(line: Line, facet: HostAddress) {
    settle_unless(line, || os::is_in_library(HostAddress(facet.read_word()).as_ptr(), "libstdc++"));
}

impl CxxLibrary {
    /// Output first flushes the stream that this one is tied to, of which `ties` are followed.
    fn is_plain(&self, stream: HostAddress, ties: u32) -> bool {
        let follow = |address: HostAddress| HostAddress(address.read_word());
        let state = stream + (follow(stream) + BASE_OFFSET).read_word();
        let (buffer, tied) = (follow(state + BUFFER), follow(state + TIED_STREAM));
        (state + LOCALE).read_word() == self.classic_locale
            && (buffer == HostAddress(0) || self.file_buffers.contains(&buffer.read_word()))
            && (tied == HostAddress(0) || (ties > 0 && self.is_plain(tied, ties - 1)))
    }
}
