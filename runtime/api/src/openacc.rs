//! What the code that stands for OpenACC's directives calls, through `berth/openacc.h`.

use crate::abi::Text;
use crate::or_fail;
use anyhow::{Context, Result};
use berth_core::cuda::site;
use berth_core::device::Device;
use berth_core::mapping::Item;
use berth_core::openacc::apart::{self, Reach};
use berth_core::openacc::rows::{self, Level};
use berth_core::openacc::{Action, choice, data};
use berth_core::program;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os;
use std::ffi::{CStr, c_int};

/// One item of a clause, or the argument of a routine.
pub struct Named {
    /// `file:line`, or the routine's name.
    pub line: &'static CStr,
    /// As the clause spells it, between semicolons.
    pub name: &'static CStr,
    pub action: Action,
    /// Where its pointer is stored, or null.
    pub slot: HostAddress,
    pub base: HostAddress,
    pub range: HostRange,
}

impl Named {
    /// On the host it does nothing.
    pub fn run(self, run: impl FnOnce(&'static Device, Item) -> Result<bool>) -> bool {
        let Named { line, name, action, slot, base, range } = self;
        let (pointer, kind) = (Some(slot).filter(|slot| slot.0 != 0), action.map_type());
        let item = Item {
            range,
            base,
            pointer,
            kind,
            is_shared: false,
            source: Some(name),
            row: Default::default(),
        };
        let run = || {
            let line = line.to_string_lossy();
            let item = Item { row: site::row(item.name().unwrap_or_default(), &line), ..item };
            let ran =
                choice::device().and_then(|one| one.map_or(Ok(false), |device| run(device, item)));
            let releases = action.contains(Action::EXIT) && !action.contains(Action::FROM);
            let ran = if releases { program::unless_gone(ran) } else { ran };
            ran.with_context(|| line.into_owned())
        };
        crate::constructs::note_offloading();
        os::keeping_errno(|| or_fail(run))
    }
}

/// Defines the entry point of a contiguous item, with whether the host pass has marked it.
macro_rules! data_clause {
    ($($name:ident: $is_marked:literal),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            line: Text,
            name: Text,
            start: HostAddress,
            bytes: usize,
            base: HostAddress,
            slot: HostAddress,
            action: Action,
        ) -> c_int {
            let range = HostRange { start, bytes };
            let named = Named { line: line.get(), name: name.get(), action, slot, base, range };
            named.run(|device, item| data::run(device, item, action, $is_marked)).into()
        }
    )*};
}

data_clause!(__berth_acc_data: false, __berth_deferred_acc_data: true);

#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_acc_rows(
    line: Text,
    name: Text,
    start: HostAddress,
    bytes: usize,
    base: HostAddress,
    slot: HostAddress,
    action: Action,
    depth: usize,
    levels: *const Level,
) -> c_int {
    // SAFETY: the program passes so many levels.
    let (levels, range) =
        (unsafe { std::slice::from_raw_parts(levels, depth) }, HostRange { start, bytes });
    let named = Named { line: line.get(), name: name.get(), action, slot, base, range };
    named.run(|device, item| rows::run(device, item, levels, action)).into()
}

#[unsafe(no_mangle)]
extern "C" fn __berth_acc_device() -> c_int {
    os::keeping_errno(|| or_fail(choice::openmp_number)) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn __berth_acc_apart(
    first: HostAddress,
    first_bytes: isize,
    second: HostAddress,
    second_bytes: isize,
) -> c_int {
    let first = Reach { start: first, bytes: first_bytes };
    let second = Some(Reach { start: second, bytes: second_bytes }).filter(|one| one.start.0 != 0);
    os::keeping_errno(|| or_fail(|| Ok(apart::are_apart(choice::device()?, first, second)))).into()
}

#[unsafe(no_mangle)]
extern "C" fn __berth_acc_read(value: HostAddress, start: HostAddress, bytes: usize) {
    let read = |device| data::read_if_present(device, HostRange { start, bytes }, value);
    os::keeping_errno(|| or_fail(|| choice::device()?.map_or(Ok(()), read)));
}

/// The host pass makes it wait for the kernels that are put off.
#[unsafe(no_mangle)]
extern "C" fn __berth_acc_wait() {
    os::keeping_errno(|| or_fail(berth_core::openacc::streams::wait_for_foreign_work));
}
