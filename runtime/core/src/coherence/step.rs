//! One construct, directive or launch, of any language. Only this decides between deferred and eager, and knows how
//! the two differ.
//!
//! A deferred step holds the directory, and leaves its work in the schedule. An eager one has a stream to itself
//! and waits for each piece of work, so the eager steps of several threads overlap.

use super::{Cause, Deferred, Deferring, Eager, Waits};
use crate::blame;
use crate::device::{Device, copy_at_once};
use crate::mapping::{Item, Plan, Table};
use crate::tuning;
use crate::uses::{Touched, Use};
use anyhow::Result;
use berth_abi::{Optimisation, Touch};
use berth_memory::copy::BorrowedStream;
use berth_memory::{Block, Memory, unified};
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use berth_sys::lock::{MutexGuard, ReentrantMutexGuard};
use berth_sys::settings;
use rangemap::RangeSet;
use std::sync::Arc;

pub const NEEDED_TO_DEFER: [Optimisation; 2] = [Optimisation::Keep, Optimisation::CopyBack];

pub struct Step {
    pub device: &'static Device,
    form: Form,
    _tuned_alone: Option<ReentrantMutexGuard<'static, ()>>,
}

enum Form {
    Deferred(Deferring),
    Eager { stream: Box<BorrowedStream<'static>>, _nothing_deferred: Eager },
}

/// A kernel, or a slice of one, as the schedule sees it.
pub struct Submission<'a> {
    pub name: &'a str,
    pub stream: usize,
    pub uses: &'a [Use],
}

/// Whether a step that the host pass has marked can be deferred now.
#[inline]
pub fn may_defer() -> bool {
    NEEDED_TO_DEFER.into_iter().all(settings::is_on) && super::is_host_checked()
}

impl Step {
    /// With no `waits` it is eager.
    #[inline]
    pub fn begin(device: &'static Device, waits: Option<Waits>) -> Result<Step> {
        let alone = tuning::one_construct_at_a_time();
        let waits = waits.filter(|_| alone.is_none() && may_defer());
        let form = match waits.map(|waits| super::defer(device, waits)).transpose()?.flatten() {
            Some(deferred) => Form::Deferred(deferred),
            None => Form::Eager {
                _nothing_deferred: super::eager()?,
                stream: device.streams.borrow()?.into(),
            },
        };
        Ok(Step { device, form, _tuned_alone: alone })
    }

    /// For a step that needs the directory, even if it must flush at its end. `None` beside an eager step.
    pub fn begin_deferred(device: &'static Device, waits: Waits) -> Result<Option<Step>> {
        let step = |deferred| Step { device, form: Form::Deferred(deferred), _tuned_alone: None };
        Ok(super::defer(device, waits)?.map(step))
    }

    /// To be called once its plans are dropped, since they hold blocks.
    pub fn end(mut self) -> Result<()> {
        self.deferred().map_or(Ok(()), Deferred::keep_within_limit)
    }

    #[inline]
    pub fn deferred(&mut self) -> Option<&mut Deferred> {
        match &mut self.form {
            Form::Deferred(deferred) => Some(deferred),
            Form::Eager { .. } => None,
        }
    }

    /// Before the runtime reads the host's memory.
    pub fn make_current(&mut self, ranges: &[HostRange]) -> Result<()> {
        self.deferred().map_or(Ok(()), |state| state.touch(ranges, Touch::Read, Cause::Construct))
    }

    /// As [`Device::enter`].
    pub fn enter(&mut self, items: &[Item]) -> Result<Vec<(usize, DeviceAddress)>> {
        match &mut self.form {
            Form::Deferred(deferred) => deferred.enter(items),
            Form::Eager { stream, .. } => self.device.enter(items, stream),
        }
    }

    pub fn exit(&mut self, items: &[Item]) -> Result<()> {
        let mut table = self.device.table_for(items);
        let plan = table.exit(items, None)?;
        self.carry_out(table, &plan)
    }

    pub fn update(&mut self, items: &[Item]) -> Result<()> {
        let table = self.device.table_for(items);
        let plan = table.update(items)?;
        self.carry_out(table, &plan)
    }

    /// Makes another change to the table, for these items, and carries out its plan.
    pub fn change(
        &mut self,
        items: &[Item],
        change: impl FnOnce(&mut Table, &mut Plan),
    ) -> Result<()> {
        let (mut table, mut plan) = (self.device.table_for(items), Plan::default());
        change(&mut table, &mut plan);
        self.carry_out(table, &plan)
    }

    /// Unlocks the table that the plan is from.
    pub fn carry_out(&mut self, table: MutexGuard<Table>, plan: &Plan) -> Result<()> {
        if let Form::Eager { stream, .. } = &mut self.form {
            return self.device.carry_out(table, plan, stream);
        }
        drop(table);
        self.copy(plan)
    }

    /// Carries out a plan that no other thread has to wait for.
    pub fn copy(&mut self, plan: &Plan) -> Result<()> {
        match &mut self.form {
            Form::Deferred(deferred) => deferred.carry_out(plan),
            Form::Eager { stream, .. } => copy_at_once(plan, stream),
        }
    }

    /// As [`Deferred::block_for`].
    pub fn block_for(
        &mut self,
        memory: &Arc<Memory>,
        item: &Item,
        reuses: bool,
    ) -> Result<Arc<Block>> {
        match self.deferred() {
            Some(deferred) => deferred.block_for(memory, item, reuses),
            None => memory.block(item.range.bytes, item.range.start - item.base),
        }
    }

    /// As [`Deferred::with_room`], for an allocation that may use a stream.
    pub fn with_room<T>(
        &mut self,
        stream: usize,
        allocate: impl Fn(&mut BorrowedStream) -> Result<T>,
    ) -> Result<T> {
        match &mut self.form {
            Form::Deferred(state) => state.with_room(|all| allocate(all.schedule.stream(stream))),
            Form::Eager { stream, .. } => allocate(stream),
        }
    }

    pub fn stream_for(&mut self, uses: &[Use]) -> usize {
        self.deferred().map_or(0, |deferred| deferred.schedule.stream_for(uses))
    }

    /// As [`Schedule::latest_in`](super::schedule::Schedule::latest_in).
    pub fn latest_in(&mut self, stream: usize) -> u64 {
        self.deferred().map_or(0, |deferred| deferred.schedule.latest_in(stream))
    }

    pub fn stream(&mut self, stream: usize) -> &mut BorrowedStream<'static> {
        match &mut self.form {
            Form::Deferred(deferred) => deferred.schedule.stream(stream),
            Form::Eager { stream, .. } => stream,
        }
    }

    /// For all the work on the device that this step could depend on.
    pub fn wait(&mut self) -> Result<()> {
        self.deferred().map_or(Ok(()), |deferred| deferred.schedule.wait())
    }

    /// As [`Deferred::prepare`].
    pub fn prepare(
        &mut self,
        touched: &[Touched],
        copied_back: &RangeSet<HostAddress>,
        stream: usize,
    ) -> Result<()> {
        self.deferred().map_or(Ok(()), |deferred| deferred.prepare(touched, copied_back, stream))
    }

    /// Has `launch` put a kernel in a stream, after all that it depends on. The blocks live until it has ended.
    pub fn submit<'b>(
        &mut self,
        Submission { name, stream, uses }: Submission,
        blocks: impl IntoIterator<Item = &'b Arc<Block>>,
        launch: impl FnOnce(&mut BorrowedStream) -> Result<()>,
    ) -> Result<()> {
        match &mut self.form {
            Form::Deferred(deferred) => {
                deferred.schedule.note_kernel(name);
                deferred.schedule.run(stream, uses, blocks, launch)
            }
            Form::Eager { stream, .. } => {
                launch(stream)?;
                stream.finish().map_err(|error| match unified::is_required() {
                    true => error.context(format!("it failed on the device; {}", unified::LIMITS)),
                    false => blame::failed(error),
                })
            }
        }
    }

    /// A download of what the last kernel wrote need not wait for later kernels in its stream.
    pub fn landmark(&mut self, stream: usize) -> Result<()> {
        self.deferred().map_or(Ok(()), |deferred| deferred.schedule.landmark(stream))
    }
}
