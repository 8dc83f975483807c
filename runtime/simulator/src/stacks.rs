//! The threads' stacks, which are their local memory.

use anyhow::{Result, ensure};
use berth_abi::simulator::LOCAL_BYTES;
use berth_sys::os::PAGE;
use corosensei::stack::StackPointer;

pub const MOST_THREADS: usize = 24 << 10;
/// A function may start no deeper in the stack. Frames are larger here than on a GPU.
pub const DEEPEST_BYTES: usize = 3 * LOCAL_BYTES as usize / 2;
/// It has room for one more frame. The lowest page is a guard.
const SLOT_BYTES: usize = 2 * DEEPEST_BYTES + PAGE;
/// The stacks start at different places in their pages, or else their frames would share a few sets of the cache.
const STAGGER_BYTES: usize = 5 * 64;

pub struct Stacks {
    region: Region,
    /// How many slots have been made usable.
    made: usize,
    free: Vec<Stack>,
}

/// The addresses of all the slots.
#[derive(Clone, Copy)]
pub struct Region(usize);

#[derive(Clone, Copy)]
pub struct Stack {
    pub slot: usize,
    pub top: usize,
    limit: usize,
}

impl Stacks {
    pub fn new() -> Result<Stacks> {
        let (bytes, kind) = (
            MOST_THREADS * SLOT_BYTES,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK,
        );
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, kind, -1, 0) };
        ensure!(
            start != libc::MAP_FAILED,
            "the simulator needs {bytes} bytes of address space for its threads; raise ulimit -v"
        );
        Ok(Stacks { region: Region(start as usize), made: 0, free: Vec::new() })
    }

    pub fn region(&self) -> Region {
        self.region
    }

    pub fn take(&mut self) -> Result<Stack> {
        if let Some(stack) = self.free.pop() {
            return Ok(stack);
        }
        assert!(self.made < MOST_THREADS, "a launch keeps to this many");
        let (stack, access) = (self.region.stack(self.made), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the slot is in the region, and has not been used.
        let status =
            unsafe { libc::mprotect((stack.limit + PAGE) as *mut _, SLOT_BYTES - PAGE, access) };
        ensure!(
            status == 0,
            "the simulator cannot make a stack: {}",
            std::io::Error::last_os_error()
        );
        self.made += 1;
        Ok(stack)
    }

    pub fn give_back(&mut self, stack: Stack) {
        self.free.push(stack);
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no thread runs.
        unsafe { libc::munmap(self.region.0 as *mut _, MOST_THREADS * SLOT_BYTES) };
    }
}

impl Region {
    fn stack(self, slot: usize) -> Stack {
        let limit = self.0 + slot * SLOT_BYTES;
        Stack { slot, top: limit + SLOT_BYTES - slot * STAGGER_BYTES % PAGE, limit }
    }

    /// The stack that an address is in.
    #[inline]
    pub fn stack_at(self, address: usize) -> Option<Stack> {
        let offset = address.wrapping_sub(self.0);
        (offset < MOST_THREADS * SLOT_BYTES).then(|| self.stack(offset / SLOT_BYTES))
    }
}

// SAFETY: it is aligned, has a guard page at its limit, and belongs to one coroutine until it is given back.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.top).expect("no stack is at 0")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.limit).expect("no stack is at 0")
    }
}
