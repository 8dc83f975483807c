//! Runs the blocks of one launch in a random order. They run one at a time, unless one seems to wait for another.

use crate::block::{Block, Line};
use crate::memory::Memory;
use crate::stacks::{MOST_THREADS, Stacks};
use crate::thread::{Kernel, Registers, Surroundings, Thread};
use crate::warp::Progress;
use anyhow::{Context, Result, ensure};
use berth_abi::WARP;
use berth_backend::{Function, Grid};
use berth_sys::settings;
use fastrand::Rng;
use std::cell::RefCell;
use std::sync::Arc;

/// Another block starts after so many rounds of polling.
const PATIENCE: u32 = 64;
/// And the user is warned once none has been able to, and none has ended, so many times in a row.
const LONG_STALL: u32 = 1000;
const DYNAMIC_SHARED_BYTES: u32 = 227 << 10;
const UNDEFINED: Line = Line([0xa5; _]);

unsafe extern "C" {
    fn fesetenv(environment: usize) -> i32;
}

thread_local! {
    static STACKS: RefCell<Option<Stacks>> = const { RefCell::new(None) };
}

pub struct Launch {
    kernel: &'static Kernel,
    function: Function,
    grid: Grid,
    arguments: Vec<usize>,
    heap: Arc<Memory>,
}

impl Launch {
    pub fn new(
        function: &Function,
        grid: Grid,
        arguments: &[usize],
        heap: Arc<Memory>,
    ) -> Result<Launch> {
        // SAFETY: the simulator's image has made the function.
        let kernel = unsafe { &*(function.handle as *const Kernel) };
        let launch =
            Launch { kernel, function: *function, grid, arguments: arguments.to_vec(), heap };
        let [blocks, threads] = launch.sizes();
        ensure!(
            blocks > 0 && (1..=function.max_threads as usize).contains(&threads),
            "a GPU refuses {blocks} blocks of {threads} threads"
        );
        ensure!(
            grid.shared_bytes <= DYNAMIC_SHARED_BYTES,
            "a GPU refuses {} bytes of shared memory for a block",
            grid.shared_bytes
        );
        ensure!(arguments.len() >= kernel.parameter_count, "it is given too few arguments");
        Ok(launch)
    }

    /// The number of blocks, and of a block's threads.
    fn sizes(&self) -> [usize; 2] {
        self.grid.dimensions().map(|sizes| sizes.into_iter().map(|size| size as usize).product())
    }

    pub fn run(self) -> Result<()> {
        let (name, [blocks, threads]) = (self.function.names().0, self.sizes());
        // A GPU has no denormals flushed, no traps and no rounding mode because the host has.
        // SAFETY: this is glibc's name for the default environment.
        unsafe { fesetenv(usize::MAX) };
        let mut stacks = STACKS.take().map_or_else(Stacks::new, Ok)?;
        let around = Surroundings {
            kernel: self.kernel,
            arguments: &self.arguments,
            shared_bytes: self.kernel.shared_bytes + self.grid.shared_bytes as usize,
            stacks: stacks.region(),
            heap: &self.heap,
            accesses: RefCell::default(),
            traces: settings::get().report.as_ref().map(|_| RefCell::default()),
            sectors: 0.into(),
            blocks_may_differ: false.into(),
        };
        self.run_blocks(&around, &mut stacks).with_context(|| self.function.blamed())?;
        STACKS.set(Some(stacks));
        if self.function.names.is_some() {
            berth_report::count_simulated(name, blocks * threads, around.sectors.get());
        }
        Ok(())
    }

    fn run_blocks(&self, around: &Surroundings, stacks: &mut Stacks) -> Result<()> {
        let ([blocks, threads], mut random) =
            (self.sizes(), Rng::with_seed(settings::get().simulator_seed));
        let mut waiting = shuffled(blocks, &mut random).peekable();
        let (mut running, mut spare, mut polls) = (Vec::<Block>::new(), Vec::new(), 0);
        let mut stalls = 0_u32;
        while waiting.peek().is_some() || !running.is_empty() {
            if running.is_empty() || polls >= PATIENCE {
                around.blocks_may_differ.set(around.blocks_may_differ.get() || !running.is_empty());
                let has_room = (running.len() + 1) * threads <= MOST_THREADS;
                match waiting.next_if(|_| has_room) {
                    Some(number) => {
                        running.push(self.start(around, number, spare.pop(), stacks)?)
                    }
                    // It may be waiting for the host, or for another launch.
                    None => {
                        stalls += u32::from(waiting.peek().is_some());
                        if stalls == LONG_STALL && waiting.peek().is_some() {
                            let name = self.function.names().0;
                            eprintln!(
                                "berth: warning: kernel {name}: its threads may be waiting for blocks that cannot start, since the simulator holds {MOST_THREADS} threads at once"
                            );
                        }
                        std::thread::yield_now();
                    }
                }
                polls = 0;
            }
            random.shuffle(&mut running);
            let mut progress = Progress::None;
            for block in &mut running {
                progress = progress.max(block.run(around, &mut random)?);
            }
            polls = if progress == Progress::Polled { polls + running.len() as u32 } else { 0 };
            for block in running.extract_if(.., |block| block.has_ended()) {
                block.threads.iter().rev().for_each(|thread| stacks.give_back(thread.stack));
                spare.push(block.shared);
                stalls = 0;
            }
            // Clang may take an empty loop for one of 2^32 iterations, so such a launch has to be quick.
            if running.is_empty() && !around.blocks_may_differ.get() {
                around.sectors.set(around.sectors.get() * blocks);
                break;
            }
        }
        Ok(())
    }

    /// As on a GPU, `shared` still holds what an earlier block left there.
    fn start(
        &self,
        around: &Surroundings,
        number: usize,
        shared: Option<Vec<Line>>,
        stacks: &mut Stacks,
    ) -> Result<Block> {
        let ([blocks, threads], [_, count]) = (self.grid.dimensions(), self.sizes());
        let mut shared = shared
            .unwrap_or_else(|| vec![UNDEFINED; around.shared_bytes.div_ceil(size_of::<Line>())]);
        let (block, start) = (coordinates(number, blocks), shared.as_mut_ptr() as usize);
        let mut all = Vec::with_capacity(count);
        for index in 0..count {
            let (thread, lane) = (coordinates(index, threads), index as u32 % WARP);
            let registers = Registers { thread, threads, block, blocks, lane, shared: start };
            all.push(Thread::new(around, registers, stacks.take()?));
        }
        Ok(Block::new(all, shared, self.grid.barrier_threads as usize))
    }
}

#[inline]
fn coordinates(index: usize, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (x as usize, y as usize);
    if index < x {
        [index as u32, 0, 0]
    } else {
        [index % x, index / x % y, index / x / y].map(|part| part as u32)
    }
}

/// Each number below `count` once, with no list of them.
fn shuffled(count: usize, random: &mut Rng) -> impl Iterator<Item = usize> + use<> {
    let mask = count.next_power_of_two() - 1;
    let (first, stride) = (random.usize(..), random.usize(..) | 1);
    let all = (0..=mask).map(move |index| index.wrapping_mul(stride).wrapping_add(first) & mask);
    all.filter(move |&number| number < count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_block_runs_once_in_an_order_that_the_seed_decides() {
        let order = |count, seed| shuffled(count, &mut Rng::with_seed(seed)).collect::<Vec<_>>();
        for count in 1..70 {
            let mut sorted = order(count, count as u64);
            sorted.sort_unstable();
            assert!(sorted.into_iter().eq(0..count));
        }
        assert_ne!(order(50, 1), order(50, 2));
    }
}
