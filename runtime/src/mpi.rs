//! What the program's MPI says of its handles. It knows the two ABIs: Open MPI's, whose handles are addresses,
//! and MPICH's, whose handles are `int`.

use crate::address::{HostAddress, HostRange};
use crate::{imports, os, sweep};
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
/// MPI's own files, which import its functions for their bindings.
const MPI_FILES: [&str; 3] = ["libmpi", "libmca_", "mca_"];

type Extent = extern "C" fn(usize, &mut isize, &mut isize) -> c_int;
type Envelope = extern "C" fn(usize, &mut c_int, &mut c_int, &mut c_int, &mut c_int) -> c_int;
type Contents =
    extern "C" fn(usize, c_int, c_int, c_int, &mut [c_int; 3], &mut isize, &mut usize) -> c_int;

pub struct Mpi {
    pub handle_bytes: usize,
    null_request: usize,
    operations: Vec<usize>,
    extent: Extent,
    true_extent: Extent,
    envelope: Envelope,
    contents: Contents,
    free: extern "C" fn(&mut usize) -> c_int,
}

/// `None` for another MPI, and for a program with windows, through which any call may touch any memory.
pub fn library() -> Option<&'static Mpi> {
    static MPI: LazyLock<Option<Mpi>> = LazyLock::new(|| os::keeping_errno(Mpi::find));
    MPI.as_ref()
}

fn opens_windows(file: &imports::File) -> bool {
    file.imports
        .iter()
        .any(|name| name.to_lowercase().contains("mpi_win_") || name.starts_with("shmem_"))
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
        (!imports::any_file(&MPI_FILES, opens_windows)).then_some(())?;
        // SAFETY: these are the standard's types. A word holds either kind of handle.
        unsafe {
            Some(Mpi {
                handle_bytes,
                null_request,
                operations,
                extent: function(c"PMPI_Type_get_extent")?,
                true_extent: function(c"PMPI_Type_get_true_extent")?,
                envelope: function(c"PMPI_Type_get_envelope")?,
                contents: function(c"PMPI_Type_get_contents")?,
                free: function(c"PMPI_Type_free")?,
            })
        }
    }

    /// As opposed to one that runs the program's code.
    pub fn is_own_operation(&self, operation: usize) -> bool {
        self.operations.contains(&operation)
    }

    /// The handles in an array of requests, without the null ones.
    pub fn active_requests(&self, list: HostAddress, count: usize) -> Vec<usize> {
        let read = |slot: HostRange| {
            let mut bytes = [0; size_of::<usize>()];
            slot.copy_into(&mut bytes);
            usize::from_le_bytes(bytes)
        };
        let slots = HostRange { start: list, bytes: count * self.handle_bytes };
        slots.pieces(self.handle_bytes).map(read).filter(|&one| one != self.null_request).collect()
    }

    /// Covers a message. The gaps of a vector are left out, and those of other datatypes are not.
    pub fn bytes_of(&self, start: HostAddress, count: i64, datatype: usize) -> Vec<HostRange> {
        if count <= 0 {
            return Vec::new();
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
        let (mut ranges, _) = sweep::host_ranges(start, bytes as usize, &loops);
        ranges.retain(|range| range.bytes > 0);
        ranges
    }

    /// The arguments of `MPI_Type_vector`, with the extent and the true bounds of its element.
    fn as_vector(&self, datatype: usize) -> Option<([c_int; 3], i64, (isize, isize))> {
        (self.counts_of(datatype) == [3, 0, 1]).then_some(())?;
        let (mut integers, mut element) = ([0; 3], 0);
        (self.contents)(datatype, 3, 0, 1, &mut integers, &mut 0, &mut element);
        let (step, bounds) = (query(self.extent, element).1, query(self.true_extent, element));
        if self.counts_of(element) != [0; 3] {
            (self.free)(&mut element);
        }
        // Any other datatype that is made from three integers has one block.
        (integers[0] > 1).then_some((integers, step as i64, bounds))
    }

    /// How many integers, addresses and datatypes it was made from. A named one has none.
    fn counts_of(&self, datatype: usize) -> [c_int; 3] {
        let [mut integers, mut addresses, mut datatypes] = [0; 3];
        (self.envelope)(datatype, &mut integers, &mut addresses, &mut datatypes, &mut 0);
        [integers, addresses, datatypes]
    }
}

/// A lower bound and an extent.
fn query(function: Extent, datatype: usize) -> (isize, isize) {
    let (mut lower, mut extent) = (0, 0);
    function(datatype, &mut lower, &mut extent);
    (lower, extent)
}
