//! Ends pins on a thread of its own, and only then gives their blocks back to the allocator.
//!
//! A program may call `free` where CUDA may not be called, as in a stream's callback, and `free` must not
//! wait for kernels, as the driver does when it ends a pin.

use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{Condvar, Mutex, rank};
use berth_sys::os;
use std::collections::VecDeque;
use std::time::Duration;

/// Gives a block back to the allocator.
pub type Free = fn(HostAddress);

struct Queue {
    /// The first stays here while the thread works on it.
    blocks: VecDeque<(HostRange, Option<Free>)>,
    has_thread: bool,
    is_closed: bool,
}

static QUEUE: Mutex<Queue, rank::Unpinning> =
    Mutex::new(Queue { blocks: VecDeque::new(), has_thread: false, is_closed: false });
static CHANGED: Condvar = Condvar::new();

/// Before the first pin. Tells whether the thread runs.
pub fn start() -> bool {
    let mut queue = QUEUE.lock();
    if !queue.has_thread {
        queue.has_thread = os::spawn_without_signals("berth-unpin", run).is_some();
        // The driver has started, so this comes before it shuts down.
        os::at_exit(close);
    }
    queue.has_thread && !queue.is_closed
}

/// Once the process is ending, the block is left as it is.
pub fn add(block: HostRange, free: Option<Free>) {
    let mut queue = QUEUE.lock();
    if !queue.is_closed {
        queue.blocks.push_back((block, free));
        CHANGED.notify_all();
    }
}

/// Tells whether all the pins have ended by then.
pub fn wait(most: Duration) -> bool {
    let mut queue = QUEUE.lock();
    CHANGED.wait_while_for(&mut queue, |queue| !queue.blocks.is_empty(), most);
    queue.blocks.is_empty()
}

fn run() {
    loop {
        let mut queue = QUEUE.lock();
        CHANGED.wait_while(&mut queue, |queue| queue.blocks.is_empty());
        let (block, free) = queue.blocks[0];
        drop(queue);
        if super::try_unpin(block) {
            free.inspect(|free| free(block.start));
        }
        QUEUE.lock().blocks.pop_front();
        CHANGED.notify_all();
    }
}

extern "C" fn close() {
    const MOST_WAIT: Duration = Duration::from_secs(1);
    // A signal handler that calls `exit` may have interrupted the lock's holder.
    let queue = super::is_pinning_process().then(|| QUEUE.try_lock_for(MOST_WAIT)).flatten();
    if let Some(mut queue) = queue {
        queue.is_closed = true;
        queue.blocks.truncate(1);
        CHANGED.wait_while_for(&mut queue, |queue| !queue.blocks.is_empty(), MOST_WAIT);
    }
}
