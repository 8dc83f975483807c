//! Berth's offload runtime: the functions that programs call. Each decodes its arguments and calls safe code.
//!
//! Below it lie [`berth_core`], [`berth_memory`], `berth_simulator`, [`berth_report`], [`berth_backend`] and [`berth_sys`], each of
//! which knows only those after it.

mod abi;
mod allocator;
mod at_exit;
mod checks;
mod clauses;
mod constructs;
mod cuda;
mod device_code;
mod interop;
mod lifted;
mod lists;
mod loader;
mod managed;
mod map_entry;
mod openacc;
mod openacc_routines;
mod pages;
mod parents;
mod pins;
mod retired;
mod routines;
mod signals;
mod start;
mod tasks;
mod threads;

use anyhow::{Result, anyhow};
use berth_sys::fatal::fail;
use berth_sys::nesting;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs the body of an entry point. An error or a panic ends the program with a message.
fn or_fail<T>(body: impl FnOnce() -> Result<T>) -> T {
    let outcome = nesting::entered(|| catch_unwind(AssertUnwindSafe(body)));
    let outcome = outcome.unwrap_or_else(|_| {
        Err(anyhow!("internal error; please report it, and try BERTH_DISABLE=all"))
    });
    outcome.unwrap_or_else(|error| fail(&error))
}
