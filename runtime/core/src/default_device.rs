//! Spreads the ranks of one machine over its devices, through the device that each starts with.
//!
//! A program that names a device anywhere may count on starting with device 0, and so is left alone.

use berth_sys::{environment, foreign, ranks};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const VARIABLES: [&str; 2] = ["OMP_DEFAULT_DEVICE", "ACC_DEVICE_NUM"];
/// Code that Berth has compiled calls neither, unless it names devices.
const ROUTINES: [&str; 2] = ["omp_get_default_device", "omp_set_default_device"];
/// These start on device 0 by themselves.
const CUDA_LIBRARIES: [&str; 6] = ["cuda", "cublas", "cufft", "cusparse", "cusolver", "curand"];

static NAMES_DEVICES: AtomicBool = AtomicBool::new(false);

/// For each object that names a device, as it is loaded.
pub fn note_naming() {
    NAMES_DEVICES.store(true, Relaxed);
}

/// The device of this rank, or else 0. Counting the devices starts the driver, so it is done only if need be.
pub fn initial(device_count: impl FnOnce() -> usize) -> i32 {
    static INITIAL: OnceLock<i32> = OnceLock::new();
    *INITIAL.get_or_init(|| {
        let rank = ranks::local_rank().filter(|&rank| rank > 0 && !is_named());
        let device = rank.and_then(|rank| (rank as usize).checked_rem(device_count()));
        device.filter(|&one| one > 0 && !foreign::abilities().files.import(chooses)).unwrap_or(0)
            as i32
    })
}

/// The program will use device 0 and no other.
pub fn is_first_alone() -> bool {
    !is_named()
        && ranks::local_rank().unwrap_or(0) == 0
        && !foreign::abilities().files.import(chooses)
}

fn is_named() -> bool {
    let is_set = |name| environment::variable(name, |_| Ok(())).is_ok_and(|value| value.is_some());
    NAMES_DEVICES.load(Relaxed) || VARIABLES.into_iter().any(is_set)
}

fn chooses(name: &str) -> bool {
    ROUTINES.contains(&name)
        || CUDA_LIBRARIES.iter().any(|start| name.trim_start_matches('_').starts_with(start))
}
