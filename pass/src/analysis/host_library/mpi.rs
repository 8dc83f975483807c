//! What MPI's common calls do to the program's memory. Any other call may do anything.
//!
//! Handles and datatypes mean something only when the program runs, so the runtime works out their bytes, and
//! settles where it cannot. Error handlers are assumed to touch no mapped data.

use super::Effect::{self, Each, Fixed, Message, Operation, OtherRanks, Requests};
use crate::llvm::Value;
use berth_summary::Touch::{self, Read, Write};

/// No MPI has a larger `MPI_Status`.
const STATUS_BYTES: u64 = 32;
const INT_BYTES: u64 = 4;

/// The indices of a buffer, its count and its datatype.
pub type Buffer = [usize; 3];

/// What the call needs before it runs.
pub fn effects(call: Value) -> Option<Vec<Effect>> {
    let status = |index| Fixed(Write, index, STATUS_BYTES);
    let int = |index| Fixed(Write, index, INT_BYTES);
    let requests = |count, list| Requests { count, list };
    let (parameters, mut effects) = match name_of(call)?.as_str() {
        "Comm_rank" | "Comm_size" => return (call.arguments().len() == 2).then(|| vec![int(1)]),
        "Barrier" => (1, Vec::new()),
        "Send" | "Ssend" | "Rsend" => (6, vec![Message(Read, [0, 1, 2])]),
        "Recv" => (7, vec![Message(Write, [0, 1, 2]), status(6)]),
        "Sendrecv" => (12, vec![Message(Read, [0, 1, 2]), Message(Write, [5, 6, 7]), status(11)]),
        "Sendrecv_replace" => (9, vec![Message(Write, [0, 1, 2]), status(8)]),
        "Bcast" => (5, vec![Message(Write, [0, 1, 2])]),
        "Reduce" => (7, reduction()),
        "Allreduce" => (6, reduction()),
        "Wait" => (2, vec![requests(None, 0), status(1)]),
        "Test" => (3, vec![requests(None, 0), int(1), status(2)]),
        "Waitall" => (3, vec![requests(Some(0), 1), Each(2, 0, STATUS_BYTES)]),
        "Testall" => (4, vec![requests(Some(0), 1), int(2), Each(3, 0, STATUS_BYTES)]),
        "Waitany" => (4, vec![requests(Some(0), 1), int(2), status(3)]),
        "Testany" => (5, vec![requests(Some(0), 1), int(2), int(3), status(4)]),
        _ => (7, vec![Message(posts(call)?, [0, 1, 2]), Fixed(Write, REQUEST, 8)]),
    };
    effects.insert(0, OtherRanks);
    (call.arguments().len() == parameters).then_some(effects)
}

/// Where a call that [`posts`] stores its request.
pub const REQUEST: usize = 6;

/// What a non-blocking call does to its buffer, up to its wait.
pub fn posts(call: Value) -> Option<Touch> {
    match name_of(call).filter(|_| call.arguments().len() == REQUEST + 1)?.as_str() {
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
