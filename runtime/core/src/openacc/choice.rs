//! Which device a thread's constructs use, from `ACC_DEVICE_TYPE`, `ACC_DEVICE_NUM` and the routines.

use crate::device::Device;
use crate::program;
use anyhow::{Result, bail, ensure};
use berth_sys::lock::{Mutex, rank};
use berth_sys::{environment, fatal};
use std::cell::Cell;
use std::sync::LazyLock;

/// `acc_device_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Kind(i32);

#[derive(Clone, Copy)]
struct Choice {
    kind: Kind,
    /// Among the devices that are not the host.
    number: usize,
}

static FIRST: LazyLock<Choice> =
    LazyLock::new(|| Choice::of_variables().unwrap_or_else(|error| fatal::fail(&error)));
/// The first thread that chooses also does so for those that never do.
static SHARED: Mutex<Option<(usize, Choice)>, rank::OpenAccChoice> = Mutex::new(None);

thread_local! {
    static OWN: Cell<Option<Choice>> = const { Cell::new(None) };
}

impl Kind {
    pub const NONE: Kind = Kind(0);
    pub const DEFAULT: Kind = Kind(1);
    pub const HOST: Kind = Kind(2);
    /// The CPU device has no other name.
    pub const NOT_HOST: Kind = Kind(4);
    pub const NVIDIA: Kind = Kind(5);
    pub const CURRENT: Kind = Kind(-1);

    fn named(name: &str) -> Result<Kind> {
        Ok(match name.to_lowercase().as_str() {
            "default" => Kind::DEFAULT,
            "host" | "multicore" => Kind::HOST,
            "not_host" => Kind::NOT_HOST,
            "nvidia" => Kind::NVIDIA,
            _ => bail!("'{name}' is not nvidia, not_host, host, multicore or default"),
        })
    }

    fn of_devices() -> Kind {
        match program::device_count() {
            0 => Kind::HOST,
            _ if program::kind() != program::Kind::Cpu => Kind::NVIDIA,
            _ => Kind::NOT_HOST,
        }
    }

    /// The host, the kind that the devices have, or none.
    pub fn resolved(self) -> Kind {
        match self {
            Kind::HOST => self,
            Kind::CURRENT => current().kind.resolved(),
            Kind::DEFAULT if FIRST.kind != self => FIRST.kind.resolved(),
            Kind::DEFAULT => Kind::of_devices(),
            // The CPU device stands in for a GPU.
            Kind::NOT_HOST | Kind::NVIDIA if program::device_count() > 0 => Kind::of_devices(),
            _ => Kind::NONE,
        }
    }

    pub fn count(self) -> usize {
        match self.resolved() {
            Kind::NONE => 0,
            Kind::HOST => 1,
            _ => program::device_count(),
        }
    }

    /// OpenMP's number for one of the devices of this kind.
    pub fn openmp_number(self, number: usize) -> Result<i64> {
        let count = self.count();
        if count == 0 && matches!(self, Kind::NOT_HOST | Kind::NVIDIA) {
            program::check_presence()?;
        }
        ensure!(
            number < count,
            "there is no device {number} of the type {}: it has {count}",
            self.0
        );
        Ok(if self.resolved() == Kind::HOST { program::device_count() } else { number } as i64)
    }
}

impl Choice {
    fn of_variables() -> Result<Choice> {
        let number = |text: &str| match text.parse() {
            Ok(number) => Ok(number),
            Err(_) => bail!("'{text}' is not the number of a device"),
        };
        Ok(Choice {
            kind: environment::variable("ACC_DEVICE_TYPE", Kind::named)?.unwrap_or(Kind::DEFAULT),
            number: environment::variable("ACC_DEVICE_NUM", number)?
                .unwrap_or_else(|| program::initial_device() as usize),
        })
    }
}

fn current() -> Choice {
    OWN.get().or_else(|| SHARED.lock().map(|(_, choice)| choice)).unwrap_or_else(|| *FIRST)
}

/// A negative number stands for the default, and none for the one that the thread has.
pub fn choose(kind: Kind, number: Option<i32>) -> Result<()> {
    let (now, thread) = (current(), berth_sys::os::thread_identity());
    let kind = if kind == Kind::NONE || kind == Kind::CURRENT { now.kind } else { kind };
    let number = match number.filter(|_| kind.resolved() != Kind::HOST) {
        Some(number) => usize::try_from(number).unwrap_or(FIRST.number),
        None => now.number,
    };
    kind.openmp_number(if kind.resolved() == Kind::HOST { 0 } else { number })?;
    OWN.set(Some(Choice { kind, number }));
    let mut shared = SHARED.lock();
    if shared.is_none_or(|(first, _)| first == thread) {
        *shared = Some((thread, Choice { kind, number }));
    }
    Ok(())
}

pub fn number(kind: Kind) -> usize {
    if kind.resolved() == Kind::HOST { 0 } else { current().number }
}

/// OpenMP's number for the thread's device.
pub fn openmp_number() -> Result<i64> {
    super::streams::wait_for_foreign_work()?;
    let kind = current().kind;
    kind.openmp_number(number(kind))
}

/// `None` for the host.
pub fn device() -> Result<Option<&'static Device>> {
    program::device_for_construct(openmp_number()?)
}
