//! Keeps the reference counts of rows that touch each other, each of which has its own in OpenACC.
//!
//! Neighbouring rows with equal counts are one mapping, so a clause can also name them as one array. A
//! clause on only some of them first splits the mapping, and afterwards joins what is equal again.

use super::{Mapping, Table};
use berth_sys::address::{HostAddress, HostRange};
use std::sync::Arc;

impl Mapping {
    /// A pointer into it may then reach the next mapping too.
    pub fn is_part_of_run(&self) -> bool {
        let is_inner = |at: Option<&HostAddress>| {
            at.is_some_and(|&at| self.host.start < at && at < self.host.end())
        };
        let all = self.row_boundaries.as_deref();
        all.is_some_and(|all| !is_inner(all.first()) || !is_inner(all.last()))
    }

    /// The boundaries within the mapping that are nearest to the range on each side.
    fn boundaries_around(&self, range: HostRange) -> impl Iterator<Item = HostAddress> {
        let all = self.row_boundaries.as_deref().unwrap_or_default();
        let before = all[..all.partition_point(|&at| at <= range.start)].last();
        let after = all.get(all.partition_point(|&at| at < range.end()));
        let is_inner = |&at: &HostAddress| at != self.host.start && self.host.holds(at);
        before.into_iter().chain(after).copied().filter(is_inner)
    }

    fn resize(&mut self, host: HostRange) {
        self.block = self.block.whole().piece(host).into();
        self.block.set_original(host.start);
        self.host = host;
    }
}

impl Table {
    /// The range starts in a run of rows, and is not the whole of it as one mapping.
    pub fn is_among_rows(&self, range: HostRange) -> bool {
        self.holding(range.start).is_some_and(|mapping| {
            mapping.row_boundaries.is_some() && (mapping.host != range || mapping.is_part_of_run())
        })
    }

    /// Afterwards no mapping holds both a row that the range touches and one that it does not.
    pub fn split_around(&mut self, range: HostRange) {
        for end in [range.start, range.start + (range.bytes - 1)] {
            let cuts: Vec<_> =
                self.holding(end).into_iter().flat_map(|at| at.boundaries_around(range)).collect();
            cuts.into_iter().for_each(|at| self.split_at(at));
        }
    }

    fn split_at(&mut self, at: HostAddress) {
        let Some(first) = self.holding_mut(at) else { return };
        let host = HostRange::between(at..first.host.end());
        let second = Mapping {
            references: first.references,
            holds: first.holds,
            attached: first.attached.split_off(&at),
            attach_counts: first.attach_counts.split_off(&at),
            rows: first.rows.clone(),
            row_boundaries: first.row_boundaries.clone(),
            ..Mapping::permanent(host, first.block.whole().piece(host).into())
        };
        first.resize(HostRange::between(first.host.start..at));
        self.insert(second);
    }

    /// Joins the mappings in the range, and their neighbours, where that loses nothing.
    pub fn join_around(&mut self, range: HostRange) {
        let first = self.holding(range.start).map_or(range.start, |mapping| mapping.host.start);
        let last = self.holding(range.start + (range.bytes - 1));
        let last = last.map_or(range.end(), |mapping| mapping.host.end());
        let starts: Vec<_> = self.mappings.range(first..=last).map(|(&start, _)| start).collect();
        starts.into_iter().for_each(|at| self.join_at(at));
    }

    fn join_at(&mut self, at: HostAddress) {
        let is_alike = |first: &&Mapping| {
            let second = &self.mappings[&at];
            let runs = first.row_boundaries.as_ref().zip(second.row_boundaries.as_ref());
            runs.is_some_and(|(first, second)| Arc::ptr_eq(first, second))
                && (first.references, first.holds) == (second.references, second.holds)
        };
        let before = self.holding(HostAddress(at.0 - 1)).filter(is_alike);
        let Some(start) = before.map(|first| first.host.start) else { return };
        let second = self.remove(at).expect("just found");
        let first = self.holding_mut(start).expect("just found");
        first.rows = second.rows.and(first.rows.take());
        first.attached.extend(second.attached);
        first.attach_counts.extend(second.attach_counts);
        first.resize(HostRange::between(start..second.host.end()));
    }
}
