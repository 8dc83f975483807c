//! `#pragma memcuda`. Each item of a directive is a call, which changes the mapping table as the OpenMP
//! construct of the same meaning would.

use super::client::Client;
use super::site;
use crate::coherence::Cause;
use crate::directive::{Directive, Named};
use crate::mapping::{Item, Mapping, Table};
use crate::uses::Use;
use anyhow::{Context, Result, bail, ensure};
use berth_abi::{MapType, Touch};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{Mutex, rank};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

static ARE_USED: AtomicBool = AtomicBool::new(false);
static MAPS: AtomicU64 = AtomicU64::new(0);

/// The maps of no bytes, which the table cannot hold.
#[derive(Default)]
pub struct Empty(Mutex<Vec<Arc<Directive>>, rank::EmptyMaps>);

/// The program has a file with directives.
pub fn note_use() {
    ARE_USED.store(true, Relaxed);
}

pub fn are_used() -> bool {
    ARE_USED.load(Relaxed)
}

impl Named {
    fn item(&self, range: HostRange, kind: MapType) -> Item<'static> {
        let row = site::row(&self.name, &self.line);
        Item { range, base: range.start, pointer: None, kind, is_shared: false, source: None, row }
    }
}

impl Empty {
    pub fn has(&self, pointer: HostAddress) -> bool {
        self.0.lock().iter().any(|one| one.named.pointer == pointer)
    }
}

pub fn map(client: &Client, named: Named, bytes: usize, may_defer: bool) -> Result<()> {
    let range = HostRange { start: named.pointer, bytes };
    ensure!(
        bytes <= isize::MAX as usize,
        "cannot map {named}: its size, {}, is negative",
        bytes as isize
    );
    ensure!(bytes == 0 || named.pointer.0 != 0, "cannot map {named}: it is null");
    let item = named.item(range, MapType::empty());
    let directive =
        Arc::new(Directive { named, number: MAPS.fetch_add(1, Relaxed), writes: Mutex::default() });
    if bytes == 0 {
        client.empty.0.lock().push(directive);
        return Ok(());
    }
    let (device, mut step) = (client.device, client.begin_step(may_defer)?);
    let (mut table, named) = (device.table_for(&[item]), &directive.named);
    if let Some(Mapping { host, directive, .. }) = table.overlapping(range) {
        let other = directive.as_ref().map_or("OpenMP data".into(), |one| {
            format!("'{}' of {}", one.named.name, one.named.line)
        });
        bail!(
            "cannot map {bytes} bytes of {named}: they overlap {other}, which has {} bytes at {}; unmap that first",
            host.bytes,
            host.start
        );
    }
    let block = step.block_for(&device.memory, &item, false);
    let block = block.with_context(|| format!("cannot map {bytes} bytes of {named}"))?;
    table.insert(Mapping {
        references: Some(1),
        directive: Some(directive),
        ..Mapping::permanent(range, block)
    });
    Ok(())
}

pub fn update(client: &Client, named: &Named, may_defer: bool) -> Result<()> {
    let device = client.device;
    let (range, directive) = find(client, named, "update", by_value)?;
    let mapped = device.table_for(&[]).holding(range.start).map(|mapping| mapping.block.clone());
    let Some(block) = mapped.filter(|_| range.bytes > 0) else { return Ok(()) };
    let mut step = client.begin_step(may_defer)?;
    let mut writes = directive.writes.lock();
    if let Some(deferred) = step.deferred()
        && writes.is_in_doubt()
    {
        deferred.schedule.wait_for(&[Use::device(block.range, false)])?;
        if writes.is_compared() {
            deferred.touch(&[range], Touch::Read, Cause::Construct)?;
        }
    }
    let is_written = writes.take(&block, range, &mut *device.streams.borrow()?);
    let is_written =
        is_written.with_context(|| format!("cannot tell which way to update {named}"))?;
    let items = [named.item(range, if is_written { MapType::FROM } else { MapType::TO })];
    step.update(&items)
}

pub fn unmap(client: &Client, named: &Named, may_defer: bool) -> Result<()> {
    end(client, named, find(client, named, "unmap", by_value)?, may_defer)
}

/// The first half of `remap`, which frees all its blocks before it maps any. Returns the size.
pub fn release(client: &Client, named: &Named, may_defer: bool) -> Result<usize> {
    let found = find(client, named, "remap", by_variable)?;
    let bytes = found.0.bytes;
    end(client, named, found, may_defer).map(|()| bytes)
}

type Found = (HostRange, Arc<Directive>);

fn end(client: &Client, named: &Named, (range, directive): Found, may_defer: bool) -> Result<()> {
    if range.bytes == 0 {
        client.empty.0.lock().retain(|one| !Arc::ptr_eq(one, &directive));
        return Ok(());
    }
    let items = [named.item(range, MapType::DELETE)];
    let mut step = client.begin_step(may_defer)?;
    step.exit(&items)?;
    step.end()
}

/// How well a map suits an item. `None` is not at all, and the greatest is best.
type Rank = fn(&Named, HostRange, &Named) -> Option<u8>;

/// A map of no bytes may lie where another starts, so the name decides between them.
fn by_value(item: &Named, range: HostRange, mapped: &Named) -> Option<u8> {
    let is_there = range.holds(item.pointer) || range.start == item.pointer;
    is_there.then(|| 2 * u8::from(item.name == mapped.name) + u8::from(range.bytes > 0))
}

/// The pointer has moved on since its `map`, perhaps to where another block is mapped.
fn by_variable(item: &Named, range: HostRange, mapped: &Named) -> Option<u8> {
    let (is_variable, has_name) =
        (item.variable.is_some() && item.variable == mapped.variable, item.name == mapped.name);
    let signs = [
        range.holds(item.pointer),
        has_name,
        is_variable,
        range.start == item.pointer,
        is_variable && has_name,
    ];
    signs.iter().rposition(|&holds| holds).map(|rank| rank as u8)
}

fn find(client: &Client, named: &Named, verb: &str, rank: Rank) -> Result<Found> {
    let (table, empty) = (client.device.table_for(&[]), client.empty.0.lock());
    let nearby = (verb != "remap").then_some(named.pointer);
    let found = best(candidates(&table, nearby, &empty), named, rank);
    found.with_context(|| format!("cannot {verb} {named}: it is not mapped on device {}; map it first with #pragma memcuda map", client.device.number))
}

/// All maps, or those that may hold one address.
fn candidates<'a>(
    table: &'a Table,
    address: Option<HostAddress>,
    empty: &'a [Arc<Directive>],
) -> impl Iterator<Item = Found> {
    let all = address.is_none().then(|| table.all()).into_iter().flatten();
    let mappings = all.chain(address.and_then(|address| table.holding(address)));
    let empty =
        empty.iter().map(|one| (HostRange { start: one.named.pointer, bytes: 0 }, one.clone()));
    mappings.filter_map(|mapping| Some((mapping.host, mapping.directive.clone()?))).chain(empty)
}

fn best(candidates: impl Iterator<Item = Found>, named: &Named, rank: Rank) -> Option<Found> {
    let ranked = candidates
        .filter_map(|found| Some(((rank(named, found.0, &found.1.named)?, found.1.number), found)));
    ranked.max_by_key(|&(rank, _)| rank).map(|(_, found)| found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str, pointer: usize, variable: usize) -> Named {
        let variable = (variable != 0).then_some(HostAddress(variable));
        Named { line: String::new(), name: name.into(), pointer: HostAddress(pointer), variable }
    }

    /// `x` has 100 bytes at 1000, `y` the next 100, and `none` has none where `y` starts.
    fn chosen(item: Named, rank: Rank) -> Option<String> {
        let maps =
            [(named("x", 1000, 8), 100), (named("y", 1100, 16), 100), (named("none", 1100, 24), 0)];
        let found = maps.into_iter().zip([1, 2, 0]).map(|((named, bytes), number)| {
            let range = HostRange { start: named.pointer, bytes };
            (range, Arc::new(Directive { named, number, writes: Mutex::default() }))
        });
        best(found, &item, rank).map(|(_, directive)| directive.named.name.clone())
    }

    #[test]
    fn update_goes_by_the_value() {
        assert_eq!(chosen(named("y", 1050, 16), by_value).unwrap(), "x");
        assert_eq!(chosen(named("other", 1100, 0), by_value).unwrap(), "y");
        assert_eq!(chosen(named("none", 1100, 24), by_value).unwrap(), "none");
        assert_eq!(chosen(named("y", 1200, 16), by_value), None);
    }

    #[test]
    fn remap_goes_by_the_variable() {
        assert_eq!(chosen(named("x", 1100, 8), by_variable).unwrap(), "x");
        assert_eq!(chosen(named("reference", 5000, 8), by_variable).unwrap(), "x");
        assert_eq!(chosen(named("x", 5000, 64), by_variable).unwrap(), "x");
        assert_eq!(chosen(named("parameter", 1100, 8), by_variable).unwrap(), "y");
        assert_eq!(chosen(named("other", 5000, 64), by_variable), None);
    }
}
