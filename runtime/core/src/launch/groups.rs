//! Chooses how many threads share the inner loops of one iteration.

use super::tiling::MOST_ITERATIONS;
use super::variant::multiprocessors;
use super::{Facts, Target};
use berth_abi::{GroupSize, Groups, Levels, MOST_IN_GROUP, Rounds, Source, Tiling, WARP};

/// So many lanes read a whole sector of doubles.
const SECTOR_BITS: u32 = 2;
const ROUNDS_PER_LANE: u64 = 8;
const ASSUMED_ROUNDS: u64 = 64;
/// For each multiprocessor.
const BUSY_THREADS: usize = 1024;

/// `None` where one thread suits an iteration better.
pub fn size(
    target: &Target,
    facts: &Facts,
    tiling: Tiling<usize>,
    groups: &Groups,
    levels: Levels,
) -> Option<Tiling<usize>> {
    let rounds = rounds(target, facts, &groups.rounds, tiling.end).unwrap_or(ASSUMED_ROUNDS);
    let most = if levels == Levels::Nested { MOST_IN_GROUP } else { WARP };
    let most = most.min(1 << target.request.most_threads.unwrap_or(most).max(1).ilog2());
    let group_bits = match groups.size {
        GroupSize::Any => {
            group_bits(rounds, tiling.end, multiprocessors(target) * BUSY_THREADS, most)
        }
        GroupSize::Lanes(threads) | GroupSize::Block(threads) => {
            let fits = threads <= most && tiling.end as u64 * u64::from(threads) <= MOST_ITERATIONS;
            fits.then_some(threads.ilog2() as usize)?
        }
    };
    (rounds >= groups.fewest_rounds).then_some(Tiling { group_bits, ..tiling })
}

fn rounds(target: &Target, facts: &Facts, rounds: &Rounds, places: usize) -> Option<u64> {
    match *rounds {
        Rounds::Known(ref term) => Some(term.value(&facts.parameters)?.max(0) as u64),
        Rounds::Walk { parameter, bytes } => {
            let mut operands = target.kernel.summary.operands.iter().zip(facts.operands);
            let (_, walked) =
                operands.find(|(told, _)| told.source == Source::Parameter(parameter))?;
            let elements = (walked.block.as_ref()?.range.bytes as u64).checked_div(bytes)?;
            Some(elements / places as u64).filter(|&each| each > 0)
        }
        Rounds::Unknown => None,
    }
}

/// The size of a group, as a power of two. Each thread gets several rounds, unless the GPU would then be idle.
fn group_bits(rounds: u64, places: usize, busy_threads: usize, most: u32) -> usize {
    let bits_for = |count: u64| count.clamp(1, most.into()).next_power_of_two().ilog2();
    let to_fill = bits_for(busy_threads.div_ceil(places) as u64).max(SECTOR_BITS);
    let in_warp = bits_for(rounds / ROUNDS_PER_LANE).min(WARP.ilog2());
    let room = (MOST_ITERATIONS / places as u64).ilog2();
    in_warp.max(to_fill).min(bits_for(rounds)).min(room) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_suits_its_loop_and_never_wraps_the_threads_numbers() {
        let lanes = |rounds, places| 1 << group_bits(rounds, places, 1 << 17, 512);
        assert_eq!([1, 3, 27, 5000].map(|rounds| lanes(rounds, 1 << 20)), [1, 4, 4, 32]);
        assert_eq!([lanes(27, 100), lanes(5000, 100), lanes(5000, 1 << 28)], [32, 512, 4]);
    }
}
