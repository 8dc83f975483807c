//! For each parallel region that `--berth-auto` has looked at, where it ran and why.

use berth_abi::report::Region;
use berth_sys::lock::{Mutex, rank};
use berth_sys::settings;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

pub enum Where<'a> {
    Device,
    /// The host began a loop, and the device ran the rest.
    Both,
    Host(Cow<'a, str>),
}

static REGIONS: Mutex<BTreeMap<String, Region>, rank::Regions> = Mutex::new(BTreeMap::new());

pub fn count(name: &str, place: Where) {
    if settings::get().report.is_some() {
        let mut regions = REGIONS.lock();
        let region = regions.entry(name.to_owned()).or_default();
        *match place {
            Where::Device => &mut region.on_device,
            Where::Both => &mut region.handed_over,
            Where::Host(reason) => region.on_host.entry(reason.into_owned()).or_default(),
        } += 1;
    }
}

pub(crate) fn all() -> BTreeMap<String, Region> {
    REGIONS.lock().clone()
}

pub(crate) fn table(regions: &BTreeMap<String, Region>) -> String {
    let mut text = String::new();
    if !regions.is_empty() {
        text.push_str("    device      both      host  region\n");
    }
    for (name, Region { on_device, handed_over, on_host }) in regions {
        _ = writeln!(
            text,
            "{on_device:>10}{handed_over:>10}{:>10}  {name}",
            on_host.values().sum::<usize>()
        );
        for (reason, count) in on_host {
            _ = writeln!(text, "{count:>30}    because {reason}");
        }
    }
    text
}
