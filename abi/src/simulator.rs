//! How the compiler, the device link and the simulator describe retargeted device code to each other.
//! docs/simulator.md has the design.

use bitflags::bitflags;
use std::ffi::c_char;

/// Starts the name of the variable in which an object for the simulator has its final IR.
pub const IR_PREFIX: &str = "__berth_ir_";
/// The flag of the module that the device link has the plugin link all that IR into.
pub const LINK_FLAG: &str = "berth.simulator";
/// Beside that module's file are the parts, as `0.bc` and so on, and this.
pub const LIBRARY_FILE: &str = "simulator.bc";
/// In that module, this and a kernel's symbol name its registers and its bytes of shared memory.
pub const RESOURCES_PREFIX: &str = "berth.resources.";
/// The [`Contents`] of a linked image. A change to anything here or to the hooks needs a new name.
pub const CONTENTS_SYMBOL: &str = "__berth_simulated_1";
/// Starts every such name.
pub const ANY_CONTENTS: &str = "__berth_simulated_";

/// The local memory of a GPU's thread.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// So many bytes after a variable belong to no other.
pub const GAP_BYTES: u64 = 32;

#[repr(C)]
pub struct Contents {
    /// The simulator stores the address of its hooks here.
    pub hooks: usize,
    /// Of all the variables in shared memory. A launch's dynamic shared memory follows them.
    pub shared_bytes: usize,
    pub variables: *const Variable,
    pub variable_count: usize,
    pub kernels: *const Kernel,
    pub kernel_count: usize,
}

#[repr(C)]
pub struct Variable {
    pub name: *const c_char,
    /// In shared memory, its offset there.
    pub start: usize,
    pub bytes: usize,
    pub space: Space,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub enum Space {
    Global,
    Constant,
    Shared,
}

#[repr(C)]
pub struct Kernel {
    pub name: *const c_char,
    /// Takes the address of its arguments, which are words.
    pub entry: unsafe extern "C" fn(*const usize),
    pub parameter_count: usize,
    /// Its own bound on a block's threads, or 0.
    pub most_threads: usize,
    pub registers: u32,
    pub shared_bytes: u32,
}

/// An instruction that calls the simulator or its library. `library/simulator.h` has the first field too.
#[repr(C)]
pub struct Site {
    pub traits: Traits,
    /// Of its function's sites, those of a loop follow each other, and each follows those that may come before it.
    pub order: u32,
    /// Of the GPU's instruction for an access. A longer access is several of them.
    pub width: usize,
    /// The size of the variable that an access is known to be in, or 0.
    pub variable_bytes: usize,
    /// `file:line`.
    pub line: *const c_char,
    /// What an access goes through, such as `'a'`, or an empty text.
    pub through: *const c_char,
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct Traits: u32 {
        const ROUNDS_TO_ZERO = 1;
        const ROUNDS_DOWN = 2;
        const ROUNDS_UP = 4;
        const FLUSHES_TO_ZERO = 8;
        const READS = 1 << 4;
        const WRITES = 1 << 5;
        /// It reads by the read-only path or through a texture.
        const READ_ONLY = 1 << 6;
        const TEXTURE = 1 << 7;
        /// It may be waiting for another thread to write.
        const POLLS = 1 << 8;
        /// It may take a lock.
        const LOCKS = 1 << 9;
        /// It is the device runtime's wait at a barrier that counts in memory.
        const AWAITS_TEAM = 1 << 10;
    }
}
