//! How checked host code and the runtime find each other. docs/coherence.md has the protocol.
//!
//! Checked code imports nothing, so it links and runs where there is no runtime. Each executable and shared
//! library has one hidden word, [`TABLE_SYMBOL`]. The runtime finds it through an ELF note, and stores there
//! the address of a table of [`Check`]s while work is pending. Otherwise it is null. A second word, [`WATCH_SYMBOL`], has
//! that address while the runtime watches the calls of foreign code.

use strum::{Display, EnumString};

pub const TABLE_SYMBOL: &str = "__berth_checks";
pub const WATCH_SYMBOL: &str = "__berth_watch";
pub const NOTE_SECTION: &str = ".note.berth";
pub const NOTE_OWNER: &str = "Berth";

/// The eight bytes before a checked function. The eight before those hold the distance from the function to
/// its file's [`TABLE_SYMBOL`]. A change to anything in this file needs a new value, and new [`Note`] numbers.
pub const MAGIC: u64 = u64::from_le_bytes(*b"\xcc\xccBerth2");
pub const PREFIX_BYTES: usize = 16;

/// A variable that asks the linker's pass to add the checks to its module.
pub const AT_LINK_SYMBOL: &str = "berth.at_link";

/// The most nested loops that [`Check::Strided`] describes.
pub const STRIDED_LOOPS: usize = 3;

/// The most arguments that [`Check::Library`] and [`Check::Expose`] hand on.
pub const MOST_ROOTS: usize = 7;
/// In place of their count, says that a call's arguments or its result cannot be followed.
pub const UNKNOWN_ROOTS: u32 = u32::MAX;
/// In place of an object's size, says that the callee follows no pointer in the object.
pub const NO_POINTERS: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Note {
    /// Holds the distance from the note to [`TABLE_SYMBOL`].
    Table = 0x111,
    /// The compiler left a function of this file without checks.
    Unchecked,
    /// The driver found that all the objects of this file's link were Berth's. `runtime/wrappers/Makefile`
    /// has this number and the next.
    Whole,
    /// The driver found that the link's other objects were [isolated](crate::isolation).
    Isolated,
    /// Holds the distance from the note to [`WATCH_SYMBOL`].
    Watch,
    /// Holds the hashes of the symbols that an object uses other than in watched calls.
    Unwatched,
}

/// The functions of the table, in its order. Each takes `file:line` first, returns nothing, and has LLVM's
/// `preserve_most` convention. `runtime/api/src/checks` has their parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Check {
    Access,
    Strided,
    String,
    Block,
    Stack,
    Call,
    Library,
    Return,
    Release,
    Flush,
    Wait,
    Join,
    Provider,
    New,
    File,
    Stdout,
    Ostream,
    Facet,
    Message,
    Operation,
    Requests,
    Posted,
    Completed,
    Expose,
    Exposed,
    Described,
}

/// Marks a datatype, an operation or a count of requests as being for the handles of MPI's Fortran bindings.
pub const IN_FORTRAN: u64 = 1 << 62;

/// Which words of an object the callee of a [`Check::Library`] may follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Links {
    Any,
    /// Those of libstdc++'s nodes.
    Tree,
    List,
}

/// Which functions the compiler adds checks to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Coverage {
    All,
    /// The linker runs the pass, after it has inlined across files.
    AtLink,
    /// Those that come to a construct. A checked function is never inlined, so this is for link-time
    /// optimisation by a linker that cannot run the pass.
    Launching,
}

/// The library that the host pass takes a function to be from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Provider {
    C,
    /// The C library's allocator.
    Heap,
    Cxx,
    /// The C++ library's `new` and `delete`, on the C library's allocator.
    Operators,
    /// libomp, and Berth's own routines for OpenMP and OpenACC.
    OpenMp,
    Mpi,
    Cuda,
}
