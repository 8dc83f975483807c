//! Lays a survey's data out on the device: a mirror for each group of arrays, the offsets of each
//! table, and the addresses that the kernel gets.

use super::places::Place;
use super::slices::Slices;
use super::survey::{self, Survey};
use crate::coherence::Deferred;
use crate::uses::Use;
use anyhow::Result;
use berth_abi::lifted::{LIMIT_WORDS, Loop, Table};
use berth_backend::Direction;
use berth_memory::{Block, Packing};
use berth_report::Row;
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use berth_sys::settings;
use std::sync::{Arc, Weak};

/// Stands for the block of an array whose bytes the kernel never touches.
const NOWHERE: DeviceAddress = DeviceAddress(1 << 40);

/// A survey's data as it lies on the device. It holds while its mirrors live.
pub struct Arrangement {
    mirrors: Vec<Weak<Block>>,
    /// The parameters that are addresses.
    pub addresses: Vec<(usize, DeviceAddress, Holder)>,
    /// For each mirror, the count of changes to its links after the last launch.
    pub links: Vec<Option<u64>>,
    pub rows: Vec<Row>,
    /// Its addresses are the checked kernel's.
    is_checked: bool,
}

pub enum Holder {
    Nothing,
    Mirror(usize),
    Table(Arc<Block>),
}

/// Returns the mirror of each group.
pub fn arrange(
    deferred: &mut Deferred,
    of: &Loop,
    survey: &mut Survey,
    is_checked: bool,
) -> Result<Vec<Arc<Block>>> {
    if let Some(mirrors) = survey
        .arrangement
        .as_ref()
        .filter(|known| known.is_checked == is_checked)
        .and_then(|known| known.mirrors.iter().map(Weak::upgrade).collect())
    {
        return Ok(mirrors);
    }
    survey.arrangement = None;
    let mirrors: Vec<_> =
        survey.groups.iter().map(|pieces| deferred.mirror_for(pieces)).collect::<Result<_>>()?;
    let own: Vec<_> = survey
        .arrays
        .iter()
        .map(|found| found.group.is_none().then(|| Packing::of(found.pieces.clone())))
        .collect();
    let layouts: Vec<_> = (survey.arrays.iter().zip(&own))
        .map(|(found, own)| match (found.group, own) {
            (Some(group), _) => Layout {
                start: mirrors[group].range.start,
                packing: mirrors[group].packing().expect("a mirror"),
            },
            (None, own) => Layout { start: NOWHERE, packing: own.as_ref().expect("just made") },
        })
        .collect();

    let mut addresses = Vec::new();
    for (index, array) in of.arrays.iter().enumerate() {
        let holder = || survey.arrays[index].group.map_or(Holder::Nothing, Holder::Mirror);
        let mut own = Vec::new();
        // A pointer that leads nowhere keeps its value.
        for (pointer, place) in array.pointers.iter().zip(&survey.given[index].places) {
            let translated = |place: &Place| layouts[index].translate(place.pointer, place.piece);
            own.extend(
                place.as_ref().map(|place| (pointer.parameter, translated(place), holder())),
            );
        }
        let base = match &survey.arrays[index].slices {
            Some(Slices { block, .. }) => layouts[index].translate(block.piece.start, block.piece),
            None => layouts[index].base(),
        };
        own.extend(array.rows.as_ref().map(|rows| (rows.parameter, base, holder())));
        let anchor_of = |table: Table| {
            own.iter().find(|one| one.0 == table.anchor).map_or(DeviceAddress(0), |one| one.1)
        };
        let slices = survey.slices().find(|slices| slices.parent == index);
        if let Some((table, Slices { block, .. })) = array.table.zip(slices) {
            let parameter = table.limits.expect("a kernel with rows has checks");
            let entry = limits(block.piece.start, Some(block.piece)).map(usize::to_le_bytes);
            let entry = upload(deferred, entry.as_flattened())?;
            addresses.extend([
                (table.parameter, anchor_of(table), holder()),
                (parameter, entry.range.start, Holder::Table(entry)),
                (parameter + 1, DeviceAddress(block.piece.start.0), Holder::Nothing),
            ]);
        } else if let Some(table) = array.table {
            let anchor = anchor_of(table);
            let offset = |row: &survey::Row, layout: &Layout| {
                let address = row.piece.map_or(DeviceAddress(row.pointer.0), |piece| {
                    layout.translate(row.pointer, piece)
                });
                [address - layout.base()]
            };
            let tables = Tables { survey, layouts: &layouts, parent: index, anchor };
            addresses.extend(tables.upload(deferred, table.parameter, offset)?);
            if let Some(parameter) = table.limits.filter(|_| is_checked) {
                addresses.extend(
                    tables.upload(deferred, parameter, |row, _| limits(row.pointer, row.piece))?,
                );
            }
        }
        addresses.extend(own);
    }
    let is_reported = settings::get().report.is_some();
    let rows = of
        .arrays
        .iter()
        .map(|array| if is_reported { Row::of(&array.name, &of.name) } else { Row::default() })
        .collect();
    survey.arrangement = Some(Arrangement {
        mirrors: mirrors.iter().map(Arc::downgrade).collect(),
        addresses,
        links: vec![None; mirrors.len()],
        rows,
        is_checked,
    });
    Ok(mirrors)
}

/// Where an array's pieces lie on the device, or would if it had a mirror.
struct Layout<'a> {
    start: DeviceAddress,
    packing: &'a Packing,
}

impl Layout<'_> {
    fn translate(&self, pointer: HostAddress, piece: HostRange) -> DeviceAddress {
        self.start + self.packing.offset_of(piece.start) + (pointer - piece.start)
    }

    /// What the offsets of rows count from.
    fn base(&self) -> DeviceAddress {
        if self.packing.bytes == 0 { DeviceAddress(0) } else { self.start }
    }
}

/// What the checked kernel holds a pointer's accesses against. With no piece, each of them fails.
pub fn limits(pointer: HostAddress, piece: Option<HostRange>) -> [usize; LIMIT_WORDS] {
    piece.map_or([pointer.0, 0, 0], |piece| [pointer.0, pointer - piece.start, piece.bytes])
}

/// The tables of an array that holds pointers.
struct Tables<'a> {
    survey: &'a Survey,
    layouts: &'a [Layout<'a>],
    parent: usize,
    anchor: DeviceAddress,
}

impl Tables<'_> {
    /// Makes one that has so many words for each pointer, and returns the value of its parameter.
    fn upload<const WORDS: usize>(
        &self,
        deferred: &mut Deferred,
        parameter: usize,
        entry: impl Fn(&survey::Row, &Layout) -> [usize; WORDS],
    ) -> Result<Option<(usize, DeviceAddress, Holder)>> {
        let mut entries = Vec::new();
        for (found, layout) in self.survey.arrays.iter().zip(self.layouts) {
            for row in found.rows.iter().filter(|row| row.parent == self.parent) {
                let slot = self.layouts[self.parent].translate(row.slot, row.slot.slot());
                entries.push((slot, entry(row, layout).map(usize::to_le_bytes)));
            }
        }
        let slots = || entries.iter().map(|&(slot, _)| slot);
        let Some((first, last)) = slots().min().zip(slots().max()) else { return Ok(None) };
        let mut words =
            vec![[[0; size_of::<usize>()]; WORDS]; (last - first) / size_of::<usize>() + 1];
        entries
            .iter()
            .for_each(|&(slot, entry)| words[(slot - first) / size_of::<usize>()] = entry);
        let table = upload(deferred, words.as_flattened().as_flattened())?;
        let value = table.range.start + (self.anchor - first).wrapping_mul(WORDS);
        Ok(Some((parameter, value, Holder::Table(table))))
    }
}

fn upload(deferred: &mut Deferred, bytes: &[u8]) -> Result<Arc<Block>> {
    let memory = &deferred.device.memory;
    let table = deferred.with_room(|_| memory.block(bytes.len(), 0))?;
    let uses = [Use::device(table.range, true)];
    let stream = deferred.schedule.stream_for(&uses);
    deferred
        .schedule
        .run(stream, &uses, [&table], |stream| stream.write(bytes, table.range.start))?;
    Row::default().moved(Direction::ToDevice, bytes.len());
    Ok(table)
}
