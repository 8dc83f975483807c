//! What entering a construct, leaving it and `target update` do to the table (OpenMP 5.2, 5.8.3).
//!
//! A construct changes each reference count once, however many of its items lie in the mapping.

use super::table::Attachment;
use super::{Item, Mapping, Patch, Plan, Table};
use anyhow::{Context, Result, bail, ensure};
use berth_abi::MapType;
use berth_backend::Direction;
use berth_memory::Block;
use berth_memory::transfer::Transfer;
use berth_sys::address::{DeviceAddress, HostAddress};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The mappings that a construct holds a reference to, by their starts.
#[derive(Default)]
pub struct Entered {
    /// With whether the reference is an `ompx_hold`.
    counted: BTreeSet<(HostAddress, bool)>,
    created: BTreeSet<HostAddress>,
}

impl Entered {
    pub fn has_created(&self, mapping: &Mapping) -> bool {
        self.created.contains(&mapping.host.start)
    }
}

fn reference_of(item: &Item, mapping: &Mapping) -> (HostAddress, bool) {
    (mapping.host.start, item.kind.contains(MapType::HOLD))
}

impl Table {
    /// `note_created` is told of each item's new mapping. `allocate` is given an item's index and the item.
    pub fn enter(
        &mut self,
        items: &[Item],
        note_created: impl Fn(&Item, &Arc<Block>),
        mut allocate: impl FnMut(usize, &Item) -> Result<Arc<Block>>,
    ) -> Result<(Plan, Entered)> {
        let (mut plan, mut entered) = (Plan::default(), Entered::default());
        let mapped = || items.iter().enumerate().filter(|(_, item)| item.is_mapped());
        for (index, item) in mapped() {
            // A pointer that no clause maps gets storage of its own, which is never removed.
            if let Some(pointer) = item.pointer.filter(|&pointer| self.holding(pointer).is_none()) {
                let slot = Item { range: pointer.slot(), base: pointer, ..*item };
                let block = allocate(usize::MAX, &slot)?;
                self.insert(Mapping {
                    references: Some(1),
                    ..Mapping::permanent(slot.range, block)
                });
            }
            if self.lookup(item)?.is_none() && item.range.bytes > 0 {
                ensure!(
                    item.range.bytes <= isize::MAX as usize,
                    "cannot map {item}: its length is negative"
                );
                let block = allocate(index, item).with_context(|| format!("cannot map {item}"))?;
                note_created(item, &block);
                self.insert(Mapping {
                    base: item.base,
                    references: Some(0),
                    ..Mapping::permanent(item.range, block)
                });
                entered.created.insert(item.range.start);
                plan.in_transfer.push(item.range);
            }
        }
        for (_, item) in mapped() {
            let Some(mapping) = self.find(item) else { continue };
            entered.counted.insert(reference_of(item, mapping));
            if item.kind.contains(MapType::TO)
                && (entered.has_created(mapping) || item.kind.contains(MapType::ALWAYS))
            {
                plan.transfer(Direction::ToDevice, item, mapping);
            }
        }
        for &(start, is_hold) in &entered.counted {
            *self.mappings.get_mut(&start).expect("just found").counter(is_hold) += 1;
        }
        for item in
            items.iter().filter(|item| !item.kind.intersects(MapType::LITERAL | MapType::PRIVATE))
        {
            self.attach(item, &entered, &mut plan);
        }
        Ok((plan, entered))
    }

    /// A `target` construct passes what it `entered`, and gives up only those references.
    pub fn exit(&mut self, items: &[Item], entered: Option<&Entered>) -> Result<Plan> {
        let mut released: BTreeMap<(HostAddress, bool), bool> = BTreeMap::new();
        let mut found = Vec::new();
        for item in items.iter().filter(|item| item.is_mapped()) {
            let Some(mapping) = self.lookup_to_read(item)? else { continue };
            let reference = reference_of(item, mapping);
            if entered.is_none_or(|entered| entered.counted.contains(&reference)) {
                *released.entry(reference).or_default() |= item.kind.contains(MapType::DELETE);
                found.push((item, mapping.host.start));
            }
        }
        for (&(start, is_hold), &deletes) in &released {
            let count = self.mappings.get_mut(&start).expect("just found").counter(is_hold);
            *count = if deletes { 0 } else { count.saturating_sub(1) };
        }
        let is_ending = |mapping: &Mapping| mapping.references == Some(0) && mapping.holds == 0;
        let mut plan = Plan::default();
        for (item, start) in found {
            let mapping = &self.mappings[&start];
            if item.kind.contains(MapType::FROM)
                && (is_ending(mapping) || item.kind.contains(MapType::ALWAYS))
            {
                plan.transfer(Direction::ToHost, item, mapping);
            }
        }
        for (start, _) in released.into_keys() {
            if let Some(mapping) = self
                .mappings
                .get(&start)
                .is_some_and(is_ending)
                .then(|| self.remove(start))
                .flatten()
            {
                plan.in_transfer.push(mapping.host);
                plan.removed.push(mapping.block);
            }
        }
        Ok(plan)
    }

    /// Entering a `target` construct and leaving it at once would change nothing and copy nothing.
    pub fn has_all(&self, items: &[Item]) -> bool {
        items.iter().all(|item| match item.pointer {
            Some(pointer) => !item.is_mapped() && self.holding(pointer).is_none(),
            None if !item.is_mapped() => true,
            None if item.kind.intersects(MapType::ALWAYS | MapType::DELETE) => false,
            None if item.range.bytes == 0 && !item.kind.contains(MapType::PRESENT) => true,
            None => matches!(self.lookup_to_read(item), Ok(Some(_))),
        })
    }

    pub fn update(&self, items: &[Item]) -> Result<Plan> {
        let mut plan = Plan::default();
        for item in items.iter().filter(|item| item.is_mapped()) {
            let Some(mapping) = self.lookup_to_read(item)? else { continue };
            for (flag, direction) in
                [(MapType::TO, Direction::ToDevice), (MapType::FROM, Direction::ToHost)]
            {
                if item.kind.contains(flag) {
                    plan.transfer(direction, item, mapping);
                }
            }
        }
        Ok(plan)
    }

    /// The item's mapping. Only an implicit map may reach beyond what is present.
    fn lookup(&self, item: &Item) -> Result<Option<&Mapping>> {
        match (self.lookup_to_read(item), self.find(item)) {
            (Ok(None) | Err(_), Some(other)) => bail!(
                "cannot map {item}: it extends the {} bytes that are present at {}; map the whole of it first, or unmap that part",
                other.host.bytes,
                other.host.start
            ),
            (found, _) => found,
        }
    }

    /// For a construct that creates nothing, an item that is only partly present is not present.
    fn lookup_to_read(&self, item: &Item) -> Result<Option<&Mapping>> {
        let may_extend = item.range.bytes == 0 || item.kind.contains(MapType::IMPLICIT);
        let found =
            self.find(item).filter(|mapping| may_extend || mapping.host.contains(item.range));
        ensure!(
            found.is_some() || !item.kind.contains(MapType::PRESENT),
            "{item} has the 'present' modifier but is not on the device; map it first"
        );
        Ok(found)
    }

    fn attach(&mut self, item: &Item, entered: &Entered, plan: &mut Plan) {
        let Some((pointer, holder)) =
            item.pointer.and_then(|pointer| Some((pointer, self.holding(pointer)?)))
        else {
            return;
        };
        let (start, is_new) = (holder.host.start, entered.has_created(holder));
        let patch = |value, pointee| Patch {
            slot: holder.translate(pointer),
            value,
            block: holder.block.clone(),
            pointee,
        };
        let Some(pointee) = self.find(item) else {
            // It may point to managed or device memory, which needs no translation.
            if item.is_mapped() && !holder.attached.contains_key(&pointer) {
                plan.patches.push(patch(DeviceAddress(item.base.0), None));
            }
            return;
        };
        let value = pointee.translate(item.base);
        let is_due = item.is_mapped()
            || is_new
            || entered.has_created(pointee)
            || item.kind.contains(MapType::ALWAYS);
        if is_due
            && (holder.attached.get(&pointer).is_none_or(|earlier| earlier.value != value)
                || entered.has_created(pointee))
        {
            let patch = patch(value, pointee.extent());
            let holder = self.mappings.get_mut(&start).expect("just found");
            holder.attach(pointer, &patch);
            plan.patches.push(patch);
            holder.rows = None;
        }
    }
}

impl Plan {
    fn transfer(&mut self, direction: Direction, item: &Item, mapping: &Mapping) {
        let Some(host) = item.range.intersection(mapping.host) else { return };
        let block = || mapping.block.clone();
        self.transfers.push(Transfer {
            direction,
            host,
            device: mapping.translate(host.start),
            block: block(),
            row: item.row,
        });
        for (&pointer, &Attachment { value, .. }) in mapping.attached.range(host.start..host.end())
        {
            match direction {
                Direction::ToDevice => self.patches.push(Patch {
                    slot: mapping.translate(pointer),
                    value,
                    block: block(),
                    pointee: None,
                }),
                Direction::ToHost => self.kept_pointers.push(pointer),
            }
        }
    }
}
