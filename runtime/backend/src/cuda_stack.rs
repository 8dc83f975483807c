//! Gives a kernel with recursion a stack that it can live with.
//!
//! The driver gives any other kernel the stack that the link has found it to need. One with recursion gets the context's
//! limit, 1 KiB at first, however large its frames are. Each KiB takes that much of the GPU's memory for every thread that
//! it can hold, so the limit rises only when such a kernel is loaded.

use crate::cuda_context::{Context, beside_captures};
use berth_libcuda::sys::{self, CUlimit::CU_LIMIT_STACK_SIZE};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, SymbolIndex};
use std::collections::HashMap;

/// For the calls that repeat.
const RECURSION_BYTES: usize = 8 << 10;
/// So many of the image's largest frames are taken to lie on one path of calls.
const LARGEST_FRAMES: usize = 4;

/// A record of `.nv.info` in this format has a size and so many bytes. Any other has two bytes in place of the size.
const SIZED: u8 = 4;
/// These records have a symbol's index and a number of bytes. Only a kernel has the second.
const FRAME: u8 = 0x11;
const STACK: u8 = 0x12;
const UNBOUNDED: u32 = u32::MAX;

/// The stack for each kernel with recursion, by its name.
pub fn wanted(cubin: &ElfFile64) -> HashMap<String, usize> {
    let info = cubin.section_by_name(".nv.info").and_then(|section| section.data().ok());
    let name = |index| {
        Some(cubin.symbol_by_index(SymbolIndex(index as usize)).ok()?.name().ok()?.to_owned())
    };
    let stacks = by_symbol(info.unwrap_or_default()).into_iter();
    stacks.filter_map(|(index, bytes)| Some((name(index)?, bytes))).collect()
}

fn by_symbol(mut info: &[u8]) -> Vec<(u32, usize)> {
    let (mut frames, mut kernels) = (HashMap::new(), Vec::new());
    while let Some((&[format, attribute, low, high], rest)) = info.split_first_chunk() {
        let size = if format == SIZED { u16::from_le_bytes([low, high]).into() } else { 0 };
        let (record, rest) = rest.split_at_checked(size).unwrap_or_default();
        if let [symbol, bytes] = *record.as_chunks().0 {
            let [symbol, bytes] = [symbol, bytes].map(u32::from_le_bytes);
            frames.extend((attribute == FRAME).then_some((symbol, bytes as usize)));
            kernels.extend((attribute == STACK).then_some((symbol, bytes)));
        }
        info = rest;
    }
    let own = |(symbol, stack)| (symbol, frames.remove(&symbol).unwrap_or(0), stack);
    let kernels: Vec<_> = kernels.into_iter().map(own).collect();
    let mut frames: Vec<_> = frames.into_values().collect();
    frames.sort_unstable();
    let of_callees = frames.iter().rev().take(LARGEST_FRAMES).sum::<usize>() + RECURSION_BYTES;
    let unbounded = kernels.into_iter().filter(|&(.., stack)| stack == UNBOUNDED);
    unbounded.map(|(symbol, own, _)| (symbol, own + of_callees)).collect()
}

/// Where the GPU has no room for that, the kernel may still do with less.
pub fn raise_to(context: Context, bytes: usize) {
    let mut now = 0;
    // SAFETY: the driver writes `now`.
    context.status(|| unsafe { sys::cuCtxGetLimit(&mut now, CU_LIMIT_STACK_SIZE) });
    if now < bytes {
        // SAFETY: it takes no pointer.
        let set = || unsafe { sys::cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes) };
        beside_captures(|| context.status(set));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kernel_with_recursion_gets_a_stack() {
        let record = |(attribute, symbol, bytes): (u8, u32, u32)| {
            [[SIZED, attribute, 8, 0], symbol.to_le_bytes(), bytes.to_le_bytes(), [3, FRAME, 8, 0]]
        };
        let records = [
            (FRAME, 1, 5000),
            (FRAME, 2, 100),
            (FRAME, 3, 9999),
            (STACK, 2, UNBOUNDED),
            (STACK, 3, 9999),
        ];
        let info = records.map(record);
        assert_eq!(by_symbol(info.as_flattened().as_flattened()), [(2, 5100 + RECURSION_BYTES)]);
    }
}
