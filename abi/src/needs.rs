//! What a GPU's object uses and does not define. The device link reads it if no other object has the symbol.
//!
//! Each need is the name of a variable, since `ptxas` drops sections that it does not know.

use serde::{Deserialize, Serialize};

const PREFIX: &str = "__berth_needs_";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub symbol: String,
    /// As the source has it.
    pub name: String,
    pub is_function: bool,
    /// `file:line` of a use.
    pub line: String,
}

impl Need {
    pub fn to_symbol(&self) -> String {
        format!("{PREFIX}{}", hex::encode(serde_json::to_vec(self).expect("it is plain data")))
    }

    pub fn from_symbol(symbol: &str) -> Option<Need> {
        serde_json::from_slice(&hex::decode(symbol.strip_prefix(PREFIX)?).ok()?).ok()
    }
}
