//! Which host bytes have the same value as a device block's, as far as the program can tell, and
//! which of the two really holds it. It decides nothing and copies nothing.
//!
//! Where a byte has no link, the host's memory and every block hold their own current values.

use berth_memory::Block;
use berth_report::Row;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::checked::{current, filter};
use rangemap::{RangeMap, RangeSet};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Both,
    /// An upload is owed. The block is mapped.
    Host,
    /// A download is owed.
    Device,
}

/// Keeps its block alive.
#[derive(Clone)]
pub struct Link {
    pub block: Arc<Block>,
    pub holder: Holder,
    /// Of the clause that asked for the copy.
    pub row: Row,
}

pub type Part = (HostRange, Link);

#[derive(Default)]
pub struct Directory {
    links: RangeMap<HostAddress, Link>,
    /// These cover the links that the host holds, and those to mapped blocks, so that a kernel which
    /// may touch any mapping finds them without a walk over all links.
    on_host: RangeSet<HostAddress>,
    mapped: RangeSet<HostAddress>,
    /// Of some bytes that a mirror alone holds. See [`super::baselines`].
    baselines: RangeMap<HostAddress, Baseline>,
    pub linked_bytes: usize,
}

impl PartialEq for Link {
    fn eq(&self, other: &Link) -> bool {
        self.is_to(&other.block) && self.holder == other.holder && self.row == other.row
    }
}

impl Eq for Link {}

#[derive(Clone)]
struct Baseline(Arc<Block>);

impl PartialEq for Baseline {
    fn eq(&self, other: &Baseline) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Baseline {}

impl Link {
    pub fn is_to(&self, block: &Arc<Block>) -> bool {
        Arc::ptr_eq(&self.block, block)
    }
}

impl Directory {
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    pub fn first_in(&self, range: HostRange) -> Option<&Link> {
        let any = !self.is_empty() && range.bytes > 0;
        any.then(|| self.links.overlapping(range.span()).next()).flatten().map(|(_, link)| link)
    }

    /// The link or the gap that an address is in, unless only the device holds that.
    pub fn current_around(&self, address: HostAddress) -> Option<HostRange> {
        let [least, most] = [0, usize::MAX].map(HostAddress);
        if let Some((span, link)) = self.links.get_key_value(&address) {
            return (link.holder != Holder::Device).then(|| HostRange::between(span.clone()));
        }
        let start = self.links.overlapping(least..address).next_back().map(|(span, _)| span.end);
        let end = self.links.overlapping(address..most).next().map(|(span, _)| span.start);
        Some(HostRange::between(start.unwrap_or(least)..end.unwrap_or(most)))
    }

    pub fn count_in(&self, range: HostRange) -> usize {
        self.links.overlapping(range.span()).count()
    }

    /// The parts of the range that have a `wanted` link.
    pub fn within(&self, range: HostRange, wanted: impl Fn(&Link) -> bool) -> Vec<Part> {
        let links = self.links.overlapping(range.span()).filter(|(_, link)| wanted(link));
        links
            .filter_map(|(span, link)| {
                Some((HostRange::between(span.clone()).intersection(range)?, link.clone()))
            })
            .collect()
    }

    pub fn everywhere(&self, wanted: impl Fn(&Link) -> bool) -> Vec<Part> {
        self.within(HostRange { start: HostAddress(0), bytes: usize::MAX }, wanted)
    }

    /// The parts of the range that are not linked to the block, with the link that each has instead.
    pub fn apart_from(
        &self,
        range: HostRange,
        block: &Arc<Block>,
    ) -> Vec<(HostRange, Option<Link>)> {
        if self.first_in(range).is_none() {
            return vec![(range, None); usize::from(range.bytes > 0)];
        }
        let others = self.within(range, |link| !link.is_to(block));
        let span = range.span();
        let gaps = self.links.gaps(&span).map(|gap| (HostRange::between(gap), None));
        gaps.chain(others.into_iter().map(|(part, link)| (part, Some(link)))).collect()
    }

    /// The range is not empty.
    pub fn set(&mut self, range: HostRange, link: Link) {
        if link.holder == Holder::Host {
            self.on_host.insert(range.span());
        }
        if !link.block.is_kept() {
            self.mapped.insert(range.span());
        }
        match link.holder {
            Holder::Device => current::forget_all(),
            Holder::Both | Holder::Host => self.end_baselines(range),
        }
        filter::add(link.block.original_of(link.block.range).unwrap_or(range));
        self.linked_bytes += range.bytes - self.before_change(range);
        self.links.insert(range.span(), link);
    }

    pub fn remove(&mut self, range: HostRange) {
        let bytes = self.before_change(range);
        if bytes > 0 {
            self.linked_bytes -= bytes;
            self.links.remove(range.span());
            self.end_baselines(range);
        }
    }

    pub fn set_baseline(&mut self, range: HostRange, block: &Arc<Block>) {
        self.baselines.insert(range.span(), Baseline(block.clone()));
    }

    pub fn baselines_in(&self, range: HostRange) -> impl Iterator<Item = (HostRange, Arc<Block>)> {
        self.baselines.overlapping(range.span()).filter_map(move |(span, Baseline(block))| {
            Some((HostRange::between(span.clone()).intersection(range)?, block.clone()))
        })
    }

    fn end_baselines(&mut self, range: HostRange) {
        if !self.baselines.is_empty() {
            self.baselines.remove(range.span());
        }
    }

    /// Tells the blocks that are linked in the range, and returns how many of its bytes are.
    fn before_change(&self, range: HostRange) -> usize {
        let linked =
            self.links.overlapping(range.span()).inspect(|(_, link)| link.block.note_link_change());
        linked
            .filter_map(|(span, _)| HostRange::between(span.clone()).intersection(range))
            .map(|part| part.bytes)
            .sum()
    }

    pub fn clear(&mut self) {
        self.links.iter().for_each(|(_, link)| link.block.note_link_change());
        *self = Directory::default();
    }

    /// A kept block is mapped again.
    pub fn note_mapped(&mut self, range: HostRange) {
        self.mapped.insert(range.span());
    }

    pub fn note_unmapped(&mut self, range: HostRange) {
        self.on_host.remove(range.span());
        self.mapped.remove(range.span());
    }

    pub fn may_owe_uploads(&self) -> bool {
        !self.on_host.is_empty()
    }

    /// The caller makes all of these uploads.
    pub fn take_owed_uploads(&mut self) -> Vec<Part> {
        let spans = std::mem::take(&mut self.on_host);
        self.in_spans(spans, |link| link.holder == Holder::Host)
    }

    /// The caller removes all of these links.
    pub fn take_mapped(&mut self) -> Vec<Part> {
        let spans = std::mem::take(&mut self.mapped);
        self.in_spans(spans, |link| !link.block.is_kept())
    }

    fn in_spans(&self, spans: RangeSet<HostAddress>, wanted: fn(&Link) -> bool) -> Vec<Part> {
        spans.into_iter().flat_map(|span| self.within(HostRange::between(span), wanted)).collect()
    }
}
