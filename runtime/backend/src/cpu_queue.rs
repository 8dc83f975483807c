//! The CPU device's queue. It does its work as late as it may, when someone waits for it, so that a
//! missing wait or a missing order between queues shows in the results without a GPU.

use crate::{Event, Function, Grid, Moment, Piece, Point, Queue};
use anyhow::{Context, Result, ensure};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{Condvar, Mutex, MutexGuard, rank};
use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

const REGISTER_ARGUMENTS: usize = 6;
const STACK_ARGUMENTS: usize = 506;
const KERNEL_STACK_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct LazyQueue(Arc<Backlog>);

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
}

enum Step {
    Copy(Piece),
    Call(usize, Vec<usize>),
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
        ensure!(
            grid.shared_bytes == 0,
            "the CPU device has no shared memory for ompx_dyn_cgroup_mem; build for a GPU"
        );
        let most = REGISTER_ARGUMENTS + STACK_ARGUMENTS;
        ensure!(
            arguments.len() <= most,
            "it has more than {most} arguments; put some in a structure"
        );
        self.push(Step::Call(function.handle, arguments.to_vec()))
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

impl Point for Mark {
    fn wait(&self) -> Result<()> {
        let Mark(backlog, end) = self;
        let mut steps = backlog.steps.lock();
        loop {
            backlog.progress.wait_while(&mut steps, |steps| steps.done < *end && steps.is_running);
            let Some(step) = (steps.done < *end).then(|| steps.rest.pop_front()).flatten() else {
                return Ok(());
            };
            steps.is_running = true;
            let outcome = MutexGuard::unlocked(&mut steps, || backlog.run(step));
            (steps.done, steps.is_running) = (steps.done + 1, false);
            backlog.progress.notify_all();
            outcome?;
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
            Step::Call(function, arguments) => {
                let mut runner = self.runner.lock();
                let runner = match &mut *runner {
                    Some(runner) => runner,
                    empty => empty.insert(Runner::start()?),
                };
                runner.calls.send((function, arguments))?;
                runner.done.recv()?;
            }
        }
        Ok(())
    }
}

/// Kernels run on a thread of their own, so that libomp gives each a fresh initial task, whatever
/// region the host thread is in.
struct Runner {
    calls: mpsc::Sender<(usize, Vec<usize>)>,
    done: mpsc::Receiver<()>,
}

impl Runner {
    fn start() -> Result<Runner> {
        let (calls, requests) = mpsc::channel::<(usize, Vec<usize>)>();
        let (finished, done) = mpsc::channel();
        std::thread::Builder::new()
            .name("berth-device".into())
            .stack_size(KERNEL_STACK_BYTES)
            .spawn(move || {
                for (function, arguments) in requests {
                    call(function, arguments);
                    _ = finished.send(());
                }
            })?;
        Ok(Runner { calls, done })
    }
}

fn call(function: usize, mut arguments: Vec<usize>) {
    #[repr(C)]
    struct OnStack([usize; STACK_ARGUMENTS]);
    type Kernel = extern "C" fn(usize, usize, usize, usize, usize, usize, OnStack);
    const _: () = assert!(cfg!(target_arch = "x86_64"), "the CPU device needs x86-64");

    arguments.resize(REGISTER_ARGUMENTS + STACK_ARGUMENTS, 0);
    let rest = OnStack(std::array::from_fn(|index| arguments[REGISTER_ARGUMENTS + index]));
    // SAFETY: a kernel's parameters are all words. The System V ABI passes the first six in
    // registers and lays the rest out as it does a large structure; the caller removes them.
    let kernel = unsafe { std::mem::transmute::<usize, Kernel>(function) };
    kernel(
        arguments[0],
        arguments[1],
        arguments[2],
        arguments[3],
        arguments[4],
        arguments[5],
        rest,
    );
}
