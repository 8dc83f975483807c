//! Under `--berth-auto`, gives a launch's host pointers mirrors, as a lifted loop's have.

use super::kernel::Loaded;
use super::parameters::Parameters;
use super::site::{self, Site};
use crate::coherence::Deferred;
use crate::device::Device;
use crate::launch;
use crate::lifted::places::{self, Place, Touches, Unknown};
use anyhow::{Result, bail, ensure};
use berth_abi::cuda::{Pointer, Signature};
use berth_abi::{Access, Optimisation, Reach, Touch};
use berth_backend::Direction;
use berth_backend::cuda_program::Geometry;
use berth_memory::copy::BorrowedStream;
use berth_memory::extents::{self, Extent, Kind};
use berth_memory::{Block, Pieces};
use berth_report::Row;
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use std::sync::Arc;

/// Host memory that some of a launch's pointers lead to. No two share a byte.
pub struct Mirrored {
    piece: HostRange,
    /// The numbers of the pointers.
    pointers: Vec<usize>,
    /// Those that are only taken to lead here, each with its offset in the piece.
    guessed: Vec<(usize, usize)>,
    /// Each of them is the start of a block.
    has_only_starts: bool,
    needed: Pieces,
    pub written: Pieces,
    row: Row,
}

pub fn survey(
    loaded: &Loaded,
    parameters: &Parameters,
    geometry: Geometry,
    unmapped: &[usize],
    site: &Site,
) -> Result<Vec<Mirrored>> {
    let signature = &loaded.signature;
    let value = |index: usize| HostAddress(parameters.get(&signature.pointers[index]));
    let name = |index: usize| site.name_of(value(index), &signature.pointers[index].name);
    let (words, mut found) = (parameters.terms(signature, geometry, |_| 0), Vec::new());
    let footprints: Vec<_> = signature
        .pointers
        .iter()
        .enumerate()
        .map(|(index, pointer)| {
            unmapped.contains(&index).then(|| footprint(signature, pointer, &words)).flatten()
        })
        .collect();
    for &index in unmapped {
        let pointer = &signature.pointers[index];
        match block_of(value(index), footprints[index].as_deref()) {
            Ok(place) => found.extend(place.map(|place| (index, place))),
            Err(_) if pointer.word.is_none() || pointer.access == Access::Unused => {}
            Err(_) => bail!(
                "'{}' ({}) points to host memory of unknown extent; use #pragma memcuda map, or keep it on the heap or in a file that --berth-auto applies to",
                name(index),
                value(index)
            ),
        }
    }
    let wholes = found.clone();
    let is_used = |index: usize| signature.pointers[index].access != Access::Unused;
    found.retain(|(_, place)| {
        wholes.iter().any(|(other, whole)| is_used(*other) && whole.piece.overlaps(place.piece))
    });
    for (index, place) in &mut found {
        let pointer = &signature.pointers[*index];
        let is_alone =
            wholes.iter().filter(|(_, other)| other.piece.overlaps(place.piece)).count() == 1;
        if let Some(touches) = footprints[*index]
            .as_ref()
            .filter(|_| is_alone && loaded.kernel.may_use(Optimisation::DeadCopy))
        {
            *place = Place::touched(
                place.pointer,
                Extent { range: place.extent, kind: place.kind },
                touches,
            );
        }
        check_flat(pointer, place, &name(*index))?;
    }
    let pieces: Pieces = found.iter().map(|(_, place)| place.piece).collect();
    let mirrored = |&piece: &HostRange| {
        let within: Vec<_> =
            found.iter().filter(|(_, place)| piece.contains(place.piece)).collect();
        let touches =
            || within.iter().flat_map(|(index, place)| touches(&signature.pointers[*index], place));
        let is_guess = |&&&(index, ref place): &&&(usize, Place)| {
            let hull = footprints[index].as_deref().and_then(places::hull);
            is_used(index) && hull.is_none_or(|hull| !place.extent.contains(hull))
        };
        let guessed = || within.iter().filter(is_guess);
        Mirrored {
            piece,
            guessed: guessed()
                .map(|(index, place)| (*index, place.pointer - piece.start))
                .collect(),
            has_only_starts: guessed().all(|(_, place)| place.pointer == place.extent.start),
            pointers: within.iter().map(|&&(index, _)| index).collect(),
            needed: touches().map(|(range, _)| range).collect(),
            written: touches()
                .filter(|&(_, touch)| touch != Touch::Read)
                .map(|(range, _)| range)
                .collect(),
            row: site::row(&name(within[0].0), &site.line()),
        }
    };
    Ok(pieces.iter().map(mirrored).collect())
}

/// What all threads may touch through a pointer, whatever conditions the kernel tests.
fn footprint(signature: &Signature, pointer: &Pointer, words: &[usize]) -> Option<Touches> {
    let touch = |reach: &Reach| {
        let (strided, _) =
            launch::strided(reach.address.as_ref()?, reach.bytes as usize, words, 0..1)?;
        let hull =
            HostRange { start: HostAddress(strided.hull().start), bytes: strided.hull().len() };
        Some((hull, reach.touch.min(Touch::Write)))
    };
    let own = signature.reaches.iter().filter(|reach| Some(reach.parameter) == pointer.word);
    let mut touches: Touches = own.map(touch).collect::<Option<_>>()?;
    touches.retain(|(range, _)| range.bytes > 0);
    Some(touches).filter(|all| !all.is_empty())
}

/// A pointer may lie before or past its block, so the footprint counts for more than its value.
fn block_of(
    pointer: HostAddress,
    footprint: Option<&[(HostRange, Touch)]>,
) -> Result<Option<Place>, Unknown> {
    let Some(hull) = footprint.and_then(places::hull) else { return places::guess(pointer) };
    let extent = places::holding_all(hull).or_else(|| places::guess_around(pointer, hull));
    extent.map_or_else(|| places::guess(pointer), |extent| Ok(Some(Place::whole(pointer, extent))))
}

/// Nothing writes a constant, whatever the kernel's code might do.
fn touches(pointer: &Pointer, place: &Place) -> Vec<(HostRange, Touch)> {
    let most = if pointer.access.may_write() && place.kind != Kind::Constant {
        Touch::Write
    } else {
        Touch::Read
    };
    let all = place.touches.clone().unwrap_or_else(|| vec![(place.piece, most)]);
    all.into_iter().map(|(range, touch)| (range, touch.min(most))).collect()
}

/// A mirror holds the host's bytes as they are, and may be gone by the next launch.
fn check_flat(pointer: &Pointer, place: &Place, name: &str) -> Result<()> {
    ensure!(
        !pointer.is_kept,
        "it may store the host pointer '{name}' for later kernels; give it a lasting block with #pragma memcuda map"
    );
    if pointer.leads_to_pointers {
        let ranges: Vec<_> = touches(pointer, place).into_iter().map(|(range, _)| range).collect();
        places::make_current(&ranges)?;
        let slots = |range: &HostRange| {
            (range.start.0.next_multiple_of(8)..range.end().0.saturating_sub(7)).step_by(8)
        };
        let is_pageable = |slot| {
            let target = HostAddress(HostAddress(slot).read_word());
            extents::holding(target).is_some()
        };
        ensure!(
            !ranges.iter().flat_map(slots).any(is_pageable),
            "'{name}' holds host pointers, which a kernel cannot follow; pass them as arguments, or keep the data in one array"
        );
    }
    Ok(())
}

/// What the kernel's checker takes, once the pointers are replaced. `None` if none is a guess.
pub fn limits(
    all: &[Mirrored],
    signature: &Signature,
    parameters: &Parameters,
) -> Option<Vec<usize>> {
    let of_pointer = |(index, pointer): (usize, &Pointer)| {
        let limits = all.iter().find_map(|mirrored| {
            let &(_, offset) = mirrored.guessed.iter().find(|&&(number, _)| number == index)?;
            Some([parameters.get(pointer).wrapping_sub(offset), mirrored.piece.bytes])
        });
        limits.unwrap_or([0, usize::MAX])
    };
    all.iter()
        .any(Mirrored::is_guessed)
        .then(|| signature.checked_pointers().flat_map(of_pointer).collect())
}

/// For a launch that cannot be checked.
pub fn check_starts(all: &[Mirrored], signature: &Signature) -> Result<()> {
    let Some(inner) = all.iter().find(|mirrored| !mirrored.has_only_starts) else { return Ok(()) };
    bail!(
        "'{}' is a host pointer that is not the start of an array, and the kernel's accesses cannot be checked; pass the array's start, or use #pragma memcuda map",
        signature.pointers[inner.guessed[0].0].name
    )
}

impl Mirrored {
    pub fn is_guessed(&self) -> bool {
        !self.guessed.is_empty()
    }

    /// Replaces its pointers, given where its piece lies on the device.
    fn point_at(&self, start: DeviceAddress, loaded: &Loaded, parameters: &mut Parameters) {
        for pointer in self.pointers.iter().map(|&index| &loaded.signature.pointers[index]) {
            parameters.set(
                pointer,
                (start + (HostAddress(parameters.get(pointer)) - self.piece.start)).0,
            );
        }
        self.row.asked(Direction::ToDevice, self.needed.bytes());
        self.row.asked(Direction::ToHost, self.written.bytes());
    }

    pub fn pointers(&self) -> &[usize] {
        &self.pointers
    }

    /// With the ranges of its block that the kernel may touch, and whether it may write them.
    pub fn uses<'a>(
        &'a self,
        mirror: &'a Block,
    ) -> impl Iterator<Item = (berth_sys::address::DeviceRange, bool)> {
        let (needed, written) = (
            self.needed.iter().map(|one| (one, false)),
            self.written.iter().map(|one| (one, true)),
        );
        needed.chain(written).map(|(&range, writes)| (mirror.copy_of(range), writes))
    }

    pub fn note_written(&self, mirror: &Arc<Block>, deferred: &mut Deferred) -> Result<()> {
        deferred.note_written(mirror, &self.written, self.row)
    }
}

/// For a deferred launch. Making a mirror may flush, so all are made before any is filled.
pub fn fill(
    all: &[Mirrored],
    deferred: &mut Deferred,
    loaded: &Loaded,
    parameters: &mut Parameters,
) -> Result<Vec<Arc<Block>>> {
    let mirrors = all.iter().map(|one| deferred.mirror_for(&Pieces::from_iter([one.piece])));
    let mirrors: Vec<_> = mirrors.collect::<Result<_>>()?;
    for (one, mirror) in all.iter().zip(&mirrors) {
        deferred.fill(mirror, &one.needed, one.row)?;
        one.point_at(mirror.copy_of(one.piece).start, loaded, parameters);
    }
    Ok(mirrors)
}

/// The copy of one piece for an eager launch.
pub struct Loan<'a> {
    of: &'a Mirrored,
    pub block: Arc<Block>,
    /// What was uploaded, where another thread may write the bytes that the kernel does not.
    before: Option<Vec<u8>>,
}

impl<'a> Loan<'a> {
    pub fn upload(
        of: &'a Mirrored,
        device: &Device,
        stream: &mut BorrowedStream,
        is_shared: bool,
    ) -> Result<Loan<'a>> {
        let block = device.memory.block(of.piece.bytes, of.piece.start.0)?;
        block.set_original(of.piece.start);
        let mut before = (is_shared && !of.written.is_empty()).then(|| vec![0; of.piece.bytes]);
        for &range in of.needed.iter() {
            let mut source = range;
            if let Some(before) = &mut before {
                source = HostRange::of_mut(before).part(range.start - of.piece.start, range.bytes);
                range.copy_to(source.start);
            }
            of.row.moved(Direction::ToDevice, range.bytes);
            stream.copy(Direction::ToDevice, source, block.copy_of(range).start)?;
        }
        Ok(Loan { of, block, before })
    }

    pub fn point_at(&self, loaded: &Loaded, parameters: &mut Parameters) {
        self.of.point_at(self.block.range.start, loaded, parameters);
    }

    pub fn give_back(&self, stream: &mut BorrowedStream) -> Result<()> {
        for &range in self.of.written.iter() {
            self.of.row.moved(Direction::ToHost, range.bytes);
            match &self.before {
                None => {
                    _ = stream.copy(Direction::ToHost, range, self.block.copy_of(range).start)?
                }
                Some(before) => {
                    let after = stream.read(self.block.copy_of(range))?;
                    store_changes(
                        &before[range.start - self.of.piece.start..],
                        &after,
                        range.start,
                    );
                }
            }
        }
        stream.finish()
    }
}

fn store_changes(before: &[u8], after: &[u8], to: HostAddress) {
    let mut start = 0;
    while let Some(first) = (start..after.len()).find(|&index| before[index] != after[index]) {
        start = (first..after.len())
            .find(|&index| before[index] == after[index])
            .unwrap_or(after.len());
        HostRange::of(&after[first..start]).copy_to(to + first);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_another_thread_wrote_meanwhile_stays() {
        let mut host = [9, 2, 3, 9, 5];
        store_changes(&[1, 2, 3, 4, 5], &[1, 7, 7, 4, 7], HostRange::of_mut(&mut host).start);
        assert_eq!(host, [9, 7, 7, 9, 7]);
    }
}
