//! One step of a language whose directives are calls of their own, deferred or eager.

use super::{Deferring, Eager, Waits};
use crate::device::Device;
use crate::mapping::{Item, Plan, Table};
use anyhow::Result;
use berth_sys::settings;

pub enum Step {
    Deferred(Deferring),
    Eager { _alone: Eager },
}

impl Step {
    /// `may_defer` needs the host pass's mark.
    pub fn begin(device: &'static Device, may_defer: bool, waits: Waits) -> Result<Step> {
        let may_defer = may_defer
            && super::NEEDED_TO_DEFER.into_iter().all(settings::is_on)
            && super::is_host_checked();
        Ok(match may_defer.then(|| super::defer(device, waits)).transpose()?.flatten() {
            Some(deferred) => Step::Deferred(deferred),
            None => Step::Eager { _alone: super::eager()? },
        })
    }

    pub fn enter(&mut self, device: &Device, items: &[Item]) -> Result<()> {
        match self {
            Step::Deferred(deferred) => deferred.enter(items).map(drop),
            Step::Eager { .. } => device.enter(items).map(drop),
        }
    }

    pub fn exit(&mut self, device: &Device, items: &[Item]) -> Result<()> {
        match self {
            Step::Deferred(deferred) => {
                deferred.exit(items).and_then(|()| deferred.keep_within_limit())
            }
            Step::Eager { .. } => device.exit(items),
        }
    }

    pub fn update(&mut self, device: &Device, items: &[Item]) -> Result<()> {
        match self {
            Step::Deferred(deferred) => deferred.update(items),
            Step::Eager { .. } => device.update(items),
        }
    }

    /// Makes another change to the table, for these items, and carries out its plan.
    pub fn change(
        &mut self,
        device: &Device,
        items: &[Item],
        change: impl FnOnce(&mut Table, &mut Plan),
    ) -> Result<()> {
        let (mut table, mut plan) = (device.table_for(items), Plan::default());
        change(&mut table, &mut plan);
        match self {
            Step::Deferred(deferred) => {
                drop(table);
                deferred.carry_out(&plan)
            }
            Step::Eager { .. } => device.carry_out(table, &plan, &mut device.streams.borrow()?),
        }
    }
}
