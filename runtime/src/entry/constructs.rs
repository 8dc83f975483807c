//! What Clang calls for a program's device code, and for each construct.
//!
//! Clang wraps a `nowait` construct in a task of libomp's, so those entry points may wait as well.

use super::abi::{Descriptor, Ident, KernelArguments};
use super::clauses::{Clauses, Mapper};
use super::or_fail;
use crate::address::HostAddress;
use crate::device::Device;
use crate::launch::{self, Request};
use crate::mapping::Item;
use crate::{os, program, report, settings, unified};
use anyhow::Result;
use std::ffi::{c_char, c_void};
use std::sync::{Once, OnceLock};

/// What `__tgt_target_kernel` takes as the number of teams of a construct with no `teams`.
const NO_TEAMS: i32 = -1;
const RAN_ON_DEVICE: i32 = 0;
const RUN_ON_HOST: i32 = 1;

/// Of a program that forks, only one process writes the report and cleans up on the devices: the one
/// that offloads, or else the one that was started.
static STARTED: OnceLock<u32> = OnceLock::new();
static OFFLOADING: OnceLock<u32> = OnceLock::new();

fn is_offloading_process() -> bool {
    OFFLOADING.get().or(STARTED.get()) == Some(&std::process::id())
}

extern "C" fn at_exit() {
    if is_offloading_process() {
        or_fail(report::write);
    }
    super::exit_order::run_held_back();
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_register_lib(descriptor: &Descriptor) {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| {
        STARTED.get_or_init(std::process::id);
        // SAFETY: the C library runs the handler before this library is unloaded.
        unsafe { libc::atexit(at_exit) };
    });
    program::register(or_fail(|| descriptor.library()));
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_unregister_lib(descriptor: &Descriptor) {
    or_fail(|| program::unregister(descriptor.key(), is_offloading_process()));
}

/// libomp looks this up by name.
#[unsafe(no_mangle)]
extern "C" fn __tgt_get_num_devices() -> i32 {
    or_fail(|| Ok(program::device_count() as i32))
}

/// Runs a construct on its device, and returns `None` if that is the host.
///
/// # Safety
/// The clauses are as Clang passes them.
unsafe fn construct<T>(
    at: Option<&Ident>,
    device: i64,
    clauses: Clauses,
    count: i32,
    run: impl FnOnce(&Device, &[Item]) -> Result<T>,
) -> Option<T> {
    OFFLOADING.get_or_init(std::process::id);
    let on_device = || {
        let Some(device) = program::device_for_construct(device)? else { return Ok(None) };
        // SAFETY: the caller's promise.
        let mut items = unsafe { clauses.items(count) };
        if unified::is_required() {
            unified::share(device, &mut items);
        }
        run(device, &items).map(Some)
    };
    or_fail(|| {
        on_device().map_err(|error| match at.and_then(Ident::position) {
            Some(position) => error.context(position),
            None => error,
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_target_kernel(
    at: Option<&Ident>,
    device: i64,
    teams: i32,
    _thread_limit: i32,
    kernel: HostAddress,
    arguments: &KernelArguments,
) -> i32 {
    or_fail(|| arguments.check_version());
    let positive = |number: i32| u32::try_from(number).ok().filter(|&number| number > 0);
    let request = Request {
        teams: if teams == NO_TEAMS {
            Some(1)
        } else {
            positive(arguments.teams[0]).or_else(|| positive(os::default_teams()))
        },
        thread_limit: positive(arguments.thread_limit[0])
            .or_else(|| positive(os::default_team_threads())),
        most_threads: settings::get().thread_limit,
        trip_count: arguments.trip_count,
    };
    let run = |device: &Device, items: &[Item]| launch::target(device, kernel, items, request);
    // SAFETY: Clang passes the clauses.
    unsafe { construct(at, device, arguments.clauses, arguments.count, run) }
        .map_or(RUN_ON_HOST, |()| RAN_ON_DEVICE)
}

/// Defines the entry points of a data construct, with and without `nowait`.
macro_rules! data_construct {
    ($($name:ident),* => $run:expr) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            at: Option<&Ident>,
            device: i64,
            count: i32,
            bases: *mut HostAddress,
            starts: *const HostAddress,
            sizes: *const usize,
            kinds: *const u64,
            names: *const *const c_char,
            mappers: *const Option<Mapper>,
        ) {
            let clauses = Clauses { bases, starts, sizes, kinds, names, mappers };
            // SAFETY: Clang passes the clauses.
            unsafe { construct(at, device, clauses, count, |device, items| $run(device, items, clauses)) };
        }
    )*};
}

data_construct!(__tgt_target_data_begin_mapper, __tgt_target_data_begin_nowait_mapper => enter);
data_construct!(__tgt_target_data_end_mapper, __tgt_target_data_end_nowait_mapper => |device, items, _| Device::exit(device, items));
data_construct!(__tgt_target_data_update_mapper, __tgt_target_data_update_nowait_mapper => |device, items, _| Device::update(device, items));

/// Clang reads the addresses that `use_device_ptr` asks for from the array of bases.
fn enter(device: &Device, items: &[Item], clauses: Clauses) -> Result<()> {
    for (index, address) in device.enter(items)? {
        // SAFETY: the array has an element for each item.
        unsafe { clauses.bases.add(index).write(HostAddress(address.0)) };
    }
    Ok(())
}

/// libomp asks this about a task's unfinished work, of which there never is any.
#[unsafe(no_mangle)]
extern "C" fn __tgt_target_nowait_query(_handle: *mut *mut c_void) {}
