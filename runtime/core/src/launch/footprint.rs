//! The parts of its blocks that one launch touches. Without a footprint that is all of each.

use super::arguments::Argument;
use super::terms;
use crate::module::Kernel;
use crate::recent_footprints::{Addresses, RecentFootprints};
use crate::short_lists::{Few, Words};
use crate::uses::Touched;
use berth_abi::{Access, Footprint, Operand, Reach, Source, Summary, Touch};
use berth_sys::address::{DeviceAddress, DeviceRange};
use berth_sys::strided::Strided;
use std::ops::Range;

/// The reaches, and where each goes.
pub type Evaluated<'a> = (&'a [Reach], Addresses);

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

    pub fn evaluate(&self, iterations: Range<i64>) -> Evaluated<'a> {
        let strided = |reach: &Reach| {
            terms::strided(
                reach.address.as_ref()?,
                reach.bytes as usize,
                &self.parameters,
                iterations.clone(),
            )
        };
        let evaluate = || self.footprint.reaches.iter().map(strided).collect();
        (
            &self.footprint.reaches,
            self.recent.get_or_evaluate(&self.parameters, iterations.clone(), evaluate),
        )
    }
}

/// Of one reach, within its operand's block.
pub fn part(
    reach: &Reach,
    strided: &Option<(Strided, bool)>,
    whole: DeviceRange,
) -> Option<(DeviceRange, Touch)> {
    let uncertain = reach.touch.min(Touch::Write);
    let Some((strided, is_exact)) = strided else { return Some((whole, uncertain)) };
    let hull =
        DeviceRange { start: DeviceAddress(strided.hull().start), bytes: strided.hull().len() };
    Some((
        hull.intersection(whole)?,
        if *is_exact && strided.is_dense() { reach.touch } else { uncertain },
    ))
}

/// What the general variant or another touches through the operands, in some of the iterations if there are bounds.
pub fn touched(
    summary: &Summary,
    operands: &[Argument],
    bounds: Option<(&Bounds, Range<i64>)>,
    is_general: bool,
) -> Few<Touched> {
    let evaluated = bounds.map(|(bounds, iterations)| bounds.evaluate(iterations));
    let mut touched = Few::new();
    for (told, operand) in summary.operands.iter().zip(operands) {
        let is_used = told.access != Access::Unused && (is_general || !told.fields_only);
        if let Some(block) = operand.block.as_ref().filter(|_| is_used) {
            for_each_part(told, block.range, evaluated.as_ref(), |(range, touch)| {
                touched.push(Touched { block: block.clone(), range, touch })
            });
        }
    }
    touched
}

/// Of what is touched through one operand, whose block is `whole`.
pub fn for_each_part(
    operand: &Operand,
    whole: DeviceRange,
    evaluated: Option<&Evaluated>,
    mut visit: impl FnMut((DeviceRange, Touch)),
) {
    let is_own = |reach: &Reach| operand.source == Source::Parameter(reach.parameter);
    match evaluated {
        Some((reaches, addresses)) if reaches.iter().any(is_own) => {
            let own = reaches.iter().zip(addresses.iter()).filter(|(reach, _)| is_own(reach));
            own.filter_map(|(reach, strided)| part(reach, strided, whole)).for_each(visit);
        }
        _ => {
            visit((whole, Touch::Read));
            operand.access.may_write().then(|| visit((whole, Touch::Write)));
        }
    }
}
