//! Runs the warps of a block by turns, in a random order, and opens its barriers.

use crate::lanes::LANES;
use crate::messages::line_of;
use crate::thread::{State, Surroundings, Thread};
use crate::warp::{self, Progress};
use anyhow::{Error, Result, anyhow};
use berth_abi::WARP;
use fastrand::Rng;

/// The most turns that a warp's threads have before another warp runs.
const LONGEST_TURN: u32 = 64;

pub struct Block {
    pub threads: Vec<Thread>,
    pub shared: Vec<Line>,
    /// The warps that have not exited.
    order: Vec<usize>,
    /// So many of the first threads have to reach each barrier of the whole block.
    members: usize,
}

/// A piece of shared memory, with its alignment.
#[derive(Clone)]
#[repr(C, align(1024))]
pub struct Line(pub [u8; 1024]);

impl Block {
    pub fn new(threads: Vec<Thread>, shared: Vec<Line>, members: usize) -> Block {
        Block { order: (0..threads.len().div_ceil(LANES)).collect(), threads, shared, members }
    }

    pub fn has_ended(&self) -> bool {
        self.order.is_empty()
    }

    /// Gives each warp a turn. It has `Polled` if some warp has, and no barrier has opened and no warp has ended.
    pub fn run(&mut self, around: &Surroundings, random: &mut Rng) -> Result<Progress> {
        random.shuffle(&mut self.order);
        let (mut has_moved, mut has_polled, count) = (false, false, self.order.len());
        for index in (0..count).rev() {
            let warp =
                self.threads.chunks_mut(LANES).nth(self.order[index]).expect("one of its warps");
            let progress = warp::run(warp, around, random.u32(1..=LONGEST_TURN), random.bool())?;
            has_moved |= progress != Progress::None;
            has_polled |= progress == Progress::Polled;
            if warp.iter().all(Thread::has_exited) {
                self.order.swap_remove(index);
            }
        }
        match self.open_barriers()? || self.order.len() < count {
            true => Ok(Progress::Made),
            false if has_polled => Ok(Progress::Polled),
            false if has_moved => Ok(Progress::Made),
            false => Err(self.deadlock()),
        }
    }

    /// As in PTX, a warp has arrived once all its threads have that have not exited. Tells whether one opened.
    fn open_barriers(&mut self) -> Result<bool> {
        let barrier_of = |thread: &Thread| match thread.state {
            State::AtBarrier { number, threads, .. } => Some((number, threads)),
            _ => None,
        };
        let warps = self.threads.chunks(LANES).enumerate().filter_map(|(index, warp)| {
            let mut barriers = warp.iter().filter(|thread| !thread.has_exited()).map(barrier_of);
            let first = barriers.next()??;
            barriers.all(|other| other == Some(first)).then_some((first, index))
        });
        let mut arrived: Vec<_> = warps.collect();
        arrived.sort_unstable();
        let mut has_opened = false;
        for together in arrived.chunk_by(|first, next| first.0 == next.0) {
            let ((_, threads), _) = together[0];
            let needed =
                if threads == 0 { self.order.len() } else { threads.div_ceil(WARP) as usize };
            let Some(together) = together.get(..needed) else { continue };
            if threads == 0 && self.threads[..self.members].iter().any(Thread::has_exited) {
                return Err(self.deadlock());
            }
            let warps = self.threads.chunks_mut(LANES).enumerate();
            let released =
                warps.filter(|(index, _)| together.iter().any(|(_, warp)| warp == index));
            for thread in released.flat_map(|(_, warp)| warp).filter(|thread| !thread.has_exited())
            {
                thread.state = State::Ready(0);
            }
            has_opened = true;
        }
        Ok(has_opened)
    }

    /// Names a barrier of part of the block if there is one, since the others then wait for its threads.
    fn deadlock(&self) -> Error {
        let wait_of = |thread: &Thread| match thread.state {
            State::Exchanging { site, .. } => Some((0, site, "a shuffle or a vote")),
            State::AwaitingTeam(site, _) | State::AtBarrier { site, threads: 1.., .. } => {
                Some((1, site, "a barrier"))
            }
            State::AtBarrier { site, .. } => Some((2, site, "a barrier")),
            _ => None,
        };
        let waits = || self.threads.iter().filter_map(wait_of);
        let (_, site, what) =
            waits().min_by_key(|&(rank, site, _)| (rank, site.order)).expect("some thread waits");
        let count = waits().filter(|(_, other, _)| other.order == site.order).count();
        let all = self.threads.len();
        anyhow!(
            "{}: only {count} of a block's {all} threads reach {what}, at which they wait for others",
            line_of(site)
        )
    }
}
