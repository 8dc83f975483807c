//! Refuses the host code of an earlier Berth, which may drop a kernel's results.
//!
//! That code finds work pending at all times, so its first check ends the program.

use anyhow::anyhow;
use berth_sys::fatal::fail;

#[unsafe(export_name = "__berth_pending")]
static ALWAYS_PENDING: u32 = 1;

macro_rules! refuse {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> ! {
            fail(&anyhow!("part of this program was compiled by an earlier Berth; recompile all of it"))
        }
    )*};
}

refuse! {
    __berth_host_access __berth_host_block __berth_host_completed __berth_host_facet __berth_host_file
    __berth_host_message __berth_host_operation __berth_host_operator __berth_host_ostream
    __berth_host_posted __berth_host_ranks __berth_host_requests __berth_host_settle __berth_host_stack
    __berth_host_stdout __berth_host_string __berth_host_sweep __berth_host_wait
    __berth_manage __berth_manage_contents __berth_manage_new __berth_managed_posix_memalign
    __berth_pinned_aligned_alloc __berth_pinned_calloc __berth_pinned_malloc __berth_pinned_memalign
    __berth_pinned_posix_memalign __berth_pinned_realloc __berth_pinned_valloc __berth_cuda_opening
}
