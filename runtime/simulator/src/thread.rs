//! One thread of a kernel, as a coroutine, and what it may wait for.

use crate::accesses::Accesses;
use crate::memory::Memory;
use crate::sectors::Trace;
use crate::stacks::{Region, Stack};
use anyhow::Error;
use berth_abi::simulator::{Site, Traits};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::ops::Range;

/// `library/simulator.h` has the layout.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Registers {
    pub thread: [u32; 3],
    pub threads: [u32; 3],
    pub block: [u32; 3],
    pub blocks: [u32; 3],
    pub lane: u32,
    pub shared: usize,
}

/// What a [`Function`](berth_backend::Function)'s handle points to. Like its code, it is never unloaded.
pub struct Kernel {
    pub entry: unsafe extern "C" fn(*const usize),
    pub parameter_count: usize,
    /// Of all the image's variables in shared memory.
    pub shared_bytes: usize,
    /// By their offsets, in order.
    pub shared_variables: &'static [Range<usize>],
}

/// What the threads of a launch have in common. It outlives them.
pub struct Surroundings<'a> {
    pub kernel: &'static Kernel,
    /// As many as the kernel has parameters, or more.
    pub arguments: &'a [usize],
    /// Of each block.
    pub shared_bytes: usize,
    pub stacks: Region,
    pub heap: &'a Memory,
    pub accesses: RefCell<Accesses>,
    /// By the slot of a thread's stack. There are none unless sectors are counted.
    pub traces: Option<RefCell<Vec<Trace>>>,
    pub sectors: Cell<usize>,
    /// A thread has asked which block it is in, or done what another block could notice.
    pub blocks_may_differ: Cell<bool>,
}

/// What the hooks know of the thread that calls them. It is on that thread's stack.
pub struct Context<'a> {
    pub registers: Registers,
    pub stack: Stack,
    pub around: &'a Surroundings<'a>,
    pub polls: Cell<u32>,
    writes: Cell<u32>,
    has_locked: Cell<bool>,
    /// Those that a pointer may lead to. Some may have ended.
    pub locals: RefCell<SmallVec<[Range<usize>; 8]>>,
    yielder: &'a Yielder<usize, State>,
}

/// A thread that gave way at each poll, or while it held a lock, would have all others spin at each use of the lock.
const POLLS_IN_TURN: u32 = 8;
const WRITES_IN_TURN: u32 = 32;

thread_local! {
    static RUNNING: Cell<*const ()> = const { Cell::new(std::ptr::null()) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "the library makes them")]
pub enum Exchange {
    FromLane,
    FromBelow,
    FromAbove,
    Butterfly,
    Ballot,
}

pub enum State {
    /// It can go on, with the result of what it has waited for.
    Ready(usize),
    /// It is about to read what another thread may have to write first.
    Polling,
    Exchanging {
        site: &'static Site,
        how: Exchange,
        lanes: u32,
        value: u32,
        source: u32,
        bounds: u32,
    },
    /// With the number of threads that the barrier counts, or 0 for the whole block.
    AtBarrier {
        site: &'static Site,
        number: u32,
        threads: u32,
    },
    /// At the device runtime's barrier in memory. The number changes with each arrival.
    AwaitingTeam(&'static Site, u32),
    Failed(Error),
    Exited,
}

pub struct Thread {
    pub state: State,
    pub stack: Stack,
    coroutine: Coroutine<usize, State, (), Stack>,
}

impl Surroundings<'_> {
    /// Or in the launch's dynamic shared memory.
    pub fn is_in_shared_variable(&self, offset: usize, bytes: usize) -> bool {
        let variables = self.kernel.shared_variables;
        let end = match offset < self.kernel.shared_bytes {
            true => variables[..variables.partition_point(|variable| variable.start <= offset)]
                .last()
                .map_or(0, |variable| variable.end),
            false => self.shared_bytes,
        };
        offset.saturating_add(bytes) <= end
    }
}

impl Thread {
    pub fn new(around: &Surroundings, registers: Registers, stack: Stack) -> Thread {
        if let Some(mut traces) = around.traces.as_ref().map(RefCell::borrow_mut) {
            let count = traces.len().max(stack.slot + 1);
            traces.resize_with(count, Trace::new);
        }
        let around = std::ptr::from_ref(around) as usize;
        // SAFETY: the surroundings outlive the thread, and have the kernel's arguments.
        let coroutine = Coroutine::with_stack(stack, move |yielder, _| unsafe {
            let context = Context {
                registers,
                stack,
                around: &*(around as *const Surroundings),
                polls: 0.into(),
                writes: 0.into(),
                has_locked: false.into(),
                locals: RefCell::default(),
                yielder,
            };
            RUNNING.set(std::ptr::from_ref(&context).cast());
            (context.around.kernel.entry)(context.around.arguments.as_ptr());
        });
        Thread { state: State::Ready(0), stack, coroutine }
    }

    /// Until it next waits.
    #[inline]
    pub fn resume(&mut self, result: usize) {
        self.state = match self.coroutine.resume(result) {
            CoroutineResult::Yield(state) => state,
            CoroutineResult::Return(()) => State::Exited,
        };
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.state, State::Exited)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: nothing relies on the end of a kernel's frames, or of a hook's.
        unsafe { self.coroutine.force_reset() }
    }
}

impl Context<'_> {
    /// # Safety
    /// A thread of a kernel calls it.
    #[inline]
    pub unsafe fn running<'a>() -> &'a Context<'a> {
        // SAFETY: the caller's promise.
        unsafe { &*RUNNING.get().cast() }
    }

    /// Before a read that may be waiting for another thread's write.
    pub fn poll(&self) {
        self.polls.set(self.polls.get() % POLLS_IN_TURN + 1);
        if self.polls.get() == POLLS_IN_TURN {
            self.wait(State::Polling);
        }
    }

    /// Before an access. As on a GPU, a warp's threads all read before any writes, so a race loses updates.
    #[inline]
    pub fn give_way(&self, traits: Traits) {
        self.has_locked.set(self.has_locked.get() || traits.contains(Traits::LOCKS));
        if traits.contains(Traits::POLLS) {
            self.poll();
        } else if traits & (Traits::READS | Traits::WRITES) == Traits::WRITES {
            self.writes.set(self.writes.get().wrapping_add(1));
            if !self.has_locked.get() || self.writes.get().is_multiple_of(WRITES_IN_TURN) {
                self.wait(State::Ready(0));
            }
        }
    }

    /// Tells whether the thread's trace is now full.
    #[inline(always)]
    pub fn trace(&self, site: &Site, frame: usize, start: usize, bytes: usize) -> bool {
        self.around.traces.as_ref().is_some_and(|traces| {
            let trace = &mut traces.borrow_mut()[self.stack.slot];
            trace.add(site, self.stack.top - frame, start, bytes);
            trace.is_full()
        })
    }

    #[inline]
    pub fn wait(&self, state: State) -> usize {
        let result = self.yielder.suspend(state);
        RUNNING.set(std::ptr::from_ref(self).cast());
        result
    }
}
