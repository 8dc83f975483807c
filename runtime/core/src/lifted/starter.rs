//! Starts the device for lifted loops, on a thread of its own while the host's threads go on.

use crate::device::Device;
use crate::program;
use anyhow::{Context, Result};
use berth_sys::lock::{Mutex, rank};
use berth_sys::pending;
use std::sync::OnceLock;
use std::thread::JoinHandle;

/// The device, or why there is none.
static OUTCOME: OnceLock<Result<&'static Device, String>> = OnceLock::new();
static THREAD: Mutex<Option<JoinHandle<()>>, rank::Starter> = Mutex::new(None);

#[derive(Clone, Copy)]
pub enum Status {
    Cold,
    Starting,
    Ready(&'static Device),
    Absent(&'static str),
}

pub fn absence() -> Option<&'static str> {
    match OUTCOME.get() {
        _ if program::check_process().is_err() => {
            Some("the process was forked after its parent started the device")
        }
        Some(Ok(device)) if !pending::has_work() && device.backend.loss().is_some() => {
            Some("the GPU was reset")
        }
        outcome => outcome?.as_ref().err().map(String::as_str),
    }
}

pub fn status() -> Status {
    match (absence(), OUTCOME.get()) {
        (Some(reason), _) => Status::Absent(reason),
        (_, Some(Ok(device))) => Status::Ready(device),
        _ if THREAD.lock().is_some() => Status::Starting,
        _ if program::is_open(program::default_device()) => start_now(),
        _ => Status::Cold,
    }
}

pub fn start_now() -> Status {
    if absence().is_none() {
        start(program::default_device());
    }
    status()
}

pub fn start_aside() {
    let number = program::default_device();
    let thread =
        std::thread::Builder::new().name("berth-start".into()).spawn(move || start(number));
    *THREAD.lock() = thread.ok();
}

fn start(number: i32) {
    OUTCOME.get_or_init(|| {
        open_device(number).map_err(|error| format!("there is no device: {error:#}"))
    });
}

fn open_device(number: i32) -> Result<&'static Device> {
    program::check_presence()?;
    let device = program::device(number.into())?.context("the default device is the host")?;
    drop(device.streams.borrow()?);
    Ok(device)
}

/// The driver must not be half started when the process forks or ends.
pub fn finish() {
    let thread = THREAD.lock().take();
    _ = thread.map(JoinHandle::join);
}
