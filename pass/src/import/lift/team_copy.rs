//! Makes the copy of a function that a team runs in its place, in which some worksharing loops are
//! marked and have all their calls inlined. The rest of the copy does what the function does.

use super::analysis::Refusal;
use super::analysis::is_atomic;
use super::analysis::locks::names_thread;
use super::analysis::marks::{self, BEGIN, END};
use super::analysis::scratch::FRESH_MARK;
use super::analysis::workspaces::{THREAD_LOCAL_ADDRESS, Unshared};
use super::functions::{DEBUGGING, Functions, is_for_same_processor};
use super::{loops, reductions, stops, targets, totals};
use crate::calls::call_graph::calls_any;
use crate::calls::inlining::inline_calls;
use crate::calls::table::{Trait, call_has};
use crate::import::clang::worksharing;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Loops keep their tests at the top, where footprints expect them.
pub const SIMPLIFY: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,adce,simplifycfg,loop-simplify";
/// The largest variable that is likely to end up in registers.
const SMALL_BYTES: u64 = 128;
const MOST_INSTRUCTIONS: usize = 100_000;
/// Each gives a thread the same result throughout a function.
pub const QUERIES: [&str; 2] = ["omp_get_thread_num", "omp_get_num_threads"];
pub const THREAD: &str = "__kmpc_global_thread_num";

/// By the loops' numbers, which count them in the order of the [`whole`] function.
pub type Refusals = BTreeMap<usize, Refusal>;

/// A copy with all the loops that are lifted as the function's own.
pub fn whole(functions: &Functions, function: Value) -> Value {
    let whole = function.clone_with_parameters(&[]);
    whole.set_name(&format!("{}.lifted", function.name()));
    whole.make_local();
    ["optnone", "noinline"].into_iter().for_each(|name| whole.remove_attribute(name));
    let joining = || functions.joining_calls(whole);
    inline_calls(joining(), |call| {
        call.callee().is_some_and(|callee| callee.name().contains(DEBUGGING))
            && functions.joins_caller(call)
    });
    inline_calls(joining(), |call| functions.may_join(call));
    whole
}

/// Marks the loops that are not refused yet. The copy is of no use if that refuses any more.
pub fn make(
    module: &Module,
    functions: &Functions,
    whole: Value,
    unshared: &Unshared,
    with_totals: &BTreeSet<usize>,
    refusals: &mut Refusals,
) -> Option<Value> {
    let (copy, known) = (whole.clone_with_parameters(&[]), refusals.len());
    let go_on = |refusals: &Refusals| (refusals.len() == known).then_some(());
    reductions::put_after_last(copy);
    loops::mark(module, copy, refusals);
    go_on(refusals)?;
    inline(module, functions, copy);
    if copy.instructions().len() > MOST_INSTRUCTIONS {
        let size = |begin: &Value| marks::iteration_size(&Loops::of(copy), *begin);
        let largest = copy.calls_to(BEGIN).into_iter().max_by_key(size)?;
        refusals.insert(marks::number(largest), "it is too large to copy".into());
        return None;
    }
    fix_constant_arrays(copy);
    mark_fresh_variables(copy);
    copy.instructions().into_iter().for_each(|at| tidy(module, at));
    copy.instructions().into_iter().for_each(|at| loops::keep_apart(module, at));
    copy.simplify("sroa,lower-expect,lower-constant-intrinsics");
    loops::split_digits(module, copy, refusals);
    reductions::apply(module, functions, copy, refusals);
    go_on(refusals)?;
    copy.call_sites().into_iter().for_each(|call| forget_thread(module, call));
    copy.simplify("simplifycfg");
    ask_once(module, copy, unshared);
    copy.call_sites().into_iter().filter(|&call| is_idle_query(call)).for_each(Value::erase);
    copy.simplify(SIMPLIFY);
    copy.call_sites().into_iter().filter(|&call| is_idle_query(call)).for_each(Value::erase);
    let begins = copy.calls_to(BEGIN).into_iter();
    begins
        .filter(|&begin| with_totals.contains(&marks::number(begin)))
        .for_each(|begin| totals::apply(module, begin));
    // LLVM makes some hints of its own.
    copy.call_sites().into_iter().for_each(|call| tidy(module, call));
    expose_globals(copy);
    split_at_synchronisation(copy);
    Some(copy)
}

/// Outside the loops, the calls that only compute may be what fills or folds a private variable.
fn inline(module: &Module, functions: &Functions, copy: Value) {
    let loops = Loops::of(copy);
    let (inside, outside): (Vec<_>, Vec<_>) =
        copy.call_sites().into_iter().partition(|&call| marks::is_in_iteration(&loops, call));
    let is_wanted = |among: &HashSet<Value>, call: Value| {
        calls_any(call, among) && is_for_same_processor(call) && !stops::is_error(call)
    };
    let variables =
        || copy.entry_block().contents().into_iter().filter(|at| at.is(Opcode::LLVMAlloca));
    let own: HashSet<_> = variables().collect();
    inline_calls(inside, |call| is_wanted(&functions.copyable, call));
    let loops = Loops::of(copy);
    let mut left = copy.call_sites();
    left.retain(|&call| marks::is_in_iteration(&loops, call));
    let guessed = left.into_iter().flat_map(|call| targets::guess(module, functions, call));
    inline_calls(guessed.collect(), |call| is_wanted(&functions.computing, call));
    // A callee's variables live only as long as its call.
    variables()
        .filter(|variable| !own.contains(variable))
        .for_each(|variable| variable.mark(FRESH_MARK));
    inline_calls(outside, |call| is_wanted(&functions.computing, call));
    // A function that ends the program need not say so.
    for call in copy.call_sites() {
        let returns = |callee: Value| callee.instructions().iter().any(|at| at.is(Opcode::LLVMRet));
        if call.callee().is_some_and(|callee| {
            callee.has_final_body() && !callee.has_attribute("naked") && !returns(callee)
        }) {
            call.add_attribute("noreturn");
        }
    }
    copy.simplify("unreachableblockelim");
}

/// In C, `const int N = 8; float r[N];` has variable length. Such an array becomes an ordinary one.
fn fix_constant_arrays(copy: Value) {
    let (loops, start) = (Loops::of(copy), copy.start());
    let is_on_the_way = |at: &Value| at.is(Opcode::LLVMAlloca) && !loops.dominates(*at, start);
    let (constant, others): (Vec<_>, Vec<_>) = (copy.instructions().into_iter())
        .filter(is_on_the_way)
        .partition(|array| array.name().starts_with("vla") && array.operand(0).is_integer());
    for array in constant {
        if marks::is_in_iteration(&loops, array) {
            array.mark(FRESH_MARK);
        }
        array.move_before(copy.entry_block().first_instruction());
    }
    if others.is_empty() {
        for call in copy.call_sites() {
            if call.callee_name().starts_with("llvm.stacksave") {
                call.replace_with(call.type_of().zero());
            } else if call.callee_name().starts_with("llvm.stackrestore") {
                call.erase();
            }
        }
    }
}

/// An optimising Clang says where the life of each variable starts.
fn mark_fresh_variables(copy: Value) {
    let loops = Loops::of(copy);
    let is_in_iteration =
        |at: &Value| loops.around(at.block()).any(|around| worksharing::is_header(around.header()));
    for variable in copy.instructions().into_iter().filter(|at| at.is(Opcode::LLVMAlloca)) {
        let mut starts = variable.users();
        starts.retain(|user| user.starts_life());
        if !starts.is_empty() && starts.iter().all(is_in_iteration) {
            variable.mark(FRESH_MARK);
        }
    }
}

pub fn tidy(module: &Module, at: Value) {
    if at.starts_life() && at.operand(0).is(Opcode::LLVMAlloca) {
        // An iteration's own variable holds nothing from the one before.
        let (variable, holds) = (at.operand(0), at.operand(0).value_type());
        if let Some(bytes) = module.size_of_object(variable).filter(|&bytes| bytes <= SMALL_BYTES) {
            let whole =
                if holds.parts().is_empty() { holds } else { module.integer(8 * bytes as u32) };
            Builder::before(module, at)
                .store(whole.undefined(), variable)
                .set_alignment(variable.alignment());
        }
    }
    if call_has(at, Trait::Hint) {
        if !at.type_of().is_void() {
            at.replace_uses(at.type_of().undefined());
        }
        at.erase();
    } else if at.is(Opcode::LLVMSwitch) {
        // Clang leaves a scope through a switch whose default is never taken. That is no way out of
        // a loop.
        if let [default, case, ..] = at.block().successors()[..]
            && default.contents()[0].is(Opcode::LLVMUnreachable)
            && case.phis().is_empty()
        {
            at.set_operand(1, case);
        }
    }
}

/// A kernel has no thread's number for libomp, so the calls that it may have get theirs [at the
/// end](name_the_thread).
fn forget_thread(module: &Module, call: Value) {
    if names_thread(call) {
        call.set_operand(1, module.int(0));
    } else if call.callee_name().starts_with("omp_get_") {
        call.add_attribute("nounwind");
    }
}

/// Moves to the function's start what does not change within it, so that a loop takes that as an input.
fn ask_once(module: &Module, copy: Value, unshared: &Unshared) {
    let is_only_loaded = |holder: &Value| {
        holder.users().iter().all(|user| user.is(Opcode::LLVMLoad) && user.type_of().is_pointer())
    };
    let holders: Vec<_> = unshared
        .holders
        .iter()
        .map(|&index| copy.parameters()[index])
        .filter(is_only_loaded)
        .collect();
    let (start, mut moved) = (copy.start(), Vec::<Value>::new());
    for at in copy.instructions() {
        let name = at.callee_name();
        let is_query = at.is(Opcode::LLVMCall)
            && (QUERIES.contains(&name.as_str()) || name.starts_with(THREAD_LOCAL_ADDRESS));
        if is_query || (at.is(Opcode::LLVMLoad) && holders.contains(&at.operand(0))) {
            let is_same = |earlier: &&Value| earlier.operands().eq(at.operands());
            let first = moved
                .iter()
                .find(is_same)
                .copied()
                .unwrap_or_else(|| Builder::before(module, start).copy(at));
            moved.push(first);
            at.replace_uses(first);
        }
    }
}

fn is_idle_query(call: Value) -> bool {
    let is_query = call.calls(THREAD)
        || (call.callee_name().starts_with("omp_get_") && call.arguments().is_empty());
    is_query && call.is(Opcode::LLVMCall) && call.users().is_empty()
}

/// Makes each global that the copy uses an operand by itself.
fn expose_globals(copy: Value) {
    let mut pending: Vec<_> = copy
        .instructions()
        .into_iter()
        .flat_map(Value::operands)
        .filter(|one| one.is_expression())
        .collect();
    let mut globals = Vec::new();
    while let Some(constant) = pending.pop() {
        match constant.is_global() {
            true => globals.extend((!globals.contains(&constant)).then_some(constant)),
            false => pending.extend(constant.operands()),
        }
    }
    globals.into_iter().for_each(|global| global.expand_constant_users(Some(copy)));
}

/// A stretch is whole blocks, and may end at any of these places.
fn split_at_synchronisation(copy: Value) {
    for at in copy.instructions() {
        if at.calls(BEGIN)
            || at.calls(END)
            || at.callee_name().starts_with("__kmpc_")
            || (is_atomic(at) && at.users().is_empty())
        {
            at.next().map(Value::split_block);
        } else if at.is(Opcode::LLVMRet) {
            at.split_block();
        }
    }
}

/// Once the loops are calls, takes out what only told them apart from the rest.
pub fn finish(module: &Module, copy: Value) {
    copy.simplify("unreachableblockelim");
    copy.call_sites().into_iter().filter(|&call| marks::is_mark(call)).for_each(Value::erase);
    copy.simplify("adce");
    name_the_thread(module, copy);
}

/// Gives the calls of libomp their thread's number again.
pub fn name_the_thread(module: &Module, function: Value) {
    for call in function.call_sites().into_iter().filter(|&call| names_thread(call)) {
        let builder = Builder::before(module, call);
        call.set_operand(1, builder.call_named(THREAD, module.integer(32), &[call.operand(0)]));
    }
}
