//! What the compiler tells the runtime: a summary beside each kernel, and the switches that both
//! understand.

pub mod checks;
pub mod cuda;
mod divisor;
mod footprint;
pub mod fortran;
pub mod isolation;
pub mod kept_code;
pub mod late_lifting;
mod layout;
pub mod lifted;
mod map_type;
pub mod needs;
mod operands;
pub mod ptx;
pub mod record;
pub mod report;
pub mod simulator;
mod summary;
mod switches;
mod tuning;

pub use divisor::Divisor;
pub use footprint::{Condition, Footprint, Reach, Term, Touch};
pub use layout::{
    Axis, GroupSize, Groups, Layout, Levels, MOST_IN_GROUP, MOST_PLACES, MOST_STAGING, Rounds,
    Sharing, Tiling, WARP,
};
pub use map_type::MapType;
pub use operands::{Access, Field};
pub use summary::{
    Apart, Execution, Label, Operand, Shape, Source, Summary, Texel, Texture, Unpacked, VERSION,
    Variant, fused_symbol, globals_symbol, summary_symbol,
};
pub use switches::{Disabled, Heap, Optimisation, Place, Variants};
pub use tuning::{Cache, LOG_VARIABLE, Preference, Tuned, cache_folder, size_class};

/// The constant memory of one linked GPU image.
pub const CONSTANT_BYTES: u64 = 64 << 10;

/// The largest table that goes to constant memory.
pub const TABLE_BYTES: u64 = 16 << 10;

/// The part of constant memory that the user's own constants leave. The device link defines it.
pub const ARENA_SYMBOL: &str = "__berth_constants";

/// Points to the list in which device code looks up a virtual table.
pub const VIRTUAL_TABLES_SYMBOL: &str = "__berth_virtual_tables";

/// In the device's name for a `static` variable, this comes before the identity of its file.
pub const LOCAL_VARIABLE_MARK: &str = "_berth_in_";

/// The smallest array that is pinned. Below it, copying through a pinned buffer is cheaper.
pub const PIN_BYTES: u64 = 256 << 10;

/// Bytes before the first record in a launch's scratch memory; `Launch` in the device runtime.
pub const SCRATCH_HEADER: u64 = 256;

/// The device runtime's `Thread` fits in this.
pub const THREAD_BYTES: u64 = 128;

/// The bit for `unified_shared_memory` among the flags of a `requires` directive.
pub const REQUIRES_UNIFIED_MEMORY: u64 = 8;
