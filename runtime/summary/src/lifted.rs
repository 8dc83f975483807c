//! What the host's code tells the runtime of a parallel region that `--berth-auto` has looked at.
//!
//! It is JSON in the host's object. A lifted loop's kernel takes, in this order: scratch memory,
//! [`RECORD`], [`FIRST`], the [`COUNTS`], what the region passes, the [`Fetch`]es, and what its
//! [`Array`]s name. The host's code supplies the words up to the fetches.

use crate::{Access, Reach, Term, version_of};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// The newest format of regions that this Berth reads, and the one it writes.
pub const VERSION: u32 = 1;

/// Where a reduction's result goes.
pub const RECORD: usize = 1;
/// The first round of the outermost loop that a launch runs.
pub const FIRST: usize = 2;
/// From here on, the rounds of each collapsed loop, outermost first.
pub const COUNTS: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub version: u32,
    /// `function:line`.
    pub name: String,
    /// Why it always runs on the host.
    pub refusal: Option<String>,
    pub loops: Vec<Loop>,
}

/// A worksharing loop, with the code after it that needs each thread's own results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    /// `function:line`, which is also its kernel's name.
    pub name: String,
    pub symbol: String,
    /// How many loops are collapsed.
    pub digits: usize,
    /// How many of the kernel's parameters the host's code supplies, and how many there are.
    pub given: usize,
    pub parameters: usize,
    pub fetches: Vec<Fetch>,
    /// An array comes after those that hold its rows.
    pub arrays: Vec<Array>,
    /// As in a [`crate::Footprint`], where a pointer in an array counts as read.
    pub reaches: Vec<Reach>,
    /// The size of all its reductions' variables together.
    pub record_bytes: usize,
    /// Its schedule gives each thread one stretch of iterations.
    pub is_static: bool,
    pub locks: Locks,
    /// Each thread updates shared memory after its last iteration.
    pub has_tail: bool,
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
    /// A barrier orders its accesses after those of the iterations, so it must share no byte with
    /// another array.
    pub is_after_barrier: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    pub parameter: usize,
    /// It is a variable's address, and so not the end of the one before.
    pub is_variable: bool,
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
}

impl Region {
    pub fn decode(bytes: &[u8]) -> Result<Region> {
        const DAMAGED: &str = "damaged description of a parallel region";
        let version = version_of(bytes).context(DAMAGED)?;
        ensure!(
            version <= VERSION,
            "a parallel region has format {version} and this runtime reads up to format {VERSION}; \
             run with the libberth.so of the Berth that compiled it, or recompile"
        );
        serde_json::from_slice(bytes).context(DAMAGED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"version":1,"name":"f:3","refusal":null,"loops":[{"name":"f:4",
        "symbol":"k","digits":1,"given":5,"parameters":8,"record_bytes":8,"is_static":true,
        "locks":"in_tail","has_tail":true,
        "fetches":[{"address":{"parameter":4},"bytes":8,"is_pointer":true}],
        "reaches":[{"parameter":5,"touch":"read","address":"iteration","bytes":8}],
        "arrays":[
         {"name":"a","pointers":[{"parameter":5,"is_variable":false}],"rows":null,"access":"unused",
          "table":{"anchor":5,"parameter":7},"copies_bytes":false,"is_after_barrier":false},
         {"name":"a[]","pointers":[],"table":null,"access":"written","copies_bytes":true,
          "rows":{"parameter":6,"slots":[{"parent":0,"offset":0,"stride":8}]},
          "is_after_barrier":false}]}]}"#;

    #[test]
    fn format_1_opens_whole() {
        let region = Region::decode(FORMAT_1.as_bytes()).unwrap();
        let original: serde_json::Value = serde_json::from_str(FORMAT_1).unwrap();
        assert_eq!(serde_json::to_value(region).unwrap(), original);
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        assert!(Region::decode(br#"{"version":7}"#).unwrap_err().to_string().contains("format 7"));
    }
}
