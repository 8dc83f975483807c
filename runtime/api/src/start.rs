//! Asks the loader what stays the same for the life of the process, as the runtime is loaded.
//!
//! Later, its lock may be held by a library's constructor, which may be waiting for the thread that asks.

use crate::{checks, loader, signals, threads};
use berth_memory::reach;
use berth_sys::{checked, foreign, os};

#[used]
#[unsafe(link_section = ".init_array.00050")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    loader::look_up_all();
    signals::look_up_all();
    threads::look_up_all();
    checks::start();
    match foreign::hooks().heap {
        true => {
            reach::look_up_streams();
            checked::start_watching();
        }
        false => reach::blocks::stop(),
    }
    os::in_forked_child(reach::blocks::after_fork);
    os::around_fork(foreign::before_fork, foreign::after_fork);
}
