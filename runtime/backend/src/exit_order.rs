//! Keeps the CUDA driver running until the program's own exit handlers are done.
//!
//! The driver shuts down in a handler that it registers when it starts, which is at the first
//! offload. Handlers run last to first, so the destructor of a global that was made before then
//! would find no device. This stands in front of `__cxa_atexit`, and holds the driver's back.

use berth_sys::address::{HostAddress, HostRange};
use berth_sys::files::{self, Owner};
use berth_sys::lock::{Mutex, rank};
use berth_sys::os::{self, Next};
use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};

type Handler = unsafe extern "C" fn(*mut c_void);
type Register = unsafe extern "C" fn(Handler, *mut c_void, *mut c_void) -> c_int;

const REGISTER: &CStr = c"__cxa_atexit";

static NEXT: Next = Next::new(REGISTER);
static HELD_BACK: Mutex<Vec<(Handler, usize)>, rank::ExitHandlers> = Mutex::new(Vec::new());

thread_local! {
    static IS_STARTING_DRIVER: Cell<bool> = const { Cell::new(false) };
}

/// The handlers that the driver registers during `start` wait for [`run_held_back`].
pub fn starting_driver<T>(start: impl FnOnce() -> T) -> T {
    let was_starting = IS_STARTING_DRIVER.replace(true);
    berth_libcuda::start(rebind_driver);
    let started = start();
    IS_STARTING_DRIVER.set(was_starting);
    started
}

/// In an executable that was linked without Berth, the C library comes before the runtime.
fn rebind_driver() {
    if !os::are_interposed(&[REGISTER]) {
        for slot in files::import_slots(Owner::CudaDriver, REGISTER) {
            // SAFETY: the slot holds a function of this type, and the runtime is never unloaded.
            unsafe { os::overwrite_slot(slot, register as Register as usize) };
        }
    }
}

pub fn run_held_back() {
    let handlers = std::mem::take(&mut *HELD_BACK.lock());
    for (handler, argument) in handlers.into_iter().rev() {
        // SAFETY: it was registered with this argument, and the driver is never unloaded.
        unsafe { handler(argument as *mut c_void) }
    }
}

/// What `__cxa_atexit` does.
///
/// # Safety
/// As for that function.
pub unsafe extern "C" fn register(
    handler: Handler,
    argument: *mut c_void,
    file: *mut c_void,
) -> c_int {
    // The driver's other libraries may be unloaded, and their handlers with them.
    let is_drivers = |(path, range): (String, HostRange)| {
        range.holds(HostAddress(handler as usize)) && os::file_name(&path).starts_with("libcuda.so")
    };
    if IS_STARTING_DRIVER.get() && os::loaded_files().into_iter().any(is_drivers) {
        HELD_BACK.lock().push((handler, argument as usize));
        return 0;
    }
    // SAFETY: the program made this very call.
    unsafe { NEXT.get::<Register>()(handler, argument, file) }
}
