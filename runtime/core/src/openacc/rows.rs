//! Data clauses on an array of pointers to rows, such as `a[0:n][0:m]`.
//!
//! The tables and the rows that are not present yet are packed into one block. Each run of them that
//! touch starts as one mapping, and each pointer is attached to its row.

use super::{Action, ROWS, data};
use crate::check::mappings::note_created;
use crate::coherence;
use crate::device::Device;
use crate::mapping::{Item, Mapping, Plan, Table};
use anyhow::{Context, Result, ensure};
use berth_abi::MapType;
use berth_backend::Direction;
use berth_memory::copy::{BorrowedStream, runs};
use berth_memory::transfer::Transfer;
use berth_memory::{Packing, Pieces};
use berth_sys::address::{HostAddress, HostRange};
use std::sync::Arc;

const WORD: usize = size_of::<usize>();

/// What a clause names of each array of one level, from where its pointer points.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Level {
    offset: isize,
    bytes: isize,
}

/// Every table, from the outermost, and then every row. Null pointers lead to none.
struct Tree<'a> {
    items: Vec<Item<'a>>,
    tables: usize,
}

/// `root` is the outermost table, and `levels` are those below it.
pub fn run(device: &Device, root: Item, levels: &[Level], action: Action) -> Result<bool> {
    let lengths = levels.iter().map(|level| level.bytes).chain([root.range.bytes as isize]);
    ensure!(lengths.min() >= Some(0), "{root} has a negative length");
    if root.base.0 == 0 || root.range.bytes == 0 {
        return Ok(false);
    }
    let _alone = (ROWS.lock(), coherence::eager()?);
    let tree = Tree::of(root, levels);
    let mut table = device.table_for(&tree.items);
    let is_present = data::is_present(&table, &root, action)?;
    if !is_present && action.contains(Action::IF_PRESENT) {
        return Ok(false);
    }
    let absent = tree.absent(&table, action)?;
    let named: Pieces = tree.items.iter().map(|item| item.range).collect();
    named.iter().for_each(|&piece| table.split_around(piece));
    let plan = if action.contains(Action::UPDATE) {
        table.update(&tree.flat()[tree.tables..])?
    } else if action.contains(Action::EXIT) {
        tree.exit(&mut table, action)?
    } else {
        tree.enter(device, &mut table, &absent, &named)?
    };
    named.iter().for_each(|&piece| table.join_around(piece));
    // The table stays locked, since other threads would have to look through every row to wait.
    let stream = &mut device.streams.borrow()?;
    copy(plan.transfers_around_pointers(), stream)?;
    plan.write_patches(stream)?;
    stream.finish()?;
    plan.patches.iter().for_each(|patch| patch.block.mark_changed());
    drop(table);
    if action.contains(Action::ZERO) && !action.contains(Action::EXIT) {
        data::clear(device, &tree.rows_among(&absent), stream)?;
    }
    Ok(true)
}

impl<'a> Tree<'a> {
    fn of(root: Item<'a>, levels: &[Level]) -> Tree<'a> {
        let (mut items, mut tables) = (vec![root], 0);
        for level in levels {
            let above = std::mem::replace(&mut tables, items.len())..items.len();
            let slots: Vec<_> =
                items[above].iter().flat_map(|one| one.range.pieces(WORD)).collect();
            items.extend(slots.into_iter().filter_map(|slot| {
                let base = HostAddress(slot.start.read_word());
                let range =
                    HostRange { start: base + level.offset as usize, bytes: level.bytes as usize };
                let item = Item { range, base, pointer: Some(slot.start), ..root };
                (base.0 != 0 && range.bytes > 0).then_some(item)
            }));
        }
        Tree { items, tables }
    }

    /// With no pointers to attach. A table is never copied back.
    fn flat(&self) -> Vec<Item<'a>> {
        let flat = |(index, item): (usize, &Item<'a>)| {
            let kind = if index < self.tables { item.kind - MapType::FROM } else { item.kind };
            Item { pointer: None, kind, ..*item }
        };
        self.items.iter().enumerate().map(flat).collect()
    }

    fn absent(&self, table: &Table, action: Action) -> Result<Pieces> {
        let absent = |item: &Item| {
            data::is_present(table, item, action).map(|is| (!is).then_some(item.range)).transpose()
        };
        self.items.iter().filter_map(absent).collect()
    }

    fn rows_among(&self, pieces: &Pieces) -> Pieces {
        let rows = self.items[self.tables..].iter().map(|row| row.range);
        rows.filter(|&row| pieces.contain(row)).collect()
    }

    /// In order, the addresses where one item ends and another starts, and that none reaches across.
    fn boundaries(&self) -> Vec<HostAddress> {
        let mut ranges: Vec<_> = self.items.iter().map(|item| item.range).collect();
        ranges.sort_by_key(|range| range.start);
        let mut end = HostAddress(0);
        let starts_at_end = |range: &HostRange| {
            let next = end.max(range.end());
            std::mem::replace(&mut end, next) == range.start
        };
        ranges.into_iter().filter(starts_at_end).map(|range| range.start).collect()
    }

    fn enter(
        &self,
        device: &Device,
        table: &mut Table,
        absent: &Pieces,
        named: &Pieces,
    ) -> Result<Plan> {
        let root = &self.items[0];
        if !absent.is_empty() {
            let packing = Packing::of(absent.clone());
            let block = device
                .memory
                .block(packing.bytes, 0)
                .with_context(|| format!("cannot map {root}"))?;
            block.set_packing(packing);
            let boundaries = self.boundaries();
            for &piece in absent.iter() {
                let first = boundaries.partition_point(|&at| at <= piece.start);
                let within = &boundaries[first..boundaries.partition_point(|&at| at < piece.end())];
                let row_boundaries = (!within.is_empty()).then(|| within.into());
                let base = if piece.start == root.range.start { root.base } else { piece.start };
                let mapping = Mapping::permanent(piece, block.piece(piece).into());
                table.insert(Mapping { base, references: Some(0), row_boundaries, ..mapping });
            }
        }
        let mut items = self.flat();
        for (index, item) in items.iter_mut().enumerate() {
            let is_new = absent.contain(item.range);
            item.kind.set(MapType::ALWAYS, is_new || item.kind.contains(MapType::ALWAYS));
            // A table's null pointers come with it.
            if index < self.tables {
                item.kind.set(MapType::TO, is_new);
            }
        }
        let (mut plan, _) = table.enter(&items, note_created, |_, item| device.block_for(item))?;
        self.items.iter().for_each(|item| table.count_attachment(item, &mut plan));
        let are_apart =
            named.bytes() == self.items.iter().map(|item| item.range.bytes).sum::<usize>();
        let is_whole = |holder: &&mut Mapping| holder.attached.len() < self.items.len();
        if let Some(holder) = table.holding_mut(root.range.start).filter(is_whole) {
            holder.rows = are_apart.then(|| named.clone().into());
        }
        Ok(plan)
    }

    fn exit(&self, table: &mut Table, action: Action) -> Result<Plan> {
        let mut detached = Plan::default();
        let mut counted = Vec::new();
        for (item, flat) in self.items.iter().zip(self.flat()) {
            if table.is_counted(item) {
                table.count_detachment(item, action.contains(Action::FINALIZE), &mut detached);
                counted.push(flat);
            }
        }
        let mut plan = table.exit(&counted, None)?;
        plan.patches = detached.patches;
        Ok(plan)
    }
}

/// Rows that lie together in their packed block travel together.
fn copy(mut transfers: Vec<Transfer>, stream: &mut BorrowedStream) -> Result<()> {
    transfers.sort_by_key(|one| one.device);
    let mut joined: Vec<Transfer> = Vec::new();
    for one in transfers {
        one.row.asked(one.direction, one.host.bytes);
        if one.direction == Direction::ToDevice {
            one.block.mark_changed();
        }
        let block = one.block.whole().clone();
        match joined.last_mut().filter(|last| Arc::ptr_eq(&last.block, &block)) {
            Some(last) if (last.host.start..=last.host.end()).contains(&one.host.start) => {
                last.host.bytes = last.host.bytes.max(one.host.end() - last.host.start);
            }
            _ => joined.push(Transfer { block, ..one }),
        }
    }
    let (alone, together): (Vec<_>, Vec<_>) = runs(&joined).partition(|run| run.len() == 1);
    for run in alone.iter().chain(&together) {
        run[0].row.moved(run[0].direction, run.iter().map(|one| one.host.bytes).sum());
    }
    for one in alone.into_iter().flatten() {
        stream.copy(one.direction, one.host, one.device)?;
    }
    stream.copy_runs(&together)
}
