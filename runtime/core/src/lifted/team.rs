//! The threads that run one parallel region's lifted code.
//!
//! At a lifted loop they [meet](super::meeting), and the first *leads*: it runs the loop for all, on the device or
//! by an order to the others. That takes one launch if all bring the same values, and else one for each thread's
//! share. Between the meetings for a short loop, each thread runs its own share with no word to the others.

use super::choice::{self, QUICKER_ON_HOST};
use super::meeting::{Meetings, wait};
use super::places::make_current;
use super::threads::{self, Task};
use super::{Place, Reason, RegionSite, Site, Work, environment, libomp};
use anyhow::Result;
use berth_abi::lifted::{Alike, COUNTS};
use berth_report::regions::{self, Where};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{Mutex, rank};
use berth_sys::os;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

const DIFFERS: &str = "its threads have values of their own, and it is collapsed or its schedule is neither static nor dynamic with no chunk size";
const LATE: &str = "its threads come to it at different times";

pub struct Team {
    pub(super) region: &'static RegionSite,
    pub(super) size: usize,
    /// How many regions are around its members.
    level: i32,
    meetings: Meetings,
    posts: Vec<Mutex<Post, rank::LiftedPost>>,
    order: Mutex<Order, rank::LiftedOrder>,
    /// How many orders there have been, and how many times a thread has carried one out.
    given: AtomicUsize,
    done: AtomicUsize,
}

/// What a thread brings to a meeting.
#[derive(Default)]
struct Post {
    /// The loop's address, and the thread's floating-point modes.
    occasion: (usize, u32),
    words: Vec<usize>,
    /// All that the kernel would take from it after the counts.
    values: Vec<u8>,
    /// Its iterations, if the schedule is static.
    share: Range<usize>,
}

#[derive(Clone, Copy)]
enum Order {
    Run(Task),
    Leave(Pause),
}

/// Until the next meeting.
#[derive(Clone, Copy)]
enum Pause {
    /// For this loop.
    Runs(u32),
    /// The loops have moved to the device, so all meet from now on.
    EndAll,
}

/// What one thread keeps of its team.
pub struct Member<'t> {
    pub(super) team: &'t Team,
    thread: usize,
    meetings: u64,
    orders: usize,
    /// The leader's.
    post: Post,
    /// By the loops' addresses. All members have the same counts.
    pauses: FxHashMap<usize, Paused>,
}

#[derive(Default)]
struct Paused {
    runs: u32,
    left: u32,
    /// Of the run that began the pause.
    iterations: usize,
    /// What the leader found in the last meeting.
    seconds: f64,
    gain: f64,
    reason: Reason,
}

impl Team {
    pub(super) fn new(region: &'static RegionSite, size: usize) -> Team {
        let present = if region.of.is_serial { 0 } else { size };
        Team {
            region,
            size,
            level: os::level() + i32::from(!region.of.is_serial),
            meetings: Meetings::new(size),
            posts: std::iter::repeat_with(Mutex::default).take(present).collect(),
            order: Mutex::new(Order::Leave(Pause::EndAll)),
            given: 0.into(),
            done: 0.into(),
        }
    }

    /// `None` on all threads if libomp has made the team of another size than was expected.
    pub fn join(&self) -> Option<Member<'_>> {
        (self.is_serial() || os::team_size() as usize == self.size).then(|| Member {
            team: self,
            thread: os::thread_number() as usize,
            meetings: 0,
            orders: 0,
            post: Post::default(),
            pauses: FxHashMap::default(),
        })
    }

    /// Its first thread stands for all, which libomp has not started.
    pub(super) fn is_serial(&self) -> bool {
        self.region.of.is_serial
    }

    /// For the leader of a meeting. Has each of the others run the task while it runs `own`.
    pub(super) fn run_on_all(&self, task: Task, own: impl FnOnce()) {
        let done = self.done.load(Acquire) + self.size - 1;
        self.give(Order::Run(task));
        own();
        wait(|_| (self.done.load(Acquire) == done).then_some(()));
    }

    fn give(&self, order: Order) {
        *self.order.lock() = order;
        self.given.fetch_add(1, Release);
    }
}

impl Member<'_> {
    /// Otherwise the thread is in a region within its team's.
    #[inline]
    pub fn is_current(&self) -> bool {
        os::level() == self.team.level
    }

    pub fn run_loop(&mut self, site: &Site, work: &Work) -> Result<()> {
        let (team, key) = (self.team, std::ptr::from_ref(site) as usize);
        if team.is_serial() {
            return site.run(team, work, &[]).map(|place| self.count(place.map(|place| place.at)));
        }
        // The levels of a multigrid take turns at one loop.
        let goes_on = |paused: &&mut Paused| {
            paused.left > 0 && work.iterations() / 2 < paused.iterations.max(1)
        };
        if let Some(paused) = self.pauses.get_mut(&key).filter(goes_on) {
            paused.left -= 1;
            if self.thread == 0 {
                choice::note_skipped(team.region, paused.seconds, paused.gain);
                regions::count(&team.region.of.name, Where::Host(paused.reason.clone()));
            }
            return threads::run_own_share(work);
        }
        self.write_post(key, work)?;
        self.meetings += 1;
        let earlier = self.pauses.get(&key).map(|paused| paused.runs);
        let (pause, place) =
            match team.meetings.attend(self.meetings - 1, self.thread == 0, choice::patience()) {
                false => {
                    threads::run_own_share(work)?;
                    (Pause::Runs(choice::longer_pause(earlier)), Some(Place::on_host(LATE.into())))
                }
                true => {
                    // The kernel has no barrier, at which the team would have finished its tasks.
                    if work.of.has_barrier {
                        libomp::get()?.barrier();
                    }
                    match self.thread {
                        0 => self.lead(site, work, earlier)?,
                        _ => (self.follow(work)?, None),
                    }
                }
            };
        self.pause(key, work.iterations(), pause, place.as_ref());
        self.count(place.map(|place| place.at));
        Ok(())
    }

    fn lead(
        &self,
        site: &Site,
        work: &Work,
        earlier: Option<u32>,
    ) -> Result<(Pause, Option<Place>)> {
        let team = self.team;
        let place = match self.shares(work) {
            Some(shares) => {
                site.run(team, &Work { is_own: !shares.is_empty(), ..work.clone() }, &shares)?
            }
            None => {
                threads::run_task(team, work, Task::OwnShare)?;
                Some(Place::on_host(DIFFERS.into()))
            }
        };
        let seconds = place.as_ref().and_then(|place| place.seconds_on_host);
        let pause = choice::pause_after(seconds, earlier).map_or(Pause::EndAll, Pause::Runs);
        team.give(Order::Leave(pause));
        Ok((pause, place))
    }

    /// None are needed if the threads are alike. `None` if no launches can stand for them.
    fn shares<'w>(&self, work: &Work<'w>) -> Option<Vec<Work<'w>>> {
        let (others, counts) = (&self.team.posts[1..], COUNTS..COUNTS + work.of.digits);
        let mut are_alike = !work.of.has_totals;
        for post in others.iter().map(|post| post.lock()) {
            let is_same = post.occasion == self.post.occasion
                && post.words[counts.clone()] == work.words[counts.clone()];
            is_same.then_some(())?;
            are_alike &= post.values == self.post.values;
        }
        let (own, schedule) = (Work { is_own: true, ..work.clone() }, work.code.schedule);
        let share = |post: &Post| own.part(&post.words, post.share.clone());
        match () {
            () if are_alike => Some(Vec::new()),
            () if schedule.allows_any_sharing() || work.iterations() == 0 => Some(vec![own]),
            () if schedule.is_static() && work.of.digits == 1 => Some(
                [share(&self.post)]
                    .into_iter()
                    .chain(others.iter().map(|post| share(&post.lock())))
                    .collect(),
            ),
            () => None,
        }
    }

    fn follow(&mut self, work: &Work) -> Result<Pause> {
        let team = self.team;
        loop {
            wait(|_| (team.given.load(Acquire) > self.orders).then_some(()));
            self.orders += 1;
            let order = *team.order.lock();
            match order {
                Order::Run(task) => task.run(work)?,
                Order::Leave(pause) => return Ok(pause),
            }
            team.done.fetch_add(1, Release);
        }
    }

    fn write_post(&mut self, key: usize, work: &Work) -> Result<()> {
        let (mut shared, own);
        let post = match self.thread {
            0 => {
                own = &mut self.post;
                own
            }
            thread => {
                shared = self.team.posts[thread].lock();
                &mut *shared
            }
        };
        post.occasion = (key, environment::modes());
        post.words.clone_from(&work.words);
        if work.code.schedule.is_static() && work.iterations() > 0 {
            post.share = libomp::get()?.share(work.iterations());
        }
        let post = &mut post.values;
        post.clear();
        for &Alike { word, bytes } in &work.of.alike {
            let Some(bytes) = bytes else {
                post.extend(work.words[word].to_ne_bytes());
                continue;
            };
            let (variable, start) =
                (HostRange { start: HostAddress(work.words[word]), bytes }, post.len());
            make_current(&[variable])?;
            post.resize(start + bytes, 0);
            variable.copy_to(HostRange::of_mut(&mut post[start..]).start);
        }
        Ok(())
    }

    fn pause(&mut self, key: usize, iterations: usize, pause: Pause, place: Option<&Place>) {
        let Pause::Runs(runs) = pause else { return self.pauses.clear() };
        let (seconds, gain, reason) = match place {
            Some(Place { at: Where::Host(reason), seconds_on_host, gain }) => {
                (seconds_on_host.unwrap_or(0.0), *gain, reason.clone())
            }
            _ => (0.0, 0.0, QUICKER_ON_HOST.into()),
        };
        self.pauses.insert(key, Paused { runs, left: runs, iterations, seconds, gain, reason });
    }

    fn count(&self, place: Option<Where>) {
        if let Some(place) = place.filter(|_| self.thread == 0) {
            regions::count(&self.team.region.of.name, place);
        }
    }
}
