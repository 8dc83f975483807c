//! Decides where a lifted loop runs.
//!
//! Every loop starts on the host, where it is timed for its [`History`]. The device is started, and
//! the data moved, when the expected gain pays for that. That gain counts the rest of the loop, the
//! iterations that the host's own loops have left, and about as much again as has been forgone so far.
//! Loops share their data, so they move to the device together, and come back together if copies
//! eat the gain.

use super::history::History;
use super::starter::{self, Status};
use super::survey::Stop;
use super::{Memory, Reason, RegionSite, Work, spread};
use crate::coherence;
use crate::device::Device;
use berth_abi::lifted::Locks;
use berth_report as report;
use berth_sys::fatal;
use berth_sys::lock::{Mutex, rank};
use berth_sys::settings::{self, Auto};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub const QUICKER_ON_HOST: &str =
    "the device would not have been quicker, with its copies and its start";
pub const NO_CODE: &str = "the program has no device code for it";

const BYTES_PER_SECOND: f64 = 16e9;
const COPY_SECONDS: f64 = 1e-5;
const ROW_SECONDS: f64 = 2e-6;
/// To find a row's allocation and enter it in the tables, and to see at each launch that it has not moved.
const FINDING_SECONDS: f64 = 1e-6;
const LOOKING_SECONDS: f64 = 3e-9;
/// These take no time to speak of.
pub const FEW_ROWS: usize = 1 << 14;
/// The expected gain must be this many times the start, which also slows the host and the program's
/// end.
const START_MARGIN: f64 = 1.5;
/// With this many times more expected, the host waits for the start, which its own work would only
/// slow.
const CERTAIN: f64 = 4.0;
const PAST_WEIGHT: f64 = 0.75;
/// Less gain than this is mostly noise.
const LEAST_GAIN_SECONDS: f64 = 2e-3;
/// A loop that may end early is taken to go on for this many times as long as it has.
const MOST_GROWTH: u64 = 30;
/// A short region or loop runs as the original does, and is timed once in this time, or after so many
/// runs.
const SAMPLE_SECONDS: f64 = 1e-2;
const MOST_SKIPS: u32 = 63;
/// How long a thread waits for the rest of its team, if a loop on the host would cost it nothing more,
/// and if that would bring all data back.
const PATIENCE: Duration = Duration::from_millis(50);
const PATIENCE_ON_DEVICE: Duration = Duration::from_secs(2);

struct Outlook {
    /// All gain of the loops that ran on the host, and what that was at the last return from the
    /// device.
    forgone: f64,
    forgone_at_return: f64,
    /// In the iterations that are left of a host loop.
    ahead: f64,
    /// What staying on the device has cost beyond its gain, and how much it may.
    debt: f64,
    credit: f64,
    copying_seconds: f64,
    /// It doubles twice with each return.
    doubt: f64,
}

/// It changes under the lock of [`OUTLOOK`].
static IS_ON_DEVICE: AtomicBool = AtomicBool::new(false);
static OUTLOOK: Mutex<Outlook, rank::Outlook> = Mutex::new(Outlook {
    forgone: 0.0,
    forgone_at_return: 0.0,
    ahead: 0.0,
    debt: 0.0,
    credit: 0.0,
    copying_seconds: 0.0,
    doubt: 1.0,
});

/// How often a region is left to its original code.
#[derive(Default)]
pub struct Pace {
    /// Of the loops on the host, in the last run of its lifted code.
    seconds: f64,
    gain: f64,
    skips: u32,
    skipped: u32,
}

/// A host loop's state, which starts as zeros.
#[repr(C)]
pub struct HostLoop {
    begun: u64,
    forgone_after_first: f64,
}

impl Pace {
    pub fn add(&mut self, seconds: f64, gain: f64) {
        (self.seconds, self.gain) = (self.seconds + seconds, self.gain + gain);
    }

    pub fn skips(&mut self) -> bool {
        let mut outlook = OUTLOOK.lock();
        if !IS_ON_DEVICE.load(Relaxed)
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

pub(super) fn prefers_device() -> bool {
    settings::get().auto == Auto::Always || IS_ON_DEVICE.load(Relaxed)
}

pub(super) fn patience() -> Duration {
    if prefers_device() { PATIENCE_ON_DEVICE } else { PATIENCE }
}

/// For how many runs a team leaves a loop untimed, after such a pause or none.
pub(super) fn longer_pause(earlier: Option<u32>) -> u32 {
    earlier.map_or(0, |runs| (2 * runs + 1).min(MOST_SKIPS))
}

/// As [`longer_pause`], after a run that has taken the host so long. `None` if no loop is to pause.
pub(super) fn pause_after(seconds: Option<f64>, earlier: Option<u32>) -> Option<u32> {
    let most = seconds.map_or(MOST_SKIPS, |seconds| (SAMPLE_SECONDS / seconds) as u32);
    (!prefers_device()).then(|| longer_pause(earlier).min(most))
}

/// A loop has run untimed, and is taken to have run as when it was last timed.
pub(super) fn note_skipped(region: &RegionSite, seconds: f64, gain: f64) {
    region.pace.lock().add(seconds, gain);
    OUTLOOK.lock().forgone += gain;
}

/// A host loop around lifted regions begins an iteration. It repeats `repeats` times in all, or
/// at most.
#[inline]
pub fn note_iteration(outer: &mut HostLoop, repeats: u64, is_exact: bool) {
    let mut outlook = OUTLOOK.lock();
    outer.begun += 1;
    if outer.begun <= 2 {
        outer.forgone_after_first = outlook.forgone;
    }
    let (seen, gain) = (outer.begun.saturating_sub(2), outlook.forgone - outer.forgone_after_first);
    if gain > LEAST_GAIN_SECONDS {
        let left = repeats.saturating_sub(outer.begun - 1).min(if is_exact {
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
    if settings::get().auto == Auto::Always {
        return ready(starter::start_now());
    } else if let Some(reason) = history.standing_refusal() {
        return Err(reason.clone());
    } else if work.of.locks == Locks::InIterations {
        return Err("its iterations take turns at a critical section".into());
    }
    let gain = history.expected_gain(work).ok_or(QUICKER_ON_HOST)?;
    if !IS_ON_DEVICE.load(Relaxed) {
        return consider(work, memory, gain);
    }
    // On the host it would bring its own data back, which the next kernel may need again.
    let mut bytes = || match memory.surveys.survey(work, FEW_ROWS) {
        Ok(run) => run.survey.copies_to_make()[1].min(coherence::linked_bytes()),
        Err(Stop::Refused(_) | Stop::TooManyRows) => coherence::linked_bytes(),
        Err(Stop::Failed(error)) => fatal::fail(&error),
    };
    let loss = -gain / 2.0 - COPY_SECONDS;
    match loss < 0.0 || loss < bytes() as f64 / BYTES_PER_SECOND {
        true => ready(starter::status()),
        false => Err(QUICKER_ON_HOST.into()),
    }
}

/// The device for the rest of a loop, which would take the host so many seconds.
pub(super) fn during(rest: &Work, memory: &mut Memory, seconds: f64) -> Option<&'static Device> {
    let is_open = settings::get().auto == Auto::Choose
        && memory.history.standing_refusal().is_none()
        && !rest.has_erred.load(Relaxed);
    let gain = is_open.then(|| memory.history.gain(rest, seconds))?;
    consider(rest, memory, gain).ok()
}

/// The launch has found that each iteration gets so many threads.
pub(super) fn still_gains(work: &Work, history: &mut History, threads: usize) -> bool {
    !history.note_threads(threads) || history.expected_gain(work).is_none_or(|gain| gain > 0.0)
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
    let expected = {
        let outlook = OUTLOOK.lock();
        (gain + outlook.ahead.max(PAST_WEIGHT * (outlook.forgone - outlook.forgone_at_return)))
            / outlook.doubt
    };
    if gain <= 0.0 || expected <= start + LEAST_GAIN_SECONDS {
        return Err(QUICKER_ON_HOST.into());
    } else if memory.history.has_no_code() {
        return Err(memory.history.note_refusal(NO_CODE.into()));
    }
    let most_rows = ((expected - start) / (FINDING_SECONDS + ROW_SECONDS)) as usize;
    let copies = match memory.surveys.survey(work, most_rows.max(FEW_ROWS)) {
        Ok(mut run) if run.survey.rows() as f64 * LOOKING_SECONDS < gain => {
            let counts = spread::proved_counts(work, &mut run);
            if !still_gains(work, &mut memory.history, counts.into_iter().flatten().product()) {
                return Err(QUICKER_ON_HOST.into());
            }
            seconds_for(run.survey.copies_to_make())
        }
        Ok(_) | Err(Stop::TooManyRows) => {
            return Err(memory.history.note_refusal(QUICKER_ON_HOST.into()));
        }
        Err(Stop::Refused(reason)) => return Err(memory.history.note_refusal(reason)),
        Err(Stop::Failed(error)) => fatal::fail(&error),
    };
    if expected <= start + copies {
        return Err(QUICKER_ON_HOST.into());
    } else if matches!(status, Status::Cold) && expected < CERTAIN * start + copies {
        starter::start_aside();
        return ready(starter::status());
    }
    let device = ready(starter::start_now())?;
    let mut outlook = OUTLOOK.lock();
    if !IS_ON_DEVICE.swap(true, Relaxed) {
        (outlook.debt, outlook.copying_seconds) = (0.0, copying_seconds());
        outlook.credit = 4.0 * copies + SAMPLE_SECONDS;
    }
    Ok(device)
}

fn copying_seconds() -> f64 {
    seconds_for(report::copies_so_far())
}

fn seconds_for([copies, bytes, rows]: [usize; 3]) -> f64 {
    copies as f64 * COPY_SECONDS + bytes as f64 / BYTES_PER_SECOND + rows as f64 * ROW_SECONDS
}

/// The host has run so many outer iterations of a loop. Returns their gain.
pub(super) fn after_host(work: &Work, history: &mut History, outer: usize, seconds: f64) -> f64 {
    history.note_on_host(outer * work.inner_iterations(), seconds);
    let gain = if history.standing_refusal().is_none() {
        history.gain(work, seconds).max(0.0)
    } else {
        0.0
    };
    let mut outlook = OUTLOOK.lock();
    outlook.forgone += gain;
    outlook.account(0.0);
    gain
}

/// `seconds` are the kernel's, and `surveying` those that the host took to find its data.
pub(super) fn after_device(
    work: &Work,
    history: &mut History,
    seconds: Option<f64>,
    surveying: f64,
) {
    // The first survey is part of the move.
    let surveying = if history.has_launched() { surveying } else { 0.0 };
    history.note_launch(work.iterations(), seconds);
    if let Some(gain) = history.expected_gain(work) {
        OUTLOOK.lock().account(gain - surveying);
    }
}

impl Outlook {
    /// Sets the copies since the last call against a gain, and returns to the host if they are too
    /// many.
    fn account(&mut self, gain: f64) {
        if IS_ON_DEVICE.load(Relaxed) {
            let copying = copying_seconds();
            self.debt = (self.debt + copying
                - std::mem::replace(&mut self.copying_seconds, copying)
                - gain)
                .max(0.0);
            if self.debt > self.credit {
                IS_ON_DEVICE.store(false, Relaxed);
                (self.ahead, self.forgone_at_return) = (0.0, self.forgone);
                self.doubt *= 4.0;
            }
        }
    }
}
