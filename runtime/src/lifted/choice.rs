//! Decides where a lifted loop runs.
//!
//! Every loop starts on the host, where it is timed. Its *gain* is what the device would save of that time:
//! by a guess at first, and by measurement once it has run there. The device is started, and the data moved,
//! when the gain in sight pays for that. In sight are the rest of the loop, the rounds that the host's own
//! loops have left, and about as much again as has been forgone so far. Loops share their data, so they move
//! to the device together, and come back together if copies eat the gain.

use super::starter::{self, Status};
use super::survey::Stop;
use super::threads::Sharing;
use super::{Memory, Reason, Work};
use crate::device::Device;
use crate::settings::{self, Auto};
use crate::{coherence, program, report};
use berth_summary::Summary;
use berth_summary::lifted::Locks;
use parking_lot::Mutex;

pub const QUICKER_ON_HOST: &str =
    "the device would not have been quicker, with its copies and its start";
pub const NO_CODE: &str = "the program has no device code for it";

/// A launch, and one that the host waits for.
const LAUNCH_SECONDS: f64 = 8e-6;
const ROUND_TRIP_SECONDS: f64 = 2e-5;
/// All threads of a launch take a lock in turn.
const TAIL_LOCK_SECONDS: f64 = 2e-2;
/// A GPU's thread is this much slower than a core, and it runs so many at that speed.
const THREAD_SLOWNESS: f64 = 50.0;
const THREADS_AT_ONCE: f64 = 50_000.0;
/// Of an inner loop that a kernel spreads over its threads.
const ASSUMED_ROUNDS: f64 = 64.0;
const BYTES_PER_SECOND: f64 = 16e9;
const COPY_SECONDS: f64 = 1e-5;
/// The gain in sight must be this many times the start, which also slows the host and the program's end.
const START_MARGIN: f64 = 1.5;
/// With this many times more in sight, the host waits for the start, which its own work would only slow.
const CERTAIN: f64 = 4.0;
const PAST_WEIGHT: f64 = 0.75;
/// Less gain than this is mostly noise.
const LEAST_GAIN_SECONDS: f64 = 2e-3;
/// A loop that may end early is taken to go on for this many times as long as it has.
const MOST_GROWTH: u64 = 30;
/// A short region runs as the original, and as the serial copy once in this time, or after so many runs.
const SAMPLE_SECONDS: f64 = 1e-2;
const MOST_SKIPS: u32 = 63;

struct Outlook {
    is_on_device: bool,
    /// All gain of the loops that ran on the host, and what that was at the last return from the device.
    forgone: f64,
    forgone_at_return: f64,
    /// In the rounds that are left of a host loop.
    ahead: f64,
    /// What staying on the device has cost beyond its gain, and how much it may.
    debt: f64,
    credit: f64,
    copying_seconds: f64,
    /// It doubles twice with each return.
    doubt: f64,
}

static OUTLOOK: Mutex<Outlook> = Mutex::new(Outlook {
    is_on_device: false,
    forgone: 0.0,
    forgone_at_return: 0.0,
    ahead: 0.0,
    debt: 0.0,
    credit: 0.0,
    copying_seconds: 0.0,
    doubt: 1.0,
});

/// What a loop's earlier runs took.
#[derive(Default)]
pub struct History {
    /// Seconds for each iteration.
    on_host: Option<f64>,
    on_device: Option<f64>,
    team_size: usize,
    runs: u64,
    launches: u64,
    /// Why it could not move, and the run until which it does not try again.
    refusal: Option<(Reason, u64)>,
    /// From the device's code, read before the device starts.
    summary: Option<Option<Summary>>,
}

/// How often a region is left to its original code.
#[derive(Default)]
pub struct Pace {
    /// Of the loops on the host, in the last run of the serial copy.
    seconds: f64,
    gain: f64,
    skips: u32,
    skipped: u32,
}

/// A host loop's state, which starts as zeros.
#[repr(C)]
pub struct Rounds {
    begun: u64,
    forgone_after_first: f64,
}

impl History {
    pub fn note_refusal(&mut self, reason: Reason) -> Reason {
        self.refusal = Some((reason.clone(), 2 * self.runs + 1));
        reason
    }

    fn standing_refusal(&self) -> Option<&Reason> {
        self.refusal.as_ref().filter(|(_, until)| self.runs <= *until).map(|(reason, _)| reason)
    }

    /// The first launch also loads the kernel.
    pub fn is_timed(&self) -> bool {
        settings::get().auto == Auto::Choose && self.launches.is_power_of_two()
    }

    pub(super) fn sharing(&self, work: &Work) -> Sharing {
        let seconds = self.on_host.map(|each| each * work.iterations() as f64);
        let may_hand_over = seconds.is_none_or(|seconds| {
            seconds > SAMPLE_SECONDS && matches!(starter::status(), Status::Starting)
        });
        if work.of.is_static && !(may_hand_over && self.standing_refusal().is_none()) {
            Sharing::Stretches
        } else {
            Sharing::Chunks
        }
    }

    /// What the device would save, if the host takes so long.
    fn gain(&mut self, work: &Work, host_seconds: f64) -> f64 {
        let fixed = match work.of.locks {
            Locks::InIterations => return f64::NEG_INFINITY,
            Locks::InTail => TAIL_LOCK_SECONDS,
            Locks::Nowhere if work.of.record_bytes > 0 => ROUND_TRIP_SECONDS,
            Locks::Nowhere => LAUNCH_SECONDS,
        };
        let device_seconds = match self.on_device {
            Some(each) => (each * work.iterations() as f64).max(fixed),
            None => {
                fixed
                    + host_seconds * self.team_size as f64 * THREAD_SLOWNESS
                        / self.threads(work).min(THREADS_AT_ONCE)
            }
        };
        host_seconds - device_seconds
    }

    /// A kernel that spreads an inner loop is taken to have enough threads.
    fn threads(&mut self, work: &Work) -> f64 {
        let summary = self.summary.get_or_insert_with(|| program::summary_of(&work.of.symbol));
        let mut layouts = summary
            .iter()
            .flat_map(|one| &one.variants)
            .filter_map(|variant| variant.layout.as_ref());
        let is_spread = layouts.any(|layout| layout.counts.len() > work.of.digits);
        work.iterations() as f64 * if is_spread { ASSUMED_ROUNDS } else { 1.0 }
    }
}

impl Pace {
    pub fn add(&mut self, seconds: f64, gain: f64) {
        (self.seconds, self.gain) = (self.seconds + seconds, self.gain + gain);
    }

    pub fn skips(&mut self) -> bool {
        let mut outlook = OUTLOOK.lock();
        if !outlook.is_on_device
            && self.skipped < self.skips.min((SAMPLE_SECONDS / self.seconds) as u32)
        {
            self.skipped += 1;
            outlook.forgone += self.gain;
            return true;
        }
        let skips = if self.seconds > 0.0 { (2 * self.skipped + 1).min(MOST_SKIPS) } else { 0 };
        *self = Pace { skips, ..Pace::default() };
        false
    }
}

/// A host loop around lifted regions begins a round. It goes round again `repeats` times in all, or at most.
pub fn note_round(rounds: &mut Rounds, repeats: u64, is_exact: bool) {
    let mut outlook = OUTLOOK.lock();
    rounds.begun += 1;
    if rounds.begun <= 2 {
        rounds.forgone_after_first = outlook.forgone;
    }
    let (seen, gain) =
        (rounds.begun.saturating_sub(2), outlook.forgone - rounds.forgone_after_first);
    if gain > LEAST_GAIN_SECONDS {
        let left = repeats.saturating_sub(rounds.begun - 1).min(if is_exact {
            u64::MAX
        } else {
            MOST_GROWTH * seen
        });
        outlook.ahead = gain / seen as f64 * left as f64;
    }
}

/// The device for a whole loop, or why the host runs it.
pub(super) fn before(work: &Work, memory: &mut Memory) -> Result<&'static Device, Reason> {
    let history = &mut memory.history;
    history.runs += 1;
    if settings::get().auto == Auto::Always {
        return ready(starter::start_now());
    } else if let Some(reason) = history.standing_refusal() {
        return Err(reason.clone());
    } else if work.of.locks == Locks::InIterations {
        return Err("its iterations take turns at a critical section".into());
    }
    let each = history.on_host.ok_or(QUICKER_ON_HOST)?;
    let gain = history.gain(work, each * work.iterations() as f64);
    if !OUTLOOK.lock().is_on_device {
        return consider(work, memory, gain);
    }
    match gain > -2.0 * coherence::linked_bytes() as f64 / BYTES_PER_SECOND {
        true => ready(starter::status()),
        false => Err(QUICKER_ON_HOST.into()),
    }
}

/// The device for the rest of a loop, which would take the host so many seconds.
pub(super) fn during(
    rest: &Work,
    memory: &mut Memory,
    seconds: f64,
    team_size: usize,
) -> Option<&'static Device> {
    memory.history.team_size = team_size;
    let is_open =
        settings::get().auto == Auto::Choose && memory.history.standing_refusal().is_none();
    let gain = is_open.then(|| memory.history.gain(rest, seconds))?;
    consider(rest, memory, gain).ok()
}

fn ready(status: Status) -> Result<&'static Device, Reason> {
    match status {
        Status::Ready(device) => Ok(device),
        Status::Absent(reason) => Err(reason.into()),
        Status::Starting => Err("the device was still starting".into()),
        Status::Cold => Err(QUICKER_ON_HOST.into()),
    }
}

/// Starts the device, or moves to it, if that pays.
fn consider(work: &Work, memory: &mut Memory, gain: f64) -> Result<&'static Device, Reason> {
    let status = starter::status();
    let start = match status {
        Status::Cold => START_MARGIN * settings::get().start_seconds,
        Status::Ready(_) => 0.0,
        Status::Starting | Status::Absent(_) => return ready(status),
    };
    let in_sight = {
        let outlook = OUTLOOK.lock();
        (gain + outlook.ahead.max(PAST_WEIGHT * (outlook.forgone - outlook.forgone_at_return)))
            / outlook.doubt
    };
    if gain <= 0.0 || in_sight <= start + LEAST_GAIN_SECONDS {
        return Err(QUICKER_ON_HOST.into());
    } else if matches!(memory.history.summary, Some(None)) {
        return Err(memory.history.note_refusal(NO_CODE.into()));
    }
    let copies = match memory.surveys.survey(work) {
        Ok((survey, _)) => survey.bytes_to_move() as f64 / BYTES_PER_SECOND,
        Err(Stop::Refused(reason)) => return Err(memory.history.note_refusal(reason)),
        Err(Stop::Failed(error)) => crate::entry::fail(&error),
    };
    if in_sight <= start + copies {
        return Err(QUICKER_ON_HOST.into());
    } else if matches!(status, Status::Cold) && in_sight < CERTAIN * start + copies {
        starter::start_aside();
        return ready(starter::status());
    }
    let device = ready(starter::start_now())?;
    let mut outlook = OUTLOOK.lock();
    if !outlook.is_on_device {
        (outlook.is_on_device, outlook.debt, outlook.copying_seconds) =
            (true, 0.0, copying_seconds());
        outlook.credit = 4.0 * copies + SAMPLE_SECONDS;
    }
    Ok(device)
}

fn copying_seconds() -> f64 {
    let (copies, bytes) = report::copies_so_far();
    copies as f64 * COPY_SECONDS + bytes as f64 / BYTES_PER_SECOND
}

/// The host has run so many rounds of a loop. Returns their gain.
pub(super) fn after_host(
    work: &Work,
    memory: &mut Memory,
    rounds: usize,
    seconds: f64,
    team_size: usize,
) -> f64 {
    let (history, iterations) = (&mut memory.history, rounds * work.iterations_in_round());
    (history.on_host, history.team_size) = (Some(seconds / iterations.max(1) as f64), team_size);
    let may_move = history.standing_refusal().is_none() && seconds > LAUNCH_SECONDS;
    let gain = if may_move { history.gain(work, seconds).max(0.0) } else { 0.0 };
    let mut outlook = OUTLOOK.lock();
    outlook.forgone += gain;
    outlook.account(0.0);
    gain
}

pub(super) fn after_device(work: &Work, history: &mut History, seconds: Option<f64>) {
    history.launches += 1;
    history.on_device =
        seconds.map(|seconds| seconds / work.iterations() as f64).or(history.on_device);
    if let Some(each) = history.on_host {
        let gain = history.gain(work, each * work.iterations() as f64);
        OUTLOOK.lock().account(gain);
    }
}

impl Outlook {
    /// Sets the copies since the last call against a gain, and returns to the host if they are too many.
    fn account(&mut self, gain: f64) {
        if self.is_on_device {
            let copying = copying_seconds();
            self.debt = (self.debt + copying
                - std::mem::replace(&mut self.copying_seconds, copying)
                - gain)
                .max(0.0);
            if self.debt > self.credit {
                (self.is_on_device, self.ahead, self.forgone_at_return) =
                    (false, 0.0, self.forgone);
                self.doubt *= 4.0;
            }
        }
    }
}
