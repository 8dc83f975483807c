//! How a kernel uses its arguments, in any language.

use serde::{Deserialize, Serialize};

/// At most 8 bytes of a global, or of what a parameter holds or points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Field<Holder> {
    pub holder: Holder,
    pub offset: usize,
    pub bytes: usize,
}

/// Ordered so that the greater of two covers both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Unused,
    Read,
    Written,
    Unknown,
}

impl Access {
    pub fn may_write(self) -> bool {
        self >= Access::Written
    }
}
