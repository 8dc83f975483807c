//! Gives threads their own copies of a variable again, where sharing it turns out to change nothing.
//!
//! `frontend/openmp/sharing.cpp` moves a variable to a cell whenever a function of another file might need that.
//! Here the callees are defined, at the latest at the device link. Copies will do if the cell's address goes nowhere,
//! and if nothing writes the cell or nothing orders one thread after another.

use crate::analysis::points_to::{Object, PointsTo, UseKind};
use crate::calls::library::{self, is_in_libdevice};
use crate::calls::openmp::{PARALLEL_REDUCE, TARGET_INIT, TEAMS_REDUCE};
use crate::calls::table::{Known, Trait, call_has};
use crate::device_code::kernels;
use crate::llvm::{Builder, Module, Opcode, Value, parallel_call};
use crate::options::Options;
use anyhow::Result;

/// Takes the cell, the kernel's own variable and its size. Returns the cell.
const SHARE: &str = "__berth_share";
/// Its last argument says that each thread is to have a copy, if not all share one, and not each team.
const AMONG_THREADS: usize = 3;
const CELL_ALIGNMENT: u64 = 8;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let Some(share) = module.function(SHARE) else { return Ok(()) };
    let calls: Vec<_> = share.users().into_iter().map(|call| (call, call.users())).collect();
    // For the analysis, each result is its cell.
    calls.iter().for_each(|(call, _)| call.replace_uses(call.operand(0)));
    let mut needless = Vec::new();
    for kernel in kernels(module) {
        let Some(pointers) = PointsTo::of_kernel(module, kernel.function) else { continue };
        let own = calls.iter().filter(|(call, _)| pointers.functions.contains(&call.function()));
        needless.extend(own.filter_map(|&(call, _)| Some((call, copies_for(&pointers, call)?))));
    }
    for (call, users) in calls {
        users.into_iter().for_each(|user| user.replace_operands(call.operand(0), call));
    }
    for (call, parameters) in needless {
        let bytes = call.operand(2).as_integer().expect("a scalar's size") as u64;
        for (region, parameter) in parameters {
            let builder = Builder::at_start(module, region);
            let copy = builder.alloca(bytes, CELL_ALIGNMENT);
            parameter.replace_uses(copy);
            builder.copy_bytes(parameter, copy, bytes);
        }
        call.replace_with(call.operand(1));
    }
    Ok(())
}

/// `None` if the variable must be shared. Else the parameters through which each thread is to copy it.
fn copies_for(pointers: &PointsTo, call: Value) -> Option<Vec<(Value, Value)>> {
    let targets = |value| pointers.of(value).into_keys().collect::<Vec<_>>();
    let [cell @ Object::Parameter(_)] = targets(call.operand(0))[..] else { return None };
    let functions = pointers.functions.iter().filter(|&&function| !is_in_libdevice(function));
    let code: Vec<_> = functions.flat_map(|function| function.instructions()).collect();
    let takes_number =
        |at: &Value| at.is(Opcode::LLVMPtrToInt) && targets(at.operand(0)).contains(&cell);
    if pointers.has_escaped(cell) || code.iter().any(takes_number) {
        return None;
    }
    let mut writes = pointers
        .uses
        .iter()
        .filter(|found| found.kind == UseKind::Write)
        .filter(|found| pointers.touched(found).any(|object| object == cell))
        .peekable();
    if writes.peek().is_none() {
        return Some(Vec::new());
    } else if writes.any(|write| write.at.update().is_some())
        || code.iter().any(|&at| may_order(at))
    {
        return None;
    } else if call.operand(AMONG_THREADS).is_zero() {
        return Some(Vec::new());
    }
    let [fork] = code.iter().filter(|at| at.calls(parallel_call())).collect::<Vec<_>>()[..] else {
        return None;
    };
    let region = Some(fork.operand(5)).filter(|region| region.is_function())?;
    let mut leading = region.parameters();
    leading.retain(|&parameter| targets(parameter).contains(&cell));
    let [parameter] = leading[..] else { return None };
    (targets(parameter) == [cell]).then(|| vec![(region, parameter)])
}

fn may_order(at: Value) -> bool {
    match at.opcode() {
        Some(Opcode::LLVMFence | Opcode::LLVMAtomicCmpXchg) => true,
        Some(Opcode::LLVMAtomicRMW) => at.relaxed_update().is_none(),
        _ if !at.is_call() => at.is_ordered(),
        _ => {
            let name = at.callee_name();
            let is_harmless = at
                .callee()
                .is_some_and(|callee| callee.has_final_body() || is_in_libdevice(callee))
                || at.is_pure()
                || at.written().is_some()
                || call_has(at, Trait::Hint)
                || call_has(at, Trait::Framework)
                || library::known(at) == Some(Known::Print)
                || name.starts_with("omp_get_")
                || [SHARE, TARGET_INIT, PARALLEL_REDUCE, TEAMS_REDUCE, parallel_call()]
                    .contains(&name.as_str());
            !is_harmless
        }
    }
}
