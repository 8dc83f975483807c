//! The functions that programs call. Each decodes its arguments and calls safe code.

mod abi;
mod allocator;
mod checks;
mod clauses;
mod constructs;
mod cuda;
mod device_code;
mod exit_order;
mod interop;
mod lifted;
mod lists;
mod loader;
mod managed;
mod openacc;
mod openacc_routines;
mod pages;
mod pins;
mod retired;
mod routines;
mod signals;
mod start;
mod tasks;
mod threads;

pub use abi::item_name;
pub use checks::flush_before_throws;
pub use exit_order::starting_driver;
pub use tasks::has_helpers;
pub use threads::{has_other_writers, has_threads};

use crate::os;
use anyhow::{Error, Result, anyhow};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    /// How many entry points the thread is in.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// The calling entry point has interrupted another, whose locks the thread may hold.
pub fn is_reentered() -> bool {
    DEPTH.get() > 1
}

fn is_in_runtime() -> bool {
    DEPTH.get() > 0
}

/// Runs the body of an entry point. An error or a panic ends the program with a message.
fn or_fail<T>(body: impl FnOnce() -> Result<T>) -> T {
    DEPTH.with(|depth| {
        depth.set(depth.get() + 1);
        let result = within_entry(body);
        depth.set(depth.get() - 1);
        result
    })
}

/// As [`or_fail`], for an entry point that is called by code which the runtime runs.
fn within_entry<T>(body: impl FnOnce() -> Result<T>) -> T {
    let outcome = catch_unwind(AssertUnwindSafe(body));
    let outcome = outcome.unwrap_or_else(|_| {
        Err(anyhow!("internal error; please report it, and try BERTH_DISABLE=all"))
    });
    outcome.unwrap_or_else(|error| fail(&error))
}

pub fn fail(error: &Error) -> ! {
    os::flush_program_output();
    eprintln!("berth: error: {error:#}");
    os::exit_with_failure()
}
