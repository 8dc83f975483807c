//! The parts of its blocks that one launch touches. Without a footprint that is all of each.

use super::arguments::Argument;
use super::terms;
use crate::address::{DeviceAddress, DeviceRange};
use crate::coherence::Touched;
use berth_summary::{Access, Footprint, Reach, Source, Summary, Touch};
use std::ops::Range;

/// A footprint whose conditions hold.
pub struct Bounds<'a> {
    pub footprint: &'a Footprint,
    pub iterations: i64,
    parameters: Vec<usize>,
}

impl<'a> Bounds<'a> {
    pub fn of(footprint: &'a Footprint, arguments: &[Argument]) -> Option<Bounds<'a>> {
        let parameters = super::arguments::parameters(arguments);
        footprint.conditions.iter().all(|condition| condition.holds(&parameters)).then_some(())?;
        let last = footprint.last.value(&parameters).filter(|&last| last >= 0)?;
        Some(Bounds { footprint, iterations: last.checked_add(1)?, parameters })
    }

    fn part(
        &self,
        reach: &Reach,
        whole: DeviceRange,
        iterations: Range<i64>,
    ) -> Option<(DeviceRange, Touch)> {
        let uncertain = reach.touch.min(Touch::Write);
        let sweep = (reach.address.as_ref()).and_then(|address| {
            terms::sweep(address, reach.bytes as usize, &self.parameters, iterations)
        });
        let Some(sweep) = sweep else { return Some((whole, uncertain)) };
        let hull =
            DeviceRange { start: DeviceAddress(sweep.hull().start), bytes: sweep.hull().len() };
        Some((hull.intersection(whole)?, if sweep.is_dense() { reach.touch } else { uncertain }))
    }
}

/// What the kernel touches through its operands, in some of its iterations if it has bounds.
pub fn touched(
    summary: &Summary,
    operands: &[Argument],
    bounds: Option<(&Bounds, Range<i64>)>,
) -> Vec<Touched> {
    let mut touched = Vec::new();
    for (one, operand) in summary.operands.iter().zip(operands) {
        let Some(block) = operand.block.as_ref().filter(|_| one.access != Access::Unused) else {
            continue;
        };
        let mut add = |(range, touch)| touched.push(Touched { block: block.clone(), range, touch });
        let is_own = |reach: &&Reach| one.source == Source::Parameter(reach.parameter);
        match &bounds {
            Some((bounds, iterations))
                if bounds.footprint.reaches.iter().any(|reach| is_own(&reach)) =>
            {
                let own = bounds.footprint.reaches.iter().filter(is_own);
                own.filter_map(|reach| bounds.part(reach, block.range, iterations.clone()))
                    .for_each(add);
            }
            _ => {
                add((block.range, Touch::Read));
                one.access.may_write().then(|| add((block.range, Touch::Write)));
            }
        }
    }
    touched
}
