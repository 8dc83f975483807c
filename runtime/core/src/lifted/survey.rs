//! Finds all the data of one run of a lifted loop, from the host's memory alone: the values that it
//! fetches, the pieces of each array, and the rows that tables lead to. Arrays that share a byte
//! form one *group*, which gets one mirror.

use super::arrangement::Arrangement;
use super::footprint::{self, Addresses};
use super::places::{self, Place, Unknown, make_current};
use super::pointers::{self, Given};
use super::slices::{self, Slices};
use super::{Reason, Work, environment, independence, spread};
use crate::coherence::has_other_updaters;
use anyhow::Result;
use berth_abi::lifted::{Array, COUNTS, Locks, Loop, Reach, Slots};
use berth_abi::{Access, Touch};
use berth_memory::Pieces;
use berth_memory::extents::{self, Kind, heap};
use berth_report as report;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

/// A loop often takes turns among a few sets of arrays.
const REMEMBERED: usize = 4;
const POINTER_BYTES: usize = size_of::<usize>();

#[derive(Default)]
pub struct Recent {
    surveys: VecDeque<Survey>,
    /// A table's rows have turned out not to be slices of one block.
    has_scattered_rows: bool,
    footprint: footprint::Latest,
}

pub struct Survey {
    /// For each array.
    pub given: Vec<Given>,
    /// Some array's place is a guess, which the kernel has to check.
    pub is_guessed: bool,
    pub arrays: Vec<Found>,
    pub groups: Vec<Pieces>,
    /// The allocations that its rows are in, and the heap's epoch when they were last found there. With a
    /// row on the stack it holds for one run.
    extents: Vec<HostRange>,
    epoch: Option<u64>,
    pub arrangement: Option<Arrangement>,
    /// The latest footprint that was looked at, with an array that its iterations may share.
    sharing: Option<(Arc<[Addresses]>, Option<usize>)>,
    pub spreading: spread::Proof,
}

#[derive(Default)]
pub struct Found {
    pub pieces: Pieces,
    /// What the kernel may touch of them.
    pub reached: Pieces,
    /// It touches no byte through two of its rows.
    pub has_disjoint_rows: bool,
    /// What must be current before the kernel, and what it leaves changed.
    pub needed: Pieces,
    pub written: Pieces,
    /// It writes every byte of `written`.
    pub is_exact: bool,
    /// `None` if the kernel touches none of its bytes.
    pub group: Option<usize>,
    pub rows: Vec<Row>,
    /// In place of its rows.
    pub slices: Option<Slices>,
    /// Where its rows' pointers are.
    scanned: Vec<HostRange>,
}

pub struct Row {
    pub parent: usize,
    pub slot: HostAddress,
    pub pointer: HostAddress,
    /// `None` for a pointer that keeps its value.
    pub piece: Option<HostRange>,
}

/// Why the loop stays on the host, or an error that ends the program.
pub enum Stop {
    Refused(Reason),
    /// Its tables have more rows than it was worth looking at.
    TooManyRows,
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Stop {
        Stop::Failed(error)
    }
}

fn refuse<T>(reason: impl Into<Reason>) -> Result<T, Stop> {
    Err(Stop::Refused(reason.into()))
}

/// One run of a loop that may go to the device.
pub struct Run<'a> {
    pub survey: &'a mut Survey,
    /// The kernel's parameters, with the host's addresses in them.
    pub words: Vec<usize>,
    /// An error in libm has to leave the loop to the host.
    pub watches_errno: bool,
    footprint: Arc<[Addresses]>,
}

impl Recent {
    /// After a check has failed. Tells whether a survey of each row may fare better.
    pub fn doubt_slices(&mut self) -> bool {
        let is_doubted =
            self.surveys.front().is_some_and(|survey| survey.slices().next().is_some());
        self.surveys.drain(..usize::from(is_doubted));
        self.has_scattered_rows |= is_doubted;
        is_doubted
    }

    pub fn survey(&mut self, work: &Work, most_rows: usize) -> Result<Run<'_>, Stop> {
        let (words, fetched) = fetch(work)?;
        let footprint = self.footprint.of(&words, || footprint::of(work, &words));
        let mut given = pointers::given(work, &words, &footprint)
            .or_else(|array| refuse(Unknown.of(&work.of.arrays[array].name)))?;
        for (now, earlier) in
            given.iter_mut().zip(self.surveys.front().iter().flat_map(|latest| &latest.given))
        {
            for (place, earlier) in now.places.iter_mut().zip(&earlier.places) {
                place.iter_mut().zip(earlier).for_each(|(place, earlier)| place.grow_from(earlier));
            }
        }
        let known = self
            .surveys
            .iter()
            .position(|one| one.given == given)
            .and_then(|index| self.surveys.remove(index));
        let survey = match known.map(Survey::if_it_holds).transpose()?.flatten() {
            Some(known) => known,
            None => Survey::new(work.of, given, most_rows, !self.has_scattered_rows)?,
        };
        self.surveys.truncate(REMEMBERED - 1);
        self.surveys.push_front(survey);
        self.surveys[0].check_run(work.of, &fetched)?;
        let watches_errno = work.of.sets_errno && environment::may_read_errno();
        let mut run = Run { survey: &mut self.surveys[0], words, watches_errno, footprint };
        let cause = match work.is_own {
            true => Some("each thread has values of its own"),
            false => work.code.schedule.promises_order().then_some("its schedule has a chunk size"),
        };
        match cause.and_then(|cause| Some((cause, run.shared_array(work)?))) {
            Some((cause, array)) => refuse(format!(
                "{cause}, and its iterations may depend on each other through '{}'",
                work.of.arrays[array].name
            )),
            None => Ok(run),
        }
    }
}

impl Run<'_> {
    /// `None` if the iterations are independent, provided that any guess is right.
    pub fn shared_array(&mut self, work: &Work) -> Option<usize> {
        let Survey { arrays, sharing, .. } = self.survey;
        sharing.take_if(|(footprint, _)| *footprint != self.footprint);
        let counts = &self.words[COUNTS..][..work.of.digits];
        (work.iterations() > 1).then_some(())?;
        let prove = || {
            let (reaches, footprint) =
                (&work.of.reaches.iter().collect::<Vec<_>>(), &self.footprint);
            let launch = independence::Launch { reaches, counts, footprint, arrays };
            (footprint.clone(), launch.shared_array(&[]))
        };
        sharing.get_or_insert_with(prove).1
    }

    /// It needs the kernel with checks.
    pub fn is_checked(&self, work: &Work) -> bool {
        self.survey.is_guessed || self.watches_errno || work.of.symbol.is_none()
    }
}

/// The kernel may never make a load that it fetches, so one through a null pointer gives 0.
pub fn fetch(work: &Work) -> Result<(Vec<usize>, Vec<HostRange>), Stop> {
    let (mut words, mut ranges) = (work.words.clone(), Vec::new());
    for one in &work.of.fetches {
        let Some(address) = one.address.value(&words) else {
            return refuse("it computes an address in a way that cannot be followed");
        };
        let (range, mut word) = (
            HostRange { start: HostAddress(address as usize), bytes: one.bytes },
            [0; POINTER_BYTES],
        );
        if extents::is_readable(range) {
            make_current(&[range])?;
            range.copy_to(HostRange::of_mut(&mut word).start);
        } else if os::is_mapped(range.start) {
            return refuse("it reads a variable in memory of unknown extent");
        }
        words.push(usize::from_le_bytes(word));
        ranges.push(range);
    }
    words.resize(work.of.parameters, 0);
    Ok((words, ranges))
}

impl Survey {
    fn new(
        of: &Loop,
        given: Vec<Given>,
        mut most_rows: usize,
        tries_slices: bool,
    ) -> Result<Survey, Stop> {
        let mut survey = Survey {
            is_guessed: given.iter().any(|array| array.is_guessed),
            sharing: None,
            spreading: spread::Proof::default(),
            given,
            arrays: Vec::new(),
            groups: Vec::new(),
            extents: Vec::new(),
            epoch: Some(heap::epoch()),
            arrangement: None,
        };
        let mut all_places: Vec<Vec<Place>> = Vec::new();
        for (array, given) in of.arrays.iter().zip(&survey.given) {
            let (mut found, mut places) =
                (Found::default(), given.places.iter().flatten().cloned().collect::<Vec<_>>());
            let given_places = places.len();
            // With no formula for their indices, rows are checked anyway.
            if tries_slices
                && array.is_followed()
                && (given.in_rows.is_none() || of.symbol.is_none())
            {
                found.slices = slices::find(of, array, &all_places)?;
            }
            if let Some(Slices { parent, table, block }) = &found.slices {
                let parent = &mut survey.arrays[*parent];
                parent.needed = parent.needed.iter().chain([table]).copied().collect();
                places.push(block.clone());
                survey.is_guessed = true;
            }
            for slots in
                array.rows.iter().flat_map(|rows| &rows.slots).filter(|_| found.slices.is_none())
            {
                for slot in
                    scan(slots, &all_places[slots.parent], &mut found.scanned, &mut most_rows)?
                {
                    let pointer = HostAddress(slot.read_word());
                    let place = array
                        .is_followed()
                        .then(|| pointers::of_row(pointer, given.in_rows.as_ref()));
                    let (place, is_guess) = place
                        .transpose()
                        .or_else(|unknown| refuse(unknown.of(&array.name)))?
                        .unwrap_or_default();
                    survey.is_guessed |= is_guess;
                    found.rows.push(Row {
                        parent: slots.parent,
                        slot,
                        pointer,
                        piece: place.as_ref().map(|one| one.piece),
                    });
                    places.extend(place);
                }
            }
            let rows = &places[given_places..];
            survey.epoch.take_if(|_| rows.iter().any(|row| row.kind == Kind::Local));
            survey.extents.extend(rows.iter().map(|row| row.extent));
            survey.extents.dedup();
            report::ROWS_HANDLED.add(found.rows.len());
            found.cover(array, &places)?;
            survey.arrays.push(found);
            all_places.push(places);
        }
        survey.form_groups(of);
        survey.check_arrays(of)?;
        Ok(survey)
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slices> {
        self.arrays.iter().flat_map(|found| &found.slices)
    }

    /// No array that it writes is in one allocation with another array.
    pub fn writes_disjoint_blocks(&self) -> bool {
        let extents =
            |index: usize| self.given[index].places.iter().flatten().map(|place| place.extent);
        let used = || (0..self.arrays.len()).filter(|&index| self.arrays[index].group.is_some());
        used().filter(|&index| !self.arrays[index].written.is_empty()).all(|written| {
            used().filter(|&other| other != written).all(|other| {
                self.arrays[other].group != self.arrays[written].group
                    && !extents(other).any(|extent| extents(written).any(|own| own == extent))
            })
        })
    }

    fn if_it_holds(mut self) -> Result<Option<Survey>> {
        let is_there = |&range: &HostRange| {
            extents::holding(range.start).is_some_and(|extent| extent.range == range)
        };
        let Some(epoch) = self.epoch else { return Ok(None) };
        self.epoch = Some(heap::epoch());
        if self.epoch != Some(epoch) && !self.extents.iter().all(is_there) {
            return Ok(None);
        }
        for found in self.arrays.iter().filter(|one| !one.rows.is_empty()) {
            make_current(&found.scanned)?;
            if found.rows.iter().any(|row| row.slot.read_word() != row.pointer.0) {
                return Ok(None);
            }
        }
        Ok(Some(self))
    }

    fn form_groups(&mut self, of: &Loop) {
        let mut groups: Vec<(Pieces, Vec<usize>)> = Vec::new();
        for (index, found) in self.arrays.iter().enumerate().filter(|(index, one)| {
            (of.arrays[*index].access != Access::Unused || !one.needed.is_empty())
                && !one.pieces.is_empty()
        }) {
            let shares = |(pieces, _): &mut (Pieces, _)| {
                found.pieces.iter().any(|&piece| pieces.overlap(piece))
            };
            let (others, members): (Vec<_>, Vec<Vec<_>>) = groups.extract_if(.., shares).unzip();
            let pieces = others
                .iter()
                .chain([&found.pieces])
                .flat_map(|pieces| pieces.iter().copied())
                .collect();
            groups.push((pieces, [members.concat(), vec![index]].concat()));
        }
        for (pieces, members) in groups {
            members
                .into_iter()
                .for_each(|index| self.arrays[index].group = Some(self.groups.len()));
            self.groups.push(pieces);
        }
    }

    fn check_arrays(&self, of: &Loop) -> Result<(), Stop> {
        let mut owners = HashMap::new();
        for (index, (array, found)) in of.arrays.iter().zip(&self.arrays).enumerate() {
            let mut is_taken =
                |row: &Row| *owners.entry((row.parent, row.slot)).or_insert(index) != index;
            if found.rows.iter().any(&mut is_taken) {
                return refuse(format!(
                    "it reads the pointers to '{}' as two kinds of field",
                    array.name
                ));
            }
            let slots = self.arrays.iter().flat_map(|one| &one.rows).map(|row| row.slot.slot());
            let mut slots = slots.chain(self.slices().map(|slices| slices.table));
            let meets = |other: &Found| {
                other.written.iter().any(|&one| found.pieces.overlap(one))
                    || found.written.iter().any(|&one| other.pieces.overlap(one))
            };
            if array.copies_bytes && slots.any(|slot| found.written.overlap(slot)) {
                return refuse(format!(
                    "writing '{}' may change a pointer that the loop follows",
                    array.name
                ));
            } else if array.must_be_disjoint
                && self.arrays.iter().any(|other| !std::ptr::eq(other, found) && meets(other))
            {
                return refuse(format!(
                    "each thread uses '{}' after its last iteration, and that overlaps another array",
                    array.name
                ));
            }
        }
        Ok(())
    }

    fn check_run(&self, of: &Loop, fetched: &[HostRange]) -> Result<(), Stop> {
        if of.locks != Locks::Nowhere && has_other_updaters() {
            return refuse("it has a critical section, which another thread might enter");
        }
        let arrays = of.arrays.iter().zip(&self.arrays).enumerate();
        for (index, (array, found)) in arrays.filter(|(_, (_, found))| !found.written.is_empty()) {
            let is_atomic = |(_, reach): (_, &Reach)| reach.touch == Touch::Write;
            let mut fetches = of.fetches.iter().zip(fetched);
            if fetches.any(|(one, &range)| {
                (array.copies_bytes || !one.is_pointer) && found.written.overlap(range)
            }) {
                return refuse(format!(
                    "writing '{}' may change a variable that the loop reads",
                    array.name
                ));
            } else if of.reaches_of(index).any(is_atomic) && has_other_updaters() {
                return refuse(format!(
                    "it updates '{}' atomically, as another thread might",
                    array.name
                ));
            }
        }
        Ok(())
    }

    /// As [`report::copies_so_far`] would count them, if nothing is on the device yet.
    pub fn copies_to_make(&self) -> [usize; 3] {
        let moved = || self.arrays.iter().flat_map(|one| [&one.needed, &one.written]);
        [
            moved().count(),
            moved().map(Pieces::bytes).sum(),
            moved().map(|pieces| pieces.len()).sum(),
        ]
    }

    /// The pointers that each launch has to look at again.
    pub fn rows(&self) -> usize {
        self.arrays.iter().map(|found| found.rows.len()).sum()
    }
}

impl Found {
    fn cover(&mut self, array: &Array, places: &[Place]) -> Result<(), Stop> {
        self.pieces = places.iter().filter(|one| !one.is_at_end).map(|one| one.piece).collect();
        if places.iter().any(|one| !self.pieces.contain(one.piece)) {
            return refuse(Unknown.of(&array.name));
        }
        self.reached = places.iter().flat_map(Place::reached).collect();
        self.has_disjoint_rows = self.slices.is_none()
            && self.reached.bytes()
                == places.iter().flat_map(Place::reached).map(|range| range.bytes).sum::<usize>();
        let is_written = array.access == Access::Written;
        if is_written && places.iter().any(|one| one.kind == Kind::Constant) {
            return refuse(format!("'{}' may be written, and points to a constant", array.name));
        }
        match places {
            _ if array.access == Access::Unused => {}
            [Place { touches: Some(touches), .. }] if array.rows.is_none() => {
                let with = |wanted: fn(Touch) -> bool| {
                    touches
                        .iter()
                        .filter(|(_, touch)| wanted(*touch))
                        .map(|&(range, _)| range)
                        .collect()
                };
                (self.needed, self.written) =
                    (with(|touch| touch != Touch::Overwrite), with(|touch| touch != Touch::Read));
                self.is_exact = touches.iter().all(|&(_, touch)| touch != Touch::Write);
            }
            _ => {
                (self.needed, self.written) = (
                    self.pieces.clone(),
                    if is_written { self.pieces.clone() } else { Pieces::default() },
                )
            }
        }
        Ok(())
    }
}

/// The addresses of the pointers in an array's places, which are current on the host from then on.
fn scan(
    slots: &Slots,
    parents: &[Place],
    scanned: &mut Vec<HostRange>,
    most_rows: &mut usize,
) -> Result<Vec<HostAddress>, Stop> {
    let (mut all, mut seen, before) = (Vec::new(), HashSet::new(), scanned.len());
    for parent in parents {
        let Some(within) = parent.reached().reduce(places::joined) else { continue };
        let one = parent.pointer + slots.offset as usize;
        let (phase, stride) = match slots.stride as usize {
            stride if stride % POINTER_BYTES != 0 => (0, POINTER_BYTES),
            0 => (one.0, usize::MAX),
            stride => (one.0 % stride, stride),
        };
        if seen.insert((within.span(), phase)) {
            let first =
                if slots.stride == 0 { phase } else { places::first_slot(within, phase, stride).0 };
            *most_rows =
                most_rows.checked_sub(within.bytes.div_ceil(stride)).ok_or(Stop::TooManyRows)?;
            let count = all.len();
            all.extend(
                (first..within.end().0)
                    .step_by(stride)
                    .map(HostAddress)
                    .filter(|slot| slot.0 % POINTER_BYTES == 0 && within.contains(slot.slot())),
            );
            scanned.extend(
                all[count..].last().map(|last| places::joined(all[count].slot(), last.slot())),
            );
        }
    }
    make_current(&scanned[before..])?;
    Ok(all)
}
