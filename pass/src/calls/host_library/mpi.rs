//! What MPI's common calls do to the program's memory. Any other call may do anything.
//!
//! Handles and datatypes mean something only when the program runs, so the runtime works out their bytes, and
//! flushes where it cannot. It also flushes at every call of an MPI that may run the program's own code.

use super::Effect::{self, Each, Fixed, Message, Operation, Requests};
use crate::calls::prototype;
use crate::llvm::Value;
use berth_abi::Touch::{self, Read, Write};

/// No MPI has a larger `MPI_Status`.
const STATUS_BYTES: u64 = 32;
const INT_BYTES: u64 = 4;
const POSTING: &str = "i(pihiihp)";

/// The indices of a buffer, its count and its datatype.
pub type Buffer = [usize; 3];

/// What the call needs before it runs.
pub fn effects(call: Value) -> Option<Vec<Effect>> {
    let status = |index| Fixed(Write, index, STATUS_BYTES);
    let statuses = |index| Each(index, 0, STATUS_BYTES);
    let int = |index| Fixed(Write, index, INT_BYTES);
    let requests = |count, list| Requests { count, list };
    let buffer = |touch| Message(touch, [0, 1, 2]);
    let (wanted, effects) = match name_of(call)?.as_str() {
        "comm_rank" | "comm_size" => ("i(hp)", vec![int(1)]),
        "barrier" => ("i(h)", Vec::new()),
        "send" | "ssend" | "rsend" => ("i(pihiih)", vec![buffer(Read)]),
        "recv" => ("i(pihiihp)", vec![buffer(Write), status(6)]),
        "sendrecv" => {
            ("i(pihiipihiihp)", vec![buffer(Read), Message(Write, [5, 6, 7]), status(11)])
        }
        "sendrecv_replace" => ("i(pihiiiihp)", vec![buffer(Write), status(8)]),
        "bcast" => ("i(pihih)", vec![buffer(Write)]),
        "reduce" => ("i(ppihhih)", reduction()),
        "allreduce" => ("i(ppihhh)", reduction()),
        "wait" => ("i(pp)", vec![requests(None, 0), status(1)]),
        "test" => ("i(ppp)", vec![requests(None, 0), int(1), status(2)]),
        "waitall" => ("i(ipp)", vec![requests(Some(0), 1), statuses(2)]),
        "testall" => ("i(ippp)", vec![requests(Some(0), 1), int(2), statuses(3)]),
        "waitany" => ("i(ippp)", vec![requests(Some(0), 1), int(2), status(3)]),
        "testany" => ("i(ipppp)", vec![requests(Some(0), 1), int(2), int(3), status(4)]),
        _ => (POSTING, vec![buffer(posts(call)?), Fixed(Write, REQUEST, 8)]),
    };
    fits(call, wanted).then(|| [by_address(call, wanted), effects].concat())
}

/// In Fortran every argument is an address, and the last is for the result.
fn fits(call: Value, in_c: &str) -> bool {
    match is_from_fortran(call) {
        true => prototype::fits(call, &format!("v({})", "p".repeat(parameters(in_c).len() + 1))),
        false => prototype::fits(call, in_c),
    }
}

fn parameters(prototype: &str) -> &[u8] {
    prototype.trim_start_matches("i(").trim_end_matches(')').as_bytes()
}

/// What a call from Fortran does to the numbers and handles that C passes as values, and to the result.
fn by_address(call: Value, in_c: &str) -> Vec<Effect> {
    let values = parameters(in_c).iter().enumerate().filter(|&(_, &kind)| kind != b'p');
    let read = values.map(|(index, _)| Fixed(Read, index, INT_BYTES));
    let all = read.chain([Fixed(Write, parameters(in_c).len(), INT_BYTES)]);
    all.filter(|_| is_from_fortran(call)).collect()
}

pub fn is_from_fortran(call: Value) -> bool {
    call.callee_name().starts_with("mpi_")
}

/// Where a call that [`posts`] stores its request.
pub const REQUEST: usize = 6;

/// What a non-blocking call does to its buffer, up to its wait.
pub fn posts(call: Value) -> Option<Touch> {
    match name_of(call).filter(|_| fits(call, POSTING))?.as_str() {
        "isend" | "issend" | "irsend" => Some(Read),
        "irecv" => Some(Write),
        _ => None,
    }
}

fn reduction() -> Vec<Effect> {
    vec![Operation(4), Message(Read, [0, 2, 3]), Message(Write, [1, 2, 3])]
}

/// In lower case, and without `mpi_`.
fn name_of(call: Value) -> Option<String> {
    let callee = call.callee().filter(|callee| callee.is_declaration())?;
    let name = callee.name().to_lowercase();
    let name = name.strip_prefix("mpi_")?;
    match is_from_fortran(call) {
        true => name.strip_suffix("_f08_").or(name.strip_suffix('_')).map(str::to_owned),
        false => Some(name.to_owned()),
    }
}
