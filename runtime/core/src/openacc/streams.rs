//! The CUDA streams that a program gets or sets for its queues.
//!
//! The runtime queues nothing in them. Foreign code does, after a flush, so its work follows the runtime's. The
//! runtime then waits for the whole device before it goes on, which holds even if the stream has been destroyed.

use super::choice;
use crate::device::Device;
use anyhow::Result;
use berth_backend::Queue;
use berth_sys::lock::{Mutex, rank};
use berth_sys::{os, pending, threads};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// By the numbers of the device and the queue.
static STREAMS: Mutex<BTreeMap<(usize, i32), usize>, rank::OpenAccQueues> =
    Mutex::new(BTreeMap::new());
static HAS_STREAMS: AtomicBool = AtomicBool::new(false);

/// The thread's device, if it has streams.
fn start_using() -> Result<Option<&'static Device>> {
    let gpu = choice::device()?.filter(|device| device.backend.driver_handles().is_some());
    Ok(gpu.inspect(|_| HAS_STREAMS.store(true, Relaxed)))
}

/// 0 where there is no GPU.
pub fn get(queue: i32) -> Result<usize> {
    let Some(device) = start_using()? else {
        return Ok(0);
    };
    Ok(match STREAMS.lock().entry((device.number, queue)) {
        Entry::Occupied(known) => *known.get(),
        Entry::Vacant(new) => {
            let stream: &dyn Queue = Box::leak(device.backend.new_queue()?);
            *new.insert(stream.handle())
        }
    })
}

/// Tells whether the device has streams.
pub fn set(queue: i32, stream: usize) -> Result<bool> {
    let Some(device) = start_using()? else {
        return Ok(false);
    };
    STREAMS.lock().insert((device.number, queue), stream);
    Ok(true)
}

/// Before a construct, a routine or a wait.
pub fn wait_for_foreign_work() -> Result<()> {
    let may_have_run = || !pending::has_work() || threads::has_threads() || os::in_parallel() != 0;
    if HAS_STREAMS.load(Relaxed) && may_have_run() {
        let mut numbers: Vec<_> = STREAMS.lock().keys().map(|&(device, _)| device).collect();
        numbers.dedup();
        for number in numbers {
            let device = crate::program::device(number as i64)?;
            device.map_or(Ok(()), |device| device.backend.wait_for_all_streams())?;
        }
    }
    Ok(())
}
