//! Runs the loops that `--berth-auto` has lifted.
//!
//! One thread of a region's [`team`] acts for all. For each run of a loop, [`choice`] says where it is best. On the device, a [`survey`] finds its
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
mod kernels;
#[allow(unsafe_code)]
pub mod libomp;
mod meeting;
mod on_device;
pub mod places;
mod pointers;
mod privates;
mod scratch;
mod slices;
mod spread;
pub mod starter;
mod survey;
pub mod team;
#[allow(unsafe_code)]
pub mod threads;
mod trial;
mod witnesses;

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
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use survey::Stop;
use team::Team;
use threads::{Code, Sharing, Task, Verdict};

/// Why a loop runs on the host. It follows "because".
pub type Reason = Cow<'static, str>;

const ERRS: &str = "an iteration comes to an error path, or calls a function that is not in sight";

/// One parallel region of the program's code.
pub struct RegionSite {
    of: Region,
    pace: Mutex<Pace, rank::LiftedPace>,
}

/// One loop of the program's code.
pub struct Site {
    pub of: Loop,
    /// On the host it has taken an error path, and gone on.
    pub has_erred: AtomicBool,
    memory: Mutex<Memory, rank::LiftedLoop>,
}

/// Where a loop has run.
struct Place {
    at: Where<'static>,
    /// If it has run there alone, and been timed.
    seconds_on_host: Option<f64>,
    gain: f64,
}

/// What earlier runs of a loop leave for later ones.
#[derive(Default)]
struct Memory {
    history: History,
    surveys: survey::Recent,
    kernels: kernels::Kernels,
}

/// A loop, or what is left of it, with the values that the host's code gives it.
#[derive(Clone)]
pub struct Work<'a> {
    pub of: &'a Loop,
    pub has_erred: &'a AtomicBool,
    pub words: Vec<usize>,
    pub code: Code,
    /// The words are one thread's, and the others have different ones.
    pub is_own: bool,
    /// Otherwise the host's memory is current when the loop ends.
    pub may_defer: bool,
    /// The program's value, which its own iterations on this thread may change.
    pub errno: &'a Cell<i32>,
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
        self.part(&self.words, outer..self.words[COUNTS])
    }

    fn part(&self, words: &[usize], outer: Range<usize>) -> Self {
        let mut part = Work { words: words.to_vec(), ..*self };
        (part.words[FIRST], part.words[COUNTS]) = (outer.start, outer.len());
        part
    }
}

impl Place {
    fn untimed(at: Where<'static>) -> Place {
        Place { at, seconds_on_host: None, gain: 0.0 }
    }

    fn on_host(reason: Reason) -> Place {
        Place::untimed(Where::Host(reason))
    }
}

impl RegionSite {
    /// `copies` has the refusals of each awaited function, if the link has made a copy of it.
    pub fn new<'a>(
        mut of: Region,
        copies: impl Iterator<Item = Option<&'a CStr>>,
    ) -> Result<RegionSite> {
        for (refusals, copy) in std::mem::take(&mut of.awaited).into_iter().zip(copies) {
            of.has_lifted_loops |= copy.is_some();
            let late = copy.map(|text| serde_json::from_slice(text.to_bytes())).transpose()?;
            of.refusals.extend(late.unwrap_or(refusals));
        }
        Ok(RegionSite { of, pace: Mutex::default() })
    }

    /// The team for a run that starts now, or `None` for the region's original code.
    pub fn team(&'static self, threads_wanted: i32) -> Result<Option<Team>> {
        let count = |reason: &str| regions::count(&self.of.name, Where::Host(reason.into()));
        self.of.refusals.iter().for_each(|reason| count(reason));
        if !self.of.has_lifted_loops {
            return Ok(None);
        }
        count(match obstacle() {
            Some(obstacle) => obstacle,
            None => match libomp::get()?.team_size(threads_wanted) {
                None => "libomp may give it any number of threads",
                Some(1) => "it has one thread, so its iterations may depend on each other",
                Some(size) if settings::get().auto == Auto::Always || !self.pace.lock().skips() => {
                    return Ok(Some(Team::new(self, size as usize)));
                }
                Some(_) => choice::QUICKER_ON_HOST,
            },
        });
        Ok(None)
    }
}

fn obstacle() -> Option<&'static str> {
    Some(match () {
        () if settings::get().auto == Auto::Never => "BERTH_AUTO=never",
        () if os::in_parallel() != 0 || os::team_count() > 1 => {
            "it runs within another parallel region"
        }
        () if unified::is_required() => "the program requires unified shared memory",
        () => starter::absence()?,
    })
}

impl Site {
    pub fn new(of: Loop) -> Site {
        Site { of, has_erred: false.into(), memory: Mutex::default() }
    }

    /// For all the team's threads, each of which has a share if their words differ. `None` for a loop with no
    /// iterations.
    fn run(&self, team: &Team, work: &Work, shares: &[Work]) -> Result<Option<Place>> {
        if work.iterations() == 0 {
            // Each thread still folds in the start of its accumulators.
            if work.of.has_tail {
                threads::run(team, work, 0, Sharing::BySchedule, |_, _| Verdict::Keep)?;
            }
            return Ok(None);
        }
        let _line = timeline::at_line(|| Some(work.of.name.clone()));
        let obstacle = environment::obstacle(work.of.ignores_subnormals)
            .or(self.has_erred.load(Relaxed).then_some(ERRS));
        Ok(Some(match (obstacle, self.memory.try_lock()) {
            (Some(obstacle), _) => on_host(team, work, 0, obstacle.into())?,
            (None, Some(mut memory)) if work.is_own => run_shares(team, work, shares, &mut memory)?,
            (None, Some(mut memory)) => run_where_best(team, work, &mut memory)?,
            (None, None) => on_host(team, work, 0, "another thread runs the same loop".into())?,
        }))
    }
}

fn run_where_best(team: &Team, work: &Work, memory: &mut Memory) -> Result<Place> {
    memory.history.note_run(work, team.size, 1);
    let reason = match choice::before(work, memory) {
        Ok(device) => match on_device::run(device, work, memory)? {
            Ok(()) => return Ok(Place::untimed(Where::Device)),
            Err(reason) => reason,
        },
        Err(reason) => reason,
    };
    let (sharing, mut device) = (sharing(work, memory)?, None);
    let reason = memory.history.standing_refusal().cloned().unwrap_or(reason);
    let (outer, seconds) = threads::run(team, work, 0, sharing, |outer, seconds| {
        device = choice::during(&work.without_outer(outer), memory, seconds);
        match (device, starter::status()) {
            (Some(_), _) => Verdict::HandOver,
            (None, starter::Status::Starting) => Verdict::Wait,
            (None, _) => Verdict::Keep,
        }
    })?;
    let place = timed_on_host(team, work, memory, reason, (outer, seconds));
    let rest = work.without_outer(outer);
    let Some(device) = device.filter(|_| rest.iterations() > 0) else { return Ok(place) };
    match on_device::run(device, &rest, memory)? {
        Ok(()) => Ok(Place::untimed(Where::Both)),
        Err(reason) => on_host(team, work, outer, reason),
    }
}

/// The host has run so many outer iterations in so many seconds.
fn timed_on_host(
    team: &Team,
    work: &Work,
    memory: &mut Memory,
    reason: Reason,
    (outer, seconds): (usize, f64),
) -> Place {
    let gain = choice::after_host(work, &mut memory.history, outer, seconds);
    team.region.pace.lock().add(seconds, gain);
    Place { at: Where::Host(reason), seconds_on_host: Some(seconds), gain }
}

/// One launch for each share, in the threads' order. The host runs those from the first that is refused.
fn run_shares(team: &Team, work: &Work, shares: &[Work], memory: &mut Memory) -> Result<Place> {
    memory.history.note_run(work, team.size, shares.len());
    let device = match choice::before(work, memory) {
        Ok(device) => device,
        Err(reason) => {
            let done = threads::run(team, work, 0, Sharing::BySchedule, |_, _| Verdict::Keep)?;
            return Ok(timed_on_host(team, work, memory, reason, done));
        }
    };
    for (thread, share) in shares.iter().enumerate().filter(|(_, share)| share.iterations() > 0) {
        if let Err(reason) = on_device::run(device, share, memory)? {
            if thread == 0 {
                return on_host(team, work, 0, reason);
            }
            threads::run_task(team, work, Task::SharesFrom(thread))?;
            return Ok(Place::untimed(Where::Both));
        }
    }
    // A thread that has had no launch has yet to fold in the start of its accumulators.
    if work.of.has_tail && shares.iter().filter(|share| share.iterations() > 0).count() < team.size
    {
        threads::run_task(team, work, Task::SharesFrom(team.size))?;
    }
    Ok(Place::untimed(Where::Device))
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
        || !work.of.may_show_threads
            && match memory.surveys.survey(work, choice::FEW_ROWS) {
                // Only a kernel checks a guess.
                Ok(run) if schedule.promises_order() => !run.survey.is_guessed,
                Ok(mut run) => run.shared_array(work).is_none(),
                Err(Stop::Refused(reason)) => {
                    memory.history.note_refusal(reason);
                    false
                }
                Err(Stop::TooManyRows) => false,
                Err(Stop::Failed(error)) => return Err(error),
            };
    Ok(if is_free { Sharing::FromFront } else { Sharing::BySchedule })
}

/// A later outer iteration comes first only after the threads have shared a loop from its front.
fn on_host(team: &Team, work: &Work, first_outer: usize, reason: Reason) -> Result<Place> {
    let sharing = if first_outer == 0 { Sharing::BySchedule } else { Sharing::FromFront };
    let (_, seconds) = threads::run(team, work, first_outer, sharing, |_, _| Verdict::Keep)?;
    team.region.pace.lock().add(seconds, 0.0);
    Ok(Place { seconds_on_host: Some(seconds), ..Place::on_host(reason) })
}
