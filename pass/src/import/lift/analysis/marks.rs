//! A worksharing loop in a function's copy is *marked*:
//!
//! ```text
//! count(n); count(m); begin(); while (next()) { i = digit(); j = digit(); body } end()
//! ```
//!
//! As in a [nest](crate::nest), each collapsed loop has a digit that counts from 0. Every
//! mark takes the loop's number first. LLVM neither copies the marks nor changes their order.

use crate::llvm::{Loop, Loops, Value};
use bitflags::bitflags;

pub const PREFIX: &str = "berth.lift.";
pub const COUNT: &str = "berth.lift.count";
/// Takes [`Traits`], the record that the loop's reduction is folded into, libomp's number for its
/// schedule, and its chunk size.
pub const BEGIN: &str = "berth.lift.begin";
pub const NEXT: &str = "berth.lift.next";
/// Its name ends in the bits of its result.
pub const DIGIT: &str = "berth.lift.digit";
/// Takes whether an iteration is the last, and returns that.
pub const LAST: &str = "berth.lift.last";
/// Takes a thread's record, its size, and the function that folds one record into another.
pub const END: &str = "berth.lift.end";
/// In a kernel, the start of an [error path](crate::import::lift::stops). It takes nothing.
pub const STOP: &str = "berth.lift.stop";
/// Is true in the host's code for a loop, and false in its kernel. It takes nothing.
pub const ON_HOST: &str = "berth.lift.on_host";

pub const BARRIER: &str = "__kmpc_barrier";

bitflags! {
    #[derive(Clone, Copy)]
    pub struct Traits: u32 {
        /// Its counter never reaches the sign bit.
        const SIGNED = 1;
        /// A thread has to know whether it ran the last iteration.
        const NEEDS_LAST = 2;
    }
}

/// The marks of one loop that its kernel has too.
pub struct Marked {
    pub next: Value,
    pub digits: Vec<Value>,
    pub end: Value,
}

pub fn is_mark(at: Value) -> bool {
    at.callee_name().starts_with(PREFIX)
}

/// The marks of one kind that belong to the same loop as `mark`, in order.
pub fn beside(mark: Value, kind: &str) -> Vec<Value> {
    let is_wanted =
        |one: &Value| one.callee_name().starts_with(kind) && one.operand(0) == mark.operand(0);
    mark.function().call_sites().into_iter().filter(is_wanted).collect()
}

pub fn number(mark: Value) -> usize {
    mark.operand(0).as_integer().expect("a constant") as usize
}

/// The instructions in the iterations of the loop that begins there.
pub fn iteration_size(loops: &Loops, begin: Value) -> usize {
    let parallel = Marked::beside(begin).and_then(|marked| marked.as_loop(loops));
    parallel.map_or(0, |parallel| parallel.instructions().len())
}

pub fn traits(begin: Value) -> Traits {
    Traits::from_bits_retain(begin.operand(1).as_integer().expect("a constant") as u32)
}

impl Marked {
    /// `None` if LLVM has found that the loop never ends or never comes round.
    pub fn beside(mark: Value) -> Option<Marked> {
        let (next, end) = (*beside(mark, NEXT).first()?, *beside(mark, END).first()?);
        let digits = beside(mark, DIGIT);
        (next.block().condition() == Some(next) && !digits.is_empty()).then_some(Marked {
            next,
            digits,
            end,
        })
    }

    pub fn of_kernel(kernel: Value) -> Marked {
        Marked::beside(kernel.calls_to(NEXT)[0]).expect("checked when the kernel was cut")
    }

    pub fn as_loop<'l>(&self, loops: &'l Loops) -> Option<Loop<'l>> {
        loops.holding(self.next).filter(|one| one.header() == self.next.block())
    }

    pub fn record_bytes(&self) -> u64 {
        self.end.operand(2).as_integer().expect("a constant") as u64
    }
}

/// Of a kernel: the instruction after its digits.
pub fn start_of_iteration(kernel: Value) -> Value {
    Marked::of_kernel(kernel)
        .digits
        .last()
        .and_then(|digit| digit.next())
        .expect("a loop has a digit")
}

/// The marked loop in whose iterations an instruction runs.
pub fn marked_around(loops: &Loops, at: Value) -> Option<Loop<'_>> {
    loops
        .around(at.block())
        .find(|one| one.header().condition().is_some_and(|test| test.calls(NEXT)))
}

pub fn is_in_iteration(loops: &Loops, at: Value) -> bool {
    marked_around(loops, at).is_some()
}
