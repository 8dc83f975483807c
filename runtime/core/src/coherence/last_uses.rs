//! The latest piece of work that used each byte.

use rangemap::RangeMap;
use std::ops::Range;

/// Rises with each piece of work. 0 is none.
pub type SequenceNumber = u64;

/// A loop uses the same few spans over and over, and those are quicker to find in a list.
const RECENT: usize = 8;

#[derive(Default)]
pub struct LastUses {
    /// Oldest first. None is older than any entry of `older`.
    recent: Vec<(Range<usize>, SequenceNumber)>,
    older: RangeMap<usize, SequenceNumber>,
}

impl LastUses {
    /// The span is not empty, and the number is no lower than any other.
    pub fn insert(&mut self, span: Range<usize>, number: SequenceNumber) {
        self.recent.retain(|(other, _)| *other != span);
        if self.recent.len() == RECENT {
            let (span, number) = self.recent.remove(0);
            self.older.insert(span, number);
        }
        self.recent.push((span, number));
    }

    pub fn latest(&self, span: &Range<usize>) -> SequenceNumber {
        let overlaps = |other: &Range<usize>| other.start < span.end && span.start < other.end;
        match self.recent.iter().rfind(|(other, _)| overlaps(other)) {
            Some(&(_, number)) => number,
            None if self.older.is_empty() => 0,
            None => self.older.overlapping(span).map(|(_, &number)| number).max().unwrap_or(0),
        }
    }

    pub fn by_byte(&mut self) -> &RangeMap<usize, SequenceNumber> {
        self.older.extend(self.recent.drain(..));
        &self.older
    }

    pub fn clear(&mut self) {
        self.recent.clear();
        self.older.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_number_for_each_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut last_uses, mut bytes) = (LastUses::default(), [0; 40]);
        for number in 1..5000 {
            let [written, asked] = [(); 2].map(|()| {
                let start = random.usize(..36);
                start..start + random.usize(1..4)
            });
            bytes[written.clone()].fill(number);
            last_uses.insert(written, number);
            assert_eq!(Some(&last_uses.latest(&asked)), bytes[asked.clone()].iter().max());
            if number % 97 == 0 {
                assert_eq!(
                    last_uses.by_byte().get(&asked.start).unwrap_or(&0),
                    &bytes[asked.start]
                );
            }
        }
    }
}
