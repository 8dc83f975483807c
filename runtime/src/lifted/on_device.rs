//! Launches a lifted loop: gives each group of its arrays a mirror, each table its offsets, and the kernel
//! the device's addresses.

use super::places::Place;
use super::survey::{Found, Stop, Survey};
use super::threads::Code;
use super::{Memory, Reason, Work, choice};
use crate::address::{DeviceAddress, HostAddress, HostRange};
use crate::coherence::{self, Cause, Deferred, Use};
use crate::copy::Direction;
use crate::device::Device;
use crate::launch::{self, Argument, Request, Target};
use crate::mapping::Plan;
use crate::memory::{Block, Packing};
use crate::module::{Kernel, Module};
use crate::report::Row;
use crate::settings;
use anyhow::{Context, Result};
use berth_summary::Touch;
use berth_summary::lifted::{Locks, Loop, RECORD};
use std::sync::{Arc, Weak};
use std::time::Instant;

/// Stands for the block of an array whose bytes the kernel never touches.
const NOWHERE: DeviceAddress = DeviceAddress(1 << 40);
/// Threads that wait for one lock only slow its holder down.
const LOCKING_TEAMS: u32 = 64;
const LOCKING_THREADS: u32 = 128;
/// For each multiprocessor, where every thread ends with atomic updates.
const TAIL_TEAMS: u32 = 4;
const TOO_LARGE: &str = "its data does not fit the device's memory";

pub struct Loaded {
    module: Arc<Module>,
    kernel: Kernel,
}

/// A survey's data as it lies on the device. It holds while its mirrors live.
pub struct Arrangement {
    mirrors: Vec<Weak<Block>>,
    /// The parameters that are addresses.
    addresses: Vec<(usize, DeviceAddress, Holder)>,
    /// For each mirror, the count of changes to its links after the last launch.
    links: Vec<Option<u64>>,
    rows: Vec<Row>,
}

enum Holder {
    Nothing,
    Mirror(usize),
    Table(Arc<Block>),
}

/// The inner error leaves the loop to the host.
pub(super) fn run(
    device: &'static Device,
    work: &Work,
    memory: &mut Memory,
    code: Code,
    may_defer: bool,
) -> Result<Result<(), Reason>> {
    match try_run(device, work, memory, code, may_defer) {
        Ok(()) => Ok(Ok(())),
        Err(Stop::Refused(reason)) => Ok(Err(reason)),
        Err(Stop::Failed(error)) => Err(launch::naming_kernel(error, &work.of.name)),
    }
}

fn try_run(
    device: &'static Device,
    work: &Work,
    memory: &mut Memory,
    code: Code,
    may_defer: bool,
) -> Result<(), Stop> {
    if memory.kernel.is_none() {
        memory.kernel = device
            .lifted_kernel(&work.of.symbol)?
            .map(|(module, kernel)| Loaded { module, kernel });
    }
    let Loaded { module, kernel } =
        memory.kernel.as_ref().ok_or(Stop::Refused(choice::NO_CODE.into()))?;
    let (survey, words) = memory.surveys.survey(work)?;
    let mut deferred =
        coherence::defer(device)?.ok_or(Stop::Refused("another thread uses the device".into()))?;
    let mirrors =
        arrange(&mut deferred, work.of, survey).map_err(|_| Stop::Refused(TOO_LARGE.into()))?;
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
    let target = Target { device, module, kernel, items: &[], request: request(device, work) };
    let started = memory
        .history
        .is_timed()
        .then(|| deferred.schedule.wait().map(|()| Instant::now()))
        .transpose()?;
    launch::deferred::launch(&target, &mut deferred, &arguments[1..], &Plan::default())?;
    let seconds = started
        .map(|started| deferred.schedule.wait().map(|()| started.elapsed().as_secs_f64()))
        .transpose()?;
    // A launch that needs room settles, and what it reads is then no longer linked.
    let is_still_filled = link_changes() == filled;
    for (found, group, row) in grouped().filter(|&(_, group, _)| is_changed(group)) {
        deferred.note_written(&mirrors[group], &found.written, row)?;
    }
    arrangement.links = if is_still_filled { link_changes() } else { vec![None; mirrors.len()] };

    if let Some((result, combine)) = result.zip(code.combine) {
        deferred.schedule.wait_for(&[Use::device(result.range, false)])?;
        let total = HostRange { start: HostAddress(work.words[RECORD]), bytes: result.range.bytes };
        deferred.touch(&[total], Touch::Write, Cause::Construct)?;
        Row::default().moved(Direction::ToHost, result.range.bytes);
        combine(
            total.start,
            result.on_host(result.range.start).context("a result is in host memory")?,
        );
    }
    choice::after_device(work, &mut memory.history, seconds);
    match may_defer && launch::may_defer(kernel) {
        true => Ok(deferred.keep_within_limit()?),
        false => Ok(deferred.settle(Cause::Eager)?),
    }
}

fn ask(found: &Found, row: Row) {
    if row != Row::default() {
        row.asked(Direction::ToDevice, found.needed.bytes());
        row.asked(Direction::ToHost, found.written.bytes());
    }
}

fn request(device: &Device, work: &Work) -> Request {
    let trip_count = work.iterations() as u64;
    let at_most =
        |teams: u32| Some(trip_count.div_ceil(LOCKING_THREADS.into()).min(teams.into()) as u32);
    let (teams, thread_limit) = match device.backend.model() {
        _ if work.of.locks != Locks::Nowhere => (at_most(LOCKING_TEAMS), Some(LOCKING_THREADS)),
        Some(model) if work.of.has_tail => (at_most(TAIL_TEAMS * model.multiprocessors), None),
        _ => (None, None),
    };
    Request { teams, thread_limit, most_threads: None, trip_count }
}

/// Returns the mirror of each group.
fn arrange(deferred: &mut Deferred, of: &Loop, survey: &mut Survey) -> Result<Vec<Arc<Block>>> {
    if let Some(mirrors) = survey
        .arrangement
        .as_ref()
        .and_then(|known| known.mirrors.iter().map(Weak::upgrade).collect())
    {
        return Ok(mirrors);
    }
    survey.arrangement = None;
    let mirrors: Vec<_> =
        survey.groups.iter().map(|pieces| deferred.mirror_for(pieces)).collect::<Result<_>>()?;
    let own: Vec<_> = survey
        .arrays
        .iter()
        .map(|found| found.group.is_none().then(|| Packing::of(found.pieces.clone())))
        .collect();
    let layouts: Vec<_> = (survey.arrays.iter().zip(&own))
        .map(|(found, own)| match (found.group, own) {
            (Some(group), _) => Layout {
                start: mirrors[group].range.start,
                packing: mirrors[group].packing().expect("a mirror"),
            },
            (None, own) => Layout { start: NOWHERE, packing: own.as_ref().expect("just made") },
        })
        .collect();

    let mut addresses = Vec::new();
    for (index, array) in of.arrays.iter().enumerate() {
        let holder = || survey.arrays[index].group.map_or(Holder::Nothing, Holder::Mirror);
        let mut own = Vec::new();
        // A pointer that leads nowhere keeps its value.
        for (pointer, place) in array.pointers.iter().zip(&survey.given[index]) {
            let translated = |place: &Place| layouts[index].translate(place.pointer, place.piece);
            own.extend(
                place.as_ref().map(|place| (pointer.parameter, translated(place), holder())),
            );
        }
        own.extend(
            array.rows.as_ref().map(|rows| (rows.parameter, layouts[index].base(), holder())),
        );
        if let Some(table) = array.table {
            let anchor =
                own.iter().find(|one| one.0 == table.anchor).map_or(DeviceAddress(0), |one| one.1);
            addresses.extend(upload_table(deferred, survey, &layouts, index)?.map(
                |(first, block)| {
                    (table.parameter, block.range.start + (anchor - first), Holder::Table(block))
                },
            ));
        }
        addresses.extend(own);
    }
    let is_reported = settings::get().report.is_some();
    let rows = of
        .arrays
        .iter()
        .map(|array| if is_reported { Row::of(&array.name, &of.name) } else { Row::default() })
        .collect();
    survey.arrangement = Some(Arrangement {
        mirrors: mirrors.iter().map(Arc::downgrade).collect(),
        addresses,
        links: vec![None; mirrors.len()],
        rows,
    });
    Ok(mirrors)
}

/// Where an array's pieces lie on the device, or would if it had a mirror.
struct Layout<'a> {
    start: DeviceAddress,
    packing: &'a Packing,
}

impl Layout<'_> {
    fn translate(&self, pointer: HostAddress, piece: HostRange) -> DeviceAddress {
        self.start + self.packing.offset_of(piece.start) + (pointer - piece.start)
    }

    /// What the offsets of rows count from.
    fn base(&self) -> DeviceAddress {
        if self.packing.bytes == 0 { DeviceAddress(0) } else { self.start }
    }
}

/// Returns the table of an array that holds pointers, with the address that its first word stands for.
fn upload_table(
    deferred: &mut Deferred,
    survey: &Survey,
    layouts: &[Layout],
    parent: usize,
) -> Result<Option<(DeviceAddress, Arc<Block>)>> {
    let mut entries = Vec::new();
    for (found, layout) in survey.arrays.iter().zip(layouts) {
        for row in found.rows.iter().filter(|row| row.parent == parent) {
            let address = row
                .piece
                .map_or(DeviceAddress(row.pointer.0), |piece| layout.translate(row.pointer, piece));
            entries.push((
                layouts[parent].translate(row.slot, row.slot.slot()),
                address - layout.base(),
            ));
        }
    }
    let slots = || entries.iter().map(|&(slot, _)| slot);
    let Some((first, last)) = slots().min().zip(slots().max()) else { return Ok(None) };
    let mut words = vec![[0; size_of::<usize>()]; (last - first) / size_of::<usize>() + 1];
    entries.iter().for_each(|&(slot, offset)| {
        words[(slot - first) / size_of::<usize>()] = offset.to_le_bytes()
    });
    let (bytes, memory) = (words.as_flattened(), &deferred.device.memory);
    let table = deferred.with_room(|_| memory.block(bytes.len(), 0))?;
    let uses = [Use::device(table.range, true)];
    let lane = deferred.schedule.lane_for(&uses);
    deferred.schedule.run(lane, &uses, [&table], |lane| lane.write(bytes, table.range.start))?;
    Row::default().moved(Direction::ToDevice, bytes.len());
    Ok(Some((first, table)))
}
