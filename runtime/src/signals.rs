//! Finds whether the program has a signal handler. One may run between any two instructions and read any
//! memory, so nothing is put off beside it.

use crate::{foreign, os};
use parking_lot::Mutex;
use std::time::{Duration, Instant};

/// Another thread may set a handler while this one makes no foreign call.
const ANSWER_LASTS: Duration = Duration::from_millis(10);

static ANSWER: Mutex<Option<(Instant, bool)>> = Mutex::new(None);

/// `has_run_foreign_code` since the last call. The handlers of known libraries do not count: they print a
/// backtrace, or set a flag of their own.
pub fn are_handled(has_run_foreign_code: bool) -> bool {
    let holds = |&(given, are_handled): &(Instant, bool)| {
        (are_handled || !has_run_foreign_code) && given.elapsed() < ANSWER_LASTS
    };
    let known = ANSWER.lock().filter(holds);
    known.map(|(_, are_handled)| are_handled).unwrap_or_else(|| {
        let are_handled = look();
        *ANSWER.lock() = Some((Instant::now(), are_handled));
        are_handled
    })
}

fn look() -> bool {
    let abilities = foreign::abilities();
    abilities.handles_signals
        && os::signal_handlers().any(|handler| abilities.files.is_programs(handler))
}
