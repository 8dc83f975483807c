//! OpenACC's routines (OpenACC 3.3, 3.2).
//!
//! The runtime orders work by the data that it uses, and has done it before the host can tell. So a queue
//! is always idle once the host asks, and each asynchronous routine is its synchronous one.

use crate::openacc::Named;
use crate::or_fail;
use crate::routines::{copy, omp_target_alloc, omp_target_free};
use anyhow::{Context, Result, ensure};
use berth_core::device::Device;
use berth_core::mapping::Mapping;
use berth_core::openacc::choice::{self, Kind};
use berth_core::openacc::{Action, data, streams};
use berth_core::{coherence, program};
use berth_report as report;
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};

const ASYNC_NOVAL: c_int = -1;
const ASYNC_SYNC: c_int = -2;
/// `acc_device_property_t`.
const MEMORY: c_int = 1;
const FREE_MEMORY: c_int = 2;
const SHARED_MEMORY: c_int = 3;
const NAME: c_int = 0x10001;
const VENDOR: c_int = 0x10002;
const DRIVER: c_int = 0x10003;

thread_local! {
    static DEFAULT_QUEUE: Cell<c_int> = const { Cell::new(0) };
}

fn routine<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> T {
    or_fail(|| body().context(name))
}

#[unsafe(no_mangle)]
extern "C" fn acc_get_num_devices(kind: Kind) -> c_int {
    or_fail(|| Ok(kind.count() as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn acc_set_device_type(kind: Kind) {
    routine("acc_set_device_type", || choice::choose(kind, None));
}

#[unsafe(no_mangle)]
extern "C" fn acc_get_device_type() -> Kind {
    or_fail(|| Ok(Kind::CURRENT.resolved()))
}

#[unsafe(no_mangle)]
extern "C" fn acc_set_device_num(number: c_int, kind: Kind) {
    routine("acc_set_device_num", || choice::choose(kind, Some(number)));
}

#[unsafe(no_mangle)]
extern "C" fn acc_get_device_num(kind: Kind) -> c_int {
    or_fail(|| Ok(choice::number(kind) as c_int))
}

/// `None` for the host, and for a device that there is not.
fn numbered(number: c_int, kind: Kind) -> Result<Option<&'static Device>> {
    kind.openmp_number(number as usize).map_or(Ok(None), program::device)
}

#[unsafe(no_mangle)]
extern "C" fn acc_get_property(number: c_int, kind: Kind, property: c_int) -> usize {
    let Some(Device { backend, .. }) = routine("acc_get_property", || numbered(number, kind))
    else {
        return (property == SHARED_MEMORY && kind.resolved() == Kind::HOST).into();
    };
    let (all, held) = (backend.memory_bytes(), report::HELD.now());
    let pooled = held.saturating_sub(report::MAPPED.now());
    match property {
        MEMORY => all,
        FREE_MEMORY => all.min(backend.free_bytes().unwrap_or(all.saturating_sub(held)) + pooled),
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn acc_get_property_string(number: c_int, kind: Kind, property: c_int) -> *const c_char {
    let device = routine("acc_get_property_string", || numbered(number, kind));
    let text: &CStr = match (device.map(|one| one.backend.model()), property) {
        (Some(Some(model)), NAME) => {
            Box::leak(CString::new(&*model.name).unwrap_or_default().into())
        }
        (Some(Some(_)), VENDOR) => c"NVIDIA",
        (Some(Some(_)), DRIVER) => c"CUDA",
        (Some(None), NAME) => c"CPU device",
        (Some(None), VENDOR | DRIVER) => c"Berth",
        _ => return std::ptr::null(),
    };
    text.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn acc_init(kind: Kind) {
    acc_init_device(acc_get_device_num(kind), kind);
}

#[unsafe(no_mangle)]
extern "C" fn acc_init_device(number: c_int, kind: Kind) {
    routine("acc_init", || program::device(kind.openmp_number(number as usize)?));
}

#[unsafe(no_mangle)]
extern "C" fn acc_shutdown(kind: Kind) {
    (0..acc_get_num_devices(kind).max(1)).for_each(|number| acc_shutdown_device(number, kind));
}

/// The device stays open, since CUDA shares it with the program's libraries.
#[unsafe(no_mangle)]
extern "C" fn acc_shutdown_device(number: c_int, kind: Kind) {
    routine("acc_shutdown", || {
        let number = kind.openmp_number(number as usize)?;
        let device =
            program::is_open(number as i32).then(|| program::device(number)).transpose()?;
        device.flatten().map_or(Ok(()), data::shut_down)
    });
}

#[unsafe(no_mangle)]
extern "C" fn acc_on_device(kind: Kind) -> c_int {
    (kind == Kind::HOST || kind == Kind::NONE).into()
}

#[unsafe(no_mangle)]
extern "C" fn acc_get_default_async() -> c_int {
    DEFAULT_QUEUE.get()
}

#[unsafe(no_mangle)]
extern "C" fn acc_set_default_async(queue: c_int) {
    DEFAULT_QUEUE.set(if queue == ASYNC_SYNC { queue } else { queue.max(0) });
}

fn named_queue(queue: c_int) -> c_int {
    if queue == ASYNC_NOVAL { DEFAULT_QUEUE.get() } else { queue }
}

#[unsafe(no_mangle)]
extern "C" fn acc_get_cuda_stream(queue: c_int) -> usize {
    routine("acc_get_cuda_stream", || streams::get(named_queue(queue)))
}

#[unsafe(no_mangle)]
extern "C" fn acc_set_cuda_stream(queue: c_int, stream: usize) -> c_int {
    routine("acc_set_cuda_stream", || streams::set(named_queue(queue), stream)).into()
}

/// Defines routines that ask about queues or wait for them. C lets them ignore their arguments.
macro_rules! idle_queues {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            or_fail(streams::wait_for_foreign_work);
            1
        }
    )*};
}

idle_queues!(
    acc_async_test acc_async_test_device acc_async_test_all acc_async_test_all_device
    acc_wait acc_wait_device acc_wait_async acc_wait_device_async acc_async_wait
    acc_wait_all acc_wait_all_device acc_wait_all_async acc_wait_all_device_async acc_async_wait_all
);

#[unsafe(no_mangle)]
unsafe extern "C" fn acc_wait_any(count: c_int, queues: *const c_int) -> c_int {
    or_fail(streams::wait_for_foreign_work);
    // SAFETY: the program passes so many queues.
    (0..count).find(|&index| unsafe { *queues.add(index as usize) } != ASYNC_SYNC).unwrap_or(-1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn acc_wait_any_device(count: c_int, queues: *const c_int) -> c_int {
    // SAFETY: the same.
    unsafe { acc_wait_any(count, queues) }
}

fn device_number() -> c_int {
    or_fail(choice::openmp_number) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn acc_malloc(bytes: usize) -> usize {
    omp_target_alloc(bytes, device_number())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn acc_free(address: usize) {
    // SAFETY: the program got it from `acc_malloc`.
    unsafe { omp_target_free(address, device_number()) }
}

fn as_clause(routine: &'static CStr, action: Action, slot: HostAddress, range: HostRange) {
    let named =
        Named { line: routine, name: c";its argument;", action, slot, base: range.start, range };
    named.run(|device, item| data::run(device, item, action, false));
}

/// Defines the routines that do what a clause does. Those that enter return the device's address, which
/// the program may then use.
macro_rules! data_routines {
    ($($($name:ident)* => $($action:ident)|*;)*) => {$(
        data_routines!(@each ($($name)*), Action::empty()$(.union(Action::$action))*);
    )*};
    (@each ($($name:ident)*), $action:expr) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(start: HostAddress, bytes: usize) -> usize {
            const NAME: &[u8] = concat!(stringify!($name), "\0").as_bytes();
            let name = CStr::from_bytes_with_nul(NAME).unwrap_or_default();
            as_clause(name, $action, HostAddress(0), HostRange { start, bytes });
            if $action.intersects(Action::EXIT | Action::UPDATE) { 0 } else { acc_deviceptr(start) }
        }
    )*};
}

data_routines! {
    acc_copyin acc_copyin_async acc_pcopyin acc_present_or_copyin => TO;
    acc_create acc_create_async acc_pcreate acc_present_or_create => ;
    acc_copyout acc_copyout_async => EXIT | FROM;
    acc_copyout_finalize acc_copyout_finalize_async => EXIT | FROM | FINALIZE;
    acc_delete acc_delete_async => EXIT;
    acc_delete_finalize acc_delete_finalize_async => EXIT | FINALIZE;
    acc_update_device acc_update_device_async => UPDATE | TO | PRESENT;
    acc_update_self acc_update_self_async => UPDATE | FROM | PRESENT;
}

macro_rules! pointer_routines {
    ($($name:ident: $action:expr,)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(slot: HostAddress) {
            let start = HostAddress(if slot.0 == 0 { 0 } else { slot.read_word() });
            as_clause(c"acc_attach or acc_detach", Action::POINTER | $action, slot, HostRange { start, bytes: 0 });
        }
    )*};
}

pointer_routines! {
    acc_attach: Action::empty(),
    acc_attach_async: Action::empty(),
    acc_detach: Action::EXIT,
    acc_detach_async: Action::EXIT,
    acc_detach_finalize: Action::EXIT | Action::FINALIZE,
    acc_detach_finalize_async: Action::EXIT | Action::FINALIZE,
}

#[unsafe(no_mangle)]
extern "C" fn acc_map_data(start: HostAddress, on_device: DeviceAddress, bytes: usize) {
    routine("acc_map_data", || {
        let Some(device) = choice::device()? else { return Ok(()) };
        ensure!(start.0 != 0 && on_device.0 != 0 && bytes > 0, "it needs two addresses and a size");
        let (_alone, host) = (coherence::eager()?, HostRange { start, bytes });
        let is_new = device.table_for(&[]).overlapping(host).is_none();
        ensure!(
            is_new && device.associate(host, on_device),
            "some of the {bytes} bytes at {start} are present"
        );
        device
            .table_for(&[])
            .holding_mut(start)
            .into_iter()
            .for_each(|mapping| mapping.entries = 1);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn acc_unmap_data(start: HostAddress) {
    routine("acc_unmap_data", || {
        let Some(device) = choice::device()? else { return Ok(()) };
        let is_held = device.table_for(&[]).holding(start).is_some_and(|one| one.holds > 0);
        ensure!(!is_held, "{start} is in a data region");
        ensure!(device.disassociate(start), "{start} is not from acc_map_data");
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn acc_deviceptr(host: HostAddress) -> usize {
    let Some(device) = routine("acc_deviceptr", choice::device) else { return host.0 };
    let _alone = or_fail(coherence::eager);
    device.table_for(&[]).holding(host).map_or(0, |mapping| device.hand_out(mapping, host).0)
}

#[unsafe(no_mangle)]
extern "C" fn acc_hostptr(address: DeviceAddress) -> usize {
    let Some(device) = routine("acc_hostptr", choice::device) else { return address.0 };
    let table = device.table_for(&[]);
    let mapping = table.all().find(|mapping| mapping.block.range.holds(address));
    mapping.map_or(0, |mapping| (mapping.host.start + (address - mapping.block.range.start)).0)
}

#[unsafe(no_mangle)]
extern "C" fn acc_is_present(start: HostAddress, bytes: usize) -> c_int {
    // Rows that touch may be several mappings.
    let holds = |device: &Device| {
        let table = device.table_for(&[]);
        let next =
            |last: &&Mapping| last.row_boundaries.as_ref().and(table.holding(last.host.end()));
        std::iter::successors(table.holding(start), next)
            .any(|last| start + bytes <= last.host.end())
    };
    routine("acc_is_present", choice::device).is_none_or(holds).into()
}

/// Defines the copies, each with whether its target and its source are on the device.
macro_rules! copies {
    ($($($name:ident)* => $sides:expr;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name(to: usize, from: usize, bytes: usize) {
            let (device, host) = (device_number(), program::device_count() as c_int);
            let [target, source] = $sides.map(|is_device| if is_device { device } else { host });
            routine(stringify!($name), || {
                ensure!(bytes == 0 || (to != 0 && from != 0), "an address is null");
                if bytes == 0 { Ok(()) } else { copy(to, target, from, source, bytes) }
            });
        }
    )*)*};
}

copies! {
    acc_memcpy_to_device acc_memcpy_to_device_async => [true, false];
    acc_memcpy_from_device acc_memcpy_from_device_async => [false, true];
    acc_memcpy_device acc_memcpy_device_async => [true, true];
}

#[unsafe(no_mangle)]
extern "C" fn acc_memcpy_d2d(
    to: HostAddress,
    from: HostAddress,
    bytes: usize,
    target: c_int,
    source: c_int,
) {
    let on_device = |start: HostAddress, number: c_int| {
        let number = Kind::CURRENT.openmp_number(number as usize)?;
        let Some(device) = program::device(number)? else { return Ok((start.0, number as c_int)) };
        let table = device.table_for(&[]);
        let mapping =
            table.holding(start).filter(|one| one.host.contains(HostRange { start, bytes }));
        let mapping = mapping.with_context(|| {
            format!("{bytes} bytes at {start} are not present on device {number}")
        })?;
        anyhow::Ok((mapping.translate(start).0, number as c_int))
    };
    routine("acc_memcpy_d2d", || {
        let ((to, target), (from, source)) = (on_device(to, target)?, on_device(from, source)?);
        copy(to, target, from, source, bytes)
    });
}

#[unsafe(no_mangle)]
extern "C" fn acc_memcpy_d2d_async(
    to: HostAddress,
    from: HostAddress,
    bytes: usize,
    target: c_int,
    source: c_int,
) {
    acc_memcpy_d2d(to, from, bytes, target, source);
}
