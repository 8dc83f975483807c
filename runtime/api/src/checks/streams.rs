//! What the host pass calls before output. A stream that writes to a file or a string touches only itself and its
//! buffer. Any other may run the program's own code, so all is flushed. Another thread may learn of a
//! result through a pipe or a file.

use super::control::{self, if_provided};
use super::{Line, flush};
use berth_abi::Touch;
use berth_abi::checks::Provider;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::{foreign, os};
use std::ffi::c_void;
use std::sync::LazyLock;

/// Offsets in libstdc++'s `basic_ios<char>`, which its ABI fixes.
const LOCALE: usize = 208;
const TIED_STREAM: usize = 216;
const BUFFER: usize = 232;
const STATE_BYTES: usize = 264;
/// In `basic_filebuf<char>`: its size, and the start and the size of the characters that it holds.
const FILE_BUFFER_BYTES: usize = 240;
const CHARACTERS: usize = 152;
/// In `basic_stringbuf<char>`: its size, and the start and the end of the room for characters.
const STRING_BUFFER_BYTES: usize = 104;
const PUT_AREA: [usize; 2] = [32, 48];
/// In `stdio_sync_filebuf<char>`.
const SYNCHRONISED_FILE: usize = 64;
/// In glibc's `FILE`: the start of its buffer, which its end follows.
const FILE_CHARACTERS: usize = 56;
/// From the Itanium C++ ABI: where in a virtual table objects point, and where it has the offset of
/// the first virtual base from there.
const TABLE_START: usize = 16;
const BASE_OFFSET: usize = 24_usize.wrapping_neg();

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

struct CxxLibrary {
    classic_locale: usize,
    synchronised_buffer: usize,
    file_buffer: usize,
    string_buffer: usize,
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
        synchronised_buffer: table(c"_ZTVN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEEE")?,
        file_buffer: table(c"_ZTVSt13basic_filebufIcSt11char_traitsIcEE")?,
        string_buffer: table(c"_ZTVNSt7__cxx1115basic_stringbufIcSt11char_traitsIcESaIcEEE")?,
    })
});

/// `written` adds what the output writes, and fails if that is not known. The program may have mapped it
/// as a part of a structure.
fn check(line: Line, written: impl FnOnce(&mut Vec<HostRange>) -> Option<()>) {
    let mut ranges = Vec::new();
    control::release(line);
    if_provided(line, || match os::keeping_errno(|| written(&mut ranges)) {
        Some(()) => line.touch(&ranges, Touch::Write),
        None => flush(line),
    });
}

/// Null, to `fflush`, is every stream.
fn add_file(file: HostAddress, written: &mut Vec<HostRange>) -> Option<()> {
    // SAFETY: the program is about to use the stream.
    (file.0 != 0 && unsafe { libc::fileno(file.as_ptr()) } >= 0).then(|| {
        let [start, end] = [0, 8].map(|offset| follow(file + FILE_CHARACTERS + offset));
        written.push(HostRange::between(start..end));
    })
}

fn follow(address: HostAddress) -> HostAddress {
    HostAddress(address.read_word())
}

pub(super) extern "C" fn file(line: Line, file: HostAddress) {
    check(line, |written| add_file(file, written));
}

pub(super) extern "C" fn standard_output(line: Line) {
    // SAFETY: the program is about to print.
    file(line, HostAddress(unsafe { stdout } as usize));
}

pub(super) extern "C" fn ostream(line: Line, stream: HostAddress) {
    check(line, |written| CXX_LIBRARY.as_ref()?.add_stream(stream, 2, written));
}

/// Before a virtual call on an object that should be one of the C++ library's own facets.
pub(super) extern "C" fn facet(line: Line, facet: HostAddress) {
    control::provider(line, Provider::Cxx, follow(facet));
}

impl CxxLibrary {
    /// Output first flushes the stream that this one is tied to, of which `ties` are followed.
    fn add_stream(
        &self,
        stream: HostAddress,
        ties: u32,
        written: &mut Vec<HostRange>,
    ) -> Option<()> {
        let state = stream + (follow(stream) + BASE_OFFSET).read_word();
        let (buffer, tied) = (follow(state + BUFFER), follow(state + TIED_STREAM));
        ((state + LOCALE).read_word() == self.classic_locale).then_some(())?;
        written.push(HostRange { start: state, bytes: STATE_BYTES });
        match (buffer.0 != 0).then(|| buffer.read_word()) {
            None => {}
            Some(table) if table == self.synchronised_buffer => {
                add_file(follow(buffer + SYNCHRONISED_FILE), written)?
            }
            Some(table) if table == self.file_buffer => written.extend([
                HostRange { start: buffer, bytes: FILE_BUFFER_BYTES },
                HostRange {
                    start: follow(buffer + CHARACTERS),
                    bytes: (buffer + CHARACTERS + 8).read_word(),
                },
            ]),
            Some(table) if table == self.string_buffer && !os::has_new_handler() => {
                foreign::hooks().has_plain_operators.then_some(())?;
                let [start, end] = PUT_AREA.map(|offset| follow(buffer + offset));
                written.extend([
                    HostRange { start: buffer, bytes: STRING_BUFFER_BYTES },
                    HostRange::between(start..end),
                ]);
            }
            Some(_) => return None,
        }
        if tied.0 == 0 { Some(()) } else { self.add_stream(tied, ties.checked_sub(1)?, written) }
    }
}
