//! What lifted loops ask of libomp: the size of a team, a loop's schedule, and its chunks.

use anyhow::{Context, Result};
use berth_abi::lifted::schedules::{
    self, AUTO, DYNAMIC, GUIDED, GUIDED_SIMD, MONOTONIC, STATIC, STATIC_CHUNKED,
};
use berth_sys::address::HostAddress;
use berth_sys::os;
use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::LazyLock;

/// libomp's `ident_t`.
#[repr(C)]
struct Location([i32; 4], &'static u8);

static HERE: Location = Location([0, 2, 0, 22], &b";unknown;unknown;0;0;;\0"[0]);

pub struct Libomp {
    thread: extern "C" fn(&Location) -> i32,
    set_team_size: extern "C" fn(&Location, i32, i32),
    fork: unsafe extern "C" fn(&Location, i32, HostAddress, ...),
    start_loop: extern "C" fn(&Location, i32, i32, usize, usize, isize, isize),
    next_chunk: extern "C" fn(&Location, i32, &mut i32, &mut usize, &mut usize, &mut isize) -> i32,
    schedule: extern "C" fn(&mut i32, &mut i32),
    is_dynamic: extern "C" fn() -> i32,
    /// With the number that it is asked for, they decide the size of a team.
    limits: [extern "C" fn() -> i32; 4],
}

#[derive(Clone, Copy)]
pub struct Schedule {
    kind: i32,
    chunk: isize,
}

#[inline]
pub fn get() -> Result<&'static Libomp> {
    fn find<Function>(name: &CStr) -> Option<Function> {
        // SAFETY: the fields of `Libomp` have libomp's types.
        os::symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
    static LIBOMP: LazyLock<Option<Libomp>> = LazyLock::new(|| {
        Some(Libomp {
            thread: find(c"__kmpc_global_thread_num")?,
            set_team_size: find(c"__kmpc_push_num_threads")?,
            fork: find(c"__kmpc_fork_call")?,
            start_loop: find(c"__kmpc_dispatch_init_8u")?,
            next_chunk: find(c"__kmpc_dispatch_next_8u")?,
            schedule: find(c"omp_get_schedule")?,
            is_dynamic: find(c"omp_get_dynamic")?,
            limits: [
                find(c"omp_get_max_threads")?,
                find(c"omp_get_thread_limit")?,
                find(c"omp_get_max_active_levels")?,
                find(c"omp_get_level")?,
            ],
        })
    });
    LIBOMP.as_ref().context("libomp is not loaded; link with berth-cc -fopenmp")
}

impl Libomp {
    /// Calls `body` on each thread of a team, with two thread numbers and then the arguments. With no
    /// `threads` it has the usual size.
    ///
    /// # Safety
    /// The body must take these arguments.
    pub unsafe fn fork(
        &self,
        threads: i32,
        body: HostAddress,
        [first, second]: [*const c_void; 2],
    ) {
        if threads > 0 && threads != os::most_threads() {
            (self.set_team_size)(&HERE, (self.thread)(&HERE), threads);
        }
        // SAFETY: the caller's promise; the body has ended on all threads when this returns.
        unsafe { (self.fork)(&HERE, 2, body, first, second) };
    }

    /// Of a region that asks for so many threads. `None` if libomp is free to choose anew each time.
    /// It has limits that no routine tells, so this starts a team whenever the others have changed.
    pub fn team_size(&self, wanted: i32) -> Option<i32> {
        const SLOTS: usize = 7;
        type Known = Option<((i32, [i32; 4]), i32)>;
        thread_local!(static KNOWN: [Cell<Known>; SLOTS] = const { [const { Cell::new(None) }; SLOTS] });
        extern "C" fn measure(_: &i32, thread: &i32, size: *mut i32, _: *const c_void) {
            if *thread == 0 {
                // SAFETY: it is the variable below, which only this thread uses.
                unsafe { *size = os::team_size() };
            }
        }
        ((self.is_dynamic)() == 0).then_some(())?;
        let (request, slot) = ((wanted, self.limits.map(|limit| limit())), wanted as usize % SLOTS);
        if let Some((_, size)) =
            KNOWN.with(|known| known[slot].get()).filter(|&(known, _)| known == request)
        {
            return Some(size);
        }
        let mut size = 1;
        let arguments = [(&raw mut size).cast_const().cast(), std::ptr::null()];
        // SAFETY: `measure` takes these.
        unsafe { self.fork(wanted, HostAddress(measure as *const () as usize), arguments) };
        KNOWN.with(|known| known[slot].set(Some((request, size))));
        Some(size)
    }

    /// Of a loop with this clause, if it starts now.
    #[inline]
    pub fn schedule(&self, kind: i32, chunk: isize) -> Schedule {
        if !schedules::is_runtime(kind) {
            return Schedule { kind, chunk };
        }
        let (mut set, mut chunk) = (0, 0);
        (self.schedule)(&mut set, &mut chunk);
        let kind = match set & i32::MAX {
            1 if chunk > 0 => STATIC_CHUNKED,
            1 => STATIC,
            3 => GUIDED,
            4 => AUTO,
            _ => DYNAMIC,
        };
        Schedule { kind: kind | MONOTONIC, chunk: chunk.max(1) as isize }
    }

    /// Each thread of a team calls this, and then [`Self::next_chunk`] until it gets none.
    pub fn start_loop(&self, Schedule { kind, chunk }: Schedule, iterations: usize) {
        (self.start_loop)(&HERE, (self.thread)(&HERE), kind, 0, iterations - 1, 1, chunk);
    }

    pub fn next_chunk(&self) -> Option<Range<usize>> {
        let (mut first, mut last) = (0, 0);
        let has_chunk =
            (self.next_chunk)(&HERE, (self.thread)(&HERE), &mut 0, &mut first, &mut last, &mut 0);
        (has_chunk != 0).then(|| first..last + 1)
    }
}

impl Schedule {
    /// The program may rely on some iterations running on one thread, in their order.
    pub fn promises_order(self) -> bool {
        match schedules::unmodified(self.kind) {
            STATIC | AUTO => false,
            DYNAMIC | GUIDED | GUIDED_SIMD => self.chunk > 1,
            _ => true,
        }
    }

    /// libomp itself might give any iteration to any thread.
    pub fn allows_any_sharing(self) -> bool {
        schedules::unmodified(self.kind) == DYNAMIC && self.chunk <= 1
    }
}
