//! Puts a CUDA program's own launches, copies and waits on the timeline of a watched run.

use super::client::{self, Client};
use super::site::Site;
use super::{SUCCESS, Status};
use berth_abi::record::{Kind, Launch, Subject};
use berth_backend::Direction;
use berth_backend::cuda_program::{Geometry, ProgramStream};
use berth_report::timeline::{self, Key, TrackId, Work};
use berth_report::watched::{self, OTHER_COPY};
use berth_sys::address::HostRange;
use berth_sys::os;
use std::time::Duration;

/// `make` launches a variant of a kernel, and `is_made` tells whether that worked.
#[inline]
pub fn launch<T>(
    (name, variant): (&str, &str),
    geometry: Geometry,
    stream: ProgramStream,
    make: impl FnOnce() -> T,
    is_made: impl FnOnce(&T) -> bool,
) -> T {
    if !timeline::is_watched() {
        return make();
    }
    let launch = Launch { variant: variant.into(), grid: geometry.grid, block: geometry.block };
    in_stream(stream, |_| watched::kernel(name, launch), make, is_made)
}

/// `host` is the host's side, unless both are on a device.
pub fn copy(
    host: Option<(Direction, HostRange)>,
    bytes: usize,
    name: &str,
    stream: ProgramStream,
    make: impl FnOnce() -> Status,
) -> Status {
    let work = |client: &Client| {
        let Some((direction, host)) = host else {
            let subject = Subject::new(Kind::OtherCopy, OTHER_COPY, timeline::line());
            return Work { subject, bytes, ..Work::default() };
        };
        let is_staged = !client.device.backend.is_known(host);
        let subject =
            Subject { is_staged, ..Subject::new(direction.into(), name, timeline::line()) };
        Work { subject, bytes, address: host.start.0, begun: None }
    };
    in_stream(stream, work, make, |&status| status == SUCCESS)
}

/// `make` is a call of the program's, which is an event if it keeps the host for at least so long.
pub fn wait<T>(name: &str, site: &Site, least: Duration, make: impl FnOnce() -> T) -> T {
    let _line = site.enter();
    timeline::on_host(Subject::new(Kind::Wait, name, timeline::line()), 0, least, make)
}

/// What is captured in a graph does not run now, and a context of the program's own is left alone.
fn in_stream<T>(
    stream: ProgramStream,
    work: impl FnOnce(&Client) -> Work,
    make: impl FnOnce() -> T,
    is_made: impl FnOnce(&T) -> bool,
) -> T {
    let Some(client) = client::current().ok().flatten().filter(|_| !stream.is_captured()) else {
        return make();
    };
    let thread = (stream == ProgramStream::PER_THREAD).then(os::thread_identity);
    let noun = if stream == ProgramStream::LEGACY { "default stream" } else { "stream" };
    let track = TrackId::of(noun, &*client.device.backend, Key::Stream(stream.0, thread));
    track.time(&mut stream.queue(client.context), vec![work(client)], |_| make(), is_made)
}
