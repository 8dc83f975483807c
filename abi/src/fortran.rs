//! What the driver, the plugin and the runtime agree on for Fortran.

use serde::{Deserialize, Serialize};

/// In the folder that `-berth-fortran` names: Flang's bitcode, and for a source with OpenMP its [`Notes`], as JSON.
pub const CODE_FILE: &str = "code.bc";
pub const NOTES_FILE: &str = "notes.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Notes {
    /// The symbols of the procedures that other files' kernels may call.
    pub procedures: Vec<String>,
    pub refusals: Vec<Refusal>,
}

/// Why a `do concurrent` loop stays on the host.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub file: String,
    pub line: u32,
    pub reason: String,
}

/// The size of a launch's arguments. Words that the kernel takes after its items may follow them.
pub const LAUNCH_BYTES: u64 = 104;
/// A launch's flags count those words in their bits from this one up.
pub const VALUE_COUNT_SHIFT: u32 = 32;

/// Starts the name of a function that the driver has the host call, with whether to stop. The message follows.
pub const REFUSAL: &str = "berth.refusal.";
/// A function that such a test may call: whether the thread is in an active parallel region.
pub const IN_TEAM: &str = "berth.in_team";

/// An array's descriptor that a kernel gets word by word. The driver makes this the name of a literal item, which has the
/// descriptor's address. The item with the array's own name has its elements.
#[derive(Serialize, Deserialize)]
pub struct Descriptor {
    pub array: String,
    pub words: u64,
    /// Of the first dimension, in an array that may have gaps but seldom has.
    pub usual_stride: Option<u64>,
    /// An absent argument's words are all 0.
    pub is_optional: bool,
}

impl Descriptor {
    /// The indices of words. The first is the elements' address.
    pub const KIND_WORD: usize = 2;
    pub const FIRST_STRIDE_WORD: usize = 5;

    pub fn to_name(&self) -> String {
        serde_json::to_string(self).expect("it is plain data")
    }

    pub fn from_name(name: &str) -> Option<Descriptor> {
        serde_json::from_str(name).ok()
    }
}
