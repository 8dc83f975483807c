//! The launch of a construct's or a lifted loop's kernel, after the uploads that it needs and no more.

use super::arguments::{self, Argument};
use super::footprint::{self, Bounds};
use super::fusion::{Candidate, Fusible, Outcome};
use super::variant::Facts;
use super::watch::Watch;
use super::{Target, grid, memo, trials};
use crate::check;
use crate::coherence::{Deferred, Step, Submission};
use crate::mapping::Plan;
use crate::short_lists::Few;
use crate::uses::{Touched, Use};
use anyhow::{Context, Result};
use berth_abi::{Execution, Optimisation, Source, TABLE_BYTES, Touch};
use berth_backend::Grid;
use berth_memory::transfer::Transfer;
use berth_report as report;
use berth_sys::address::HostAddress;
use berth_sys::settings;
use rangemap::RangeSet;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

/// For smaller blocks, a footprint is evaluated only where it may save a copy.
const LARGE_BLOCK_BYTES: usize = 256 << 10;
/// A slice has at least this much to upload, and a sliced kernel at least so many slices.
const SLICE_BYTES: usize = 4 << 20;
/// And so many threads for each multiprocessor, or it would leave the GPU partly idle.
const SLICE_THREADS: usize = 1024;
const SLICES: RangeInclusive<usize> = 4..=32;

/// What is `on_demand` is carried out for the blocks that the kernel uses. The construct makes the `downloads`
/// afterwards.
pub fn launch(
    target: &Target,
    step: &mut Step,
    arguments: &[Argument],
    mut on_demand: Plan,
    downloads: &[Transfer],
) -> Result<()> {
    let Target { module, kernel, request, .. } = *target;
    let summary = &kernel.summary;
    let operands = arguments::operands(kernel, arguments)?;
    let mut facts = Facts::of(kernel, arguments, &operands);
    if step.deferred().is_none()
        && module.tuning.is_due(summary, request.trip_count)
        && let Some(outcome) = trials::run(target, &facts, arguments, step.stream(0))?
    {
        module.tuning.log(summary, request.trip_count, outcome)?;
    }
    let (reads_anywhere, writes_anywhere) = target.reach(&operands);
    let copied_back: RangeSet<HostAddress> =
        downloads.iter().map(|download| download.host.span()).collect();
    let bounds =
        step.deferred().filter(|_| !reads_anywhere).and_then(|state| bounds(target, state, &facts));
    let touched_by = |is_general| {
        let iterations = bounds.as_ref().map(|all| (all, 0..all.iterations));
        footprint::touched(summary, &operands, iterations, is_general)
    };
    let mut touched = touched_by(false);
    if !on_demand.is_empty() {
        let is_used = |block: &_| {
            reads_anywhere || touched.iter().any(|part| Arc::ptr_eq(&part.block, block))
        };
        step.copy(&on_demand.take_for(is_used))?;
    }
    let stream = step.stream_for(&uses(&touched));

    let (mut linked, mut slices) = (RangeSet::new(), None);
    if let Some(deferred) = step.deferred() {
        let checked = operands.iter().filter(|_| check::is_on());
        for block in checked.filter_map(|operand| operand.block.as_ref()) {
            linked.extend(deferred.verify_block(block)?);
        }
        if reads_anywhere {
            deferred.prepare_all(writes_anywhere, &copied_back, stream)?;
            deferred.schedule.wait()?;
        }
        // Whether a table in constant memory is current depends on the uploads into it.
        let is_table = |read: &&Touched| {
            read.touch == Touch::Read && read.block.range.bytes <= TABLE_BYTES as usize
        };
        if summary.variants.iter().any(|variant| !variant.tables.is_empty()) {
            deferred.supply(touched.iter().filter(is_table), stream)?;
        }
        let count = |bounds| slice_count(target, deferred, bounds, &operands, &touched);
        slices = bounds.as_ref().and_then(count);
    }
    facts.wants_order = slices.is_some();
    let memo = memo::find(target, &facts)?;
    let mut choice = memo
        .as_ref()
        .map_or_else(|| target.choose(&facts), |(memo, _)| memo.choice.without_tables());
    let is_general = choice.variant.is_none() || check::is_on();
    if is_general && summary.operands.iter().any(|operand| operand.fields_only) {
        step.copy(&on_demand)?;
        touched = touched_by(true);
    } else {
        on_demand
            .transfers
            .iter()
            .for_each(|unmade| unmade.row.asked(unmade.direction, unmade.host.bytes));
    }
    let (function, grid) = match &memo {
        Some((memo, _)) => (&memo.function, memo.grid),
        None => target.function_and_grid(&facts, &choice)?,
    };
    let may_fuse = step.deferred().is_some() && !reads_anywhere && !check::is_on();
    // A launch that does not come again is not worth the proof, but on the simulator most tests are to fuse.
    let fusible =
        memo.as_ref().filter(|(_, is_old)| may_fuse && (*is_old || step.stream(stream).is_lazy()));
    let fusible = fusible.and_then(|(memo, _)| {
        let prove = || Fusible::of(target, &facts, &choice, *function, grid).map(Arc::new);
        memo.fusible.get_or_init(prove).as_ref()
    });
    let scratch = step.with_room(stream, |stream| target.scratch(stream, grid))?;

    let (is_in_order, mut outcome) = (choice.is_in_order, Outcome::Alone);
    let mut launch = |step: &mut Step, touched: &[Touched], slice: Option<Range<u32>>| {
        step.prepare(touched, &copied_back, stream)?;
        let watch = check::is_on().then(|| {
            step.wait()?;
            Watch::begin(target, arguments, &facts, step.stream(stream))
        });
        let watch = watch.transpose()?;
        let mut uses = uses(touched);
        uses.extend(choice.tables.iter().flat_map(|table| table.uses()));
        let first = slice.clone().map_or(scratch, |blocks| choice.narrow(blocks, grid));
        let words = choice.words(first, arguments);
        let grid = Grid { blocks: slice.map_or(grid.blocks, |blocks| blocks.len() as u32), ..grid };
        let is_fields_only = |index| {
            summary
                .operands
                .iter()
                .any(|told| told.fields_only && told.source == Source::Parameter(index))
        };
        let blocks =
            (1..).zip(arguments).filter(|&(index, _)| is_general || !is_fields_only(index));
        let blocks = blocks.filter_map(|(_, argument)| argument.block.as_ref());
        let candidate =
            fusible.map(|fusible| Candidate::new(fusible, module, step, stream)).transpose()?;
        step.submit(Submission { name: &summary.name, stream, uses: &uses }, blocks, |stream| {
            let queue = stream.busy_queue()?;
            choice.fill_tables(queue)?;
            match &candidate {
                Some(candidate) => {
                    candidate.launch(queue, function, grid, &words).map(|how| outcome = how)
                }
                None => queue.launch(function, grid, &words),
            }
            .context("cannot launch")
        })?;
        candidate.into_iter().for_each(|candidate| candidate.note(outcome, step, stream));
        if let Some(watch) = watch {
            step.wait()?;
            watch.end(&linked, step.stream(stream))?;
        }
        let is_large = |span: &Range<HostAddress>| span.end - span.start >= LARGE_BLOCK_BYTES;
        let is_awaited = outcome != Outcome::Held && copied_back.iter().any(is_large);
        if is_awaited { step.landmark(stream) } else { Ok(()) }
    };
    let slicing = bounds
        .as_ref()
        .zip(slices)
        .filter(|(bounds, _)| is_in_order && has_thread_for_each(bounds, grid));
    match slicing {
        None => launch(step, &touched, None)?,
        Some((bounds, slices)) => {
            let blocks = grid.blocks.div_ceil(slices);
            for first in (0..grid.blocks).step_by(blocks as usize) {
                let slice = first..grid.blocks.min(first + blocks);
                let iteration =
                    |block| (i64::from(block) * i64::from(grid.threads)).min(bounds.iterations);
                let iterations = iteration(slice.start)..iteration(slice.end);
                let touched =
                    footprint::touched(summary, &operands, Some((bounds, iterations)), is_general);
                launch(step, &touched, Some(slice))?;
            }
        }
    }
    // It may have touched managed memory or printed, which no host check covers.
    if reads_anywhere {
        step.wait()?;
    }
    target.mark_changes(&operands);
    report::count_launch(
        &summary.name,
        report::Launch {
            sliced: slicing.is_some(),
            spread: choice.outcome.spread || request.is_spread,
            fused: outcome == Outcome::Fused,
            ..choice.outcome
        },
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
    let full_slices =
        bounds.iterations as usize / (super::variant::multiprocessors(target) * SLICE_THREADS);
    let slices = (supply / SLICE_BYTES).min(full_slices).min(*SLICES.end());
    SLICES.contains(&slices).then_some(())?;
    let is_on =
        settings::is_on(Optimisation::Overlap) && target.kernel.may_use(Optimisation::Slice);
    // A kernel whose first iteration may read most of its input gains nothing.
    let first = footprint::touched(&target.kernel.summary, operands, Some((bounds, 0..1)), false);
    (is_on && deferred.bytes_to_supply(&first) <= supply / 2).then_some(slices as u32)
}
