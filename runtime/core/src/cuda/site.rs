//! Where in the source the thread's next launch, copy or wait is, as the host pass tells it.

use crate::short_lists::Few;
use berth_report::Row;
use berth_report::timeline::{self, AtLine};
use berth_sys::address::HostAddress;
use berth_sys::settings;
use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::CStr;

#[derive(Default)]
pub struct Site {
    /// `file:line`.
    line: Option<&'static CStr>,
    /// The variables that the launch's pointers are taken from.
    names: Few<(HostAddress, &'static CStr)>,
}

thread_local! {
    static NEXT: Cell<Site> = Cell::default();
}

#[inline]
pub fn begin(line: &'static CStr) {
    _ = NEXT.try_with(|next| next.set(Site { line: Some(line), names: Few::new() }));
}

pub fn add_name(pointer: HostAddress, name: &'static CStr) {
    let mut site = take();
    site.names.push((pointer, name));
    _ = NEXT.try_with(|next| next.set(site));
}

/// It is empty for a launch from code that was built without Berth.
#[inline]
pub fn take() -> Site {
    NEXT.try_with(Cell::take).unwrap_or_default()
}

/// Where the report counts a variable's bytes.
pub fn row(name: &str, line: &str) -> Row {
    if settings::get().report.is_some() { Row::of(name, line) } else { Row::default() }
}

impl Site {
    pub fn line(&self) -> Cow<'_, str> {
        self.line.map_or("an unknown line".into(), CStr::to_string_lossy)
    }

    pub fn enter(&self) -> AtLine {
        timeline::at_line(|| self.line.map(|line| line.to_string_lossy().into_owned()))
    }

    /// The host's name for a pointer, or else the kernel's.
    pub fn name_of<'a>(&self, pointer: HostAddress, parameter: &'a str) -> Cow<'a, str> {
        let named = self.names.iter().find(|&&(one, _)| one == pointer);
        named.map_or(parameter.into(), |(_, name)| name.to_string_lossy())
    }
}
