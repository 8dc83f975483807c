//! What code calls that runs on the host's processor in place of a GPU. `device/` has the GPU's forms.

use crate::abi::Text;
use anyhow::anyhow;
use berth_core::virtual_tables::Span;
use berth_sys::fatal::fail;
use berth_sys::lock::{Mutex, rank};
use std::ffi::c_void;
use std::ptr::null;

#[unsafe(no_mangle)]
extern "C" fn __berth_bare_needs_gpu(line: Text) {
    let line = line.get().to_string_lossy();
    fail(&anyhow!(
        "{line}: an ompx_bare kernel runs only on a GPU; run it on one, or use a parallel construct"
    ));
}

/// As with LLVM's runtime, the host has none.
#[unsafe(no_mangle)]
extern "C" fn llvm_omp_target_dynamic_shared_alloc() -> *const c_void {
    null()
}

#[unsafe(no_mangle)]
extern "C" fn llvm_omp_get_dynamic_shared() -> *const c_void {
    null()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_virtual_table(spans: *const Span, table: usize, line: Text) -> usize {
    // SAFETY: the list ends with an empty span.
    let spans = (0..).map(|index| unsafe { *spans.add(index) }).take_while(|span| span.bytes > 0);
    match spans.into_iter().find(|span| table.wrapping_sub(span.host) < span.bytes) {
        None => table,
        Some(Span { device: 0, .. }) => fail(&anyhow!(
            "{}: the host made this object, and the device has no virtual table for its class; construct it on the device, or with Clang 22 map it as its own class",
            line.get().to_string_lossy()
        )),
        Some(span) => span.device + (table - span.host),
    }
}

/// A thread's last assignment to a `lastprivate(conditional:)` variable. `device/lastprivate.c` has it too.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Assignment {
    iteration: u64,
    is_made: u64,
    value: [u64; 2],
}

type Copier = unsafe extern "C" fn(*mut *mut Assignment, *const *mut Assignment);
/// libomp's `__kmpc_copyprivate`, which ends in a barrier, and its `__kmpc_barrier`.
type Broadcast = unsafe extern "C" fn(*const c_void, i32, usize, *mut *mut Assignment, Copier, i32);
type Barrier = unsafe extern "C" fn(*const c_void, i32);

/// Every thread of a team calls this, and each then has the team's last assignment.
#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_last_of_team(
    own: *mut Assignment,
    thread: i32,
    broadcast: Broadcast,
    barrier: Barrier,
) {
    static COMPARING: Mutex<(), rank::LastAssignment> = Mutex::new(());
    unsafe extern "C" fn copy(to: *mut *mut Assignment, from: *const *mut Assignment) {
        // SAFETY: libomp passes what two threads gave it.
        unsafe { *to = *from }
    }
    // SAFETY: the team's first thread waits until the others are done with its record. They change it
    // under the lock, and read it after a barrier.
    unsafe {
        let (mut first, made) = (own, *own);
        let is_first = berth_sys::os::thread_number() == 0;
        broadcast(null(), thread, size_of_val(&first), &mut first, copy, is_first.into());
        let alone = COMPARING.lock();
        if (made.is_made, made.iteration) > ((*first).is_made, (*first).iteration) {
            *first = made;
        }
        drop(alone);
        barrier(null(), thread);
        if !is_first {
            *own = *first;
        }
        barrier(null(), thread);
    }
}
