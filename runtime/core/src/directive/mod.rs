//! What a mapping remembers of the `#pragma memcuda map` that made it.

mod writes;

use berth_sys::address::HostAddress;
use berth_sys::lock::{Mutex, rank};
use std::fmt;
use writes::Writes;

/// One item of a directive.
#[derive(Clone)]
pub struct Named {
    /// `file:line`.
    pub line: String,
    /// As the directive spells it.
    pub name: String,
    pub pointer: HostAddress,
    /// Where the pointer is stored, if it is a variable that can change.
    pub variable: Option<HostAddress>,
}

/// What the mapping table holds of a `map`.
pub struct Directive {
    pub named: Named,
    /// Rises with each `map`.
    pub number: u64,
    pub writes: Mutex<Writes, rank::DirectiveWrites>,
}

impl fmt::Display for Named {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "'{}' ({})", self.name, self.pointer)
    }
}
