//! Runs the parallel regions that `--berth-auto` has lifted.
//!
//! For each run of a loop, [`choice`] says where it is best. On the device, a [`survey`] finds its
//! data and [`on_device`] launches it. Otherwise the host's [`threads`] run it, and may hand over
//! what is left.

mod arrangement;
mod choice;
mod history;
mod on_device;
pub mod places;
pub mod starter;
mod survey;
#[allow(unsafe_code)]
pub mod threads;

pub use choice::{Rounds, note_round};

use crate::report::regions::{self, Where};
use crate::report::timeline;
use crate::settings::{self, Auto};
use crate::{os, unified};
use anyhow::Result;
use berth_summary::lifted::{COUNTS, FIRST, Loop, Region};
use choice::Pace;
use history::History;
use parking_lot::Mutex;
use std::borrow::Cow;
use threads::{Code, Verdict};

/// Why a loop runs on the host. It follows "because".
pub type Reason = Cow<'static, str>;

/// One region of the program's code.
pub struct Site {
    region: Region,
    pace: Mutex<Pace>,
    loops: Vec<Mutex<Memory>>,
}

/// What earlier runs of a loop leave for later ones.
#[derive(Default)]
struct Memory {
    history: History,
    surveys: survey::Recent,
    kernel: Option<on_device::Loaded>,
}

/// A loop, or what is left of it, with the values that the host's code gives it.
#[derive(Clone)]
struct Work<'a> {
    of: &'a Loop,
    words: Vec<usize>,
    code: Code,
    /// Otherwise the host's memory is current when the loop ends.
    may_defer: bool,
}

impl Work<'_> {
    fn iterations(&self) -> usize {
        self.words[COUNTS] * self.iterations_in_round()
    }

    /// In one round of the outermost of its collapsed loops.
    fn iterations_in_round(&self) -> usize {
        self.words[COUNTS + 1..COUNTS + self.of.digits].iter().product()
    }

    fn without_rounds(&self, rounds: usize) -> Self {
        let mut rest = self.clone();
        (rest.words[FIRST], rest.words[COUNTS]) = (rounds, self.words[COUNTS] - rounds);
        rest
    }
}

impl Site {
    pub fn new(region: Region) -> Site {
        Site {
            loops: region.loops.iter().map(|_| Mutex::default()).collect(),
            region,
            pace: Mutex::default(),
        }
    }

    /// Tells whether the serial copy is to run, in place of the original region.
    pub fn takes_part(&self, threads_wanted: i32) -> bool {
        let auto = settings::get().auto;
        let reason = match &self.region.refusal {
            Some(refusal) => refusal.as_str(),
            None if auto == Auto::Never => "BERTH_AUTO=never",
            None if threads_wanted == 1 => {
                "it asks for one thread, so its iterations may depend on each other"
            }
            None if os::in_parallel() != 0 || os::team_count() > 1 => {
                "it runs within another parallel region"
            }
            None if unified::is_required() => "the program requires unified shared memory",
            None => match starter::absence() {
                Some(absence) => absence,
                None if auto == Auto::Always || !self.pace.lock().skips() => return true,
                None => choice::QUICKER_ON_HOST,
            },
        };
        regions::count(&self.region.name, Where::Host(reason.into()));
        false
    }

    pub fn given_words(&self, index: usize) -> usize {
        self.region.loops[index].given
    }

    pub fn run_loop(
        &self,
        index: usize,
        words: &[usize],
        code: Code,
        may_defer: bool,
    ) -> Result<()> {
        let work = Work { of: &self.region.loops[index], words: words.to_vec(), code, may_defer };
        if work.iterations() == 0 {
            return Ok(());
        }
        let _line = timeline::at_line(|| Some(work.of.name.clone()));
        let place = match self.loops[index].try_lock() {
            Some(mut memory) => self.run_where_best(&work, &mut memory)?,
            None => on_host(&work, 0, "another thread runs the same loop".into())?,
        };
        regions::count(&self.region.name, place);
        Ok(())
    }

    fn run_where_best(&self, work: &Work, memory: &mut Memory) -> Result<Where<'static>> {
        let reason = match choice::before(work, memory) {
            Ok(device) => match on_device::run(device, work, memory)? {
                Ok(()) => return Ok(Where::Device),
                Err(reason) => reason,
            },
            Err(reason) => reason,
        };
        let (sharing, mut device) = (memory.history.sharing(work), None);
        let (rounds, seconds) = threads::run(work, 0, sharing, |rounds, seconds| {
            device = choice::during(&work.without_rounds(rounds), memory, seconds);
            match (device, starter::status()) {
                (Some(_), _) => Verdict::HandOver,
                (None, starter::Status::Starting) => Verdict::Wait,
                (None, _) => Verdict::Keep,
            }
        })?;
        let gain = choice::after_host(work, &mut memory.history, rounds, seconds);
        self.pace.lock().add(seconds, gain);
        let rest = work.without_rounds(rounds);
        let Some(device) = device.filter(|_| rest.iterations() > 0) else {
            return Ok(Where::Host(reason));
        };
        match on_device::run(device, &rest, memory)? {
            Ok(()) => Ok(Where::Both),
            Err(reason) => on_host(work, rounds, reason),
        }
    }
}

fn on_host(work: &Work, first_round: usize, reason: Reason) -> Result<Where<'static>> {
    threads::run(work, first_round, threads::Sharing::Chunks, |_, _| Verdict::Keep)?;
    Ok(Where::Host(reason))
}
