//! What a kernel's thread calls, through the simulator's library. These run on that thread's stack.

use crate::image::text;
use crate::thread::{Context, Exchange, Registers, State, bad_access, line_of};
use anyhow::anyhow;
use berth_abi::simulator::{Site, Traits};
use std::ffi::c_char;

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
    extern "C" fn(At, usize, usize, usize, usize) -> usize,
    extern "C" fn(At, usize),
    extern "C" fn(At, Exchange, u32, u32, u32, u32) -> u32,
    extern "C" fn(At, u32, u32),
    extern "C" fn(usize) -> Space,
    extern "C" fn(usize) -> usize,
    extern "C" fn(At, usize),
    unsafe extern "C" fn(At, *const c_char),
);

pub static HOOKS: Hooks =
    Hooks(registers, access, converge, exchange, barrier, space_of, allocate, free, stop);

#[inline]
fn thread<'a>() -> &'a Context<'a> {
    // SAFETY: only kernels call the hooks.
    unsafe { Context::running() }
}

extern "C" fn registers() -> *const Registers {
    &thread().registers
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
    let fail = |place: &str| thread.wait(State::Failed(bad_access(site, bytes, place)));
    let (offset, in_shared) =
        (address.wrapping_sub(variable), address.wrapping_sub(thread.registers.shared));
    if bytes == 0 {
        return address;
    } else if site.variable_bytes > 0 && offset.saturating_add(bytes) > site.variable_bytes {
        let (offset, size) = (offset as isize, site.variable_bytes);
        return fail(&format!(
            "at byte {offset} of a variable of {size} bytes; look for an index out of range"
        ));
    } else if address & (site.width - 1) != 0 {
        return fail(&format!("at {address:#x}, which is not a multiple of {}", site.width));
    }
    // On a GPU a local address means the same place in whichever thread uses it.
    if let Some(stack) = thread.stacks.stack_at(address) {
        let own = thread.stack.top.wrapping_sub(stack.top.wrapping_sub(address));
        let here = &raw const own as usize;
        return match here < own && own.saturating_add(bytes) <= thread.stack.top {
            true => own,
            false => fail("in a local variable that has ended, or is another thread's"),
        };
    }
    let depth = (thread.stack.top - frame) as u32;
    if in_shared >= thread.shared_bytes {
        thread.wait(State::InStep { site, depth, access: address..address.saturating_add(bytes) });
    } else if bytes > thread.shared_bytes - in_shared {
        return fail("past the end of shared memory");
    } else if site.traits.contains(Traits::AWAITS_TEAM) {
        thread.wait(State::AwaitingTeam(site));
    } else if site.traits.contains(Traits::POLLS) {
        thread.wait(State::InStep { site, depth, access: 0..0 });
    }
    address
}

extern "C" fn converge(site: At, frame: usize) {
    let thread = thread();
    thread.wait(State::InStep { site, depth: (thread.stack.top - frame) as u32, access: 0..0 });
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
    match thread.stacks.stack_at(address) {
        Some(_) => Space::Local,
        None if address.wrapping_sub(thread.registers.shared) < thread.shared_bytes => {
            Space::Shared
        }
        None => Space::Global,
    }
}

extern "C" fn allocate(bytes: usize) -> usize {
    thread().wait(State::Allocating(bytes))
}

extern "C" fn free(site: At, start: usize) {
    thread().wait(State::Freeing(site, start));
}

unsafe extern "C" fn stop(site: At, reason: *const c_char) {
    // SAFETY: the library passes a text.
    thread().wait(State::Failed(anyhow!("{}: {}", line_of(site), unsafe { text(reason) })));
}
