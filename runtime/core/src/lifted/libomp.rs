//! What lifted loops ask of libomp: the size of a team, a loop's schedule, and its chunks.

use anyhow::{Context, Result};
use berth_abi::lifted::schedules::{
    self, AUTO, DYNAMIC, GUIDED, GUIDED_SIMD, MONOTONIC, STATIC, STATIC_CHUNKED, STATIC_SIMD,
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
    barrier: extern "C" fn(&Location, i32),
    set_team_size: extern "C" fn(&Location, i32, i32),
    fork: unsafe extern "C" fn(&Location, i32, HostAddress, ...),
    start_loop: extern "C" fn(&Location, i32, i32, usize, usize, isize, isize),
    share: extern "C" fn(
        &Location,
        i32,
        i32,
        &mut i32,
        &mut usize,
        &mut usize,
        &mut isize,
        isize,
        isize,
    ),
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
    /// Clang would have each thread compute its chunks by itself.
    is_computed: bool,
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
            barrier: find(c"__kmpc_barrier")?,
            set_team_size: find(c"__kmpc_push_num_threads")?,
            fork: find(c"__kmpc_fork_call")?,
            start_loop: find(c"__kmpc_dispatch_init_8u")?,
            share: find(c"__kmpc_for_static_init_8u")?,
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

    pub fn barrier(&self) {
        (self.barrier)(&HERE, (self.thread)(&HERE));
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
            let is_computed =
                matches!(schedules::unmodified(kind), STATIC | STATIC_CHUNKED | STATIC_SIMD);
            return Schedule { kind, chunk, is_computed };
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
        Schedule { kind: kind | MONOTONIC, chunk: chunk.max(1) as isize, is_computed: false }
    }

    /// The iterations that this thread gets under `schedule(static)`, of one or more. No other thread need ask.
    pub fn share(&self, iterations: usize) -> Range<usize> {
        self.first_chunk(Schedule { kind: STATIC, chunk: 1, is_computed: true }, iterations).0
    }

    /// With the distance to the thread's next one.
    fn first_chunk(
        &self,
        Schedule { kind, chunk, .. }: Schedule,
        iterations: usize,
    ) -> (Range<usize>, usize) {
        let (mut first, mut last, mut stride) = (0, iterations - 1, 0);
        (self.share)(
            &HERE,
            (self.thread)(&HERE),
            kind,
            &mut 0,
            &mut first,
            &mut last,
            &mut stride,
            1,
            chunk,
        );
        let stride = if schedules::unmodified(kind) == STATIC_CHUNKED {
            stride as usize
        } else {
            iterations
        };
        (first.min(iterations)..iterations.min(last + 1), stride)
    }

    /// Each thread of a team calls this until it gets no chunk, first with an empty one and a stride of 0. It makes
    /// the calls that the original loop makes, which other threads may be running, or have cancelled.
    pub fn next_chunk(
        &self,
        schedule: Schedule,
        iterations: usize,
        latest: Range<usize>,
        stride: &mut usize,
    ) -> Option<Range<usize>> {
        let (thread, is_first) = ((self.thread)(&HERE), latest.end == 0);
        let next = if !schedule.is_computed {
            if is_first {
                (self.start_loop)(
                    &HERE,
                    thread,
                    schedule.kind,
                    0,
                    iterations - 1,
                    1,
                    schedule.chunk,
                );
            }
            let (mut first, mut last) = (0, 0);
            let has_chunk = (self.next_chunk)(&HERE, thread, &mut 0, &mut first, &mut last, &mut 0);
            if has_chunk == 0 { 0..0 } else { first..last + 1 }
        } else if is_first {
            let first;
            (first, *stride) = self.first_chunk(schedule, iterations);
            first
        } else {
            latest.start + *stride..iterations.min(latest.end + *stride)
        };
        Some(next).filter(|next| !next.is_empty())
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

    /// Each thread gets one range, as [`Libomp::share`] says.
    pub fn is_static(self) -> bool {
        schedules::unmodified(self.kind) == STATIC
    }

    /// libomp itself might give any iteration to any thread.
    pub fn allows_any_sharing(self) -> bool {
        schedules::unmodified(self.kind) == DYNAMIC && self.chunk <= 1
    }
}
