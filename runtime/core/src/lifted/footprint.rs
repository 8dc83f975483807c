//! Where each access of a lifted loop goes in one launch.

use super::Work;
use super::affine::{Affine, Space};
use berth_abi::Touch;
use berth_abi::lifted::{COLLAPSED_COUNTERS, COUNTS, Reach};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::strided::Strided;
use std::ops::Range;

/// The addresses of one access. Those of a row count from its pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "most are `Within`")]
pub enum Addresses {
    None,
    Unknown,
    Within(Formula),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Formula {
    pub space: Space,
    pub address: Affine,
    pub hull: Range<i64>,
}

/// One for each of the loop's reaches.
pub fn of(work: &Work, words: &[usize]) -> Vec<Addresses> {
    in_iterations(work, words, |count| [0, count - 1])
}

/// The footprints of the first iteration, of one in the middle and of the last. With the collapsed
/// loops' counters fixed, more of their accesses are known for sure.
pub fn samples(work: &Work, words: &[usize]) -> [Vec<Addresses>; 3] {
    [0, 1, 2].map(|halves| in_iterations(work, words, |count| [(count - 1) / 2 * halves; 2]))
}

/// `ends` gives the least and the greatest value of a collapsed loop's counter, from its count.
fn in_iterations(work: &Work, words: &[usize], ends: impl Fn(i64) -> [i64; 2]) -> Vec<Addresses> {
    let counter = |index| (COLLAPSED_COUNTERS + index, ends(words[COUNTS + index] as i64));
    let Some(all) = Space::of((0..work.of.digits).map(counter)) else {
        return vec![Addresses::Unknown; work.of.reaches.len()];
    };
    let mut spaces: Vec<Space> = Vec::with_capacity(work.of.guards.len());
    for guard in &work.of.guards {
        let mut space = guard.parent.map_or(all, |parent| spaces[parent]);
        guard.conditions.iter().for_each(|condition| space.assume(condition, words));
        space.is_exact &= guard.is_sufficient;
        spaces.push(space);
    }
    let addresses = |reach: &Reach| {
        let mut space = reach.guard.map_or(all, |guard| spaces[guard]);
        let address = reach.address.as_ref().and_then(|term| space.value(term, words));
        let formula = address.and_then(|address| {
            let [least, most] = space.bounds(address)?;
            Some(Formula { space, address, hull: least..most.checked_add(reach.bytes as i64)? })
        });
        if space.is_empty {
            Addresses::None
        } else {
            formula.map_or(Addresses::Unknown, Addresses::Within)
        }
    };
    work.of.reaches.iter().map(addresses).collect()
}

/// The bytes at these offsets from an address, as far as they are in the address space.
pub fn range_at(base: HostAddress, offsets: &Range<i64>) -> HostRange {
    let [start, end] = [offsets.start, offsets.end]
        .map(|offset| HostAddress(base.0.saturating_add_signed(offset as isize)));
    HostRange::between(start..end)
}

impl Formula {
    pub fn range(&self) -> HostRange {
        range_at(HostAddress(0), &self.hull)
    }

    /// A store that may leave out some bytes of its hull only writes.
    pub fn touch(&self, reach: &Reach) -> Touch {
        let is_dense = || {
            let variables = self.space.variables().iter().zip(self.address.steps);
            let loops: Vec<_> = variables
                .map(|(variable, step)| {
                    (step.saturating_abs(), variable.most.abs_diff(variable.least) + 1)
                })
                .collect();
            Strided::new(0, reach.bytes as usize, &loops).is_some_and(|strided| strided.is_dense())
        };
        match reach.touch {
            Touch::Overwrite if !(self.space.is_exact && is_dense()) => Touch::Write,
            touch => touch,
        }
    }
}
