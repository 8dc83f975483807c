//! Tells device code where the host's virtual tables are, since a mapped object points to one of those.
//!
//! Before a virtual call the code looks its object's table up in a list of [`Span`]s, and takes the first
//! that holds it. A table that none holds is the device's own.

use crate::library::Library;
use crate::module::Module;
use anyhow::Result;
use berth_abi::VIRTUAL_TABLES_SYMBOL;
use berth_memory::copy::Stream;
use berth_memory::{Lease, Memory};
use berth_sys::address::HostRange;
use berth_sys::os;
use std::sync::Arc;

/// `Span` in `device/virtual.c`. One of no bytes ends the list.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Span {
    pub host: usize,
    pub bytes: usize,
    /// 0 if the device has no copy.
    pub device: usize,
}

/// Returns the memory that holds the list, if the module makes a virtual call.
pub fn install(
    module: &Module,
    all: &[Arc<Library>],
    memory: &Arc<Memory>,
    stream: &mut Stream,
) -> Result<Option<Lease>> {
    let Some(variable) = module.variable(VIRTUAL_TABLES_SYMBOL) else { return Ok(None) };
    let span = |host: HostRange, device| Span { host: host.start.0, bytes: host.bytes, device };
    let mut spans = Vec::new();
    for (host, name) in &module.library.virtual_tables {
        if let Some(pointer) = module.variable(name) {
            spans.push(span(*host, usize::from_le_bytes(stream.read(pointer)?[..].try_into()?)));
        }
    }
    // A library's key is a constant with addresses in it, as its virtual tables are.
    let has_tables = |region: &HostRange| all.iter().any(|library| region.holds(library.key));
    let regions = os::readable_regions().into_iter().map(|(region, _)| region);
    spans.extend(regions.filter(has_tables).map(|region| span(region, 0)));
    spans.push(Span::default());

    let words = spans.iter().flat_map(|span| [span.host, span.bytes, span.device]);
    let bytes: Vec<_> = words.flat_map(usize::to_le_bytes).collect();
    let list = memory.lease(bytes.len())?;
    stream.write(&bytes, list.range.start)?;
    stream.write(&list.range.start.0.to_le_bytes(), variable.start)?;
    Ok(Some(list))
}
