//! Runs the parallel regions that `--berth-auto` has lifted.
//!
//! For each run of a loop, [`choice`] says where it is best. On the device, a [`survey`] finds its
//! data and [`on_device`] launches it. Otherwise the host's [`threads`] run it, and may hand over
//! what is left.
//!
//! The compiler has proved that no result shows which thread ran an iteration. What is left to check
//! here is the order that a team of one thread or a chunk size promises, the host's [`environment`],
//! and where the [`pointers`] lead.

mod affine;
mod arrangement;
mod choice;
#[allow(unsafe_code)]
pub mod environment;
mod footprint;
mod history;
mod independence;
#[allow(unsafe_code)]
pub mod libomp;
mod on_device;
pub mod places;
mod pointers;
pub mod starter;
mod survey;
#[allow(unsafe_code)]
pub mod threads;
mod trial;

pub use choice::{HostLoop, note_iteration};

use anyhow::Result;
use berth_abi::lifted::{COUNTS, FIRST, Loop, Region};
use berth_memory::unified;
use berth_report::regions::{self, Where};
use berth_report::timeline;
use berth_sys::lock::{Mutex, rank};
use berth_sys::os;
use berth_sys::settings::{self, Auto};
use choice::Pace;
use history::History;
use std::borrow::Cow;
use std::cell::Cell;
use survey::Stop;
use threads::{Code, Sharing, Verdict};

/// Why a loop runs on the host. It follows "because".
pub type Reason = Cow<'static, str>;

/// One region of the program's code.
pub struct Site {
    region: Region,
    pace: Mutex<Pace, rank::LiftedPace>,
    loops: Vec<Mutex<Memory, rank::LiftedLoop>>,
}

/// What earlier runs of a loop leave for later ones.
#[derive(Default)]
struct Memory {
    history: History,
    surveys: survey::Recent,
    /// With no checks, and with them.
    kernels: [Option<on_device::Loaded>; 2],
}

/// A loop, or what is left of it, with the values that the host's code gives it.
#[derive(Clone)]
struct Work<'a> {
    of: &'a Loop,
    words: Vec<usize>,
    code: Code,
    /// Otherwise the host's memory is current when the loop ends.
    may_defer: bool,
    /// The program's value, which its own iterations on the starting thread may change.
    errno: &'a Cell<i32>,
}

impl Work<'_> {
    fn iterations(&self) -> usize {
        self.words[COUNTS] * self.inner_iterations()
    }

    /// In one iteration of the outermost of its collapsed loops.
    fn inner_iterations(&self) -> usize {
        self.words[COUNTS + 1..COUNTS + self.of.digits].iter().product()
    }

    fn without_outer(&self, outer: usize) -> Self {
        let mut rest = self.clone();
        (rest.words[FIRST], rest.words[COUNTS]) = (outer, self.words[COUNTS] - outer);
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

    /// The size of the team that the serial copy is to stand for, or `None` for the original region.
    pub fn takes_part(&self, threads_wanted: i32) -> Result<Option<i32>> {
        let reason = match self.obstacle() {
            Some(obstacle) => obstacle,
            None => match libomp::get()?.team_size(threads_wanted) {
                None => "libomp may give it any number of threads",
                Some(1) => "it has one thread, so its iterations may depend on each other",
                size if settings::get().auto == Auto::Always || !self.pace.lock().skips() => {
                    return Ok(size);
                }
                Some(_) => choice::QUICKER_ON_HOST,
            },
        };
        regions::count(&self.region.name, Where::Host(reason.into()));
        Ok(None)
    }

    fn obstacle(&self) -> Option<&str> {
        Some(match &self.region.refusal {
            Some(refusal) => refusal,
            None if settings::get().auto == Auto::Never => "BERTH_AUTO=never",
            None if os::in_parallel() != 0 || os::team_count() > 1 => {
                "it runs within another parallel region"
            }
            None if unified::is_required() => "the program requires unified shared memory",
            None => starter::absence()
                .or_else(|| environment::obstacle(self.region.ignores_subnormals))?,
        })
    }

    #[inline]
    pub fn description(&self, index: usize) -> &Loop {
        &self.region.loops[index]
    }

    pub fn run_loop(
        &self,
        index: usize,
        words: &[usize],
        code: Code,
        may_defer: bool,
        errno: &Cell<i32>,
    ) -> Result<()> {
        let work =
            Work { of: self.description(index), words: words.to_vec(), code, may_defer, errno };
        if work.iterations() == 0 {
            // Each thread still folds in the start of its accumulators.
            if work.of.has_tail {
                threads::run(&work, 0, Sharing::BySchedule, |_, _| Verdict::Keep)?;
            }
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
        let (sharing, mut device) = (sharing(work, memory)?, None);
        let reason = memory.history.standing_refusal().cloned().unwrap_or(reason);
        let (outer, seconds) = threads::run(work, 0, sharing, |outer, seconds| {
            device = choice::during(&work.without_outer(outer), memory, seconds);
            match (device, starter::status()) {
                (Some(_), _) => Verdict::HandOver,
                (None, starter::Status::Starting) => Verdict::Wait,
                (None, _) => Verdict::Keep,
            }
        })?;
        let gain = choice::after_host(work, &mut memory.history, outer, seconds);
        self.pace.lock().add(seconds, gain);
        let rest = work.without_outer(outer);
        let Some(device) = device.filter(|_| rest.iterations() > 0) else {
            return Ok(Where::Host(reason));
        };
        match on_device::run(device, &rest, memory)? {
            Ok(()) => Ok(Where::Both),
            Err(reason) => on_host(work, outer, reason),
        }
    }
}

/// The host's threads leave libomp's schedule only where no result can show that.
fn sharing(work: &Work, memory: &mut Memory) -> Result<Sharing> {
    let schedule = work.code.schedule;
    // The first thread's `errno` shows which iterations it ran.
    if !memory.history.may_hand_over(work) || (work.of.sets_errno && environment::may_read_errno())
    {
        return Ok(Sharing::BySchedule);
    }
    let is_free = schedule.allows_any_sharing()
        || match memory.surveys.survey(work) {
            // Only a kernel checks a guess.
            Ok(run) if schedule.promises_order() => !run.survey.is_guessed,
            Ok(mut run) => run.shared_array(work).is_none(),
            Err(Stop::Refused(reason)) => {
                memory.history.note_refusal(reason);
                false
            }
            Err(Stop::Failed(error)) => return Err(error),
        };
    Ok(if is_free { Sharing::FromFront } else { Sharing::BySchedule })
}

/// A later outer iteration comes first only after the threads have shared a loop from its front.
fn on_host(work: &Work, first_outer: usize, reason: Reason) -> Result<Where<'static>> {
    let sharing = if first_outer == 0 { Sharing::BySchedule } else { Sharing::FromFront };
    threads::run(work, first_outer, sharing, |_, _| Verdict::Keep)?;
    Ok(Where::Host(reason))
}
