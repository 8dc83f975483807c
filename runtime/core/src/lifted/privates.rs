//! Memory for the large private variables of a loop that runs on the host. Later loops use it again.

use berth_abi::lifted::PRIVATE_ALIGNMENT;
use berth_sys::address::HostAddress;
use berth_sys::lock::{Mutex, rank};
use std::collections::BTreeMap;

/// By a thread's number and a variable's, so that it is likely to be in that thread's cache.
type Buffers = BTreeMap<(i32, usize), Vec<u8>>;

static IDLE: Mutex<Buffers, rank::LiftedPrivates> = Mutex::new(BTreeMap::new());

/// What the threads of one run have in use.
#[derive(Default)]
pub struct Privates(Mutex<Buffers, rank::LiftedRecords>);

impl Privates {
    pub fn take(&self, thread: i32, variable: usize, bytes: usize) -> HostAddress {
        let alignment = PRIVATE_ALIGNMENT as usize;
        let idle = IDLE.lock().remove(&(thread, variable));
        let fitting = idle.filter(|buffer| buffer.capacity() >= bytes + alignment);
        let mut buffer = fitting.unwrap_or_else(|| Vec::with_capacity(bytes + alignment));
        let start = (buffer.as_mut_ptr() as usize).next_multiple_of(alignment);
        self.0.lock().insert((thread, variable), buffer);
        HostAddress(start)
    }
}

impl Drop for Privates {
    fn drop(&mut self) {
        let used = std::mem::take(&mut *self.0.lock());
        if !used.is_empty() {
            IDLE.lock().extend(used);
        }
    }
}
