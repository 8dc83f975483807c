//! The parts of its blocks that one launch touches. Without a footprint that is all of each.

use super::arguments::Argument;
use super::terms;
use crate::module::Kernel;
use crate::recent_footprints::{Addresses, RecentFootprints};
use crate::short_lists::{Few, Words};
use crate::uses::Touched;
use berth_abi::{Access, Footprint, Reach, Source, Summary, Touch};
use berth_sys::address::{DeviceAddress, DeviceRange};
use berth_sys::strided::Strided;
use std::ops::Range;

/// A footprint whose conditions hold.
pub struct Bounds<'a> {
    pub footprint: &'a Footprint,
    pub iterations: i64,
    parameters: Words,
    recent: &'a RecentFootprints,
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
            recent: &kernel.footprints,
        })
    }

    fn addresses(&self, iterations: Range<i64>) -> Addresses {
        let strided = |reach: &Reach| {
            terms::strided(
                reach.address.as_ref()?,
                reach.bytes as usize,
                &self.parameters,
                iterations.clone(),
            )
        };
        let evaluate = || self.footprint.reaches.iter().map(strided).collect();
        self.recent.get_or_evaluate(&self.parameters, iterations.clone(), evaluate)
    }
}

fn part(
    reach: &Reach,
    strided: &Option<Strided>,
    whole: DeviceRange,
) -> Option<(DeviceRange, Touch)> {
    let uncertain = reach.touch.min(Touch::Write);
    let Some(strided) = strided else { return Some((whole, uncertain)) };
    let hull =
        DeviceRange { start: DeviceAddress(strided.hull().start), bytes: strided.hull().len() };
    Some((hull.intersection(whole)?, if strided.is_dense() { reach.touch } else { uncertain }))
}

/// What the kernel touches through its operands, in some of its iterations if it has bounds.
pub fn touched(
    summary: &Summary,
    operands: &[Argument],
    bounds: Option<(&Bounds, Range<i64>)>,
) -> Few<Touched> {
    let swept = bounds
        .map(|(bounds, iterations)| (&bounds.footprint.reaches, bounds.addresses(iterations)));
    let mut touched = Few::new();
    for (one, operand) in summary.operands.iter().zip(operands) {
        let Some(block) = operand.block.as_ref().filter(|_| one.access != Access::Unused) else {
            continue;
        };
        let mut add = |(range, touch)| touched.push(Touched { block: block.clone(), range, touch });
        let is_own = |reach: &Reach| one.source == Source::Parameter(reach.parameter);
        match &swept {
            Some((reaches, addresses)) if reaches.iter().any(is_own) => {
                let own = reaches.iter().zip(addresses.iter()).filter(|(reach, _)| is_own(reach));
                own.filter_map(|(reach, strided)| part(reach, strided, block.range)).for_each(add);
            }
            _ => {
                add((block.range, Touch::Read));
                one.access.may_write().then(|| add((block.range, Touch::Write)));
            }
        }
    }
    touched
}
