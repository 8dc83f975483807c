//! What Clang calls for a program's device code, and for each construct.
//!
//! Clang wraps a `nowait` construct in a task of libomp's, so those entry points may wait as well.
//! The host pass turns the calls that may be deferred into calls of `__berth_target_*`.

use crate::abi::{Clauses, Descriptor, Ident, KernelArguments};
use crate::clauses::Entries;
use crate::lists::Call;
use crate::map_entry::Mapper;
use crate::or_fail;
use anyhow::{Result, ensure};
use berth_abi::Summary;
use berth_backend::{exit_order, replay};
use berth_core::coherence::{self, Step, Waits};
use berth_core::device::Device;
use berth_core::launch::{self, Request, Target};
use berth_core::lifted::starter;
use berth_core::mapping::Item;
use berth_core::module::Kernel;
use berth_core::{blame, library, program, start_ahead};
use berth_memory::{pinning, unified};
use berth_report::{self as report, Row};
use berth_sys::address::{DeviceAddress, HostAddress};
use berth_sys::threads::{self, has_threads};
use berth_sys::{os, settings};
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

pub(crate) fn note_offloading() {
    OFFLOADING.get_or_init(std::process::id);
}

fn is_offloading_process() -> bool {
    OFFLOADING.get().or(STARTED.get()) == Some(&std::process::id())
}

extern "C" fn at_exit() {
    start_ahead::finish();
    starter::finish();
    if is_offloading_process() {
        berth_core::check::finish();
        or_fail(report::write);
    }
    // The driver cannot shut down within one of its own calls, or in a child.
    if or_fail(|| Ok(program::check_process().is_ok())) {
        replay::end();
        pinning::ahead::end();
        exit_order::run_held_back();
    }
}

pub(crate) fn prepare_exit() {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| {
        STARTED.get_or_init(std::process::id);
        os::at_exit(at_exit);
    });
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_register_lib(descriptor: &Descriptor) {
    prepare_exit();
    library::register(or_fail(|| {
        ensure!(
            !os::is_defined_elsewhere(c"berth_settle"),
            "a library is bound to another copy of Berth's runtime than the program; open it without RTLD_DEEPBIND, or link the program without --berth-static-runtime"
        );
        descriptor.library()
    }));
    start_ahead::begin();
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_unregister_lib(descriptor: &Descriptor) {
    start_ahead::finish();
    starter::finish();
    or_fail(|| program::unregister(descriptor.key(), is_offloading_process()));
}

/// libomp looks this up by name.
#[unsafe(no_mangle)]
extern "C" fn __tgt_get_num_devices() -> i32 {
    or_fail(|| Ok(program::device_count() as i32))
}

struct Construct<'a> {
    at: Option<&'a Ident>,
    device: i64,
    entries: Entries,
    only_releases: bool,
}

impl Construct<'_> {
    /// Tells whether it ran on a device, as opposed to being left to the host.
    fn on_device(&self, run: impl FnOnce(&'static Device) -> Result<()>) -> bool {
        note_offloading();
        let run = || match program::device_for_construct(self.device)? {
            Some(device) => run(device).map(|()| true),
            None => Ok(false),
        };
        or_fail(|| {
            let ran = if self.only_releases { program::unless_gone(run()) } else { run() };
            ran.map_err(|error| match self.at.and_then(Ident::position) {
                Some(position) => error.context(position),
                None => error,
            })
        })
    }

    /// With no `waits` it is eager.
    fn run(
        &self,
        device: &'static Device,
        waits: Option<Waits>,
        body: impl FnOnce(&mut Step, &[Item]) -> Result<()>,
    ) -> Result<()> {
        // A deferred step would stage under the directory's lock, and so hold up the other threads' constructs.
        if waits.is_some() && threads::has_seen_thread() {
            for (range, is_from) in self.entries.moved() {
                let comes_back = || is_from && device.table_for(&[]).holding(range.start).is_none();
                pinning::pin_for_copy(&device.backend, range, comes_back);
            }
        }
        let mut step = Step::begin(device, waits)?;
        step.make_current(&self.entries.pointers())?;
        let mut items = self.with_rows(self.entries.items()?);
        if unified::is_required() {
            device.share_host_memory(&mut items);
        }
        body(&mut step, &items)?;
        step.end()
    }

    fn with_rows<'i>(&self, mut items: Vec<Item<'i>>) -> Vec<Item<'i>> {
        if settings::get().report.is_some() {
            let at = self.at.and_then(Ident::position).unwrap_or_else(|| "an unknown line".into());
            items
                .iter_mut()
                .for_each(|item| item.row = Row::of(item.name().unwrap_or("an unnamed item"), &at));
        }
        items
    }
}

/// `None` if the kernel's construct has to be eager.
pub(crate) fn waits_of(kernel: &Kernel, is_nowait: bool) -> Option<Waits> {
    let Summary { reads_elsewhere, writes_elsewhere, may_wait, .. } = kernel.summary;
    let is_waited_for = reads_elsewhere || writes_elsewhere;
    // The schedule would run it before or after what has to run beside it.
    let needs_overlap = match is_nowait {
        true => is_waited_for || may_wait || coherence::flushes_beside_tasks(),
        false => may_wait && (os::in_parallel() != 0 || has_threads()),
    };
    (launch::may_defer(kernel) && !needs_overlap).then(|| match is_waited_for {
        true => Waits::Yes,
        // A helper thread's construct may come after the join's check.
        false if is_nowait && os::level() == 0 => Waits::AtJoin,
        false => Waits::AtClock,
    })
}

fn target(
    construct: Construct,
    teams: i32,
    key: HostAddress,
    arguments: &KernelArguments,
    numbers: &[usize],
    is_marked: bool,
) -> i32 {
    let positive = |number: i32| u32::try_from(number).ok().filter(|&number| number > 0);
    let request = Request {
        is_uneven: false,
        is_spread: false,
        teams: if teams == NO_TEAMS {
            Some(1)
        } else {
            positive(arguments.teams[0]).or_else(|| positive(os::default_teams()))
        },
        thread_limit: positive(arguments.thread_limit[0])
            .or_else(|| positive(os::default_team_threads())),
        most_threads: settings::get().thread_limit,
        trip_count: arguments.trip_count,
        written: arguments.grid(),
    };
    let ran = construct.on_device(|device| {
        let module = &device.module_with(key)?;
        let kernel = module.kernel(key, &device.streams)?;
        let waits = waits_of(kernel, arguments.is_nowait()).filter(|_| is_marked);
        construct.run(device, waits, |step, items| {
            launch::construct::run(
                &Target { device, module, kernel, items, request },
                numbers,
                step,
            )
            .map_err(|error| blame::naming_kernel(error, &kernel.summary.name))
        })
    });
    if ran { RAN_ON_DEVICE } else { RUN_ON_HOST }
}

/// Defines the entry points of a `target` construct, each with whether the host pass has marked it.
macro_rules! target_construct {
    ($($name:ident: $is_marked:literal),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            at: Option<&Ident>,
            device: i64,
            teams: i32,
            _thread_limit: i32,
            key: HostAddress,
            arguments: *const KernelArguments,
        ) -> i32 {
            // SAFETY: the compiler passes the arguments.
            let (values, arguments) = unsafe { (KernelArguments::values(arguments), &*arguments) };
            or_fail(|| arguments.check_version());
            // SAFETY: Clang passes the arguments.
            let entries = unsafe { arguments.clauses.read(arguments.count, Call::Kernel) };
            entries.map_or(RAN_ON_DEVICE, |mut entries| {
                if !values.is_empty() {
                    entries.join_overlapping();
                }
                target(Construct { at, device, entries, only_releases: false }, teams, key, arguments, values, $is_marked)
            })
        }
    )*};
}

target_construct!(__tgt_target_kernel: false, __berth_target_kernel: true);

/// As `target_construct`, for a data construct.
macro_rules! data_construct {
    ($($name:ident: $is_marked:literal),* => $call:expr, $body:expr) => {$(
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
            let Some(entries) = (unsafe { clauses.read(count, $call) }) else { return };
            let only_releases = matches!($call, Call::End) && !entries.copies_back();
            let construct = Construct { at, device, entries, only_releases };
            construct.on_device(|device| {
                construct.run(device, $is_marked.then_some(Waits::ForNothing), |step, items| $body(step, items, clauses))
            });
        }
    )*};
}

data_construct!(
    __tgt_target_data_begin_mapper: false,
    __tgt_target_data_begin_nowait_mapper: false,
    __berth_target_data_begin_mapper: true,
    __berth_target_data_begin_nowait_mapper: true
    => Call::Begin, |step, items, clauses| Step::enter(step, items).map(|found| hand_out(found, clauses))
);
data_construct!(
    __tgt_target_data_end_mapper: false,
    __tgt_target_data_end_nowait_mapper: false,
    __berth_target_data_end_mapper: true,
    __berth_target_data_end_nowait_mapper: true
    => Call::End, |step, items, _| Step::exit(step, items)
);
data_construct!(
    __tgt_target_data_update_mapper: false,
    __tgt_target_data_update_nowait_mapper: false,
    __berth_target_data_update_mapper: true,
    __berth_target_data_update_nowait_mapper: true
    => Call::Update, |step, items, _| Step::update(step, items)
);

/// Clang reads the addresses that `use_device_ptr` asks for from the array of bases.
fn hand_out(addresses: Vec<(usize, DeviceAddress)>, clauses: Clauses) {
    for (index, address) in addresses {
        // SAFETY: the array has an element for each item.
        unsafe { clauses.bases.add(index).write(HostAddress(address.0)) };
    }
}

/// libomp asks this about a task's unfinished work, of which there never is any.
#[unsafe(no_mangle)]
extern "C" fn __tgt_target_nowait_query(_handle: *mut *mut c_void) {}
