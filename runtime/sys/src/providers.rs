//! Checks that a function is from the library that the host pass took it for.

use crate::address::HostAddress;
use crate::files::Owner;
use crate::{foreign, mpi, os};
use berth_abi::checks::Provider;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const SLOT_BITS: u32 = 8;

/// Each holds twice an address, and one more if the function there is the provider's.
static ANSWERS: [AtomicUsize; 1 << SLOT_BITS] = [const { AtomicUsize::new(0) }; 1 << SLOT_BITS];

/// To be called when the loaded files have changed.
pub fn forget_answers() {
    ANSWERS.iter().for_each(|slot| slot.store(0, Relaxed));
}

#[inline]
pub fn provides(provider: Provider, function: HostAddress) -> bool {
    let hash = function.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOT_BITS);
    let mut answer = ANSWERS[hash].load(Relaxed);
    if answer / 2 != function.0 {
        answer = 2 * function.0 + usize::from(os::keeping_errno(|| look_up(provider, function)));
        ANSWERS[hash].store(answer, Relaxed);
    }
    answer % 2 == 1
}

fn look_up(provider: Provider, function: HostAddress) -> bool {
    let (abilities, function) = (foreign::abilities(), os::definition_of(function));
    let (owner, is_own) = (abilities.files.owner_of(function), os::own_code().holds(function));
    match provider {
        Provider::C => (owner == Owner::C || is_own) && !abilities.hooks_into_c,
        Provider::Heap => (owner == Owner::C || is_own) && foreign::hooks().has_plain_heap,
        Provider::Cxx => owner == Owner::Cxx,
        Provider::Operators => {
            owner == Owner::Cxx
                && foreign::are_operators_standard()
                && foreign::hooks().has_plain_heap
        }
        Provider::OpenMp => owner == Owner::OpenMp || is_own,
        Provider::Mpi => owner == Owner::Mpi && mpi::library().is_some(),
        Provider::Cuda => owner == Owner::CudaRuntime || abilities.is_wrapped(function),
    }
}

/// The function is one of the runtime's hooks on the heap.
#[inline]
pub fn is_heap_hook(function: HostAddress) -> bool {
    foreign::hooks().fronts_heap && provides(Provider::Heap, function)
}
