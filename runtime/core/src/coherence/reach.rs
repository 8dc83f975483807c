//! Flushes what a call of code without checks can reach, and no more. docs/coherence.md has why that is enough.

use super::{Cause, LOCKED_CHECK_COST, count_checks, flush, linked_bytes, touch, wait};
use anyhow::Result;
use berth_abi::checks::Links;
use berth_abi::{Optimisation, Touch};
use berth_memory::reach::{self, Exposed, Outcome, Root, Search};
use berth_sys::address::HostAddress;
use berth_sys::files::Files;
use berth_sys::lock::{Mutex, rank};
use berth_sys::pending::has_work;
use berth_sys::{checked, foreign, os, settings, threads};

const SEARCHED_PER_CHECK: usize = 16;
/// One search may cost a part of what a flush would.
const LEAST_SEARCH_BYTES: usize = 64 << 10;
const BYTES_PER_SEARCHED: usize = 64;
const MOST_SEARCHES: usize = 16;
/// Watching calls while nothing is pending gains nothing at the time. It ends after about 20 ms of searches.
const IDLE_SEARCH_BYTES: usize = 128 << 20;
const BYTES_PER_CALL: usize = 2000;

struct Exposure {
    exposed: Exposed,
    /// Foreign code may have put an address where no search has seen it yet.
    is_open: bool,
    idle_cost: usize,
}

static EXPOSURE: Mutex<Exposure, rank::Exposure> =
    Mutex::new(Exposure { exposed: Exposed::new(), is_open: false, idle_cost: 0 });

/// A call of foreign code.
pub struct ForeignCall<'a> {
    /// `None` if its arguments or its result cannot be followed.
    pub roots: Option<&'a [Root]>,
    /// Where the caller's return address is.
    pub frame: HostAddress,
    /// It may return or throw an address.
    pub may_answer: bool,
}

/// Before a call of the C or the C++ library.
pub fn before_library(roots: &[Root], links: Links, files: &Files, cause: Cause) -> Result<()> {
    match make_current(links, files, cause, |search| search.from(roots))? {
        Some(_) => Ok(()),
        None => flush(cause),
    }
}

/// The call ends the watching of calls if it exposes memory that cannot be bounded.
pub fn before_foreign(call: ForeignCall, cause: Cause) -> Result<()> {
    watch(cause, |exposure| {
        let Some(roots) = call.roots.filter(|_| !exposure.is_open) else { return Ok(false) };
        exposure.exposed.add_variables(roots, call.frame);
        let is_bounded = exposure.search(roots, cause)?;
        exposure.is_open = call.may_answer || !exposure.exposed.is_empty();
        Ok(is_bounded)
    })
}

pub fn after_foreign(result: HostAddress, cause: Cause) -> Result<()> {
    watch(cause, |exposure| match std::mem::take(&mut exposure.is_open) {
        true => exposure.search(&[Root::Word(result)], cause),
        false => Ok(true),
    })
}

/// The thread's next call of foreign code can be bounded. Another thread could store an address, or defer work,
/// while that code runs.
pub fn is_watching() -> bool {
    checked::is_watching()
        && os::is_main_thread()
        && os::in_parallel() == 0
        && os::team_count() <= 1
        && !threads::has_threads()
        && !threads::has_helpers()
}

/// `step` tells whether the record is still whole.
fn watch(cause: Cause, step: impl FnOnce(&mut Exposure) -> Result<bool>) -> Result<()> {
    let exposure = (is_watching() && settings::is_on(Optimisation::Keep))
        .then(|| EXPOSURE.try_lock())
        .flatten();
    if !exposure.map_or(Ok(false), |mut exposure| step(&mut exposure))? {
        checked::stop_watching();
        flush(cause)?;
    }
    Ok(())
}

impl Exposure {
    fn search(&mut self, roots: &[Root], cause: Cause) -> Result<bool> {
        let (abilities, is_idle) = (foreign::abilities(), !has_work());
        if !reach::is_bounded_for_foreign_code(&abilities) {
            return Ok(false);
        }
        let search = |search: &Search| self.exposed.search(search, roots);
        let cost = make_current(Links::Any, &abilities.files, cause, search)?;
        self.idle_cost += cost.filter(|_| is_idle).map_or(0, |bytes| bytes + BYTES_PER_CALL);
        Ok(cost.is_some() && self.idle_cost < IDLE_SEARCH_BYTES)
    }
}

/// Returns the search's cost, or `None` if it gave up. The callee may read a clock, so it also waits.
fn make_current(
    links: Links,
    files: &Files,
    cause: Cause,
    mut search: impl FnMut(&Search) -> Outcome,
) -> Result<Option<usize>> {
    let (budget, mut current) =
        (LEAST_SEARCH_BYTES + linked_bytes() / BYTES_PER_SEARCHED, Vec::new());
    while current.len() < MOST_SEARCHES {
        match search(&Search { files, links, current: &current, budget }) {
            Outcome::Current(bytes) => {
                wait()?;
                count_checks(bytes / SEARCHED_PER_CHECK + LOCKED_CHECK_COST, cause)?;
                return Ok(Some(bytes));
            }
            Outcome::Needs(range) => {
                touch(&[range], Touch::Write, cause)?;
                current.push(range);
            }
            Outcome::Anything => break,
        }
    }
    Ok(None)
}
