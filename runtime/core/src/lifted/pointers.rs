//! Finds the place of each pointer that a lifted loop is given, with a proof where there is one.
//!
//! All accesses through a pointer are in one block. That block is known if the pointer is a
//! variable's address, if one block holds all that the accesses may touch, or if one access is sure
//! to be made.

use super::footprint::{self, Addresses, Formula};
use super::places::{self, Place, Touches, Unknown};
use super::{Work, witnesses};
use berth_abi::lifted::Pointer;
use berth_memory::extents::{self, Extent};
use berth_sys::address::HostAddress;
use std::cell::LazyCell;
use std::ops::Range;

/// What a launch knows of an array before it has looked at any row.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Given {
    /// Of each of its pointers among the parameters. `None` for one that keeps its value.
    pub places: Vec<Option<Place>>,
    /// The offsets from a row's pointer that the kernel may touch, where they are known.
    pub in_rows: Option<Range<i64>>,
    /// The kernel has to check its accesses.
    pub is_guessed: bool,
}

/// For each array. The error has the number of one with a pointer to memory of unknown extent.
pub(super) fn given(
    work: &Work,
    words: &[usize],
    footprint: &[Addresses],
) -> Result<Vec<Given>, usize> {
    let samples = LazyCell::new(|| footprint::samples(work, words));
    let of_array = |index: usize| {
        let (array, own) = (&work.of.arrays[index], || work.of.reaches_of(index));
        let known =
            || own().filter_map(|(number, reach)| Some((formula(&footprint[number])?, reach)));
        let is_known = own().all(|(number, _)| footprint[number] != Addresses::Unknown);
        let value = |pointer: &Pointer| HostAddress(words[pointer.parameter]);
        let sure_block = |footprint: &[Addresses]| {
            let sure = own()
                .filter_map(|(number, _)| formula(&footprint[number]))
                .find(|formula| formula.space.is_exact)?;
            Some(places::holding_all(sure.range()).ok_or(Unknown))
        };
        let mut given = Given::default();
        match &array.pointers[..] {
            _ if !array.is_followed() => {}
            [] => {
                let hulls = known().map(|(formula, _)| formula.hull.clone());
                let hull =
                    hulls.reduce(|all, hull| all.start.min(hull.start)..all.end.max(hull.end));
                given.in_rows = is_known.then(|| hull.unwrap_or(0..0));
            }
            [pointer] if array.rows.is_none() => {
                let touches = is_known.then(|| {
                    known()
                        .map(|(formula, reach)| (formula.range(), formula.touch(reach)))
                        .collect()
                });
                let sure = || {
                    sure_block(footprint)
                        .or_else(|| samples.iter().find_map(|sample| sure_block(sample)))
                        .or_else(|| witnesses::block_of(work, words, index).map(Ok))
                };
                given = alone(value(pointer), pointer.is_variable, touches, sure)?;
            }
            pointers => {
                let place = |pointer: &Pointer| match pointer.is_variable {
                    true => Ok(Some(Place::whole(
                        value(pointer),
                        extents::holding(value(pointer)).ok_or(Unknown)?,
                    ))),
                    false => guess(value(pointer)),
                };
                given.places = pointers.iter().map(place).collect::<Result<_, _>>()?;
                given.is_guessed = !array.is_variables();
            }
        }
        Ok(given)
    };
    (0..work.of.arrays.len()).map(|index| of_array(index).map_err(|Unknown| index)).collect()
}

fn formula(addresses: &Addresses) -> Option<&Formula> {
    match addresses {
        Addresses::Within(formula) => Some(formula),
        Addresses::None | Addresses::Unknown => None,
    }
}

/// Only a null pointer keeps its value.
fn guess(pointer: HostAddress) -> Result<Option<Place>, Unknown> {
    (pointer.0 != 0).then(|| places::guess(pointer)?.ok_or(Unknown)).transpose()
}

/// For an array's only pointer. `sure` gives the block of an access that is sure to be made.
fn alone(
    pointer: HostAddress,
    is_variable: bool,
    touches: Option<Touches>,
    sure: impl FnOnce() -> Option<Result<Extent, Unknown>>,
) -> Result<Given, Unknown> {
    let given = |place, is_guessed| Ok(Given { places: vec![place], in_rows: None, is_guessed });
    let hull = touches.as_deref().and_then(places::hull);
    if pointer.0 == 0 || (touches.is_some() && hull.is_none_or(places::is_unusable)) {
        return given(None, false);
    }
    let proved = match is_variable {
        true => Some(extents::holding(pointer).ok_or(Unknown)),
        false => hull.and_then(places::holding_all).map(Ok).or_else(sure),
    };
    let in_extent = |extent| match &touches {
        Some(touches) => Some(Place::touched(pointer, extent, touches)),
        None => Some(Place::whole(pointer, extent)),
    };
    match (proved.transpose()?, hull) {
        (Some(extent), _) => given(in_extent(extent), false),
        (None, Some(hull)) => {
            given(in_extent(places::guess_around(pointer, hull).ok_or(Unknown)?), true)
        }
        (None, None) => given(guess(pointer)?, true),
    }
}

/// The place of a row, and whether it is a guess.
pub fn of_row(
    pointer: HostAddress,
    offsets: Option<&Range<i64>>,
) -> Result<(Option<Place>, bool), Unknown> {
    let Some(hull) = offsets.map(|offsets| footprint::range_at(pointer, offsets)) else {
        return Ok((places::guess(pointer)?, true));
    };
    if pointer.0 == 0 || hull.bytes == 0 || places::is_unusable(hull) {
        return Ok((None, false));
    }
    match places::holding_all(hull) {
        Some(extent) => {
            let touches = Some(vec![(hull, berth_abi::Touch::Read)]);
            Ok((Some(Place { touches, ..Place::whole(pointer, extent) }), false))
        }
        None => Ok((places::guess(pointer)?, true)),
    }
}
