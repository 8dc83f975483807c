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
        "Comm_rank" | "Comm_size" => ("i(hp)", vec![int(1)]),
        "Barrier" => ("i(h)", Vec::new()),
        "Send" | "Ssend" | "Rsend" => ("i(pihiih)", vec![buffer(Read)]),
        "Recv" => ("i(pihiihp)", vec![buffer(Write), status(6)]),
        "Sendrecv" => {
            ("i(pihiipihiihp)", vec![buffer(Read), Message(Write, [5, 6, 7]), status(11)])
        }
        "Sendrecv_replace" => ("i(pihiiiihp)", vec![buffer(Write), status(8)]),
        "Bcast" => ("i(pihih)", vec![buffer(Write)]),
        "Reduce" => ("i(ppihhih)", reduction()),
        "Allreduce" => ("i(ppihhh)", reduction()),
        "Wait" => ("i(pp)", vec![requests(None, 0), status(1)]),
        "Test" => ("i(ppp)", vec![requests(None, 0), int(1), status(2)]),
        "Waitall" => ("i(ipp)", vec![requests(Some(0), 1), statuses(2)]),
        "Testall" => ("i(ippp)", vec![requests(Some(0), 1), int(2), statuses(3)]),
        "Waitany" => ("i(ippp)", vec![requests(Some(0), 1), int(2), status(3)]),
        "Testany" => ("i(ipppp)", vec![requests(Some(0), 1), int(2), int(3), status(4)]),
        _ => (POSTING, vec![buffer(posts(call)?), Fixed(Write, REQUEST, 8)]),
    };
    prototype::fits(call, wanted).then_some(effects)
}

/// Where a call that [`posts`] stores its request.
pub const REQUEST: usize = 6;

/// What a non-blocking call does to its buffer, up to its wait.
pub fn posts(call: Value) -> Option<Touch> {
    match name_of(call).filter(|_| prototype::fits(call, POSTING))?.as_str() {
        "Isend" | "Issend" | "Irsend" => Some(Read),
        "Irecv" => Some(Write),
        _ => None,
    }
}

fn reduction() -> Vec<Effect> {
    vec![Operation(4), Message(Read, [0, 2, 3]), Message(Write, [1, 2, 3])]
}

fn name_of(call: Value) -> Option<String> {
    let callee = call.callee().filter(|callee| callee.is_declaration())?;
    callee.name().strip_prefix("MPI_").map(str::to_owned)
}
