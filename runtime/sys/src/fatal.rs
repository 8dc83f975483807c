//! Ends the program after an error that no caller can act on.

use crate::os;
use anyhow::Error;

#[cold]
pub fn fail(error: &Error) -> ! {
    os::flush_program_output();
    eprintln!("berth: error: {error:#}");
    os::exit_with_failure()
}
