//! Decides whether a launch takes a loop's [`Spread`] kernel, which has a thread for each iteration of some inner loops too.
//!
//! It proves that, within one iteration of the loop itself, no such thread touches a byte that another writes.

use super::Work;
use super::footprint::{self, Addresses};
use super::independence::Launch;
use super::survey::{Run, Survey};
use berth_abi::lifted::{COUNTS, Family, Spread};
use berth_abi::{MOST_PLACES, Optimisation};
use berth_sys::settings;
use std::sync::Arc;

/// With this many iterations, a loop fills a GPU by itself.
const ENOUGH_ITERATIONS: usize = 1 << 17;
/// A footprint has room for no more loops.
const MOST_DIGITS: usize = 6;

#[derive(Default)]
pub struct Proof {
    footprint: footprint::Latest,
    /// The latest footprint that was looked at, and whether it was proved.
    verdict: Option<(Arc<[Addresses]>, bool)>,
}

/// Of each family, if the spread kernel is worth a proof. `words` include the fetches.
pub fn counts(work: &Work, words: &[usize]) -> Option<Vec<usize>> {
    let Spread { families, .. } = work.of.spread.as_ref()?;
    let count = |family: &Family| {
        let values = family.counts.iter().map(|term| usize::try_from(term.value(words)?).ok());
        values.reduce(|most, value| Some(most?.max(value?)))?
    };
    let counts: Vec<_> = families.iter().map(count).collect::<Option<_>>()?;
    let threads =
        counts.iter().try_fold(work.iterations(), |all, &count| all.checked_mul(count))?;
    (work.iterations() < ENOUGH_ITERATIONS
        && (work.iterations() + 1..MOST_PLACES as usize).contains(&threads)
        && work.of.digits + families.len() <= MOST_DIGITS
        && settings::is_on_for(Optimisation::Spread, &work.of.name))
    .then_some(counts)
}

/// As [`counts`], with the proof.
pub fn proved_counts(work: &Work, run: &mut Run) -> Option<Vec<usize>> {
    let spread = work.of.spread.as_ref().filter(|_| !run.is_checked(work))?;
    let added = counts(work, &run.words)?;
    let counts = [&run.words[COUNTS..][..work.of.digits], &added].concat();
    let reaches: Vec<_> = work.of.reaches.iter().chain(&spread.reaches).collect();
    let Survey { spreading: Proof { footprint, verdict }, arrays, .. } = &mut *run.survey;
    let evaluate = || footprint::with_counts(work.of, &reaches, &run.words, &counts);
    let footprint = footprint.of(&run.words, evaluate);
    verdict.take_if(|(known, _)| *known != footprint);
    let prove = || {
        let launch = Launch { reaches: &reaches, counts: &counts, footprint: &footprint, arrays };
        (footprint.clone(), launch.shared_array(&spread.families).is_none())
    };
    verdict.get_or_insert_with(prove).1.then_some(added)
}
