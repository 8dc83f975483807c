//! The latest piece of work that used each byte.

use rangemap::RangeMap;
use std::ops::Range;

/// Rises with each piece of work. 0 is none.
pub type Ticket = u64;

/// A loop uses the same few spans over and over, and those are quicker to find in a list.
const RECENT: usize = 8;

#[derive(Default)]
pub struct Tickets {
    /// Oldest first. None is older than any ticket of `older`.
    recent: Vec<(Range<usize>, Ticket)>,
    older: RangeMap<usize, Ticket>,
}

impl Tickets {
    /// The span is not empty, and the ticket is no older than any other.
    pub fn insert(&mut self, span: Range<usize>, ticket: Ticket) {
        self.recent.retain(|(other, _)| *other != span);
        if self.recent.len() == RECENT {
            let (span, ticket) = self.recent.remove(0);
            self.older.insert(span, ticket);
        }
        self.recent.push((span, ticket));
    }

    pub fn latest(&self, span: &Range<usize>) -> Ticket {
        let overlaps = |other: &Range<usize>| other.start < span.end && span.start < other.end;
        match self.recent.iter().rfind(|(other, _)| overlaps(other)) {
            Some(&(_, ticket)) => ticket,
            None if self.older.is_empty() => 0,
            None => self.older.overlapping(span).map(|(_, &ticket)| ticket).max().unwrap_or(0),
        }
    }

    pub fn by_byte(&mut self) -> &RangeMap<usize, Ticket> {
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
    fn agrees_with_a_ticket_for_each_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut tickets, mut bytes) = (Tickets::default(), [0; 40]);
        for ticket in 1..5000 {
            let [written, asked] = [(); 2].map(|()| {
                let start = random.usize(..36);
                start..start + random.usize(1..4)
            });
            bytes[written.clone()].fill(ticket);
            tickets.insert(written, ticket);
            assert_eq!(Some(&tickets.latest(&asked)), bytes[asked.clone()].iter().max());
            if ticket % 97 == 0 {
                assert_eq!(tickets.by_byte().get(&asked.start).unwrap_or(&0), &bytes[asked.start]);
            }
        }
    }
}
