//! Runs two launches that follow each other in a stream as one kernel, in which a thread runs an iteration of the first
//! and then the same iteration of the second.
//!
//! That is right if they have the same iterations, and no byte that one of them writes is touched by the other in another
//! iteration. The footprints must show it. A reduction keeps its grid and its order of iterations, so it adds up as it
//! would alone.
//!
//! The first is an ordinary launch to the directory and the schedule. Its queue [holds](Queue::hold) it if the last such
//! launch was soon followed by one that it could be fused with.

use super::footprint::{self, Bounds};
use super::terms::Walk;
use super::{Choice, Facts, Target, variant};
use crate::coherence::Step;
use crate::module::Module;
use crate::short_lists::Words;
use anyhow::Result;
use berth_abi::{Access, Source, Tiling, Touch, Variant};
use berth_backend::{Function, Grid, Queue};
use berth_sys::address::DeviceRange;
use berth_sys::lock::{Mutex, rank};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// A launch is not worth holding for one that comes later than this.
const SOON: Duration = Duration::from_micros(30);

static LATEST: Mutex<Option<Latest>, rank::LatestFusible> = Mutex::new(None);

/// What launches with one [memo](super::memo) have in common.
pub struct Fusible {
    module: usize,
    name: String,
    variant: Variant,
    parameter_count: usize,
    tiling: Tiling<usize>,
    accesses: Vec<Part>,
    reduces: bool,
    /// For a fused kernel that ends with it.
    grid: Grid,
    /// Of the function that runs it alone.
    resident_threads: u32,
    is_followed: AtomicBool,
    /// What came before the latest of them, and the kernel that runs both.
    pairing: Mutex<(Weak<Fusible>, Option<Function>), rank::Pairing>,
}

struct Part {
    range: DeviceRange,
    writes: bool,
    walk: Option<Walk>,
}

struct Latest {
    fusible: Arc<Fusible>,
    /// Its sequence number in the schedule.
    number: u64,
    time: Instant,
}

/// One launch, between the work that it needs and its own.
pub struct Candidate<'a> {
    fusible: &'a Arc<Fusible>,
    /// The kernel that would run the previous launch too, and how many parameters that has.
    pair: Option<(Function, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Alone,
    Held,
    Fused,
}

impl Fusible {
    /// The other arguments say how the launch runs alone.
    pub fn of(
        target: &Target,
        facts: &Facts,
        choice: &Choice,
        function: Function,
        grid: Grid,
    ) -> Option<Fusible> {
        let Target { module, kernel, .. } = *target;
        let variant = kernel.summary.fusible.as_ref().filter(|_| !choice.outcome.spread)?;
        let as_part = variant::fusible(target, facts, variant)?;
        let tiling = as_part.tiling.clone()?;
        let bounds = Bounds::of(kernel, &facts.parameters)?;
        let iterations: usize = tiling.axes.iter().map(|axis| axis.count).product();
        (iterations as i64 == bounds.iterations).then_some(())?;
        let has_same_order =
            choice.tiling.as_ref().map_or(tiling.axes.len() == 1, |own| *own == tiling);
        let fused_grid = target.grid(facts, &as_part, Some(variant), &function).ok()?;
        let reduces = kernel.summary.shape?.reduction_bytes > 0;
        (!reduces || (has_same_order && fused_grid == grid)).then_some(())?;
        Some(Fusible {
            module: std::ptr::from_ref(module) as usize,
            name: kernel.summary.name.clone(),
            variant: variant.clone(),
            parameter_count: facts.parameters.len(),
            tiling,
            accesses: accesses(target, facts, &bounds),
            reduces,
            grid: fused_grid,
            resident_threads: function.resident_threads,
            is_followed: false.into(),
            pairing: Mutex::default(),
        })
    }

    fn pair_after(&self, first: &Arc<Fusible>, module: &Module) -> Result<Option<Function>> {
        let mut pairing = self.pairing.lock();
        if pairing.0.as_ptr() != Arc::as_ptr(first) {
            let parts = [&**first, self].map(|part| (part.name.as_str(), &part.variant));
            let fused = if self.may_follow(first) { module.fused(parts)? } else { None };
            *pairing = (Arc::downgrade(first), fused.filter(|fused| self.suits(fused)));
        }
        Ok(pairing.1)
    }

    fn may_follow(&self, first: &Fusible) -> bool {
        let counts =
            |part: &Fusible| part.tiling.axes.iter().map(|axis| axis.count).collect::<Vec<_>>();
        let are_in_order = |early: &Part, late: &Part| {
            let walks = early.walk.as_ref().zip(late.walk.as_ref());
            !(early.writes || late.writes)
                || !early.range.overlaps(late.range)
                || walks.is_some_and(|(early, late)| early.meets_only_within_iterations(late))
        };
        first.module == self.module
            && counts(first) == counts(self)
            && first
                .accesses
                .iter()
                .all(|early| self.accesses.iter().all(|late| are_in_order(early, late)))
    }

    /// A reduction's grid fills the GPU once, and would take twice as long if some of its blocks had to wait.
    fn suits(&self, fused: &Function) -> bool {
        let Grid { blocks, threads, .. } = self.grid;
        let threads_each = blocks.div_ceil(fused.multiprocessors).saturating_mul(threads);
        let fills_once = fused.resident_threads >= self.resident_threads.min(threads_each);
        threads <= fused.max_threads && (fills_once || !self.reduces)
    }
}

fn accesses(target: &Target, facts: &Facts, bounds: &Bounds) -> Vec<Part> {
    let (reaches, addresses) = bounds.evaluate(0..bounds.iterations);
    let mut parts = Vec::new();
    for (told, operand) in target.kernel.summary.operands.iter().zip(facts.operands) {
        let is_used = told.access != Access::Unused && !told.fields_only;
        let Some(whole) = operand.block.as_ref().filter(|_| is_used).map(|block| block.range)
        else {
            continue;
        };
        let mut own = reaches
            .iter()
            .zip(addresses.iter())
            .filter(|(reach, _)| told.source == Source::Parameter(reach.parameter))
            .peekable();
        if own.peek().is_none() {
            parts.push(Part { range: whole, writes: told.access.may_write(), walk: None });
        }
        parts.extend(own.filter_map(|(reach, strided)| {
            let (range, touch) = footprint::part(reach, strided, whole)?;
            let walk = |address| {
                Walk::of(address, reach.bytes as usize, &facts.parameters, bounds.iterations)
            };
            Some(Part {
                range,
                writes: touch != Touch::Read,
                walk: reach.address.as_ref().and_then(walk),
            })
        }));
    }
    parts
}

impl<'a> Candidate<'a> {
    pub fn new(
        fusible: &'a Arc<Fusible>,
        module: &Module,
        step: &mut Step,
        stream: usize,
    ) -> Result<Candidate<'a>> {
        let (mut pair, number) = (None, step.latest_in(stream));
        let latest = LATEST.lock().take().filter(|latest| latest.number == number);
        if let Some(Latest { fusible: first, time, .. }) = latest {
            let is_soon = time.elapsed() < SOON;
            pair = fusible.pair_after(&first, module)?.map(|fused| (fused, first.parameter_count));
            first.is_followed.store(is_soon && pair.is_some(), Relaxed);
        }
        Ok(Candidate { fusible, pair })
    }

    pub fn launch(
        &self,
        queue: &mut dyn Queue,
        function: &Function,
        grid: Grid,
        words: &[usize],
    ) -> Result<Outcome> {
        let Fusible { parameter_count, tiling, reduces, is_followed, .. } = &**self.fusible;
        if let Some((fused, count)) = &self.pair
            && let Some(first) = queue.withdraw()
        {
            let mut words = Words::from_slice(&words[..*parameter_count]);
            words.extend_from_slice(&first.arguments[..*count]);
            words.extend(tiling.words());
            queue.launch(fused, self.fusible.grid, &words).map(|()| Outcome::Fused)
        } else if !reduces && (is_followed.swap(false, Relaxed) || queue.is_lazy()) {
            queue.hold(function, grid, words).map(|()| Outcome::Held)
        } else {
            queue.launch(function, grid, words).map(|()| Outcome::Alone)
        }
    }

    /// The schedule has taken the launch.
    pub fn note(self, outcome: Outcome, step: &mut Step, stream: usize) {
        let number = step.latest_in(stream);
        if outcome != Outcome::Fused && !self.fusible.reduces && number > 0 {
            *LATEST.lock() =
                Some(Latest { fusible: self.fusible.clone(), number, time: Instant::now() });
        }
    }
}
