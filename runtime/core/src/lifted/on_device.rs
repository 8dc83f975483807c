//! Launches a lifted loop on its arranged data, and takes its reduction's result.

use super::arrangement::{Holder, arrange};
use super::kernels::{Chosen, Loaded};
use super::scratch::{self, Scratch};
use super::survey::{Found, Run, Stop, Survey};
use super::trial::Trial;
use super::{ERRS, Memory, Reason, Work, choice};
use crate::blame;
use crate::coherence::{self, Cause, SharedMemory, Step, Waits};
use crate::device::Device;
use crate::launch::{self, Argument, Request, Target};
use crate::mapping::Plan;
use crate::uses::Use;
use anyhow::{Context, Error, Result, anyhow};
use berth_abi::Touch;
use berth_abi::lifted::{COUNTS, FIRST, Fault, Locks, RECORD};
use berth_backend::Direction;
use berth_memory::OutOfMemory;
use berth_report::Row;
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use std::time::Instant;

/// Threads that wait for one lock only slow its holder down.
const LOCKING_TEAMS: u32 = 64;
const LOCKING_THREADS: u32 = 128;
/// For each multiprocessor, where every thread ends with atomic updates.
const TAIL_TEAMS: u32 = 4;
const LEADS_OUT: &str = "a pointer leads out of the block that it points into";
const READS_EARLIER: &str = "an iteration reads scratch space that it has not written";
const TOO_LARGE: &str = "its data does not fit the device's memory";

/// The inner error leaves the loop to the host.
pub(super) fn run(
    device: &'static Device,
    work: &Work,
    memory: &mut Memory,
) -> Result<Result<(), Reason>> {
    let was_refuted = memory.kernels.is_spread_refuted;
    let mut outcome = try_run(device, work, memory);
    let is_misled = matches!(&outcome, Err(Stop::Refused(reason)) if reason == LEADS_OUT);
    if (is_misled && memory.surveys.doubt_slices())
        || memory.kernels.is_spread_refuted != was_refuted
    {
        outcome = try_run(device, work, memory);
    }
    match outcome {
        Ok(()) => Ok(Ok(())),
        Err(Stop::Refused(reason)) => Ok(Err(memory.history.note_refusal(reason))),
        Err(Stop::TooManyRows) => Ok(Err(choice::QUICKER_ON_HOST.into())),
        Err(Stop::Failed(error)) => Err(blame::naming_kernel(error, &work.of.name)),
    }
}

fn try_run(device: &'static Device, work: &Work, memory: &mut Memory) -> Result<(), Stop> {
    let began = Instant::now();
    let mut run = memory.surveys.survey(work, usize::MAX)?;
    let (surveying, is_checked) = (began.elapsed().as_secs_f64(), run.is_checked(work));
    let Chosen { loaded, flags, scratch, threads, is_spread } =
        memory.kernels.choose(device, work, &mut run)?;
    if !choice::still_gains(work, &mut memory.history, threads) {
        return Err(Stop::Refused(choice::QUICKER_ON_HOST.into()));
    }
    let (Run { survey, words, .. }, Loaded { module, kernel }) = (run, &*loaded);
    let may_defer = work.may_defer && coherence::may_defer();
    let mut step = Step::begin_deferred(device, Waits::Yes)?
        .ok_or(Stop::Refused("another thread uses the device".into()))?;
    let deferred = step.deferred().expect("it began so");
    let mirrors = arrange(deferred, work.of, survey, is_checked).map_err(stop_for)?;
    let Survey { arrays, arrangement: Some(arrangement), .. } = survey else {
        unreachable!("just arranged")
    };

    let mut arguments: Vec<_> =
        words.iter().map(|&word| Argument { value: DeviceAddress(word), block: None }).collect();
    for (parameter, value, holder) in &arrangement.addresses {
        let block = match holder {
            Holder::Nothing => None,
            Holder::Mirror(group) => Some(mirrors[*group].clone()),
            Holder::Table(table) => Some(table.clone()),
        };
        arguments[*parameter] = Argument { value: *value, block };
    }
    let result = (work.of.record_bytes > 0)
        .then(|| device.host_memory.block(work.of.record_bytes, 0))
        .transpose()?;
    arguments[RECORD] = Argument {
        value: result.as_ref().map_or(DeviceAddress(0), |block| block.range.start),
        block: result.clone(),
    };

    let grouped = || {
        arrays
            .iter()
            .zip(&arrangement.rows)
            .filter_map(|(found, &row)| Some((found, found.group?, row)))
    };
    let is_changed = |group: usize| arrangement.links[group] != Some(mirrors[group].link_changes());
    for (found, group, row) in grouped() {
        ask(found, row);
        if is_changed(group) {
            deferred.fill(&mirrors[group], &found.needed, row)?;
        }
    }
    let link_changes =
        || mirrors.iter().map(|mirror| Some(mirror.link_changes())).collect::<Vec<_>>();
    let filled = link_changes();
    let in_parts = || grouped().filter(|(found, ..)| !found.is_exact && !found.written.is_empty());
    let needs_baselines = in_parts().next().is_some() && coherence::has_other_writers();
    // An eviction would end a baseline that the kernel's writes need.
    deferred.keeps_links = needs_baselines;
    let mut launch = || {
        let deferred = step.deferred().expect("it began so");
        let unguarded = in_parts().filter(|&(_, group, _)| needs_baselines && is_changed(group));
        let baselines = unguarded
            .map(|(found, group, _)| deferred.take_baseline(&mirrors[group], &found.written));
        let baselines: Vec<_> = baselines.collect::<Result<_>>()?;
        let written = grouped().map(|(found, group, _)| (&mirrors[group], &found.written));
        let trial = flags.first().map(|_| Trial::begin(deferred, written)).transpose()?;
        if let Some(trial) = &trial {
            flags.iter().for_each(|&parameter| arguments[parameter] = trial.flags());
        }
        let Scratch { outer, arguments: blocks } =
            scratch::allocate(deferred, work, scratch, threads)?;
        arguments.extend(blocks);
        let wait = || deferred.schedule.wait().map(|()| Instant::now());
        let started = memory.history.is_timed(work).then(wait).transpose()?;
        for first in (0..words[COUNTS]).step_by(outer) {
            let count = outer.min(words[COUNTS] - first);
            arguments[FIRST].value = DeviceAddress(words[FIRST] + first);
            arguments[COUNTS].value = DeviceAddress(count);
            let trip_count = (count * work.inner_iterations() * threads) as u64;
            let request = Request { is_spread, ..request(device, work, trip_count) };
            let target = Target { device, module, kernel, items: &[], request };
            let launched =
                launch::kernel::launch(&target, &mut step, &arguments[1..], Plan::default(), &[]);
            // Once a part has run, it is too late to leave the loop to the host.
            launched.map_err(|error| if first == 0 { error } else { anyhow!("{error:#}") })?;
        }
        Ok((baselines, trial, started))
    };
    let launched = launch();
    let deferred = step.deferred().expect("it began so");
    deferred.keeps_links = false;
    let (baselines, trial, started) = launched.map_err(stop_for)?;
    let seconds = started
        .map(|started| deferred.schedule.wait().map(|()| started.elapsed().as_secs_f64()))
        .transpose()?;
    if let Some(fault) = trial.map(|trial| trial.end(deferred)).transpose()?.flatten() {
        arrangement.links.fill(None);
        memory.kernels.is_spread_refuted |= is_spread && fault == Fault::Unwritten;
        return Err(Stop::Refused(match fault {
            Fault::OutOfLimits => LEADS_OUT.into(),
            Fault::Unwritten => READS_EARLIER.into(),
            Fault::ErrorPath => ERRS.into(),
            Fault::ScratchSpace => {
                "an iteration needs more scratch space than a thread has on the device".into()
            }
            Fault::Errno => {
                "a function of libm meets an error, and the program may read errno".into()
            }
        }));
    }
    // A launch that needs room flushes, and what it reads is then no longer linked.
    let is_still_filled = link_changes() == filled;
    for (found, group, row) in grouped().filter(|&(_, group, _)| is_changed(group)) {
        deferred.note_written(&mirrors[group], &found.written, row)?;
    }
    baselines.iter().flatten().for_each(|baseline| deferred.keep_baseline(baseline));
    arrangement.links = if is_still_filled { link_changes() } else { vec![None; mirrors.len()] };

    if let Some((result, combine)) = result.zip(work.code.combine) {
        deferred.schedule.wait_for(&[Use::device(result.range, false)])?;
        let total = HostRange { start: HostAddress(work.words[RECORD]), bytes: result.range.bytes };
        deferred.touch(&[total], Touch::Write, Cause::Construct)?;
        Row::default().moved(Direction::ToHost, result.range.bytes);
        combine(
            total.start,
            result.on_host(result.range.start).context("a result is in host memory")?,
        );
    }
    choice::after_device(work, &mut memory.history, seconds, surveying);
    match may_defer && launch::may_defer(kernel) {
        true => Ok(step.end()?),
        false => Ok(deferred.flush(Cause::Eager)?),
    }
}

/// For an error before the launch, when the host can still run the loop.
fn stop_for(error: Error) -> Stop {
    match () {
        () if error.is::<OutOfMemory>() => Stop::Refused(TOO_LARGE.into()),
        () if error.is::<SharedMemory>() => Stop::Refused(error.to_string().into()),
        () => Stop::Failed(error),
    }
}

fn ask(found: &Found, row: Row) {
    if row != Row::default() {
        row.asked(Direction::ToDevice, found.needed.bytes());
        row.asked(Direction::ToHost, found.written.bytes());
    }
}

fn request(device: &Device, work: &Work, trip_count: u64) -> Request {
    let at_most =
        |teams: u32| Some(trip_count.div_ceil(LOCKING_THREADS.into()).min(teams.into()) as u32);
    let (teams, thread_limit) = match device.backend.model() {
        _ if work.of.locks != Locks::Nowhere => (at_most(LOCKING_TEAMS), Some(LOCKING_THREADS)),
        Some(model) if work.of.has_tail => (at_most(TAIL_TEAMS * model.multiprocessors), None),
        _ => (None, None),
    };
    Request { teams, thread_limit, trip_count, ..Request::default() }
}
