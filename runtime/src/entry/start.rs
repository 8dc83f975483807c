//! Asks the loader what stays the same for the life of the process, as the runtime is loaded.
//!
//! Later, its lock may be held by a library's constructor, which may be waiting for the thread that asks.

use super::{checks, loader, signals, threads};
use crate::{foreign, os};

#[used]
#[unsafe(link_section = ".init_array.00050")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    loader::look_up_all();
    signals::look_up_all();
    threads::look_up_all();
    checks::start();
    foreign::hooks();
    os::around_fork(foreign::before_fork, foreign::after_fork);
}
