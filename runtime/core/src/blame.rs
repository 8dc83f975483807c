//! Says which kernel an error is about.

use anyhow::Error;
use std::fmt;

pub const FAILED: &str = "it failed on the device; look for data that is not mapped or an index out of range, with -g and compute-sanitizer";

/// The context of an error that says which kernel it is about.
#[derive(Debug)]
pub struct Blamed(pub String);

impl fmt::Display for Blamed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "kernel {}", self.0)
    }
}

/// The failure of a queued kernel already has its name.
pub fn naming_kernel(error: Error, name: &str) -> Error {
    if error.is::<Blamed>() { error } else { error.context(Blamed(name.into())) }
}
