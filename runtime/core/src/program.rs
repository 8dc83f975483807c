//! The devices that can run the program's device code.

use crate::device::Device;
use crate::library::{self, Library, generation, with_libraries};
use crate::{coherence, default_device};
use anyhow::{Context, Result, anyhow, bail, ensure};
use berth_backend::cpu::Cpu;
use berth_backend::cuda::Gpu;
use berth_backend::exit_order::starting_driver;
use berth_backend::{Backend, Loss, MACHINE_CUDA, machine_of};
use berth_memory::{managed, pinning};
use berth_simulator::{Simulator, is_simulated};
use berth_sys::address::HostAddress;
use berth_sys::lock::{Mutex, RwLock, rank};
use berth_sys::settings::{self, Offload};
use berth_sys::{fatal, nesting, os, pending};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

/// OpenMP's `omp_initial_device`, which Clang also passes for a construct with no `device` clause.
pub const UNNAMED_DEVICE: i64 = -1;

static DEVICES: OnceLock<Devices> = OnceLock::new();
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Why a device can no longer be used. To release what it held is no error.
#[derive(Clone, Copy, Debug)]
pub enum Gone {
    Forked,
    Interrupted,
    Reset,
    ShutDown,
}

impl fmt::Display for Gone {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Gone::Forked => "this process was forked after its parent had started the device; fork before the first construct or device routine, or call exec",
            Gone::Interrupted => "a signal handler cannot use the device while the thread that it has interrupted does; set a flag there, and act on it outside",
            Gone::Reset => "the GPU was reset while it held mapped or allocated data; release all of that before cudaDeviceReset",
            Gone::ShutDown => "the CUDA driver has shut down, since the process is ending; use the device before main returns",
        })
    }
}

impl std::error::Error for Gone {}

/// For what only releases data, which is then gone already.
pub fn unless_gone<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(|error| if error.is::<Gone>() { Ok(T::default()) } else { Err(error) })
}

/// Takes no lock, since a thread that no longer runs may hold any.
#[inline]
pub fn check_process() -> Result<(), Gone> {
    if IS_FORKED.load(SeqCst) {
        Err(Gone::Forked)
    } else if nesting::is_reentered() {
        Err(Gone::Interrupted)
    } else {
        Ok(())
    }
}

/// CUDA does not work in the child once its driver has started, nor the CPU device without its threads.
extern "C" fn note_fork() {
    let is_open =
        |slot: &RwLock<Option<_>, _>| slot.try_read().is_none_or(|device| device.is_some());
    let mut slots = DEVICES.get().into_iter().flat_map(|devices| &devices.slots);
    if slots.any(|slot| kind() == Kind::Gpu || is_open(slot)) {
        IS_FORKED.store(true, SeqCst);
        coherence::note_fork();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Gpu,
    Cpu,
    Simulator,
}

struct Devices {
    kind: Kind,
    slots: Vec<RwLock<Option<&'static Device>, rank::DeviceSlot>>,
    opening: Mutex<(), rank::Opening>,
    /// Why there are none.
    absence: Option<String>,
}

/// Runs the library's destructors on the devices. They unload its code at their next construct.
pub fn unregister(key: HostAddress, devices_work: bool) -> Result<()> {
    if check_process().is_err() {
        return Ok(());
    }
    let opened = if devices_work { opened_devices() } else { Vec::new() };
    opened.iter().try_for_each(|device| device.destroy_globals(key, coherence::eager))?;
    library::unregister(key);
    Ok(())
}

/// Some may have been lost since.
pub fn opened_devices() -> Vec<&'static Device> {
    let devices = DEVICES.get().filter(|_| check_process().is_ok());
    devices.into_iter().flat_map(|all| &all.slots).filter_map(|slot| *slot.read()).collect()
}

/// Of the device code that is registered so far.
pub fn kind_of_libraries() -> Kind {
    let is_for_gpu = |library: &Arc<Library>| {
        library.images.iter().any(|image| machine_of(image) == Some(MACHINE_CUDA))
    };
    with_libraries(|libraries| {
        let mut images = libraries.iter().flat_map(|library| &library.images);
        match libraries.iter().all(is_for_gpu) {
            true => Kind::Gpu,
            false if images.any(|image| is_simulated(image)) => Kind::Simulator,
            false => Kind::Cpu,
        }
    })
}

/// Starts the CUDA driver, but no context.
fn devices() -> &'static Devices {
    DEVICES.get_or_init(|| {
        let kind = kind_of_libraries();
        let count = match settings::get() {
            settings if settings.offload == Offload::Disabled => {
                Err(anyhow!("OMP_TARGET_OFFLOAD=disabled"))
            }
            _ if kind == Kind::Gpu => {
                starting_driver(berth_libcuda::gpu_count).unwrap_or_else(|error| {
                    fatal::fail(&anyhow!(
                        "{error}, or set OMP_TARGET_OFFLOAD=disabled to run on the host"
                    ))
                })
            }
            settings if settings.cpu_devices == 0 => Err(anyhow!("BERTH_CPU_DEVICES=0")),
            settings => Ok(settings.cpu_devices),
        };
        let slots = (0..*count.as_ref().unwrap_or(&0)).map(|_| RwLock::default()).collect();
        os::in_forked_child(note_fork);
        Devices {
            kind,
            slots,
            opening: Mutex::new(()),
            absence: count.err().map(|error| error.to_string()),
        }
    })
}

pub fn has_looked_for_devices() -> bool {
    DEVICES.get().is_some()
}

/// Starts nothing.
pub fn is_open(number: i32) -> bool {
    DEVICES
        .get()
        .and_then(|devices| *devices.slots.get(usize::try_from(number).ok()?)?.read())
        .is_some()
}

/// The error says why there is no device.
pub fn check_presence() -> Result<()> {
    devices().absence.as_ref().map_or(Ok(()), |absence| bail!("{absence}"))
}

pub fn kind() -> Kind {
    devices().kind
}

pub fn device_count() -> usize {
    devices().slots.len()
}

/// The device of this rank, or else 0.
pub fn initial_device() -> i32 {
    default_device::initial(device_count)
}

/// The calling task's `default-device-var`.
pub fn default_device() -> i32 {
    match os::default_device() {
        0 => initial_device(),
        number => number,
    }
}

/// The device that a construct runs on, or `None` for the host.
pub fn device_for_construct(number: i64) -> Result<Option<&'static Device>> {
    let number = if number == UNNAMED_DEVICE { default_device().into() } else { number };
    match (&devices().absence, settings::get().offload) {
        (Some(_), Offload::Mandatory) if generation() == 0 => bail!(
            "OMP_TARGET_OFFLOAD=mandatory, but the program was linked without its device code; link with berth-cc"
        ),
        (Some(absence), Offload::Mandatory) => bail!(
            "OMP_TARGET_OFFLOAD=mandatory, but there is no device: {absence}; run where there is a GPU, compile with --berth-device=cpu, or unset the variable"
        ),
        (Some(_), _) => Ok(None),
        (None, _) => device(number),
    }
}

/// As [`managed::allocate`], on the default device.
pub fn allocate_managed(bytes: usize, alignment: usize) -> Result<Option<HostAddress>> {
    managed::allocate(bytes, alignment, || {
        let device = device_for_construct(UNNAMED_DEVICE)?;
        Ok(device.map(|device| (device.backend.clone(), device_count())))
    })
}

/// The device that an `omp_target_*` routine names, or `None` for the host.
pub fn device(number: i64) -> Result<Option<&'static Device>> {
    let count = device_count();
    if number == count as i64 || number == UNNAMED_DEVICE {
        return Ok(None);
    }
    let index = usize::try_from(number).ok().filter(|&index| index < count);
    let index = index.with_context(|| format!("there is no device {number}: omp_get_num_devices() is {count}, which is the host's number"))?;
    let device = opened(index)?;
    device.load_libraries()?;
    Ok(Some(device))
}

/// One of the devices, which may have yet to load the program's code.
pub fn opened(number: usize) -> Result<&'static Device> {
    check_process()?;
    // Only foreign code resets a GPU.
    let works = |device: &&Device| pending::has_work() || device.backend.loss().is_none();
    let known = devices().slots[number].read().filter(works);
    known.map_or_else(|| devices().open_anew(number), Ok)
}

impl Devices {
    /// At a device's first use, and after a reset.
    fn open_anew(&self, number: usize) -> Result<&'static Device> {
        let _one_at_a_time = self.opening.lock();
        if let Some(earlier) = *self.slots[number].read() {
            match earlier.backend.loss() {
                None => return Ok(earlier),
                Some(Loss::ShutDown) => bail!(Gone::ShutDown),
                Some(Loss::Reset) => coherence::abandon(earlier),
            }
            ensure!(!earlier.holds_data(), Gone::Reset);
        }
        let backend =
            open(self.kind, number).with_context(|| format!("cannot start device {number}"))?;
        pinning::ahead::begin(&backend);
        Ok(self.slots[number].write().insert(Box::leak(Box::new(Device::new(
            number,
            self.slots.len(),
            backend,
        )))))
    }
}

/// The GPU that OpenMP knows by this number, unless its devices are of another kind or turned off.
pub fn gpu(number: usize) -> Result<Option<&'static Device>> {
    if kind() == Kind::Gpu && number < device_count() { device(number as i64) } else { Ok(None) }
}

pub fn open(kind: Kind, number: usize) -> Result<Arc<dyn Backend>> {
    let settings = settings::get();
    os::prepare_threads();
    let capacity = || settings.cpu_memory.unwrap_or_else(os::usable_memory);
    Ok(match kind {
        Kind::Gpu => Arc::new(starting_driver(|| Gpu::open(number))?),
        Kind::Cpu => Arc::new(Cpu::new(capacity())),
        Kind::Simulator => Arc::new(Simulator::new(capacity(), settings.device_heap)),
    })
}
