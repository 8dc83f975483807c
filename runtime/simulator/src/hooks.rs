//! What a kernel's thread calls, through the simulator's library. These run on that thread's stack.

use crate::memory;
use crate::messages::{bad_access, line_of, text};
use crate::stacks::DEEPEST_BYTES;
use crate::thread::{Context, Exchange, Registers, State};
use anyhow::anyhow;
use berth_abi::simulator::{Site, Traits};
use std::ffi::c_char;
use std::ops::Range;

type At = &'static Site;

#[repr(u32)]
enum Space {
    Global,
    Shared,
    Local,
}

/// `library/simulator.h` has the layout.
#[repr(C)]
pub struct Hooks(
    extern "C" fn() -> *const Registers,
    extern "C" fn() -> *const Registers,
    extern "C" fn(At, usize, usize, usize, usize) -> usize,
    extern "C" fn(At, usize),
    extern "C" fn(At, usize),
    extern "C" fn(usize, usize),
    extern "C" fn(usize) -> bool,
    extern "C" fn(),
    extern "C" fn(At, Exchange, u32, u32, u32, u32) -> u32,
    extern "C" fn(At, u32, u32),
    extern "C" fn(usize) -> Space,
    extern "C" fn(usize) -> usize,
    extern "C" fn(At, usize),
    unsafe extern "C" fn(At, *const c_char),
);

pub static HOOKS: Hooks = Hooks(
    registers,
    own_registers,
    access,
    converge,
    enter,
    local,
    is_device_code,
    poll,
    exchange,
    barrier,
    space_of,
    allocate,
    free,
    stop,
);

#[inline]
fn thread<'a>() -> &'a Context<'a> {
    // SAFETY: only kernels call the hooks.
    unsafe { Context::running() }
}

extern "C" fn registers() -> *const Registers {
    &thread().registers
}

extern "C" fn own_registers() -> *const Registers {
    thread().around.blocks_may_differ.set(true);
    registers()
}

/// Returns the address to use.
extern "C" fn access(
    site: At,
    frame: usize,
    address: usize,
    bytes: usize,
    variable: usize,
) -> usize {
    let thread = thread();
    let (around, traits) = (thread.around, site.traits);
    let offset = address.wrapping_sub(variable);
    if bytes == 0 {
        return address;
    } else if site.variable_bytes > 0 && offset.saturating_add(bytes) > site.variable_bytes {
        let (offset, size) = (offset as isize, site.variable_bytes);
        return fail(site, bytes, move || {
            format!(
                "at byte {offset} of a variable of {size} bytes; look for an index out of range"
            )
        });
    } else if address & (site.width - 1) != 0 {
        return fail(site, bytes, move || {
            format!("at {address:#x}, which is not a multiple of {}", site.width)
        });
    }
    // On a GPU a local address means the same place in whichever thread uses it.
    if let Some(stack) = around.stacks.stack_at(address) {
        let own = thread.stack.top.wrapping_sub(stack.top.wrapping_sub(address));
        let holds =
            |variable: &Range<usize>| variable.contains(&own) && bytes <= variable.end - own;
        return match site.variable_bytes > 0 || thread.locals.borrow().iter().rev().any(holds) {
            true => own,
            false => fail(site, bytes, || {
                "beside a local variable, or in another thread's; look for an index out of range"
                    .into()
            }),
        };
    }
    let in_shared = address.wrapping_sub(thread.registers.shared);
    if in_shared < around.shared_bytes {
        if site.variable_bytes == 0 && !around.is_in_shared_variable(in_shared, bytes) {
            return fail(site, bytes, || {
                "beside a variable that its team shares; look for an index out of range".into()
            });
        } else if traits.contains(Traits::AWAITS_TEAM) {
            thread.wait(State::AwaitingTeam(site, thread.polls.get()));
        } else {
            thread.give_way(traits);
        }
        return address;
    }
    let checked =
        around.accesses.borrow_mut().check(traits, address..address.saturating_add(bytes));
    if traits.intersects(Traits::WRITES | Traits::POLLS) {
        around.blocks_may_differ.set(true);
    }
    let is_full = match checked {
        Ok(is_global) => is_global && thread.trace(site, frame, address, bytes),
        Err(place) => return fail(site, bytes, || place),
    };
    thread.give_way(traits);
    if is_full {
        thread.wait(State::Ready(0));
    }
    address
}

#[cold]
#[inline(never)]
fn fail(site: At, bytes: usize, place: impl FnOnce() -> String) -> usize {
    let error = bad_access(site, bytes, &place());
    thread().wait(State::Failed(error))
}

extern "C" fn converge(site: At, frame: usize) {
    let thread = thread();
    if thread.trace(site, frame, 0, 0) {
        thread.wait(State::Ready(0));
    }
}

/// At the start of a function, whose return address is at `frame`.
extern "C" fn enter(site: At, frame: usize) {
    let thread = thread();
    if thread.stack.top - (&raw const thread as usize) > DEEPEST_BYTES {
        let line = line_of(site);
        thread.wait(State::Failed(anyhow!(
            "{line}: a thread runs out of stack; look for a recursion that does not end"
        )));
    }
    thread.locals.borrow_mut().retain(|variable| variable.start > frame);
}

extern "C" fn local(start: usize, bytes: usize) {
    let mut locals = thread().locals.borrow_mut();
    locals.retain(|other| other.start != start);
    locals.push(start..start + bytes);
}

extern "C" fn is_device_code(function: usize) -> bool {
    memory::is_code(function)
}

extern "C" fn poll() {
    own_registers();
    thread().poll();
}

extern "C" fn exchange(
    site: At,
    how: Exchange,
    lanes: u32,
    value: u32,
    source: u32,
    bounds: u32,
) -> u32 {
    thread().wait(State::Exchanging { site, how, lanes, value, source, bounds }) as u32
}

extern "C" fn barrier(site: At, number: u32, threads: u32) {
    thread().wait(State::AtBarrier { site, number, threads });
}

extern "C" fn space_of(address: usize) -> Space {
    let thread = thread();
    match thread.around.stacks.stack_at(address) {
        Some(_) => Space::Local,
        None if address.wrapping_sub(thread.registers.shared) < thread.around.shared_bytes => {
            Space::Shared
        }
        None => Space::Global,
    }
}

extern "C" fn allocate(bytes: usize) -> usize {
    own_registers();
    thread().around.heap.allocate(bytes)
}

extern "C" fn free(site: At, start: usize) {
    let thread = thread();
    own_registers();
    thread.around.accesses.borrow_mut().forget(start);
    if start != 0 && !thread.around.heap.free(start) {
        let line = line_of(site);
        thread.wait(State::Failed(anyhow!("{line}: a thread frees {start:#x}, which is not from a kernel's malloc, or is already freed")));
    }
}

unsafe extern "C" fn stop(site: At, reason: *const c_char) {
    // SAFETY: the library passes a text.
    thread().wait(State::Failed(anyhow!("{}: {}", line_of(site), unsafe { text(reason) })));
}
