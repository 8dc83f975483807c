//! Tells by the host's clock when a GPU's stream reached a point, and makes no stream wait.
//!
//! The driver gives only the time between two events, as a `float`. So each event is measured from an
//! *anchor*, whose time the host saw, and which is renewed before rounding or drift would show.

use crate::Moment;
use crate::cuda_context::{Context, beside_captures};
use berth_libcuda::sys::{self, CUresult, CUresult::*};
use berth_sys::lock::{Mutex, rank};
use std::collections::btree_map::{BTreeMap, Entry};
use std::ptr::null_mut;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

const ANCHOR_LIFE: Duration = Duration::from_secs(1);
/// An anchor may be held up behind the program's work. The last one then serves for longer.
const PATIENCE: Duration = Duration::from_micros(200);
const FIRST_PATIENCE: Duration = Duration::from_secs(1);

/// By the ID of its context, which changes when a GPU is reset.
static CLOCKS: Mutex<BTreeMap<u64, Clock>, rank::GpuClocks> = Mutex::new(BTreeMap::new());

struct Clock {
    /// It holds only anchors, and follows no other stream.
    stream: usize,
    anchor: Option<Arc<(TimedEvent, Instant)>>,
    renewed: Instant,
}

struct TimedEvent {
    context: Context,
    context_id: u64,
    raw: usize,
}

struct Reached {
    event: TimedEvent,
    anchor: Arc<(TimedEvent, Instant)>,
}

/// `None` once the GPU has failed, which is for the program to find.
pub fn stamp(context: Context, stream: usize, at_exit: extern "C" fn()) -> Option<Arc<dyn Moment>> {
    beside_captures(|| {
        let id = id_of(context)?;
        let anchor = anchor(context, id, at_exit)?;
        Some(Arc::new(Reached { event: TimedEvent::record(context, id, stream)?, anchor }) as _)
    })
}

fn id_of(context: Context) -> Option<u64> {
    let mut id = 0;
    // SAFETY: a primary context's handle outlives a reset, and the driver writes `id`.
    let status = unsafe { sys::cuCtxGetId(context.handles().context as _, &mut id) };
    (status == CUDA_SUCCESS).then_some(id)
}

fn anchor(
    context: Context,
    id: u64,
    at_exit: extern "C" fn(),
) -> Option<Arc<(TimedEvent, Instant)>> {
    let mut clocks = CLOCKS.lock();
    let clock = match clocks.entry(id) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => new.insert(Clock::start(context, id, at_exit)?),
    };
    if clock.renewed.elapsed() > ANCHOR_LIFE {
        clock.renew(context, id, PATIENCE);
    }
    clock.anchor.clone()
}

impl Clock {
    fn start(context: Context, id: u64, at_exit: extern "C" fn()) -> Option<Clock> {
        static AT_EXIT: Once = Once::new();
        // SAFETY: it only registers the handler, which so runs before the driver's own.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(at_exit) });
        let (mut stream, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the driver writes `stream`.
        context.check(|| unsafe { sys::cuStreamCreate(&mut stream, flags as u32) }).ok()?;
        let mut clock = Clock { stream: stream as usize, anchor: None, renewed: Instant::now() };
        // A stream's first event is slow to be seen.
        (0..2).for_each(|_| clock.renew(context, id, FIRST_PATIENCE));
        Some(clock)
    }

    fn renew(&mut self, context: Context, id: u64, patience: Duration) {
        let event = TimedEvent::record(context, id, self.stream);
        self.renewed = Instant::now();
        let Some(event) = event else { return };
        while event.status() == CUDA_ERROR_NOT_READY && self.renewed.elapsed() < patience {}
        let seen = Instant::now();
        if seen - self.renewed < patience && event.status() == CUDA_SUCCESS {
            self.anchor = Some(Arc::new((event, seen)));
        }
    }
}

impl TimedEvent {
    fn record(context: Context, context_id: u64, stream: usize) -> Option<TimedEvent> {
        let mut raw = null_mut();
        // SAFETY: the driver writes `raw`.
        context.check(|| unsafe { sys::cuEventCreate(&mut raw, 0) }).ok()?;
        let event = TimedEvent { context, context_id, raw: raw as usize };
        // SAFETY: both are live.
        context.check(|| unsafe { sys::cuEventRecord(raw, stream as _) }).ok().map(|()| event)
    }

    /// Makes no call once a reset has destroyed the event.
    fn call(&self, call: impl FnOnce(sys::CUevent) -> CUresult) -> CUresult {
        match id_of(self.context) == Some(self.context_id) {
            true => beside_captures(|| self.context.status(|| call(self.raw as _))),
            false => CUDA_ERROR_CONTEXT_IS_DESTROYED,
        }
    }

    fn status(&self) -> CUresult {
        // SAFETY: the event is live.
        self.call(|event| unsafe { sys::cuEventQuery(event) })
    }
}

impl Drop for TimedEvent {
    fn drop(&mut self) {
        // SAFETY: this owns the event.
        self.call(|event| unsafe { sys::cuEventDestroy_v2(event) });
    }
}

impl Moment for Reached {
    fn is_coming(&self) -> bool {
        self.event.status() == CUDA_ERROR_NOT_READY
    }

    fn time(&self) -> Option<Instant> {
        let (mut milliseconds, (anchor, seen)) = (0.0, &*self.anchor);
        // SAFETY: both are live events of one context, and the driver writes `milliseconds`.
        let status = self.event.call(|event| unsafe {
            sys::cuEventElapsedTime(&mut milliseconds, anchor.raw as _, event)
        });
        let elapsed = Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3);
        (status == CUDA_SUCCESS).then(|| *seen + elapsed.unwrap_or_default())
    }
}
