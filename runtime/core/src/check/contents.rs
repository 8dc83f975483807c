//! Copies of the blocks that a launch is given, and what two runs of a kernel on them show.

use anyhow::Result;
use berth_memory::copy::Stream;
use berth_sys::address::{DeviceAddress, DeviceRange};
use rangemap::RangeSet;

/// Equal chunks of this length are passed over at once.
const CHUNK_BYTES: usize = 1024;

pub type Spans = RangeSet<DeviceAddress>;

/// The ranges share no byte.
#[derive(Clone, PartialEq, Eq)]
pub struct Contents(Vec<(DeviceRange, Vec<u8>)>);

/// What a run of the kernel found, and what it left.
pub struct Run {
    pub before: Contents,
    pub after: Contents,
}

impl Contents {
    pub fn read(
        ranges: impl IntoIterator<Item = DeviceRange>,
        stream: &mut Stream,
    ) -> Result<Contents> {
        let read = |range| Ok((range, stream.read(range)?));
        ranges.into_iter().map(read).collect::<Result<_>>().map(Contents)
    }

    pub fn read_again(&self, stream: &mut Stream) -> Result<Contents> {
        Contents::read(self.0.iter().map(|(range, _)| *range), stream)
    }

    /// Leaves alone the ranges that already hold this, since some may be constants.
    pub fn write_over(&self, present: &Contents, stream: &mut Stream) -> Result<()> {
        let mut changed = self.0.iter().zip(&present.0).filter(|(new, old)| new != old);
        changed.try_for_each(|((range, bytes), _)| stream.write(bytes, range.start))?;
        stream.finish()
    }

    /// With other bytes in the spans. `change` gets each part's range and bytes.
    pub fn changed(&self, spans: &Spans, change: impl Fn(DeviceRange, &mut [u8])) -> Contents {
        let mut changed = self.clone();
        for (range, bytes) in &mut changed.0 {
            for part in parts_in(spans, *range) {
                change(part, &mut bytes[part.start - range.start..][..part.bytes]);
            }
        }
        changed
    }

    /// The addresses at which the two differ, each with the numbers of its range and its byte.
    fn differences(&self, other: &Contents) -> impl Iterator<Item = (DeviceAddress, [usize; 2])> {
        let pairs = self.0.iter().zip(&other.0).enumerate();
        pairs.flat_map(|(index, ((range, ours), (_, theirs)))| {
            let chunks =
                (0..ours.len()).step_by(CHUNK_BYTES).map(|at| at..ours.len().min(at + CHUNK_BYTES));
            let unequal = chunks.filter(|one| ours[one.clone()] != theirs[one.clone()]).flatten();
            unequal
                .filter(|&at| ours[at] != theirs[at])
                .map(move |at| (range.start + at, [index, at]))
        })
    }

    /// The first byte in the spans at which the two differ.
    pub fn difference_in(&self, other: &Contents, spans: &Spans) -> Option<DeviceAddress> {
        let mut pairs = self.0.iter().zip(&other.0);
        pairs.find_map(|((range, ours), (_, theirs))| {
            parts_in(spans, *range).find_map(|part| {
                let offset = part.start - range.start;
                let [ours, theirs] = [ours, theirs].map(|all| &all[offset..][..part.bytes]);
                first_difference(ours, theirs).map(|at| part.start + at)
            })
        })
    }
}

fn parts_in(spans: &Spans, range: DeviceRange) -> impl Iterator<Item = DeviceRange> {
    let spans = spans.overlapping(range.span()).cloned().map(DeviceRange::between);
    spans.filter_map(move |span| span.intersection(range))
}

pub fn first_difference(one: &[u8], other: &[u8]) -> Option<usize> {
    (one != other).then(|| one.iter().zip(other).position(|(one, other)| one != other))?
}

impl Run {
    fn leaves(&self, [index, at]: [usize; 2]) -> bool {
        self.before.0[index].1[at] == self.after.0[index].1[at]
    }

    /// The first byte of a result that differs between the runs. A byte that both leave as they found it is no
    /// result, unless it is among those that the kernel `must_write`.
    pub fn differs_from(&self, other: &Run, must_write: &Spans) -> Option<DeviceAddress> {
        let mut differences = self.after.differences(&other.after);
        let is_result = |&(address, place): &(DeviceAddress, [usize; 2])| {
            !(self.leaves(place) && other.leaves(place)) || must_write.contains(&address)
        };
        differences.find(is_result).map(|(address, _)| address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(before: [u8; 3], after: [u8; 3]) -> Run {
        let range = DeviceRange { start: DeviceAddress(100), bytes: 3 };
        let [before, after] = [before, after].map(|bytes| Contents(vec![(range, bytes.to_vec())]));
        Run { before, after }
    }

    #[test]
    fn a_byte_that_is_left_alone_is_no_result_unless_it_had_to_be_written() {
        let (zeros, ones) = (run([0; 3], [7, 0, 7]), run([1; 3], [7, 1, 7]));
        assert_eq!(zeros.differs_from(&ones, &Spans::new()), None);
        let all = Spans::from_iter([DeviceAddress(100)..DeviceAddress(103)]);
        assert_eq!(zeros.differs_from(&ones, &all), Some(DeviceAddress(101)));
    }

    #[test]
    fn a_result_that_follows_its_input_differs() {
        let (zeros, ones) = (run([0; 3], [0, 0, 0]), run([1; 3], [1, 1, 2]));
        assert_eq!(zeros.differs_from(&ones, &Spans::new()), Some(DeviceAddress(102)));
    }
}
