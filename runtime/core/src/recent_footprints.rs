//! Remembers a kernel's footprint as it was evaluated for the latest launches.

use crate::short_lists::Words;
use berth_sys::lock::{Mutex, rank};
use berth_sys::strided::Strided;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// A loop of launches takes turns among a few sets of arguments.
const REMEMBERED: usize = 8;

/// One for each of a footprint's reaches, with whether the access goes to all of it. `None` is anywhere.
pub type Addresses = Arc<[Option<(Strided, bool)>]>;

/// A kernel's latest strided accesses, with the parameters and the iterations that they are for.
#[derive(Default)]
pub struct RecentFootprints(
    Mutex<VecDeque<(Words, Range<i64>, Addresses)>, rank::RecentFootprints>,
);

impl RecentFootprints {
    pub fn get_or_evaluate(
        &self,
        parameters: &Words,
        iterations: Range<i64>,
        evaluate: impl FnOnce() -> Addresses,
    ) -> Addresses {
        let mut recent = self.0.lock();
        if let Some((.., addresses)) =
            recent.iter().find(|one| one.0 == *parameters && one.1 == iterations)
        {
            return addresses.clone();
        }
        let addresses = evaluate();
        recent.truncate(REMEMBERED - 1);
        recent.push_front((parameters.clone(), iterations, addresses.clone()));
        addresses
    }
}
