//! Chooses the thread that runs the task of a `nowait` construct.
//!
//! A deferred construct only queues its work, so the encountering thread runs it as an ordinary task. One that
//! waits for its kernel needs one of libomp's hidden helper threads.

use crate::constructs::waits_of;
use crate::or_fail;
use anyhow::Result;
use berth_core::coherence::{self, Cause, Waits};
use berth_core::program;
use berth_sys::address::HostAddress;
use berth_sys::threads::{has_helpers, has_threads, note_helpers};
use berth_sys::{foreign, os};

/// The key is that of the task's kernel, or null.
#[unsafe(no_mangle)]
extern "C" fn __berth_needs_helper(device: i64, key: HostAddress, may_defer: u32) -> u32 {
    // libomp stops its helpers for good when any other thread that has used it ends, and their next task crashes.
    if has_threads() {
        return 0;
    }
    // The construct reports an error itself, if its `if` clause lets it come so far.
    let is_needed = || or_fail(|| Ok(needs_helper(device, key, may_defer != 0).unwrap_or(false)));
    if !has_helpers() && is_needed() {
        note_helpers();
    }
    has_helpers().into()
}

fn needs_helper(device: i64, key: HostAddress, may_defer: bool) -> Result<bool> {
    let may_start_threads = foreign::abilities().starts_threads;
    crate::constructs::note_offloading();
    let Some(device) = program::device_for_construct(device)? else {
        return Ok(!may_start_threads);
    };
    let mut only_queues = may_defer && os::level() == 0 && coherence::may_defer();
    if key != HostAddress(0) {
        let module = device.module_with(key)?;
        let kernel = module.kernel(key, &device.streams)?;
        if kernel.summary.may_wait {
            return Ok(true);
        }
        only_queues &= waits_of(kernel, true) == Some(Waits::AtJoin);
    }
    // libomp crashes if a team starts while it starts its helpers, and the CPU device's kernels are teams.
    let is_cpu = device.backend.model().is_none();
    if only_queues || may_start_threads || (is_cpu && os::in_parallel() != 0) {
        return Ok(false);
    } else if is_cpu {
        coherence::flush(Cause::Eager)?;
    }
    Ok(true)
}
