//! Starts CUDA and loads the kernels on a thread of its own, beside the program's set-up.
//!
//! That is done only where the program's imports show that it cannot tell. An error is left for the first construct to
//! meet again and report, since the program may never come to one.

use crate::program::{self, Kind};
use crate::{default_device, library};
use berth_abi::Optimisation;
use berth_backend::exit_order::starting_driver;
use berth_sys::lock::{Condvar, Mutex, rank};
use berth_sys::settings::{self, Offload};
use berth_sys::{foreign, os};
use std::thread::JoinHandle;
use std::time::Duration;

/// A program that ends within this time, as after a usage message, does not wait for the driver.
const DELAY: Duration = Duration::from_millis(5);

struct Start {
    thread: Option<JoinHandle<()>>,
    has_begun: bool,
    is_called_off: bool,
}

static START: Mutex<Start, rank::StartAhead> =
    Mutex::new(Start { thread: None, has_begun: false, is_called_off: false });
static CALLED_OFF: Condvar = Condvar::new();

/// After a library has been registered.
pub fn begin() {
    let has_constructs =
        library::with_libraries(|all| all.iter().any(|library| !library.kernels.is_empty()));
    if has_constructs && is_unseen() && !std::mem::replace(&mut START.lock().has_begun, true) {
        let thread = os::spawn_without_signals("berth-start", run);
        START.lock().thread = thread;
    }
}

/// The driver must not be half started when the process ends.
pub fn finish() {
    let mut start = START.lock();
    start.is_called_off = true;
    let thread = start.thread.take();
    drop(start);
    CALLED_OFF.notify_all();
    _ = thread.map(JoinHandle::join);
}

fn is_unseen() -> bool {
    settings::get().offload != Offload::Disabled
        && settings::is_on(Optimisation::StartAhead)
        && program::kind_of_libraries() == Kind::Gpu
        && !foreign::abilities().sees_early_start
}

fn run() {
    let mut start = START.lock();
    CALLED_OFF.wait_while_for(&mut start, |start| !start.is_called_off, DELAY);
    drop(start);
    let goes_on = || {
        let is_called_off = START.lock().is_called_off;
        !is_called_off && is_unseen()
    };
    if !goes_on() {
        return;
    }
    let Ok(Ok(count)) = starting_driver(berth_libcuda::gpu_count) else { return };
    if goes_on() && (count == 1 || default_device::is_first_alone()) {
        _ = program::opened(0).and_then(|device| device.prepare());
    }
}
