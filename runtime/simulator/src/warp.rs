//! Runs the threads of a warp by turns, and completes their shuffles and votes.

use crate::lanes::{LANES, lanes_in};
use crate::messages::line_of;
use crate::sectors;
use crate::thread::{Exchange, State, Surroundings, Thread};
use anyhow::{Result, ensure};
use berth_abi::WARP;

/// What a shuffle gets from a lane that takes no part.
const UNDEFINED: u32 = 0xa5a5_a5a5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// Each thread has exited, or waits for another warp.
    None,
    Polled,
    Made,
}

/// Gives each thread at most so many turns, from the first lane on or else from the last.
pub fn run(
    warp: &mut [Thread],
    around: &Surroundings,
    turns: u32,
    is_upwards: bool,
) -> Result<Progress> {
    let mut progress = Progress::None;
    for _ in 0..turns {
        let (mut has_moved, mut has_polled, mut exchanges, mut running) =
            (false, false, false, 0_u32);
        for index in 0..warp.len() {
            let lane = if is_upwards { index } else { warp.len() - 1 - index };
            let thread = &mut warp[lane];
            has_moved |= take_turn(thread, around)?;
            has_polled |= matches!(thread.state, State::Polling);
            exchanges |= matches!(thread.state, State::Exchanging { .. });
            running |= u32::from(matches!(thread.state, State::Ready(_))) << lane;
        }
        count_sectors(warp, around, running);
        let has_exchanged = exchanges && exchange(warp)?;
        if has_polled {
            return Ok(Progress::Polled);
        } else if has_moved || has_exchanged || running != 0 {
            progress = Progress::Made;
        }
        if running == 0 && !has_exchanged {
            break;
        }
    }
    Ok(progress)
}

/// Runs a thread until it next waits, if it can run. Tells whether it has got anywhere.
#[inline]
fn take_turn(thread: &mut Thread, around: &Surroundings) -> Result<bool> {
    let is_full = || {
        around.traces.as_ref().is_some_and(|traces| traces.borrow()[thread.stack.slot].is_full())
    };
    let (result, awaited) = match thread.state {
        State::Ready(result) if !is_full() => (result, None),
        State::Polling if !is_full() => (0, None),
        State::AwaitingTeam(_, arrival) => (0, Some(arrival)),
        _ => return Ok(false),
    };
    thread.resume(result);
    if let State::Failed(_) = thread.state
        && let State::Failed(error) = std::mem::replace(&mut thread.state, State::Exited)
    {
        return Err(error);
    }
    Ok(!matches!(thread.state, State::AwaitingTeam(_, arrival) if Some(arrival) == awaited))
}

fn count_sectors(warp: &[Thread], around: &Surroundings, running: u32) {
    let Some(traces) = &around.traces else { return };
    let (mut all, mut own) = (traces.borrow_mut(), [const { sectors::Trace::new() }; LANES]);
    let mut swap = |own: &mut [sectors::Trace]| {
        warp.iter()
            .zip(own)
            .for_each(|(thread, trace)| std::mem::swap(&mut all[thread.stack.slot], trace));
    };
    swap(&mut own);
    around.sectors.set(around.sectors.get() + sectors::replay(&mut own[..warp.len()], running));
    swap(&mut own);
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
