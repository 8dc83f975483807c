//! Why a kernel's loop is not a nest.

use crate::calls::library::is_unseen;
use crate::calls::openmp::{PARALLEL_REDUCE, is_for_directive};
use crate::device_code::Kernel;
use crate::llvm::{Value, demangled};
use crate::remarks::Id;
use berth_abi::Levels;
use std::fmt::{self, Display, Formatter};

pub enum Cause {
    UnknownForm,
    Chunk,
    Ordered,
    MayBeOneThread,
    LastIteration,
    Bounds,
    TooLarge,
    OutOfSight,
    /// It does not come round a second time, as far as LLVM can tell.
    LostLoop,
    /// The instruction lets an iteration tell its thread or team.
    TeamUse(Value),
    Allocates,
    MayWait,
    CarriesState,
    EffectOutside,
    TeamArrays,
}

pub struct Refusal {
    pub cause: Cause,
    /// The instruction to blame, which must outlive the refusal.
    pub culprit: Option<Value>,
}

impl Cause {
    pub fn at(self, culprit: Value) -> Refusal {
        Refusal { cause: self, culprit: Some(culprit) }
    }
}

impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Refusal {
        Refusal { cause, culprit: None }
    }
}

impl Refusal {
    pub fn remark(&self, kernel: &Kernel, levels: Levels) {
        let consequence = match levels {
            Levels::Both => "threads take the iterations in the source's order",
            Levels::Teams => "each team has one thread",
            Levels::Nested => "a block of threads runs each iteration of distribute",
            Levels::Threads => "one team runs the whole loop",
        };
        kernel.missed(
            self.culprit,
            Id::Coalesce,
            &format!("{consequence}, because {}", self.cause),
        );
    }
}

impl Display for Cause {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(match *self {
            Cause::UnknownForm => "it is not one plain parallel loop",
            Cause::Chunk => "its schedule has a chunk size",
            Cause::Ordered => "it has an ordered clause",
            Cause::MayBeOneThread => "its if or num_threads clause may leave it one thread",
            Cause::LastIteration => "it needs to know its last iteration",
            Cause::Bounds => "its bounds are not simple formulas of the kernel's arguments",
            Cause::TooLarge => "it is too large to copy",
            Cause::OutOfSight => "its loop or what it writes is out of sight",
            Cause::LostLoop => "its loop is out of sight",
            Cause::TeamUse(at) => return describe_team_use(at, out),
            Cause::Allocates => "it allocates, and more threads would need more of the heap",
            Cause::MayWait => "an iteration may wait for another",
            Cause::CarriesState => {
                "a private variable may carry a value from one iteration to the next"
            }
            Cause::TeamArrays => {
                "a team's array outlives an iteration, or is too large for shared memory"
            }
            Cause::EffectOutside => "code outside its loop has an effect",
        })
    }
}

fn describe_team_use(at: Value, out: &mut Formatter) -> fmt::Result {
    let name = at.callee_name();
    match at.callee() {
        _ if !at.is_call() => out.write_str("it uses a team's memory"),
        None if at.calls_assembly() => out.write_str("it has inline assembly"),
        None => out.write_str("it calls through a pointer"),
        _ if name == PARALLEL_REDUCE => out.write_str("it has a reduction within a team"),
        _ if is_for_directive(at) || name.starts_with("__berth_") => {
            out.write_str("it has a directive or a variable that a team's threads share")
        }
        _ if is_unseen(at) => {
            write!(out, "it calls '{}', which is out of sight until the link", demangled(&name))
        }
        _ => write!(out, "it calls '{}', which may depend on its thread or team", demangled(&name)),
    }
}
