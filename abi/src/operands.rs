//! How a kernel uses its arguments, in any language.

use serde::{Deserialize, Serialize};

/// At most 8 bytes of what a parameter points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub parameter: usize,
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
