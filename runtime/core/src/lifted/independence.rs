//! Proves, for one launch, that no iteration of a loop touches a byte that another writes. No order
//! of its iterations can then be told from another.
//!
//! Two accesses must be in arrays that share no byte, or have formulas that meet only within an
//! iteration.

use super::affine::VARIABLES;
use super::footprint::{Addresses, Formula};
use super::survey::Found;
use berth_abi::Touch;
use berth_abi::lifted::{Family, Reach, Role};
use smallvec::SmallVec;
use std::collections::HashMap;

/// The values that the search for a common byte may try, before it gives up.
const MOST_TRIES: u32 = 200;

/// Unknowns, each with its factor and its least and greatest value.
type Unknowns = SmallVec<[(i128, [i128; 2]); 2 * VARIABLES]>;
/// A bit for each collapsed loop.
type LoopSet = u32;

pub struct Launch<'a> {
    pub reaches: &'a [&'a Reach],
    /// Of each collapsed loop, and then of each family.
    pub counts: &'a [usize],
    pub footprint: &'a [Addresses],
    /// A reach past these is in a block of its own.
    pub arrays: &'a [Found],
}

impl Launch<'_> {
    /// The number of an array that iterations may share. With families, only theirs are in question.
    pub fn shared_array(&self, families: &[Family]) -> Option<usize> {
        let is_made = |&(index, reach): &(usize, &Reach)| {
            reach.role != Role::OfThread && self.footprint[index] != Addresses::None
        };
        let made = || self.reaches.iter().copied().enumerate().filter(is_made);
        let (collapsed, all) = (self.counts.len() - families.len(), (1 << self.counts.len()) - 1);
        let mut arrays_meet = HashMap::new();
        for (first, write) in made().filter(|(_, reach)| reach.touch != Touch::Read) {
            for (second, other) in made() {
                let pair = [write.array, other.array];
                let meet = || match pair.map(|array| self.arrays.get(array)) {
                    [Some(own), Some(others)] => own.reached.shares_with(&others.reached),
                    _ => write.array == other.array,
                };
                let commute = write.role == other.role && matches!(write.role, Role::Commutes(_));
                if commute || !*arrays_meet.entry(pair).or_insert_with(meet) {
                    continue;
                }
                let given = if families.is_empty() { 0 } else { (1 << collapsed) - 1 };
                let by_first = (collapsed..).zip(families).filter(|(_, family)| {
                    write.array == other.array && family.first_arrays.contains(&write.array)
                });
                let given = by_first.fold(given, |given, (index, _)| given | 1 << index);
                if given != all && self.in_same_iteration(first, second, given) != Some(all) {
                    return Some(write.array);
                }
            }
        }
        None
    }

    /// The loops in whose same iteration two accesses must be to touch the same byte, with those that are
    /// `given` to be. `None` if their formulas cannot be compared.
    fn in_same_iteration(&self, first: usize, second: usize, given: LoopSet) -> Option<LoopSet> {
        let [own, other] = [first, second].map(|index| self.reaches[index]);
        let known = match (own.row, other.row) {
            (None, None) => given,
            // Different pointers lead to different bytes, so both have loaded the same.
            (Some(first), Some(second))
                if own.array == other.array && self.arrays[own.array].has_disjoint_rows =>
            {
                self.in_same_iteration(first, second, given).unwrap_or(given)
            }
            _ => return None,
        };
        match [&self.footprint[first], &self.footprint[second]] {
            [Addresses::Within(first), Addresses::Within(second)] => {
                Some(same_iterations(self.counts, [first, second], [own.bytes, other.bytes], known))
            }
            _ => own.row.map(|_| known),
        }
    }
}

/// Adds to the loops that are `known` to be in the same iteration.
fn same_iterations(
    counts: &[usize],
    [first, second]: [&Formula; 2],
    bytes: [u64; 2],
    mut known: LoopSet,
) -> LoopSet {
    let loops = 0..counts.len();
    if first.hull.end <= second.hull.start || second.hull.end <= first.hull.start {
        return (1 << counts.len()) - 1;
    }
    // A loop in which both move alike has one unknown, the distance between their iterations.
    let is_shared = |index: usize| {
        loops.contains(&index) && first.address.steps[index] == second.address.steps[index]
    };
    let mut others = Unknowns::new();
    for (formula, sign) in [(first, 1), (second, -1)] {
        for (index, variable) in
            formula.space.variables().iter().enumerate().filter(|&(index, _)| !is_shared(index))
        {
            others.push((
                sign * i128::from(formula.address.steps[index]),
                [variable.least, variable.most].map(i128::from),
            ));
        }
    }
    let offset = i128::from(first.address.base) - i128::from(second.address.base);
    let overlap = [1 - i128::from(bytes[0]) - offset, i128::from(bytes[1]) - 1 - offset];
    // `tested` is a loop in which the first access is at least one iteration ahead, or behind.
    let may_meet = |known: LoopSet, tested: Option<(usize, i128)>| {
        let distance = |index: usize| {
            let most = if known & 1 << index == 0 { counts[index] as i128 - 1 } else { 0 };
            let step = i128::from(first.address.steps[index]);
            match tested.filter(|&(tested, _)| tested == index) {
                Some((_, sign)) => (sign * step, [1, most]),
                None => (step, [-most, most]),
            }
        };
        let distances = loops.clone().filter(|&index| is_shared(index)).map(distance);
        may_sum_to(distances.chain(others.iter().copied()).collect(), overlap)
    };
    if !may_meet(known, None) {
        return (1 << counts.len()) - 1;
    }
    for tested in loops.clone() {
        let may_differ = |sign: i128| may_meet(known, Some((tested, sign)));
        if counts[tested] <= 1 || (is_shared(tested) && !may_differ(1) && !may_differ(-1)) {
            known |= 1 << tested;
        }
    }
    known
}

/// Whether the sum of the unknowns' multiples may lie between two ends, both included.
fn may_sum_to(mut unknowns: Unknowns, ends: [i128; 2]) -> bool {
    if unknowns.iter().any(|(_, [least, most])| most < least) {
        return false;
    }
    for (factor, [least, most]) in unknowns.iter_mut().filter(|(factor, _)| *factor < 0) {
        (*factor, *least, *most) = (-*factor, -*most, -*least);
    }
    unknowns.retain(|(factor, _)| *factor != 0);
    unknowns.sort_unstable_by_key(|&(factor, _)| -factor);
    unknowns.dedup_by(|(factor, [least, most]), (kept, sum)| {
        (factor == kept).then(|| *sum = [sum[0] + *least, sum[1] + *most]).is_some()
    });
    search(&unknowns, ends, &mut { MOST_TRIES })
}

/// The factors are positive and fall, so each unknown has few values that the rest can make up for.
fn search(unknowns: &[(i128, [i128; 2])], [low, high]: [i128; 2], tries: &mut u32) -> bool {
    let Some((&(factor, [least, most]), rest)) = unknowns.split_first() else {
        return low <= 0 && 0 <= high;
    };
    let [rest_least, rest_most] =
        [0, 1].map(|end| rest.iter().map(|(factor, ends)| factor * ends[end]).sum::<i128>());
    let first = least.max((low - rest_most + factor - 1).div_euclid(factor));
    (first..=most.min((high - rest_least).div_euclid(factor))).any(|value| {
        *tries = tries.saturating_sub(1);
        *tries == 0 || search(rest, [low, high].map(|end| end - factor * value), tries)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lifted::affine::{Affine, Space};

    #[test]
    fn accesses_that_meet_are_in_the_iterations_that_it_says() {
        let (mut random, mut proved) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..3000 {
            let (counts, bytes) =
                ([random.usize(1..5), random.usize(1..5), 3], [random.u64(1..4), random.u64(1..4)]);
            let space =
                Space::of(counts.iter().map(|&count| [0, count as i64 - 1]).enumerate()).unwrap();
            let mut address = Affine::default();
            (0..3).for_each(|index| {
                address.steps[index] = random.i64(-4..5) * [1, 3, 13][random.usize(..3)]
            });
            let formulas = bytes.map(|bytes| {
                address.base = random.i64(..5) % 5;
                address.steps[random.usize(..8).min(2)] *= [1, 1, 2][random.usize(..3)];
                let [least, most] = space.bounds(address).unwrap();
                Formula { space, address, hull: least..most + bytes as i64 }
            });
            let same = same_iterations(&counts[..2], formulas.each_ref(), bytes, 0);
            let points = || {
                (0..counts.iter().product()).map(|all: usize| {
                    [all % counts[0], all / counts[0] % counts[1], all / counts[0] / counts[1]]
                })
            };
            let at = |side: usize, point: [usize; 3]| {
                let Affine { base, steps } = formulas[side].address;
                base + (0..3).map(|index| steps[index] * point[index] as i64).sum::<i64>()
            };
            for (own, other) in points().flat_map(|own| points().map(move |other| (own, other))) {
                let meet =
                    (1 - bytes[0] as i64..bytes[1] as i64).contains(&(at(0, own) - at(1, other)));
                assert!(
                    !meet
                        || (0..2).all(|index| same & 1 << index == 0 || own[index] == other[index])
                );
            }
            proved += usize::from(same == 3 && counts[0] > 1 && counts[1] > 1);
        }
        assert!(proved > 100);
    }
}
