//! What the program's MPI says of its handles. It knows the two ABIs: Open MPI's, whose handles are addresses,
//! and MPICH's, whose handles are `int`.

use crate::address::{HostAddress, HostRange};
use crate::{foreign, os, ranks, strided};
use berth_abi::checks::IN_FORTRAN;
use std::ffi::{CStr, c_int};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

const OPEN_MPI_OPERATIONS: [&CStr; 12] = [
    c"ompi_mpi_op_sum",
    c"ompi_mpi_op_prod",
    c"ompi_mpi_op_min",
    c"ompi_mpi_op_max",
    c"ompi_mpi_op_minloc",
    c"ompi_mpi_op_maxloc",
    c"ompi_mpi_op_land",
    c"ompi_mpi_op_lor",
    c"ompi_mpi_op_lxor",
    c"ompi_mpi_op_band",
    c"ompi_mpi_op_bor",
    c"ompi_mpi_op_bxor",
];
const MPICH_OPERATIONS: RangeInclusive<usize> = 0x5800_0001..=0x5800_000c;
const MPICH_NULL_REQUEST: usize = 0x2c00_0000;

type Extent = extern "C" fn(usize, &mut isize, &mut isize) -> c_int;
type Envelope = extern "C" fn(usize, &mut c_int, &mut c_int, &mut c_int, &mut c_int) -> c_int;
type LargeEnvelope =
    extern "C" fn(usize, &mut i64, &mut i64, &mut i64, &mut i64, &mut c_int) -> c_int;
type Contents =
    extern "C" fn(usize, c_int, c_int, c_int, &mut [c_int; 3], &mut isize, &mut usize) -> c_int;

type Conversion = extern "C" fn(c_int) -> usize;

#[derive(Clone, Copy)]
enum Handle {
    Datatype,
    Operation,
    Request,
}

/// An array of requests.
#[derive(Clone, Copy)]
pub struct Requests {
    pub start: HostAddress,
    /// With [`IN_FORTRAN`].
    pub count: usize,
}

pub struct Mpi {
    handle_bytes: usize,
    /// These turn Fortran's datatypes, operations and requests into C's, where those differ.
    to_c: Option<[Conversion; 3]>,
    null_request: usize,
    operations: Vec<usize>,
    extent: Extent,
    true_extent: Extent,
    envelope: Envelope,
    /// From MPI 4 on, where the other is an error for a datatype with large counts.
    large_envelope: Option<LargeEnvelope>,
    contents: Contents,
    free: extern "C" fn(&mut usize) -> c_int,
}

/// `None` for another MPI, and where any call may touch any memory.
pub fn library() -> Option<&'static Mpi> {
    static MPI: LazyLock<Option<Mpi>> = LazyLock::new(|| os::keeping_errno(Mpi::find));
    MPI.as_ref().filter(|_| !foreign::abilities().hooks_into_mpi)
}

// The linker exports what a library on its command line refers to, so this also finds an MPI that is
// linked into the executable.
std::arch::global_asm!(
    ".weak MPI_Init, MPI_Init_thread, MPI_Irecv, PMPI_Init",
    ".hidden __berth_mpi_functions",
    ".globl __berth_mpi_functions",
    ".pushsection .data.rel.ro.berth_mpi_functions, \"aw\"",
    ".balign 8",
    "__berth_mpi_functions: .quad MPI_Init, MPI_Init_thread, MPI_Irecv, PMPI_Init",
    ".popsection",
);

/// The process has an MPI of any kind, or is one of several ranks.
pub fn is_linked() -> bool {
    unsafe extern "C" {
        safe static __berth_mpi_functions: [usize; 4];
    }
    __berth_mpi_functions != [0; 4]
        || ranks::world_rank().is_some()
        || foreign::abilities().loads_mpi
}

/// # Safety
/// MPI gives the function this type.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    os::symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

impl Mpi {
    fn find() -> Option<Mpi> {
        let address = |name| os::symbol(name).map(|found| found.0);
        let (handle_bytes, null_request, operations) = match address(c"ompi_request_null") {
            Some(null) => (8, null, OPEN_MPI_OPERATIONS.into_iter().filter_map(address).collect()),
            None => address(c"MPIR_Dup_fn")
                .map(|_| (4, MPICH_NULL_REQUEST, MPICH_OPERATIONS.collect()))?,
        };
        // SAFETY: these are the standard's types. A word holds either kind of handle.
        unsafe {
            let to_c = || {
                Some([
                    function(c"PMPI_Type_f2c")?,
                    function(c"PMPI_Op_f2c")?,
                    function(c"PMPI_Request_f2c")?,
                ])
            };
            Some(Mpi {
                handle_bytes,
                to_c: if handle_bytes == size_of::<c_int>() { None } else { Some(to_c()?) },
                null_request,
                operations,
                extent: function(c"PMPI_Type_get_extent")?,
                true_extent: function(c"PMPI_Type_get_true_extent")?,
                envelope: function(c"PMPI_Type_get_envelope")?,
                large_envelope: function(c"PMPI_Type_get_envelope_c"),
                contents: function(c"PMPI_Type_get_contents")?,
                free: function(c"PMPI_Type_free")?,
            })
        }
    }

    /// `word` may have [`IN_FORTRAN`].
    fn in_c(&self, kind: Handle, word: usize) -> usize {
        match self.to_c {
            Some(to_c) if is_fortran(word) => to_c[kind as usize](word as c_int),
            _ => word & !(IN_FORTRAN as usize),
        }
    }

    /// As opposed to one that runs the program's code.
    pub fn is_own_operation(&self, operation: usize) -> bool {
        self.operations.contains(&self.in_c(Handle::Operation, operation))
    }

    fn bytes_of_request(&self, list: Requests) -> usize {
        if is_fortran(list.count) { size_of::<c_int>() } else { self.handle_bytes }
    }

    pub fn slots_of(&self, list: Requests) -> HostRange {
        // A count is an `int`, and a negative one is an error.
        let count = usize::try_from(list.count as c_int).unwrap_or(0);
        HostRange { start: list.start, bytes: count * self.bytes_of_request(list) }
    }

    /// C's handles, without the null ones.
    pub fn active_requests(&self, list: Requests) -> Vec<usize> {
        let read = |slot: HostRange| {
            let mut bytes = [0; size_of::<usize>()];
            slot.copy_into(&mut bytes);
            self.in_c(
                Handle::Request,
                usize::from_le_bytes(bytes) | list.count & IN_FORTRAN as usize,
            )
        };
        let handles = self.slots_of(list).pieces(self.bytes_of_request(list)).map(read);
        handles.filter(|&handle| handle != self.null_request).collect()
    }

    /// Covers a message. The gaps of a vector are left out, and those of other datatypes are not.
    pub fn bytes_of(&self, start: HostAddress, count: i64, datatype: usize) -> Vec<HostRange> {
        if count <= 0 {
            return Vec::new();
        } else if is_fortran(datatype) {
            // Fortran's `MPI_BOTTOM` is a variable, which stands for the address 0.
            let datatype = self.in_c(Handle::Datatype, datatype);
            let is_absolute = query(self.true_extent, datatype).0 != 0;
            let starts = [start].into_iter().chain(is_absolute.then_some(HostAddress(0)));
            return starts.flat_map(|start| self.bytes_of(start, count, datatype)).collect();
        }
        let mut loops = vec![(query(self.extent, datatype).1 as i64, count as u64)];
        let (offset, bytes) = match self.as_vector(datatype) {
            Some(([blocks, length, stride], step, bounds)) => {
                loops.extend([(step, length as u64), (step * i64::from(stride), blocks as u64)]);
                bounds
            }
            None => query(self.true_extent, datatype),
        };
        // MPI_IN_PLACE, as the last address, has no bytes.
        let start = (start + offset as usize).0.min(isize::MAX as usize);
        let (mut ranges, _) = strided::host_ranges(start, bytes as usize, &loops);
        ranges.retain(|range| range.bytes > 0);
        ranges
    }

    /// The arguments of `MPI_Type_vector`, with the extent and the true bounds of its element.
    fn as_vector(&self, datatype: usize) -> Option<([c_int; 3], i64, (isize, isize))> {
        (self.counts_of(datatype) == [3, 0, 0, 1]).then_some(())?;
        let (mut integers, mut element) = ([0; 3], 0);
        (self.contents)(datatype, 3, 0, 1, &mut integers, &mut 0, &mut element);
        let (step, bounds) = (query(self.extent, element).1, query(self.true_extent, element));
        if self.counts_of(element) != [0; 4] {
            (self.free)(&mut element);
        }
        // Any other datatype that is made from three integers has one block.
        (integers[0] > 1).then_some((integers, step as i64, bounds))
    }

    /// How many integers, addresses, large counts and datatypes it was made from. A named one has none.
    fn counts_of(&self, datatype: usize) -> [i64; 4] {
        if let Some(envelope) = self.large_envelope {
            let [mut integers, mut addresses, mut large, mut datatypes] = [0; 4];
            envelope(datatype, &mut integers, &mut addresses, &mut large, &mut datatypes, &mut 0);
            return [integers, addresses, large, datatypes];
        }
        let [mut integers, mut addresses, mut datatypes] = [0; 3];
        (self.envelope)(datatype, &mut integers, &mut addresses, &mut datatypes, &mut 0);
        [integers, addresses, 0, datatypes].map(i64::from)
    }
}

fn is_fortran(word: usize) -> bool {
    word as u64 & IN_FORTRAN != 0
}

/// A lower bound and an extent.
fn query(function: Extent, datatype: usize) -> (isize, isize) {
    let (mut lower, mut extent) = (0, 0);
    function(datatype, &mut lower, &mut extent);
    (lower, extent)
}
