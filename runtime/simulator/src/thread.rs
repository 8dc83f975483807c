//! One thread of a kernel, as a coroutine, and what it may wait for.

use crate::image::{Kernel, text};
use crate::stacks::{Region, Stack};
use anyhow::{Error, anyhow};
use berth_abi::simulator::{Site, Traits};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::Cell;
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

/// What the hooks know of the thread that calls them. It is on that thread's stack.
pub struct Context<'a> {
    pub registers: Registers,
    pub shared_bytes: usize,
    pub stack: Stack,
    pub stacks: Region,
    yielder: &'a Yielder<usize, State>,
}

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
    /// With the result of what it has waited for.
    Ready(usize),
    /// It waits for those of its warp that are further back. It has an access to make, unless that is empty.
    InStep {
        site: &'static Site,
        depth: u32,
        access: Range<usize>,
    },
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
    /// At the device runtime's barrier in memory.
    AwaitingTeam(&'static Site),
    Allocating(usize),
    Freeing(&'static Site, usize),
    Failed(Error),
    Exited,
}

pub struct Thread {
    pub state: State,
    /// How often it has polled since its last barrier.
    pub polls: u32,
    pub stack: Stack,
    coroutine: Coroutine<usize, State, (), Stack>,
}

impl Thread {
    /// The arguments outlive the thread.
    pub fn new(
        kernel: &Kernel,
        arguments: &[usize],
        registers: Registers,
        shared_bytes: usize,
        (stack, stacks): (Stack, Region),
    ) -> Thread {
        let (entry, arguments) = (kernel.entry, arguments.as_ptr());
        let coroutine = Coroutine::with_stack(stack, move |yielder, _| {
            let context = Context { registers, shared_bytes, stack, stacks, yielder };
            RUNNING.set(std::ptr::from_ref(&context).cast());
            // SAFETY: the launch has as many arguments as the kernel has parameters.
            unsafe { entry(arguments) }
        });
        Thread { state: State::Ready(0), polls: 0, stack, coroutine }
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
        // SAFETY: neither a kernel's frames nor those of a hook that waits own anything.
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

    #[inline]
    pub fn wait(&self, state: State) -> usize {
        let result = self.yielder.suspend(state);
        RUNNING.set(std::ptr::from_ref(self).cast());
        result
    }
}

pub fn line_of(site: &Site) -> String {
    // SAFETY: the plugin has made the site.
    unsafe { text(site.line) }
}

/// `place` says where the access is, or what is wrong with it.
#[cold]
pub fn bad_access(site: &Site, bytes: usize, place: &str) -> Error {
    let verb = if site.traits.contains(Traits::WRITES) { "writes" } else { "reads" };
    // SAFETY: the plugin has made the site.
    let through = Some(unsafe { text(site.through) }).filter(|name| !name.is_empty());
    let through = through.map(|name| format!(" through {name},")).unwrap_or_default();
    let unit = if bytes == 1 { "byte" } else { "bytes" };
    anyhow!("{}: a thread {verb} {bytes} {unit}{through} {place}", line_of(site))
}
