//! Runs the threads of a warp in step. Where they have diverged, those that are furthest back run first, so they
//! meet again as early as a GPU's do. Those that poll most run last, so that all make progress.

use crate::accesses::Accesses;
use crate::memory::Memory;
use crate::thread::{Exchange, State, Thread, bad_access, line_of};
use anyhow::{Result, ensure};
use berth_abi::WARP;
use berth_abi::simulator::{Site, Traits};
use std::cmp::Reverse;

const LANES: usize = WARP as usize;
/// What a shuffle gets from a lane that takes no part.
const UNDEFINED: u32 = 0xa5a5_a5a5;

/// The memory that a launch's threads share.
pub struct Surroundings<'a> {
    pub accesses: Accesses,
    pub heap: &'a Memory,
    pub counts_sectors: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// Each thread has exited, or waits for another warp.
    None,
    Polled,
    Made,
}

/// Runs at most so many instructions.
pub fn run(warp: &mut [Thread], around: &mut Surroundings, steps: u32) -> Result<Progress> {
    let mut progress = Progress::None;
    for thread in warp.iter_mut().filter(|thread| matches!(thread.state, State::AwaitingTeam(_))) {
        thread.resume(0);
        if !matches!(thread.state, State::AwaitingTeam(_)) {
            progress = Progress::Made;
        }
    }
    for _ in 0..steps {
        match step(warp, around)? {
            Progress::Made => progress = Progress::Made,
            Progress::Polled => return Ok(Progress::Polled),
            Progress::None => break,
        }
    }
    Ok(progress)
}

fn step(warp: &mut [Thread], around: &mut Surroundings) -> Result<Progress> {
    let (mut has_run, mut exchanges, mut first) = (false, false, None);
    let (mut together, mut together_at) = (0_u32, None);
    for (lane, thread) in warp.iter_mut().enumerate() {
        while let Some(result) = result_for(thread, around)? {
            thread.resume(result);
            has_run = true;
        }
        match thread.state {
            State::InStep { site, depth, .. } => {
                let place = Some((thread.polls, Reverse(depth), site.order));
                if first.is_none() || place < first {
                    (first, together, together_at) = (place, 0, Some(site));
                }
                together |= u32::from(place == first) << lane;
            }
            State::Exchanging { .. } => exchanges = true,
            _ => {}
        }
    }
    if exchanges && exchange(warp)? {
        return Ok(Progress::Made);
    }
    let Some(site) = together_at else {
        return Ok(if has_run { Progress::Made } else { Progress::None });
    };
    access(warp, together, site, around)?;
    Ok(if site.traits.contains(Traits::POLLS) { Progress::Polled } else { Progress::Made })
}

/// Of what the thread waits for, if no other thread has a part in that.
#[inline]
fn result_for(thread: &mut Thread, around: &mut Surroundings) -> Result<Option<usize>> {
    Ok(Some(match thread.state {
        State::Ready(result) => result,
        State::Allocating(bytes) => around.heap.allocate(bytes),
        State::Freeing(site, start) => {
            let line = || line_of(site);
            ensure!(
                start == 0 || around.heap.free(start),
                "{}: a thread frees {start:#x}, which is not from a kernel's malloc, or is already freed",
                line()
            );
            around.accesses.forget(start);
            0
        }
        State::Failed(_) => match std::mem::replace(&mut thread.state, State::Exited) {
            State::Failed(error) => return Err(error),
            _ => unreachable!("just matched"),
        },
        _ => return Ok(None),
    }))
}

fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The threads make their accesses at once, before any other thread can change what was checked.
fn access(warp: &mut [Thread], lanes: u32, site: &Site, around: &mut Surroundings) -> Result<()> {
    let (mut global, mut count) = ([const { 0..0 }; LANES], 0);
    for lane in lanes_in(lanes) {
        let thread = &mut warp[lane];
        if let State::InStep { access, .. } = &thread.state
            && !access.is_empty()
        {
            let checked = around.accesses.check(site.traits, access.clone());
            global[count] = access.clone();
            count += usize::from(checked.map_err(|place| bad_access(site, access.len(), &place))?);
        }
        thread.polls += u32::from(site.traits.contains(Traits::POLLS));
        thread.resume(0);
    }
    if around.counts_sectors && count > 0 {
        around.accesses.count(site, &global[..count]);
    }
    Ok(())
}

/// Completes each shuffle and vote whose threads have all arrived or exited, and tells whether there was one.
fn exchange(warp: &mut [Thread]) -> Result<bool> {
    let (mut waiting, mut has_completed) = (u32::MAX >> (LANES - warp.len()), false);
    while let Some(lane) = lanes_in(waiting).next() {
        waiting &= !(1 << lane);
        let State::Exchanging { site, how, lanes, .. } = warp[lane].state else { continue };
        ensure!(
            lanes >> lane & 1 != 0,
            "{}: a thread is not among those of its own shuffle or vote",
            line_of(site)
        );
        let (mut values, mut present, mut is_whole) = ([UNDEFINED; LANES], 0_u32, true);
        for member in lanes_in(lanes).take_while(|&member| member < warp.len()) {
            match warp[member].state {
                State::Exchanging { how: its, lanes: same, value, .. }
                    if (its, same) == (how, lanes) =>
                {
                    values[member] = value;
                    present |= 1 << member;
                }
                State::Exited => {}
                _ => is_whole = false,
            }
        }
        waiting &= !present;
        let votes = lanes_in(present)
            .filter(|&member| values[member] != 0)
            .fold(0, |all, member| all | 1 << member);
        for member in lanes_in(present).filter(|_| is_whole) {
            if let State::Exchanging { source, bounds, .. } = warp[member].state {
                let shuffled =
                    source_of(how, member as u32, source, bounds).map(|from| values[from as usize]);
                warp[member].state = State::Ready(shuffled.unwrap_or(votes) as usize);
                has_completed = true;
            }
        }
    }
    Ok(has_completed)
}

/// The lane that a shuffle reads, as PTX's `shfl.sync` defines it. A vote has none.
fn source_of(how: Exchange, lane: u32, source: u32, bounds: u32) -> Option<u32> {
    let (source, clamp, segment) = (source % WARP, bounds % WARP, (bounds >> 8) % WARP);
    let (first, last) = (lane & segment, lane & segment | clamp & !segment);
    let found = match how {
        Exchange::FromBelow => lane.checked_sub(source).filter(|&from| from >= last),
        Exchange::FromAbove => Some(lane + source).filter(|&from| from <= last),
        Exchange::Butterfly => Some(lane ^ source).filter(|&from| from <= last),
        Exchange::FromLane => Some(first | source & !segment).filter(|&from| from <= last),
        Exchange::Ballot => return None,
    };
    Some(found.unwrap_or(lane))
}
