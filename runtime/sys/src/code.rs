//! Finds whether the code at an address is checked, by the bytes before its function.

use crate::address::HostAddress;
use crate::os;
use berth_abi::checks::{MAGIC, PREFIX_BYTES};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

const SLOT_BITS: u32 = 10;
/// What is left of a word beside an address.
const OFFSET_BITS: u32 = 17;
/// What may come before a stub's jump through a word: `endbr64`, mold's move of an index, and `bnd`. Each with
/// the size of the instruction.
const STUB_STARTS: [(&[u8], usize); 3] = [(b"\xf3\x0f\x1e\xfa", 4), (b"\x41\xbb", 6), (b"\xf2", 1)];
const JUMP: &[u8] = b"\xff\x25";

/// Each holds a return address, and how far into its function that is.
static FUNCTIONS: [AtomicU64; 1 << SLOT_BITS] = [const { AtomicU64::new(0) }; 1 << SLOT_BITS];

#[inline]
fn word_at(address: HostAddress) -> &'static AtomicUsize {
    // SAFETY: it is a loaded file's word for the table, which all code reads atomically.
    unsafe { AtomicUsize::from_ptr(address.as_ptr()) }
}

pub(crate) fn publish(word: HostAddress, table: HostAddress) {
    word_at(word).store(table.0, Release);
}

fn read<T: Copy>(address: usize) -> T {
    // SAFETY: each caller has found the address to be in the program's code.
    unsafe { (address as *const T).read_unaligned() }
}

/// The word for the table that a function looks at, if it has checks. A weak function may be null.
#[inline]
pub fn word_of(function: HostAddress) -> Option<HostAddress> {
    let prefix = HostAddress(function.0.checked_sub(PREFIX_BYTES)?);
    (function.0 % os::PAGE >= PREFIX_BYTES || os::keeping_errno(|| os::is_readable(prefix)))
        .then_some(())?;
    let [distance, magic]: [u64; 2] = read(prefix.0);
    (magic == MAGIC).then_some(HostAddress(function.0.wrapping_add(distance as usize)))
}

/// Its checks are on. They are not in a file that has lost its notes, or that was just loaded.
#[inline]
pub fn is_checked(function: HostAddress) -> bool {
    word_of(function).is_some_and(|word| word_at(word).load(Relaxed) != 0)
}

/// The word that holds where a call of this address goes, if it is one of the linker's stubs.
#[inline]
pub fn slot_of_stub(function: HostAddress) -> Option<HostAddress> {
    let is_at = |start: usize, code: &[u8]| {
        code.iter().zip(start..).all(|(&byte, at)| byte == read::<u8>(at))
    };
    let skip = |at, (code, bytes)| if is_at(at, code) { at + bytes } else { at };
    let jump = STUB_STARTS.into_iter().fold(Some(function.0).filter(|&start| start != 0)?, skip);
    let distance = is_at(jump, JUMP).then_some(jump + JUMP.len())?;
    Some(HostAddress((distance + 4).wrapping_add_signed(read::<i32>(distance) as isize)))
}

/// The function that a call returns to. It is null if that has no table for unwinding.
#[inline]
pub fn holding(return_address: HostAddress) -> HostAddress {
    let address = return_address.0 as u64;
    let slot =
        &FUNCTIONS[(address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize];
    let known = slot.load(Relaxed);
    if known >> OFFSET_BITS == address {
        return HostAddress((address - known % (1 << OFFSET_BITS)) as usize);
    }
    let function = os::function_holding(return_address);
    let offset = address - function.0 as u64;
    if offset >> OFFSET_BITS == 0 {
        slot.store(address << OFFSET_BITS | offset, Relaxed);
    }
    function
}

/// To be called when the loaded files have changed.
pub fn forget_functions() {
    FUNCTIONS.iter().for_each(|slot| slot.store(0, Relaxed));
}
