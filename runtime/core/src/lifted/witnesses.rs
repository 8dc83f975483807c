//! Evaluates a lifted loop's [`Witness`]es on the host, to find the block that a pointer with loaded indices is for.

use super::Work;
use super::places::{self, make_current};
use berth_abi::Term;
use berth_abi::lifted::{COUNTS, FIRST, Witness};
use berth_memory::extents::{self, Extent};
use berth_sys::address::{HostAddress, HostRange};

/// It tries the first iteration, one in the middle and the last. `words` include the fetches.
pub fn block_of(work: &Work, words: &[usize], array: usize) -> Option<Extent> {
    let own = work.of.witnesses.iter().filter(|witness| witness.array == array);
    own.flat_map(|witness| [0, 1, 2].map(|halves| (witness, halves))).find_map(
        |(witness, halves)| {
            let firsts = [words[FIRST]].into_iter().chain(std::iter::repeat(0));
            let counts = words[COUNTS..][..work.of.digits].iter();
            let digits = firsts
                .zip(counts)
                .map(|(first, count)| first + count.saturating_sub(1) / 2 * halves);
            let given = &words[..work.of.given + work.of.fetches.len()];
            evaluate(witness, given.iter().copied().chain(digits).collect())
        },
    )
}

/// `None` if that iteration does not make the access.
fn evaluate(witness: &Witness, mut words: Vec<usize>) -> Option<Extent> {
    let range = |address: &Term, bytes, words: &[usize]| {
        Some(HostRange { start: HostAddress(address.value(words)? as usize), bytes })
            .filter(|&range| range.start.0.checked_add(bytes).is_some())
    };
    for load in &witness.loads {
        let from =
            range(&load.address, load.bytes, &words).filter(|&from| extents::is_readable(from))?;
        let mut word = [0; size_of::<usize>()];
        make_current(&[from]).ok()?;
        from.copy_to(HostRange::of_mut(&mut word).start);
        words.push(usize::from_le_bytes(word));
    }
    witness.conditions.iter().all(|condition| condition.holds(&words)).then_some(())?;
    places::holding_all(range(&witness.address, 1, &words)?)
}
