//! Brings a team's threads together before a loop, so that the first can act for all.
//!
//! OpenMP has no barrier there, and a thread may be waiting for another to get past the loop. So any
//! thread that waits too long calls the meeting off, and each then learns that it did not take place.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::{Duration, Instant};

const SPINS: u32 = 1000;
/// Until then a waiting thread only yields.
const FIRST_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// The gate counts threads in its low bits, and meetings above them.
const MEETING: u64 = 1 << 20;

pub struct Meetings {
    size: u64,
    /// The first meeting that has neither begun nor been called off, and how many have come to it.
    gate: AtomicU64,
    /// One more than the latest meeting that took place.
    held: AtomicU64,
}

impl Meetings {
    pub fn new(size: usize) -> Meetings {
        Meetings { size: size as u64, gate: 0.into(), held: 0.into() }
    }

    /// Each thread attends every meeting, in the order of their numbers, and all get the same answer:
    /// whether all came. If so, none may go on to the next until the leader has told it to.
    pub fn attend(&self, number: u64, is_leader: bool, patience: Duration) -> bool {
        let (open, next) = (number * MEETING, (number + 1) * MEETING);
        let arrive = |gate| (open..next).contains(&gate).then_some(gate + 1);
        if self.gate.fetch_update(AcqRel, Acquire, arrive).is_err() {
            return false;
        }
        let is_held = wait(|waited| match self.gate.load(Acquire) {
            gate if gate >= next => Some(self.held.load(Acquire) == number + 1),
            gate if gate == open + self.size => Some(true),
            gate if waited > patience => {
                self.gate.compare_exchange(gate, next, AcqRel, Acquire).ok().map(|_| false)
            }
            _ => None,
        });
        if is_held && is_leader {
            self.held.store(number + 1, Release);
            self.gate.store(next, Release);
        }
        is_held
    }
}

/// Asks again and again, with the time so far, and leaves the core to others as that grows.
pub fn wait<T>(mut ask: impl FnMut(Duration) -> Option<T>) -> T {
    for _ in 0..SPINS {
        match ask(Duration::ZERO) {
            Some(answer) => return answer,
            None => std::hint::spin_loop(),
        }
    }
    let started = Instant::now();
    loop {
        let waited = started.elapsed();
        match ask(waited) {
            Some(answer) => return answer,
            None if waited < FIRST_NAP => std::thread::yield_now(),
            None => std::thread::sleep((waited / 32).min(LONGEST_NAP)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_threads_agree_on_which_meetings_took_place() {
        const THREADS: usize = 3;
        let (meetings, dismissed) = (Meetings::new(THREADS), AtomicU64::new(0));
        let attend_all = |thread: usize| {
            let mut random = fastrand::Rng::with_seed(thread as u64);
            let attend = |number| {
                if random.u8(..8) == 0 {
                    std::thread::sleep(Duration::from_micros(random.u64(..2000)));
                }
                let patience = Duration::from_micros([0, 300, 100_000][number as usize % 3]);
                let is_held = meetings.attend(number, thread == 0, patience);
                match (is_held, thread) {
                    (true, 0) => dismissed.store(number + 1, Release),
                    (true, _) => wait(|_| (dismissed.load(Acquire) > number).then_some(())),
                    (false, _) => {}
                }
                is_held
            };
            (0..600).map(attend).collect::<Vec<_>>()
        };
        let answers = std::thread::scope(|scope| {
            let threads = [0, 1, 2].map(|thread| scope.spawn(move || attend_all(thread)));
            threads.map(|thread| thread.join().unwrap())
        });
        assert!(answers.iter().all(|own| *own == answers[0]));
        assert!(answers[0].contains(&true) && answers[0].contains(&false));
    }
}
