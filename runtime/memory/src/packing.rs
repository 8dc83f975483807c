//! Where pieces of host memory lie in one block, which holds them and not what is between them.

use berth_sys::address::{HostAddress, HostRange};
use rangemap::RangeSet;

/// A piece keeps its address's remainder by this, and so the alignment of its numbers.
const KEPT_ALIGNMENT: usize = 16;
const BEST_ALIGNMENT: usize = 256;
/// A piece is aligned further as long as that wastes no more than this share of it.
const PADDING_SHARE: usize = 128;

/// Ranges in the order of their addresses, none of which touches the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pieces(Vec<HostRange>);

pub struct Packing {
    pub pieces: Pieces,
    offsets: Vec<usize>,
    /// With the padding.
    pub bytes: usize,
}

impl FromIterator<HostRange> for Pieces {
    fn from_iter<Ranges: IntoIterator<Item = HostRange>>(ranges: Ranges) -> Pieces {
        let joined: RangeSet<_> =
            ranges.into_iter().filter(|one| one.bytes > 0).map(HostRange::span).collect();
        Pieces(joined.into_iter().map(HostRange::between).collect())
    }
}

impl std::ops::Deref for Pieces {
    type Target = [HostRange];

    #[inline]
    fn deref(&self) -> &[HostRange] {
        &self.0
    }
}

impl Pieces {
    pub fn bytes(&self) -> usize {
        self.iter().map(|piece| piece.bytes).sum()
    }

    /// The piece that an address is in, or at the end of.
    #[inline]
    fn index_of(&self, address: HostAddress) -> Option<usize> {
        self.partition_point(|piece| piece.start <= address)
            .checked_sub(1)
            .filter(|&index| address <= self[index].end())
    }

    #[inline]
    pub fn contain(&self, range: HostRange) -> bool {
        self.index_of(range.start).is_some_and(|index| self[index].contains(range))
    }

    #[inline]
    pub fn overlap(&self, range: HostRange) -> bool {
        self.get(self.partition_point(|piece| piece.end() <= range.start))
            .is_some_and(|piece| piece.overlaps(range))
    }

    pub fn shares_with(&self, other: &Pieces) -> bool {
        let mut others = other.iter().peekable();
        self.iter().any(|&piece| {
            while others.next_if(|one| one.end() <= piece.start).is_some() {}
            others.peek().is_some_and(|one| one.overlaps(piece))
        })
    }
}

impl Packing {
    /// A byte between pieces keeps the end of one apart from the start of the next.
    pub fn of(pieces: Pieces) -> Packing {
        let (mut offsets, mut bytes) = (Vec::new(), 0_usize);
        for piece in pieces.iter() {
            let alignment =
                1 << (piece.bytes / PADDING_SHARE).clamp(KEPT_ALIGNMENT, BEST_ALIGNMENT).ilog2();
            let free = if offsets.is_empty() { 0 } else { bytes + 1 };
            let offset = free.next_multiple_of(alignment) + piece.start.0 % KEPT_ALIGNMENT;
            offsets.push(offset);
            bytes = offset + piece.bytes;
        }
        Packing { pieces, offsets, bytes }
    }

    /// The address is in a piece, or at its end.
    #[inline]
    pub fn offset_of(&self, address: HostAddress) -> usize {
        let index = self.pieces.index_of(address).expect("an address that is packed");
        self.offsets[index] + (address - self.pieces[index].start)
    }

    /// Only padding lies between the first range's end and the second one's start.
    pub fn are_neighbours(&self, first: HostRange, second: HostRange) -> bool {
        let follows = |index: usize| {
            self.pieces[index].end() == first.end()
                && self.pieces.get(index + 1).is_some_and(|next| next.start == second.start)
        };
        first.end() == second.start || self.pieces.index_of(first.start).is_some_and(follows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_keep_their_alignment_and_stay_apart_at_little_cost() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let mut range = || HostRange {
                start: HostAddress(random.usize(..1 << 22)),
                bytes: random.usize(..50_000),
            };
            let ranges: Vec<_> = (0..40).map(|_| range()).collect();
            let packing = Packing::of(ranges.iter().copied().collect());
            assert!(ranges.iter().all(|&one| one.bytes == 0
                || (packing.pieces.contain(one) && packing.pieces.overlap(one))));
            for pair in packing.pieces.windows(2) {
                assert!(packing.offset_of(pair[0].end()) < packing.offset_of(pair[1].start));
                assert_eq!(packing.offset_of(pair[1].start) % 16, pair[1].start.0 % 16);
                assert!(
                    packing.are_neighbours(pair[0], pair[1])
                        && !packing.are_neighbours(pair[0].part(0, pair[0].bytes - 1), pair[1])
                );
            }
            assert!(packing.bytes <= packing.pieces.bytes() * 129 / 128 + 32 * ranges.len());
        }
    }
}
