//! The parts of its blocks that one launch touches. Without a footprint that is all of each.

use super::arguments::Argument;
use super::terms;
use crate::module::Kernel;
use crate::recent_sweeps::{RecentSweeps, Sweeps};
use crate::short_lists::{Few, Words};
use crate::uses::Touched;
use berth_abi::{Access, Footprint, Reach, Source, Summary, Touch};
use berth_sys::address::{DeviceAddress, DeviceRange};
use berth_sys::sweep::Sweep;
use std::ops::Range;

/// A footprint whose conditions hold.
pub struct Bounds<'a> {
    pub footprint: &'a Footprint,
    pub iterations: i64,
    parameters: Words,
    recent: &'a RecentSweeps,
}

impl<'a> Bounds<'a> {
    pub fn of(kernel: &'a Kernel, parameters: &Words) -> Option<Bounds<'a>> {
        let footprint = kernel.summary.footprint.as_ref()?;
        footprint.conditions.iter().all(|condition| condition.holds(parameters)).then_some(())?;
        let iterations =
            footprint.last.value(parameters).filter(|&last| last >= 0)?.checked_add(1)?;
        Some(Bounds {
            footprint,
            iterations,
            parameters: parameters.clone(),
            recent: &kernel.sweeps,
        })
    }

    fn sweeps(&self, iterations: Range<i64>) -> Sweeps {
        let sweep = |reach: &Reach| {
            terms::sweep(
                reach.address.as_ref()?,
                reach.bytes as usize,
                &self.parameters,
                iterations.clone(),
            )
        };
        let evaluate = || self.footprint.reaches.iter().map(sweep).collect();
        self.recent.get_or_evaluate(&self.parameters, iterations.clone(), evaluate)
    }
}

fn part(reach: &Reach, sweep: &Option<Sweep>, whole: DeviceRange) -> Option<(DeviceRange, Touch)> {
    let uncertain = reach.touch.min(Touch::Write);
    let Some(sweep) = sweep else { return Some((whole, uncertain)) };
    let hull = DeviceRange { start: DeviceAddress(sweep.hull().start), bytes: sweep.hull().len() };
    Some((hull.intersection(whole)?, if sweep.is_dense() { reach.touch } else { uncertain }))
}

/// What the kernel touches through its operands, in some of its iterations if it has bounds.
pub fn touched(
    summary: &Summary,
    operands: &[Argument],
    bounds: Option<(&Bounds, Range<i64>)>,
) -> Few<Touched> {
    let swept =
        bounds.map(|(bounds, iterations)| (&bounds.footprint.reaches, bounds.sweeps(iterations)));
    let mut touched = Few::new();
    for (one, operand) in summary.operands.iter().zip(operands) {
        let Some(block) = operand.block.as_ref().filter(|_| one.access != Access::Unused) else {
            continue;
        };
        let mut add = |(range, touch)| touched.push(Touched { block: block.clone(), range, touch });
        let is_own = |reach: &Reach| one.source == Source::Parameter(reach.parameter);
        match &swept {
            Some((reaches, sweeps)) if reaches.iter().any(is_own) => {
                let own = reaches.iter().zip(sweeps.iter()).filter(|(reach, _)| is_own(reach));
                own.filter_map(|(reach, sweep)| part(reach, sweep, block.range)).for_each(add);
            }
            _ => {
                add((block.range, Touch::Read));
                one.access.may_write().then(|| add((block.range, Touch::Write)));
            }
        }
    }
    touched
}
