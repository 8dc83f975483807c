//! How many blocks and threads a GPU kernel is launched with.

use anyhow::{Result, ensure};
use berth_abi::{Execution, Levels, Shape, Sharing, WARP};
use berth_backend::{Function, Grid};

const LOOP_THREADS: u32 = 256;
/// For a team with code of its own, during which most of its threads wait.
const TEAM_THREADS: u32 = 128;
/// How often the blocks of a very long loop fill the GPU.
const WAVES: u64 = 64;
/// And those of an uneven reduction, so that a multiprocessor that is done early gets more.
const UNEVEN_WAVES: u64 = 16;
const MOST_BLOCKS: u64 = i32::MAX as u64;
/// What the teams of one launch may have of scratch memory, unless the program sets their number.
const TEAM_SCRATCH_BYTES: u64 = 1 << 30;

/// What the program asks for, by clauses or by environment variables.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub teams: Option<u32>,
    pub thread_limit: Option<u32>,
    /// A bound that, unlike `thread_limit`, does not ask for that many.
    pub most_threads: Option<u32>,
    /// Of the loop that is distributed among the teams; 0 if there is none.
    pub trip_count: u64,
    /// Some iterations take far longer than others.
    pub is_uneven: bool,
    /// The trip count includes a lifted loop's inner loops.
    pub is_spread: bool,
    /// The clauses' own numbers. A kernel with a shape takes only its shared memory from them.
    pub written: Grid,
}

impl Request {
    /// What still holds for a variant of a nest.
    pub fn for_nest(self, Sharing { levels, is_free }: Sharing) -> Request {
        match is_free || levels != Levels::Both {
            true => Request { teams: None, thread_limit: None, ..self },
            false => self,
        }
    }
}

/// For a kernel with no shape: an `ompx_bare` one, or any on the CPU device, which has no grid.
pub fn as_written(function: &Function, request: Request) -> Result<Grid> {
    let [_, block] = request.written.dimensions();
    let (threads, most) = (block.map(u128::from).iter().product::<u128>(), function.max_threads);
    ensure!(
        most == 0 || threads <= most.into(),
        "a team of this ompx_bare kernel can have {most} threads, not {threads}; lower its thread_limit"
    );
    Ok(request.written)
}

pub fn choose(shape: Shape, function: &Function, request: Request) -> Grid {
    let main_warp = if shape.execution == Execution::Workers { WARP } else { 0 };
    let team_threads = match shape.execution {
        Execution::Serial => 1,
        _ => request.thread_limit.unwrap_or_else(|| default_threads(shape, function, request)),
    };
    let team_threads = team_threads
        .min(request.most_threads.unwrap_or(u32::MAX))
        .min(function.max_threads.saturating_sub(main_warp))
        .max(1);
    let threads = team_threads + main_warp;

    let each = (function.resident_threads / threads.next_multiple_of(WARP))
        .clamp(1, function.resident_blocks);
    let resident = u64::from(each * function.multiprocessors);
    let needed = match request.trip_count {
        0 => resident,
        trips if shape.loop_on_threads => trips.div_ceil(threads.into()),
        trips => trips,
    };
    // Every team of a reduction or with scratch memory has a cost, so they loop and are fewer.
    let most = match (shape.reduction_bytes, shape.team_bytes) {
        // A counter of 64 bits does not wrap, and such a count may be an empty loop's.
        (0, 0) if request.trip_count > 1 << 32 => resident * WAVES,
        (0, 0) => MOST_BLOCKS,
        (_, 0)
            if shape.loop_on_threads
                && would_wrap(request.trip_count, resident * u64::from(threads)) =>
        {
            MOST_BLOCKS
        }
        (reduction, team) => {
            let waves = if request.is_uneven { UNEVEN_WAVES } else { 1 };
            (resident * waves).min(TEAM_SCRATCH_BYTES / (reduction + team)).max(1)
        }
    };
    let blocks = request.teams.unwrap_or(needed.min(most) as u32);
    // Of the main thread's warp, only that thread stays.
    let barrier_threads = team_threads + main_warp.min(1);
    Grid {
        blocks,
        threads,
        barrier_threads,
        shared_bytes: request.written.shared_bytes,
        ..Grid::default()
    }
}

/// Clang's loop would step past the end of a 32-bit index, unless each team has one chunk.
pub fn would_wrap(trip_count: u64, step: u64) -> bool {
    [1 << 31, 1 << 32]
        .iter()
        .any(|&end: &u64| (end.saturating_sub(step)..=end).contains(&trip_count))
}

/// A short loop gets small blocks, so that it still reaches every multiprocessor, or every team that
/// the program asks for. So does a kernel
/// with so many registers that large blocks would leave some of them unused.
fn default_threads(shape: Shape, function: &Function, request: Request) -> u32 {
    if !shape.loop_on_threads {
        return TEAM_THREADS.max(shape.threads_wanted);
    }
    if request.trip_count == 0 {
        return LOOP_THREADS;
    }
    let spread = match request.teams {
        Some(teams) => request.trip_count.div_ceil(teams.into()).min(1 << 32).next_power_of_two(),
        None => request.trip_count / u64::from(2 * function.multiprocessors),
    };
    let is_tight = function.resident_threads < 4 * LOOP_THREADS
        && !function.resident_threads.is_multiple_of(LOOP_THREADS);
    let most = if is_tight { LOOP_THREADS / 2 } else { LOOP_THREADS };
    1 << spread.clamp(WARP.into(), most.into()).ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOOP: Shape = Shape {
        execution: Execution::Spmd,
        loop_on_threads: true,
        threads_wanted: 0,
        reduction_bytes: 0,
        team_bytes: 0,
    };

    fn grid(shape: Shape, request: Request) -> (u32, u32) {
        let mut function = Function::default();
        (function.max_threads, function.multiprocessors) = (512, 100);
        (function.resident_threads, function.resident_blocks) = (2048, 32);
        let Grid { blocks, threads, .. } = choose(shape, &function, request);
        (blocks, threads)
    }

    fn trips(trip_count: u64) -> Request {
        Request { trip_count, ..Request::default() }
    }

    #[test]
    fn a_loop_gets_a_thread_for_each_iteration() {
        assert_eq!(grid(LOOP, trips(1 << 20)), (4096, 256));
        assert_eq!(grid(LOOP, trips(1000)), (32, 32));
        assert_eq!(grid(LOOP, trips(u64::MAX)).0, 800 * 64);
    }

    #[test]
    fn every_team_that_the_program_asks_for_has_work() {
        assert_eq!(grid(LOOP, Request { teams: Some(128), ..trips(16384) }), (128, 128));
        assert_eq!(grid(LOOP, Request { teams: Some(2), ..trips(16384) }), (2, 256));
    }

    #[test]
    fn a_reduction_fills_the_gpu_once_unless_it_is_uneven() {
        assert_eq!(grid(Shape { reduction_bytes: 8, ..LOOP }, trips(1 << 30)), (800, 256));
        assert_eq!(grid(Shape { reduction_bytes: 8, ..LOOP }, trips(i32::MAX as u64)).0, 1 << 23);
        let uneven = Request { is_uneven: true, ..trips(1 << 30) };
        assert_eq!(grid(Shape { reduction_bytes: 8, ..LOOP }, uneven).0, 800 * 16);
    }

    #[test]
    fn requests_hold_within_what_the_kernel_can_have() {
        let request = Request { teams: Some(3), thread_limit: Some(1000), ..trips(1 << 20) };
        assert_eq!(grid(LOOP, Request { most_threads: Some(9), ..request }), (3, 9));
        assert_eq!(grid(LOOP, request), (3, 512));
        assert_eq!(grid(Shape { execution: Execution::Serial, ..LOOP }, request), (3, 1));
        let workers = Shape { execution: Execution::Workers, ..LOOP };
        assert_eq!(grid(workers, Request { thread_limit: Some(5), ..request }), (3, 37));
    }
}
