//! Says which kernel an error is about.

use anyhow::Error;
use berth_backend::Blamed;

const FAILED: &str = "it failed on the device; look for data that is not mapped, an index out of range or recursion past BERTH_DEVICE_STACK, with --berth-device=sim or compute-sanitizer";

/// For an error that a wait for a kernel gives. The simulator's says more already.
pub fn failed(error: Error) -> Error {
    if error.is::<Blamed>() { error } else { error.context(FAILED) }
}

/// The failure of a queued kernel already has its name.
pub fn naming_kernel(error: Error, name: &str) -> Error {
    if error.is::<Blamed>() { error } else { error.context(Blamed(name.into())) }
}
