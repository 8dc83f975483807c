//! Where each access of a lifted loop goes in one launch.

use super::Work;
use super::affine::{Affine, Space};
use berth_abi::Touch;
use berth_abi::lifted::{COLLAPSED_COUNTERS, COUNTS, Loop, Reach};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::strided::Strided;
use std::ops::Range;
use std::sync::Arc;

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

/// A loop often runs again with the same words.
#[derive(Default)]
pub struct Latest(Option<(Vec<usize>, Arc<[Addresses]>)>);

impl Latest {
    pub fn of(
        &mut self,
        words: &[usize],
        evaluate: impl FnOnce() -> Vec<Addresses>,
    ) -> Arc<[Addresses]> {
        self.0.take_if(|(known, _)| known != words);
        self.0.get_or_insert_with(|| (words.to_vec(), evaluate().into())).1.clone()
    }
}

/// One for each of the loop's reaches.
pub fn of(work: &Work, words: &[usize]) -> Vec<Addresses> {
    let ends = counts(work, words).map(|count| [0, count - 1]);
    in_iterations(work.of, work.of.reaches.iter(), words, ends)
}

/// The same for a spread kernel, whose families' counts come after those of the collapsed loops.
pub fn with_counts(
    of: &Loop,
    reaches: &[&Reach],
    words: &[usize],
    counts: &[usize],
) -> Vec<Addresses> {
    let ends = counts.iter().map(|&count| [0, count as i64 - 1]);
    in_iterations(of, reaches.iter().copied(), words, ends)
}

/// The footprints of the first iteration, of one in the middle and of the last. With the collapsed
/// loops' counters fixed, more of their accesses are known for sure.
pub fn samples(work: &Work, words: &[usize]) -> [Vec<Addresses>; 3] {
    [0, 1, 2].map(|halves| {
        let ends = counts(work, words).map(|count| [(count - 1) / 2 * halves; 2]);
        in_iterations(work.of, work.of.reaches.iter(), words, ends)
    })
}

fn counts(work: &Work, words: &[usize]) -> impl Iterator<Item = i64> {
    words[COUNTS..][..work.of.digits].iter().map(|&count| count as i64)
}

/// `ends` has the least and the greatest value of each collapsed loop's counter.
fn in_iterations<'r>(
    of: &Loop,
    reaches: impl Iterator<Item = &'r Reach>,
    words: &[usize],
    ends: impl Iterator<Item = [i64; 2]>,
) -> Vec<Addresses> {
    let Some(all) = Space::of((COLLAPSED_COUNTERS..).zip(ends)) else {
        return reaches.map(|_| Addresses::Unknown).collect();
    };
    let mut spaces: Vec<Space> = Vec::with_capacity(of.guards.len());
    for guard in &of.guards {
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
    reaches.map(addresses).collect()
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
