//! Runs the parallel regions that `--berth-auto` has lifted.
//!
//! For each run of a loop, [`choice`] says where it is best. On the device, a [`survey`] finds its data
//! and [`on_device`] launches it. Otherwise the host's [`threads`] run it, and may hand over what is left.

mod choice;
mod on_device;
mod places;
pub mod starter;
mod survey;
#[allow(unsafe_code)]
pub mod threads;

pub use choice::{Rounds, note_round};

use crate::coherence::{self, Cause};
use crate::report::regions::{self, Where};
use crate::settings::{self, Auto};
use crate::{os, unified};
use anyhow::Result;
use berth_summary::lifted::{COUNTS, FIRST, Loop, Region};
use choice::{History, Pace};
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
        regions::count(&self.region.name, Where::Host(reason));
        false
    }

    pub fn given_words(&self, index: usize) -> usize {
        self.region.loops[index].given
    }

    /// Unless it `may_defer`, the host's memory is current when it returns.
    pub fn run_loop(
        &self,
        index: usize,
        words: &[usize],
        code: Code,
        may_defer: bool,
    ) -> Result<()> {
        let work = Work { of: &self.region.loops[index], words: words.to_vec() };
        let count = |place| regions::count(&self.region.name, place);
        if work.iterations() == 0 {
            return Ok(());
        }
        let Some(mut memory) = self.loops[index].try_lock() else {
            count(Where::Host("another thread runs the same loop"));
            return on_host(&work, code, 0);
        };
        let reason = match choice::before(&work, &mut memory)
            .map(|device| on_device::run(device, &work, &mut memory, code, may_defer))
        {
            Ok(launched) => match launched? {
                Ok(()) => return Ok(count(Where::Device)),
                Err(reason) => memory.history.note_refusal(reason),
            },
            Err(reason) => reason,
        };
        coherence::for_host(|deferred| deferred.settle(Cause::HostLoop))?;
        let (sharing, mut device) = (memory.history.sharing(&work), None);
        let judge = |rounds, seconds| {
            device =
                choice::during(&work.without_rounds(rounds), &mut memory, seconds, code.team_size);
            match (device, starter::status()) {
                (Some(_), _) => Verdict::HandOver,
                (None, starter::Status::Starting) => Verdict::Wait,
                (None, _) => Verdict::Keep,
            }
        };
        let (rounds, seconds) = threads::run(&work, 0, code, sharing, judge)?;
        let gain = choice::after_host(&work, &mut memory, rounds, seconds, code.team_size);
        self.pace.lock().add(seconds, gain);
        let rest = work.without_rounds(rounds);
        match device
            .filter(|_| rest.iterations() > 0)
            .map(|device| on_device::run(device, &rest, &mut memory, code, may_defer))
            .transpose()?
        {
            Some(Ok(())) => count(Where::Both),
            Some(Err(reason)) => {
                count(Where::Host(&memory.history.note_refusal(reason)));
                on_host(&work, code, rounds)?;
            }
            None => count(Where::Host(&reason)),
        }
        Ok(())
    }
}

fn on_host(work: &Work, code: Code, first_round: usize) -> Result<()> {
    coherence::for_host(|deferred| deferred.settle(Cause::HostLoop))?;
    threads::run(work, first_round, code, threads::Sharing::Chunks, |_, _| Verdict::Keep).map(drop)
}
