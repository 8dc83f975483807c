//! The queue of the CPU device and of the simulator. It does its work as late as it may, when someone waits for it, so that a
//! missing wait or a missing order between queues shows in the results without a GPU.

use crate::{Blamed, Event, Function, Graph, Grid, Launch, Moment, Piece, Point, Queue};
use anyhow::{Context, Error, Result, anyhow};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{Condvar, Mutex, MutexGuard, rank};
use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

const KERNEL_STACK_BYTES: usize = 256 << 20;

pub struct LazyQueue(Arc<Backlog>, Box<dyn Kernels>);

/// Runs one launch.
pub type Run = Box<dyn FnOnce() -> Result<()> + Send>;

/// How a device runs its kernels.
pub trait Kernels: Send {
    fn prepare(&self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<Run>;
}

#[derive(Default)]
struct Backlog {
    steps: Mutex<Steps, rank::CpuSteps>,
    progress: Condvar,
    runner: Mutex<Option<Runner>, rank::CpuRunner>,
}

#[derive(Default)]
struct Steps {
    done: usize,
    /// Some thread has taken the next one.
    is_running: bool,
    rest: VecDeque<Step>,
    /// As on a GPU, a kernel's failure is the outcome of every later wait.
    failure: Option<Failure>,
}

struct Failure {
    kernel: Option<String>,
    reason: String,
}

enum Step {
    Copy(Piece),
    Call(Run),
    Follow(Mark),
    Stamp(Arc<OnceLock<Instant>>),
}

impl Moment for OnceLock<Instant> {
    fn is_coming(&self) -> bool {
        self.get().is_none()
    }

    fn comes_unasked(&self) -> bool {
        false
    }

    fn time(&self) -> Option<Instant> {
        self.get().copied()
    }
}

/// A queue's first so many steps.
#[derive(Clone)]
struct Mark(Arc<Backlog>, usize);

impl LazyQueue {
    pub fn new(kernels: impl Kernels + 'static) -> LazyQueue {
        LazyQueue(Arc::default(), Box::new(kernels))
    }

    fn push(&self, step: Step) -> Result<()> {
        self.0.steps.lock().rest.push_back(step);
        Ok(())
    }

    fn end(&self) -> Mark {
        let steps = self.0.steps.lock();
        Mark(self.0.clone(), steps.done + usize::from(steps.is_running) + steps.rest.len())
    }
}

impl Queue for LazyQueue {
    fn copy_many(&mut self, copies: &[Piece]) -> Result<()> {
        // Backwards, since they may happen in any order.
        copies.iter().rev().try_for_each(|&one| self.push(Step::Copy(one)))
    }

    fn launch(&mut self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<()> {
        self.push(Step::Call(self.1.prepare(function, grid, arguments)?))
    }

    fn record(&self, launches: &[Launch]) -> Option<Box<dyn Graph>> {
        Some(Box::new(Listed(launches.to_vec())))
    }

    fn is_lazy(&self) -> bool {
        true
    }

    fn mark(&mut self) -> Result<Event> {
        Ok(Arc::new(self.end()))
    }

    fn follow(&mut self, event: &Event) -> Result<()> {
        let mark: &Mark =
            (&**event as &dyn Any).downcast_ref().context("an event of another device")?;
        self.push(Step::Follow(mark.clone()))
    }

    fn stamp(&mut self, _: extern "C" fn()) -> Option<Arc<dyn Moment>> {
        let moment = Arc::new(OnceLock::new());
        self.push(Step::Stamp(moment.clone())).ok().map(|()| moment as _)
    }

    fn wait(&mut self) -> Result<()> {
        self.end().wait()
    }
}

/// A graph that is only a list.
pub(crate) struct Listed(pub Vec<Launch>);

impl Graph for Listed {
    fn update(&mut self, index: usize, launch: &Launch) -> Result<()> {
        self.0[index] = Launch { function: self.0[index].function, ..launch.clone() };
        Ok(())
    }

    fn launch(&self, queue: &mut dyn Queue) -> Result<()> {
        self.0.iter().try_for_each(|launch| launch.make(queue))
    }
}

impl Point for Mark {
    fn wait(&self) -> Result<()> {
        let Mark(backlog, end) = self;
        let mut steps = backlog.steps.lock();
        loop {
            backlog.progress.wait_while(&mut steps, |steps| steps.done < *end && steps.is_running);
            if let Some(Failure { kernel, reason }) = &steps.failure {
                let error = anyhow!("{reason}");
                return Err(kernel.iter().cloned().map(Blamed).fold(error, Error::context));
            }
            let Some(step) = (steps.done < *end).then(|| steps.rest.pop_front()).flatten() else {
                return Ok(());
            };
            steps.is_running = true;
            let outcome = MutexGuard::unlocked(&mut steps, || backlog.run(step));
            (steps.done, steps.is_running) = (steps.done + 1, false);
            steps.failure = outcome.err().map(|error| Failure {
                kernel: error.downcast_ref().map(|Blamed(kernel)| kernel.clone()),
                reason: error.root_cause().to_string(),
            });
            backlog.progress.notify_all();
        }
    }
}

impl Backlog {
    fn run(&self, step: Step) -> Result<()> {
        match step {
            Step::Copy(Piece { from, to, bytes }) => {
                HostRange { start: HostAddress(from), bytes }.copy_to(HostAddress(to))
            }
            Step::Follow(other) => other.wait()?,
            Step::Stamp(moment) => _ = moment.set(Instant::now()),
            Step::Call(run) => {
                let mut runner = self.runner.lock();
                let runner = match &mut *runner {
                    Some(runner) => runner,
                    empty => empty.insert(Runner::start()?),
                };
                runner.calls.send(run).ok().context("the device's thread has ended")?;
                runner.done.recv()??;
            }
        }
        Ok(())
    }
}

/// Kernels run on a thread of their own, so that libomp gives each a fresh initial task, whatever
/// region the host thread is in.
struct Runner {
    calls: mpsc::Sender<Run>,
    done: mpsc::Receiver<Result<()>>,
}

impl Runner {
    fn start() -> Result<Runner> {
        let (calls, requests) = mpsc::channel::<Run>();
        let (finished, done) = mpsc::channel();
        std::thread::Builder::new()
            .name("berth-device".into())
            .stack_size(KERNEL_STACK_BYTES)
            .spawn(move || {
                for run in requests {
                    _ = finished.send(run());
                }
            })?;
        Ok(Runner { calls, done })
    }
}
