//! A deferred `target` construct: its kernel is queued after the uploads that it needs, and no more.

use super::arguments::{self, Argument};
use super::footprint::{self, Bounds};
use super::variant::Facts;
use super::watch::Watch;
use super::{Target, fields, grid};
use crate::check;
use crate::check::mappings::note_created;
use crate::coherence::{Cause, Deferred};
use crate::mapping::Plan;
use crate::short_lists::Few;
use crate::uses::{Touched, Use};
use anyhow::{Context, Result};
use berth_abi::{Execution, MapType, Optimisation, TABLE_BYTES, Touch};
use berth_backend::Grid;
use berth_report as report;
use berth_sys::address::HostAddress;
use berth_sys::settings;
use rangemap::RangeSet;
use std::ops::{Range, RangeInclusive};

/// For smaller blocks, a footprint is evaluated only where it may save a copy.
const LARGE_BLOCK_BYTES: usize = 256 << 10;
/// A slice has at least this much to upload, and a sliced kernel at least so many slices.
const SLICE_BYTES: usize = 4 << 20;
const SLICES: RangeInclusive<usize> = 4..=32;

pub fn run(target: &Target, deferred: &mut Deferred) -> Result<()> {
    let Target { device, items, .. } = *target;
    let mut table = device.table_for(items);
    let entry = (!table.has_all(items)).then(|| {
        table.enter(items, note_created, |index, item| {
            let reuses = item.kind.intersects(MapType::TO | MapType::FROM);
            deferred.block_for(target.memory_for(index, item), item, reuses)
        })
    });
    let entry = entry.transpose()?;
    let pending = arguments::resolve(device, &table, items);
    let (uploads, downloads) = match entry {
        Some((uploads, entered)) => (uploads, table.exit(items, Some(&entered))?),
        None => Default::default(),
    };
    drop(table);

    deferred.carry_out(&uploads)?;
    let (mut arguments, private) = pending
        .finish(|bytes, offset| deferred.with_room(|_| device.memory.block(bytes, offset)))?;
    deferred.carry_out(&private)?;
    let kernel = fields::unpack(target, &mut arguments, [&uploads, &private], |ranges| {
        deferred.touch(ranges, Touch::Read, Cause::Construct)
    })?;
    launch(&Target { kernel, ..*target }, deferred, &arguments, &downloads)?;
    deferred.carry_out(&downloads)
}

pub fn launch(
    target: &Target,
    deferred: &mut Deferred,
    arguments: &[Argument],
    downloads: &Plan,
) -> Result<()> {
    let kernel = target.kernel;
    let summary = &kernel.summary;
    let operands = arguments::operands(kernel, arguments)?;
    let mut facts = Facts::of(arguments, &operands);
    let (reads_anywhere, writes_anywhere) = target.reach(&operands);
    let copied_back: RangeSet<HostAddress> =
        downloads.transfers_around_pointers().iter().map(|one| one.host.span()).collect();
    let bounds = bounds(target, deferred, &facts).filter(|_| !reads_anywhere);
    let touched =
        footprint::touched(summary, &operands, bounds.as_ref().map(|all| (all, 0..all.iterations)));
    let stream = deferred.schedule.stream_for(&uses(&touched));

    let mut linked = RangeSet::new();
    for block in operands.iter().filter(|_| check::is_on()).filter_map(|one| one.block.as_ref()) {
        linked.extend(deferred.verify_block(block)?);
    }

    if reads_anywhere {
        deferred.prepare_all(writes_anywhere, &copied_back, stream)?;
        deferred.schedule.wait()?;
    }
    // Whether a table in constant memory is current depends on the uploads into it.
    let is_table =
        |one: &&Touched| one.touch == Touch::Read && one.block.range.bytes <= TABLE_BYTES as usize;
    if summary.variants.iter().any(|variant| !variant.tables.is_empty()) {
        deferred.supply(touched.iter().filter(is_table), stream)?;
    }
    let slices = bounds
        .as_ref()
        .and_then(|bounds| slice_count(target, deferred, bounds, &operands, &touched));
    facts.wants_order = slices.is_some();
    let mut choice = target.choose(&facts);
    let (function, grid) = target.function_and_grid(&facts, &choice)?;
    let scratch =
        deferred.with_room(|deferred| target.scratch(deferred.schedule.stream(stream), grid))?;

    let is_in_order = choice.is_in_order;
    let mut launch = |deferred: &mut Deferred, touched: &[Touched], slice: Option<Range<u32>>| {
        deferred.prepare(touched, &copied_back, stream)?;
        let watch = check::is_on().then(|| {
            deferred.schedule.wait()?;
            Watch::begin(target, arguments, &facts, deferred.schedule.stream(stream))
        });
        let watch = watch.transpose()?;
        let mut uses = uses(touched);
        uses.extend(choice.tables.iter().flat_map(|table| table.uses()));
        let first = slice.clone().map_or(scratch, |blocks| choice.narrow(blocks, grid));
        let words = choice.words(first, arguments);
        let grid = Grid { blocks: slice.map_or(grid.blocks, |blocks| blocks.len() as u32), ..grid };
        deferred.schedule.note_kernel(&summary.name);
        let blocks = arguments.iter().filter_map(|one| one.block.as_ref());
        deferred.schedule.run(stream, &uses, blocks, |stream| {
            choice.fill_tables(stream.busy_queue()?)?;
            stream.busy_queue()?.launch(function, grid, &words).context("cannot launch")
        })?;
        if let Some(watch) = watch {
            deferred.schedule.wait()?;
            watch.end(&linked, deferred.schedule.stream(stream))?;
        }
        let is_large = |span: &Range<HostAddress>| span.end - span.start >= LARGE_BLOCK_BYTES;
        if copied_back.iter().any(is_large) { deferred.schedule.landmark(stream) } else { Ok(()) }
    };
    let slicing = bounds
        .as_ref()
        .zip(slices)
        .filter(|(bounds, _)| is_in_order && has_thread_for_each(bounds, grid));
    match slicing {
        None => launch(deferred, &touched, None)?,
        Some((bounds, slices)) => {
            let blocks = grid.blocks.div_ceil(slices);
            for first in (0..grid.blocks).step_by(blocks as usize) {
                let slice = first..grid.blocks.min(first + blocks);
                let iteration =
                    |block| (i64::from(block) * i64::from(grid.threads)).min(bounds.iterations);
                let iterations = iteration(slice.start)..iteration(slice.end);
                let touched = footprint::touched(summary, &operands, Some((bounds, iterations)));
                launch(deferred, &touched, Some(slice))?;
            }
        }
    }
    // It may have touched managed memory or printed, which no host check covers.
    if reads_anywhere {
        deferred.schedule.wait()?;
    }
    target.mark_changes(&operands);
    report::count_launch(
        &summary.name,
        report::Launch { sliced: slicing.is_some(), ..choice.outcome },
    );
    Ok(())
}

fn bounds<'a>(target: &Target<'a>, deferred: &Deferred, facts: &Facts) -> Option<Bounds<'a>> {
    let mut blocks = facts.operands.iter().filter_map(|one| one.block.as_ref());
    let matters =
        blocks.any(|block| block.range.bytes >= LARGE_BLOCK_BYTES || deferred.has_links(block));
    let is_wanted = matters && target.kernel.may_use(Optimisation::DeadCopy);
    is_wanted.then(|| Bounds::of(target.kernel, &facts.parameters))?
}

fn uses(touched: &[Touched]) -> Few<Use> {
    touched.iter().map(|one| Use::device(one.range, one.touch != Touch::Read)).collect()
}

fn has_thread_for_each(bounds: &Bounds, grid: Grid) -> bool {
    let iterations = bounds.iterations as u64;
    grid.threads > 1
        && iterations.div_ceil(grid.threads.into()) == u64::from(grid.blocks)
        && !grid::would_wrap(iterations, 4 * u64::from(grid.threads))
}

/// How many slices to launch, if the kernel has much to wait for.
fn slice_count(
    target: &Target,
    deferred: &Deferred,
    bounds: &Bounds,
    operands: &[Argument],
    touched: &[Touched],
) -> Option<u32> {
    let shape = target.kernel.summary.shape?;
    let is_plain = shape.execution == Execution::Spmd
        && shape.loop_on_threads
        && shape.reduction_bytes + shape.team_bytes == 0;
    let may_slice = is_plain
        && !check::is_on()
        && bounds.footprint.is_divisible
        && target.request.teams.is_none();
    let supply = may_slice.then(|| deferred.bytes_to_supply(touched))?;
    let slices =
        Some((supply / SLICE_BYTES).min(*SLICES.end())).filter(|slices| SLICES.contains(slices))?;
    let is_on =
        settings::is_on(Optimisation::Overlap) && target.kernel.may_use(Optimisation::Slice);
    // A kernel whose first iteration may read most of its input gains nothing.
    let first = footprint::touched(&target.kernel.summary, operands, Some((bounds, 0..1)));
    (is_on && deferred.bytes_to_supply(&first) <= supply / 2).then_some(slices as u32)
}
