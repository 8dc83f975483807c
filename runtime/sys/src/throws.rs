//! Sends the C++ library's throws through a hook, on their way to the unwinder.

use crate::files::{self, Owner};
use crate::os;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const THROW: &CStr = c"_Unwind_RaiseException";

static HOOK: AtomicUsize = AtomicUsize::new(0);
static UNWINDER: AtomicUsize = AtomicUsize::new(0);

/// Also looks up the unwinder, and so takes the loader's lock.
///
/// # Safety
/// The hook goes on to [`unwinder`] with its caller's argument, and is never unloaded.
pub unsafe fn set_hook(hook: unsafe extern "C" fn()) {
    HOOK.store(hook as usize, Relaxed);
    UNWINDER.store(os::symbol(THROW).unwrap_or_default().0, Relaxed);
}

/// The address of the function that throws. While it is 0, no throw comes to the hook.
#[inline]
pub fn unwinder() -> usize {
    UNWINDER.load(Relaxed)
}

/// To be called when the loaded files have changed.
pub fn redirect() {
    let hook = HOOK.load(Relaxed);
    for slot in files::import_slots(Owner::Cxx, THROW) {
        if slot.read_word() != hook && hook != 0 && unwinder() != 0 {
            // SAFETY: the hook goes on to the function that the slot is for, and is never unloaded.
            unsafe { os::overwrite_slot(slot, hook) };
        }
    }
}
