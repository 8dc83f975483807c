//! What the runtime needs to know of a CUDA kernel, whose parameters are the user's own list.
//!
//! Terms name a launch's *words*: each parameter, then each of [`Signature::fields`], then the
//! [`REGISTERS`]. A summary's operands name the parameters, and then [`Signature::variant_fields`].

use crate::{Access, Condition, Field, Reach};
use serde::{Deserialize, Serialize};

/// The sizes of the block and of the grid, and then one thread's place in each.
pub const REGISTERS: [&str; 12] = [
    "ntid.x", "ntid.y", "ntid.z", "nctaid.x", "nctaid.y", "nctaid.z", "tid.x", "tid.y", "tid.z",
    "ctaid.x", "ctaid.y", "ctaid.z",
];
/// How many of the registers are sizes.
pub const SIZES: usize = 6;

/// It describes the source as it is written, so it is the same at every level of optimisation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub parameter_bytes: Vec<usize>,
    pub pointers: Vec<Pointer>,
    /// The parts of structures that are passed by value, as terms and the watcher take them.
    pub fields: Vec<Field<usize>>,
    /// The same, as the variants take them.
    pub variant_fields: Vec<Field<usize>>,
    /// Every access of every thread through the words that it names.
    pub reaches: Vec<Reach>,
    /// As in a summary, but a pointer in a structure is traced.
    pub reads_elsewhere: bool,
    pub writes_elsewhere: bool,
    /// The symbol of a copy that tells what it wrote. It takes the parameters and the fields; then,
    /// for each pointer that may be written through, the start and size of a block and the address
    /// of a word of 32 bits, which it sets if it writes in the block. That address may be null. Last
    /// come the same three for each of the [`Signature::kept_blocks`].
    pub watcher: Option<String>,
    /// The symbol of a copy that fails if an access leaves its block. It takes the parameters and the
    /// fields; then the start and the size of a block for each of the [`Self::checked_pointers`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checker: Option<String>,
}

/// Eight bytes of a parameter that are a pointer, or in a union may be one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    pub name: String,
    pub parameter: usize,
    pub offset: usize,
    pub access: Access,
    /// Its number among the words, if the kernel is seen to use it as a pointer, and only as that word.
    pub word: Option<usize>,
    /// The kernel may store the pointer itself, for a later kernel to use.
    pub is_kept: bool,
    /// The kernel loads pointers through it.
    pub leads_to_pointers: bool,
    /// A thread for which all of one list holds is sure to write through it.
    pub writes_if: Vec<Vec<Condition>>,
}

impl Pointer {
    /// Of which nothing is known.
    pub fn unknown(name: String, parameter: usize, offset: usize) -> Pointer {
        Pointer {
            name,
            parameter,
            offset,
            access: Access::Unknown,
            word: None,
            is_kept: false,
            leads_to_pointers: false,
            writes_if: Vec::new(),
        }
    }
}

impl Signature {
    /// How many blocks the watcher takes that only a pointer from an earlier kernel leads to.
    pub fn kept_blocks(&self) -> usize {
        if self.writes_elsewhere { 4 } else { 0 }
    }

    /// With their numbers.
    pub fn checked_pointers(&self) -> impl Iterator<Item = (usize, &Pointer)> {
        let all = self.pointers.iter().enumerate();
        all.filter(|(_, pointer)| pointer.word.is_some() && pointer.access != Access::Unused)
    }

    /// Of a kernel with these parameters, which may do anything.
    pub fn unknown(parameter_bytes: Vec<usize>, pointers: Vec<Pointer>) -> Signature {
        Signature {
            parameter_bytes,
            pointers,
            reads_elsewhere: true,
            writes_elsewhere: true,
            ..Signature::default()
        }
    }
}
