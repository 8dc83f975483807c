use super::*;
use crate::cpu_queue::Listed;
use crate::{Graph, Names};
use anyhow::{bail, ensure};
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel};

const FAILING: usize = usize::MAX;

/// A function's handle and its argument, or `None` for a copy.
type Work = Option<(usize, usize)>;

/// Takes some time over a launch, as the driver does.
struct Slow(Sender<Work>);

impl Queue for Slow {
    fn copy_many(&mut self, _: &[Piece]) -> Result<()> {
        Ok(self.0.send(None)?)
    }

    fn launch(&mut self, function: &Function, _: Grid, arguments: &[usize]) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(3) {}
        ensure!(arguments[0] != FAILING, "refused");
        Ok(self.0.send(Some((function.handle, arguments[0])))?)
    }

    fn record(&self, launches: &[Launch]) -> Option<Box<dyn Graph>> {
        Some(Box::new(Listed(launches.to_vec())))
    }

    fn mark(&mut self) -> Result<Event> {
        bail!("it has no events")
    }

    fn follow(&mut self, _: &Event) -> Result<()> {
        bail!("it has no events")
    }

    fn stamp(&mut self, _: extern "C" fn()) -> Option<Arc<dyn Moment>> {
        None
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }
}

/// With its submitter running, whatever the machine and the process are like.
fn replaying() -> (Replaying, Receiver<Work>) {
    let (sender, receiver) = channel();
    let mut queue = Replaying::new(Box::new(Slow(sender)));
    let shared = queue.shared.clone();
    std::thread::spawn(move || shared.run_submitter());
    queue.has_thread = true;
    (queue, receiver)
}

fn launch(queue: &mut Replaying, handle: usize, argument: usize) -> Result<()> {
    let mut backlog = queue.shared.backlog.lock();
    if backlog.submitter == Submitter::Asleep {
        backlog.submitter = Submitter::Awake;
        queue.shared.woken.notify_all();
    }
    drop(backlog);
    queue.launch(&function(handle), Grid::default(), &[argument])
}

fn function(handle: usize) -> Function {
    static NAMES: LazyLock<Names> = LazyLock::new(Names::default);
    Function { handle, names: Some(&NAMES), ..Function::default() }
}

#[test]
fn a_held_launch_is_made_once_and_in_order_unless_it_is_withdrawn() {
    let (mut random, (mut queue, done)) = (fastrand::Rng::with_seed(2), replaying());
    let (mut expected, mut withdrawn) = (Vec::new(), 0);
    for index in 0..3000 {
        match random.u32(..8) {
            0 => std::thread::sleep(PATIENCE * random.u32(..3) / 2),
            1 | 2 => {
                if let Some(launch) = queue.withdraw() {
                    assert_eq!(expected.pop(), Some(Some((1, launch.arguments[0]))));
                    withdrawn += 1;
                }
            }
            3 => {
                queue.copy_many(&[]).unwrap();
                expected.push(None);
            }
            4 => {
                launch(&mut queue, 0, index).unwrap();
                expected.push(Some((0, index)));
            }
            _ => {
                queue.keep_back(Launch::of(&function(1), Grid::default(), &[index])).unwrap();
                expected.push(Some((1, index)));
            }
        }
    }
    // No later use of the queue releases this one.
    queue.keep_back(Launch::of(&function(1), Grid::default(), &[0])).unwrap();
    for work in expected.into_iter().chain([Some((1, 0))]) {
        assert_eq!(done.recv_timeout(Duration::from_secs(60)), Ok(work));
    }
    assert!(done.try_recv().is_err() && withdrawn > 0);
}

#[test]
fn work_keeps_its_order_and_arguments_and_needs_no_wait() {
    let (mut random, (mut queue, done)) = (fastrand::Rng::with_seed(1), replaying());
    for _ in 0..60 {
        let (period, values) = (random.usize(1..8), [1, 2, 1000][random.usize(..3)]);
        let mut expected = Vec::new();
        for index in 0..random.usize(..900) {
            let work =
                (random.usize(..300) > 0).then_some((index % period, index / period % values));
            match work {
                Some((handle, argument)) => launch(&mut queue, handle, argument).unwrap(),
                None => queue.copy_many(&[]).unwrap(),
            }
            expected.push(work);
        }
        for work in expected {
            assert_eq!(done.recv_timeout(Duration::from_secs(60)), Ok(work));
        }
    }
    assert!(done.try_recv().is_err() && REPLAYED.load(Relaxed) > 0);
}

#[test]
fn a_failure_reaches_the_next_wait() {
    let (mut queue, _done) = replaying();
    let launched =
        (0..100).try_for_each(|index| launch(&mut queue, 0, if index == 90 { FAILING } else { 0 }));
    assert_eq!(launched.and_then(|()| queue.wait()).unwrap_err().to_string(), "refused");
}
