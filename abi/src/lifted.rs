//! What the host's code tells the runtime of the parallel regions and the loops that `--berth-auto` has
//! looked at.
//!
//! It is JSON in the host's object. A lifted loop's kernel takes, in this order: scratch memory,
//! [`RECORD`], [`FIRST`], the [`COUNTS`], what the region passes, the [`Fetch`]es, and what its
//! [`Array`]s name. The host's code supplies the words up to the fetches. The *checked* kernel takes
//! the same and then its [`Checks`], and the *spread* kernel the same and then its [`Spread`]'s. Last, each
//! takes its own [`ScratchBlock`]s.

use crate::summary::version_of;
use crate::{Access, Condition, Term, Touch};
use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The one format of regions and loops that this Berth writes and reads.
pub const VERSION: u32 = 4;

/// Where a reduction's result goes.
pub const RECORD: usize = 1;
/// The first iteration of the outermost loop that a launch runs.
pub const FIRST: usize = 2;
/// From here on, the iterations of each collapsed loop, outermost first.
pub const COUNTS: usize = 3;
/// From here on, the numbers of the [`Term::Counter`]s that count the collapsed loops from 0, and then each [`Family`].
pub const COLLAPSED_COUNTERS: usize = 1 << 24;
/// A pointer's *limits* are its value on the host, its offset in its mirrored piece, and that
/// piece's size.
pub const LIMIT_WORDS: usize = 3;

/// Of the memory that the runtime gives a host thread for a large private variable.
pub const PRIVATE_ALIGNMENT: u64 = 64;

/// libomp's numbers for schedules.
pub mod schedules {
    pub const STATIC_CHUNKED: i32 = 33;
    pub const STATIC: i32 = 34;
    pub const DYNAMIC: i32 = 35;
    pub const GUIDED: i32 = 36;
    const RUNTIME: i32 = 37;
    pub const AUTO: i32 = 38;
    pub const STATIC_SIMD: i32 = 45;
    pub const GUIDED_SIMD: i32 = 46;
    const RUNTIME_SIMD: i32 = 47;
    /// These bits say in which order a thread gets its chunks.
    pub const MONOTONIC: i32 = 1 << 29;
    pub const NONMONOTONIC: i32 = 1 << 30;

    pub fn unmodified(schedule: i32) -> i32 {
        schedule & !(MONOTONIC | NONMONOTONIC)
    }

    pub fn is_runtime(schedule: i32) -> bool {
        matches!(unmodified(schedule), RUNTIME | RUNTIME_SIMD)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub version: u32,
    /// `function:line`.
    pub name: String,
    /// Why some of its loops always run on the host, or why it has none to lift.
    pub refusals: Vec<String>,
    /// The same for each function that the link may make a [copy](crate::late_lifting) of. After the address of the
    /// description comes one for each: null, or that of the copy's refusals as a JSON array.
    pub awaited: Vec<Vec<String>>,
    /// Or it calls code of other files, which may have some.
    pub has_lifted_loops: bool,
    /// Its threads do nothing else, so the one that starts it runs its code for all.
    pub is_serial: bool,
}

/// A worksharing loop, with the code after it that needs each thread's own results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    pub version: u32,
    /// `function:line`, which is also its kernel's name.
    pub name: String,
    /// Of the kernel with no checks. `None` if no launch could prove where its pointers lead.
    pub symbol: Option<String>,
    pub scratch: Vec<ScratchBlock>,
    pub checks: Option<Checks>,
    pub spread: Option<Spread>,
    /// An iteration's work grows with this.
    pub weight: Option<Term>,
    /// How many loops are collapsed.
    pub digits: usize,
    /// How many of the kernel's parameters the host's code supplies, and how many there are.
    pub given: usize,
    pub parameters: usize,
    pub alike: Vec<Alike>,
    /// The parameter for the flags of [`Checks::faults`], if an iteration may come to an error path, or
    /// its scratch space is checked.
    pub error_flags: Option<usize>,
    pub fetches: Vec<Fetch>,
    /// An array comes after those that hold its rows.
    pub arrays: Vec<Array>,
    /// Every access of the kernel to an array, with the loads of rows' pointers.
    pub reaches: Vec<Reach>,
    pub guards: Vec<Guard>,
    pub witnesses: Vec<Witness>,
    /// The size of all its reductions' variables together.
    pub record_bytes: usize,
    /// libomp's number for it.
    pub schedule: i32,
    pub locks: Locks,
    /// Each thread updates shared memory after its last iteration.
    pub has_tail: bool,
    /// It calls a function of libm that may set `errno`.
    pub sets_errno: bool,
    /// An error path or unproved scratch space could show which thread runs an iteration, or in which order.
    pub may_show_threads: bool,
    /// Each thread goes on with the result of its own share, which is in its record.
    pub has_totals: bool,
    /// Its threads wait for each other before they go on with their own results.
    pub has_barrier: bool,
    /// The compiler's flags allow subnormal numbers to be flushed to zero, or not to be.
    pub ignores_subnormals: bool,
}

/// A word after the counts that must be the same on all threads, if one launch is to stand for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alike {
    pub word: usize,
    /// It is the address of a private variable of this size, whose contents must be the same instead.
    pub bytes: Option<usize>,
}

/// The kernel that checks each access against its pointer's limits, and skips the rest of an
/// iteration that fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    pub symbol: String,
    pub parameters: usize,
    /// The parameter with the address of a word for each [`Fault`]. A failed check sets one.
    pub faults: usize,
    /// The parameter that is not 0 if an error in libm is a fault.
    pub watches_errno: usize,
    pub scratch: Vec<ScratchBlock>,
}

/// The kernel in which inner loops count as collapsed ones. A launch has to prove that their iterations
/// share no byte.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub symbol: String,
    pub families: Vec<Family>,
    /// The accesses to the blocks that an iteration's threads share, which are numbered after the arrays.
    /// Addresses count from the iteration's copy.
    pub reaches: Vec<Reach>,
    /// As [`Checks::faults`]. The parameters for the families' counts follow it, and then those for
    /// each one's [`Family::counts`].
    pub faults: usize,
    pub may_fail: bool,
    pub scratch: Vec<ScratchBlock>,
}

/// Inner loops of which one thread runs the same iteration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Family {
    /// Of its loops. The family has the greatest.
    pub counts: Vec<Term>,
    /// Only the thread of the first iteration makes use of these arrays.
    pub first_arrays: Vec<usize>,
}

/// Device memory for a private variable, with a copy for each iteration of a launch, in whole warps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScratchBlock {
    pub bytes: usize,
    /// The iterations of a spread kernel's families share a copy.
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    OutOfLimits,
    Errno,
    ErrorPath,
    /// An iteration needs more than a thread on the device has.
    ScratchSpace,
    /// It reads scratch space that it has not written.
    Unwritten,
}

/// One access, over all iterations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub array: usize,
    /// The reach that loads its row's pointer, from which the address then counts.
    pub row: Option<usize>,
    /// [`Touch::Overwrite`] for a plain store.
    pub touch: Touch,
    /// `None` is anywhere in the array.
    pub address: Option<Term>,
    pub bytes: u64,
    /// `None` if every iteration makes it.
    pub guard: Option<usize>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    InIteration,
    /// An iteration's atomic update, which commutes with all that have the same number.
    Commutes(u32),
    /// A thread makes it before its first iteration, or after its last.
    OfThread,
}

/// What holds whenever some accesses are made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    /// An earlier guard, which holds too.
    pub parent: Option<usize>,
    pub conditions: Vec<Condition>,
    /// Whenever these and the parent's hold, the accesses are made.
    pub is_sufficient: bool,
}

/// An access that an iteration makes if the conditions hold, and that so shows which block its array is in. The words
/// of its terms are the loop's up to the end of its fetches, the iteration's digits, and then the loads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    pub array: usize,
    pub loads: Vec<Fetch>,
    pub conditions: Vec<Condition>,
    pub address: Term,
}

/// Where a loop enters a critical section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Locks {
    #[default]
    Nowhere,
    InTail,
    InIterations,
}

/// A value in host memory that is the same for all iterations. The launch reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fetch {
    pub address: Term,
    pub bytes: usize,
    pub is_pointer: bool,
}

/// Pointers that the kernel may mix or compare, and all that they point into.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Array {
    pub name: String,
    pub pointers: Vec<Pointer>,
    /// Its other pointers are in other arrays.
    pub rows: Option<Rows>,
    /// It holds other arrays' pointers.
    pub table: Option<Table>,
    /// To its bytes. Reading a row's pointer does not count.
    pub access: Access,
    /// It is written with bytes of no known type, which might replace a pointer.
    pub copies_bytes: bool,
    /// Threads fold their results into it, or use it after a barrier, so it must share no byte with
    /// another array.
    pub must_be_disjoint: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    pub parameter: usize,
    /// It is a variable's address, so it leads to that variable and to no other.
    pub is_variable: bool,
    /// The first of the checked kernel's parameters with its [limits](LIMIT_WORDS).
    pub limits: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rows {
    /// The address from which the rows' offsets count.
    pub parameter: usize,
    pub slots: Vec<Slots>,
}

/// Pointers lie `offset` bytes past each pointer of the array `parent`, and at any multiple of
/// `stride` from there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    pub parent: usize,
    pub offset: i64,
    pub stride: u64,
}

/// For the pointer that lies some bytes past the parameter `anchor`, the kernel finds its row's
/// offset as many bytes past `parameter`. So an array's own bytes never hold a device's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub anchor: usize,
    pub parameter: usize,
    /// The checked kernel's parameter for a like table, with each row's [limits](LIMIT_WORDS). The next
    /// parameter is 0, or else the start of a block of which all rows are taken to be slices. The first table
    /// then has the host's pointers, and the second only that block's limits.
    pub limits: Option<usize>,
}

impl Array {
    /// The kernel reads or writes through its pointers.
    pub fn is_followed(&self) -> bool {
        self.access != Access::Unused || self.table.is_some()
    }

    /// Each of its pointers is a variable's address.
    pub fn is_variables(&self) -> bool {
        self.rows.is_none() && self.pointers.iter().all(|pointer| pointer.is_variable)
    }
}

impl Loop {
    /// With their numbers.
    pub fn reaches_of(&self, array: usize) -> impl Iterator<Item = (usize, &Reach)> {
        self.reaches.iter().enumerate().filter(move |(_, reach)| reach.array == array)
    }

    /// Of the kernel that most launches run.
    pub fn usual_symbol(&self) -> &str {
        let checked = self.checks.as_ref().map(|checks| &checks.symbol);
        self.symbol.as_ref().or(checked).map_or("", String::as_str)
    }
}

/// Reads a [`Region`] or a [`Loop`].
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    const DAMAGED: &str = "damaged description of a parallel region";
    let version = version_of(bytes).context(DAMAGED)?;
    ensure!(
        version == VERSION,
        "a parallel region was built by another version of Berth: it has format {version}, and \
         this runtime reads format {VERSION}; recompile the files that --berth-auto applies to"
    );
    serde_json::from_slice(bytes).context(DAMAGED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_other_format_is_refused_by_name() {
        for version in [VERSION - 1, VERSION + 1] {
            let text = format!(r#"{{"version":{version},"name":"f:3","refusal":null,"loops":[]}}"#);
            let message = decode::<Region>(text.as_bytes()).unwrap_err().to_string();
            assert!(
                message.contains(&format!("format {version},")) && message.contains("recompile")
            );
        }
    }
}
