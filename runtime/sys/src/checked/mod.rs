//! The program's checked host code: turns its checks on and off.
//!
//! [`berth_abi::checks`] says how the compiler marks that code.

pub mod current;
pub mod filter;

use crate::address::HostAddress;
use crate::foreign::{self, Abilities};
use crate::lock::{Mutex, rank};
use crate::{code, isolation, os};
use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};
use std::sync::{Arc, OnceLock};

static TABLE: OnceLock<HostAddress> = OnceLock::new();
static ARE_ON: AtomicBool = AtomicBool::new(false);
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
/// The files' words for watched calls. The program opens and closes no file while its calls are watched.
static WATCHES: OnceLock<Vec<HostAddress>> = OnceLock::new();
/// The files that were loaded when the checks were last turned on.
static FILES: Mutex<Option<Arc<Abilities>>, rank::CheckedFiles> = Mutex::new(None);

pub fn set_table(table: HostAddress) {
    _ = TABLE.set(table);
}

#[inline]
pub fn are_on() -> bool {
    ARE_ON.load(Acquire)
}

pub fn turn_on() {
    ARE_ON.store(true, Release);
    tell_files();
}

pub fn turn_off() {
    if ARE_ON.swap(false, Release) {
        tell_files();
        filter::clear();
    }
}

/// Every call of foreign code so far has been shown to the runtime, and later ones will be.
#[inline]
pub fn is_watching() -> bool {
    IS_WATCHING.load(Acquire)
}

/// As the runtime is loaded, if the process has foreign code and all of that is isolated.
pub fn start_watching() {
    let (hooks, files) = (foreign::hooks(), &foreign::abilities().files);
    if hooks.openings && hooks.signals && isolation::holds(files) {
        _ = WATCHES.set(files.all.iter().flat_map(|file| file.watches.clone()).collect());
        IS_WATCHING.store(true, Release);
        tell_watches(TABLE.get().copied().unwrap_or_default());
    }
}

/// It takes no lock.
pub fn stop_watching() {
    if IS_WATCHING.swap(false, Release) {
        tell_watches(HostAddress(0));
    }
}

fn tell_watches(table: HostAddress) {
    WATCHES.get().into_iter().flatten().for_each(|&word| code::publish(word, table));
}

/// The child of a `fork` may find the loader's lock held, and has no thread that could unload a file.
pub fn turn_off_in_child() {
    let files = FILES.try_lock().filter(|_| ARE_ON.swap(false, Release));
    files.iter().flat_map(|known| known.iter()).for_each(|known| store_in(known, HostAddress(0)));
}

/// Brings every loaded file's word up to date. A constructor may call this, since no holder of the lock waits for the
/// loader's.
pub fn tell_files() {
    let mut files = FILES.lock();
    let table = TABLE.get().copied().filter(|_| are_on()).unwrap_or_default();
    while !files
        .as_ref()
        .is_some_and(|known| os::while_loaded(known.loads, || store_in(known, table)))
    {
        *files = Some(foreign::abilities());
    }
}

fn store_in(known: &Abilities, table: HostAddress) {
    known
        .files
        .all
        .iter()
        .flat_map(|file| file.tables.iter().copied())
        .for_each(|word| code::publish(word, table));
}
