//! The addresses that one access in a nest of loops goes through.

use crate::address::{HostAddress, HostRange};
use std::ops::Range;

/// The host's strided accesses leave out gaps of this many bytes, if they then have at most so many runs.
const GAP_BYTES: usize = 1024;
const MOST_RUNS: usize = 16 << 10;

/// One range that covers a strided access of the host's. It allocates nothing.
#[inline]
pub fn host_hull(start: usize, bytes: usize, loops: &[(i64, u64)]) -> HostRange {
    let (mut first, mut end) = (start, start.saturating_add(bytes));
    for &(step, count) in loops {
        let length = step.unsigned_abs().saturating_mul(count.saturating_sub(1)) as usize;
        match step < 0 {
            true => first = first.saturating_sub(length),
            false => end = end.saturating_add(length),
        }
    }
    HostRange::between(HostAddress(first)..HostAddress(end))
}

/// What covers a strided access of the host's, and whether it touches all of those bytes.
pub fn host_ranges(start: usize, bytes: usize, loops: &[(i64, u64)]) -> (Vec<HostRange>, bool) {
    // Only the bound of a loop that does not run, or that is left early, leaves the address space.
    let (spans, is_exact) = Strided::new(start, bytes, loops).map_or_else(
        || (Vec::from_iter(std::iter::once(0..usize::MAX)), false),
        |strided| strided.cover(GAP_BYTES, MOST_RUNS),
    );
    let range =
        |span: Range<usize>| HostRange { start: HostAddress(span.start), bytes: span.len() };
    (spans.into_iter().map(range).collect(), is_exact)
}

/// Runs of `bytes`, which start at `start` plus a multiple of each step that is below its count.
#[derive(Debug, PartialEq, Eq)]
pub struct Strided {
    start: usize,
    bytes: usize,
    /// Each step is longer than a run, and they rise.
    loops: Vec<(usize, usize)>,
    end: usize,
}

impl Strided {
    /// `loops` are steps with their counts. `None` if it leaves the address space.
    pub fn new(mut start: usize, mut bytes: usize, loops: &[(i64, u64)]) -> Option<Strided> {
        if bytes == 0 || loops.iter().any(|&(_, count)| count == 0) {
            return Some(Strided { start, bytes: 0, loops: Vec::new(), end: start });
        }
        let (mut end, mut rising) = (start.checked_add(bytes)?, Vec::new());
        for &(step, count) in loops.iter().filter(|&&(step, count)| step != 0 && count > 1) {
            let length = (step.unsigned_abs() as usize).checked_mul(count as usize - 1)?;
            match step < 0 {
                true => start = start.checked_sub(length)?,
                false => end = end.checked_add(length)?,
            }
            rising.push((step.unsigned_abs() as usize, count as usize));
        }
        rising.sort_unstable();
        rising.retain(|&(step, count)| {
            let has_gaps = step > bytes;
            bytes += if has_gaps { 0 } else { step * (count - 1) };
            has_gaps
        });
        Some(Strided { start, bytes, loops: rising, end })
    }

    #[inline]
    pub fn hull(&self) -> Range<usize> {
        self.start..self.end
    }

    /// It touches every byte of its hull.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.loops.is_empty()
    }

    /// At most `most` ranges that cover it, and leave out the gaps of at least `gap` bytes. Also
    /// tells whether it touches all of their bytes.
    pub fn cover(&self, gap: usize, most: usize) -> (Vec<Range<usize>>, bool) {
        let (mut bytes, mut loops) = (self.bytes, self.loops.as_slice());
        let runs = |loops: &[(usize, usize)]| {
            loops.iter().fold(1_usize, |runs, &(_, count)| runs.saturating_mul(count))
        };
        while let Some((&(step, count), outer)) = loops.split_first()
            && (step.saturating_sub(bytes) < gap || runs(loops) > most)
        {
            (bytes, loops) = (bytes + step * (count - 1), outer);
        }
        let starts = loops.iter().rev().fold(vec![self.start], |starts, &(step, count)| {
            let run = |start| (0..count).map(move |index| start + index * step);
            starts.into_iter().flat_map(run).collect()
        });
        let ranges = starts.into_iter().map(|start| start..start + bytes).collect();
        (ranges, loops.len() == self.loops.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn a_cover_holds_every_byte_and_is_exact_when_it_says_so() {
        let (mut random, mut exact) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let bytes = random.usize(1..9);
            let loops: Vec<_> =
                (0..random.usize(..4)).map(|_| (random.i64(-40..40), random.u64(..5))).collect();
            let first: BTreeSet<_> = (1000..1000 + bytes).collect();
            let touched = loops.iter().fold(first, |touched, &(step, count)| {
                let moved =
                    |byte: usize| (0..count as i64).map(move |i| (byte as i64 + i * step) as usize);
                touched.into_iter().flat_map(moved).collect()
            });
            let strided = Strided::new(1000, bytes, &loops).unwrap();
            let (ranges, is_exact) = strided.cover(random.usize(..20), 12);
            assert!(ranges.len() <= 12);
            let covered: BTreeSet<_> = ranges.into_iter().flatten().collect();
            assert!(
                covered.is_superset(&touched) && (!is_exact || covered == touched),
                "{loops:?}"
            );
            assert!(touched.iter().all(|byte| strided.hull().contains(byte)));
            assert!(!strided.is_dense() || strided.hull().len() == touched.len());
            exact += usize::from(is_exact && !strided.is_dense());
        }
        assert!(exact > 100);
    }

    #[test]
    fn a_strided_access_stays_in_the_address_space() {
        assert_eq!(Strided::new(8, 4, &[(-4, 4)]), None);
        assert_eq!(Strided::new(8, 4, &[(4, u64::MAX)]), None);
    }
}
