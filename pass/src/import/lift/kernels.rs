//! The steps from a stretch to its kernels, and to their description.

use super::analysis::arrays::{self, Arrays};
use super::analysis::families::{self, Family};
use super::analysis::marks::{self, BARRIER, LAST, Marked, Traits};
use super::analysis::per_thread::{self, Given};
use super::analysis::reaches::{self, Joined};
use super::analysis::stretch::{ALONE_MARK, Stretch};
use super::analysis::workspaces::{Workspace, allocates, releases};
use super::analysis::{
    Lifting, Refusal, carried, derived_from, locks, portable, weight, witnesses,
};
use super::failures::{self, FAILED};
use super::rows::{self, Lookup};
use super::{
    LiftedLoop, buffers, checks, cut, fetches, poison, scratch_blocks, slots, spread, stops, totals,
};
use crate::llvm::{Loops, Module, Opcode, Value};
use berth_abi::lifted::schedules::{MONOTONIC, NONMONOTONIC};
use berth_abi::lifted::{Alike, Locks, Loop, Reach, Role, VERSION};
use std::collections::HashSet;

/// With what variants add, a kernel's parameters fit the 4 KB that a GPU allows.
const MOST_PARAMETERS: usize = 400;
/// What `-ffast-math` leaves on a function. It also links in code that flushes subnormal numbers.
const FAST_MATH: [&str; 3] = ["no-infs-fp-math", "no-nans-fp-math", "no-signed-zeros-fp-math"];

/// What a kernel's threads have in place of the host's threads' own values.
struct Ownership {
    alike: Vec<Alike>,
    /// The numbers of the parameters that lead to workspaces.
    workspaces: Vec<usize>,
    /// Some [`slots`] are updated after the loop.
    has_late_sums: bool,
}

pub fn make(
    module: &Module,
    loops: &Loops,
    stretch: Stretch,
    workspaces: &[Workspace],
) -> Lifting<LiftedLoop> {
    let error_paths = stops::error_paths(&stretch.instructions, stretch.after);
    check_portable(module, loops, &stretch, workspaces, &error_paths)?;
    let has_opaque_errors = stops::check(loops, &stretch, workspaces, &error_paths)?;
    stops::mark_errors(&stretch.instructions);
    let alone = stretch.privates.iter().filter(|private| stretch.is_alone_with(private));
    alone.for_each(|private| private.variable.mark(ALONE_MARK));
    let cut::Cut { function: body, inputs, variables } = cut::make(module, &stretch, workspaces)?;
    let kernel = body.clone_with_parameters(&[]);
    totals::choose_starts(module, body, true);
    totals::choose_starts(module, kernel, false);
    stops::cut_off(module, kernel);
    let own = take_over(module, kernel, &inputs, &buffers::inputs(&stretch, &inputs, workspaces)?)?;
    let (kernel, fetches) = fetches::apply(module, kernel);
    let roots: Vec<_> = own.workspaces.iter().map(|&index| kernel.parameters()[index]).collect();
    buffers::place(module, kernel, &roots);
    kernel.call_sites().into_iter().try_for_each(|call| portable::check(module, call))?;
    let mut arrays = arrays::find(kernel, &variables)?;
    let sections = locks::sections(kernel);
    let locks = check_locks(kernel, &sections)?;
    let check = || carried::check(module, kernel, &arrays, &sections);
    let folded = match check() {
        Err(_) if poison::mark_unproved(module, kernel) => check(),
        outcome => outcome,
    }?;
    folded.iter().for_each(|&array| arrays.all[array].must_be_disjoint = true);
    for mark in [body, kernel].into_iter().flat_map(|function| function.calls_to(LAST)) {
        mark.replace_with(mark.operand(1));
    }
    let traits = marks::traits(stretch.begin);
    let may_spread = stretch.marked.record_bytes() == 0 && !traits.contains(Traits::NEEDS_LAST);
    let (plan, Joined { of_arrays: reaches, of_variables, guards }) =
        describe_accesses(module, kernel, &arrays, may_spread);
    let (weight, witnesses) =
        (weight::of(module, kernel), witnesses::find(module, kernel, &arrays, &reaches));
    let is_in_loop = |reach: &Reach| folded.contains(&reach.array) && reach.role != Role::OfThread;
    if own.has_late_sums && reaches.iter().any(is_in_loop) {
        return Err(Refusal::at(stretch.begin, portable::THREAD_NUMBER));
    }
    let (kernel, lookups) = rows::apply(module, kernel, &mut arrays.all, &arrays.row_loads);
    let error_flags = stops::set_flags(module, kernel);
    let has_flag = |flag: &&str| body.note(flag).is_some_and(|value| value == "true");
    let mut description = Loop {
        version: VERSION,
        digits: stretch.marked.digits.len(),
        given: body.parameters().len(),
        alike: own.alike,
        parameters: kernel.parameters().len(),
        error_flags,
        fetches,
        arrays: arrays.all,
        reaches,
        guards,
        witnesses,
        record_bytes: stretch.marked.record_bytes() as usize,
        schedule: schedule(stretch.begin, traits),
        locks,
        weight,
        may_show_threads: has_opaque_errors || poison::has_any(kernel),
        has_tail: !folded.is_empty(),
        has_barrier: !kernel.calls_to(BARRIER).is_empty(),
        sets_errno: kernel.call_sites().into_iter().any(portable::sets_errno),
        ignores_subnormals: FAST_MATH.iter().all(has_flag),
        ..Loop::default()
    };
    let plan = plan.filter(|_| !checks::are_always_needed(&description));
    let spread = plan.as_ref().map(|plan| spread::apply(module, kernel, plan, of_variables));
    let notes = poison::notes(kernel).chain(plan.iter().map(spread::Plan::note)).collect();
    let (spread, of_spread) = spread.transpose()?.unzip();
    description.spread = of_spread;
    let (kernel, checked) = finish(module, kernel, &lookups, &mut description)?;
    let all = [kernel, checked, spread].into_iter().flatten();
    if all.into_iter().any(|kernel| kernel.parameters().len() > MOST_PARAMETERS) {
        return Err(Refusal::at(stretch.begin, "a loop uses too many variables for one kernel"));
    }
    let prefers_spread = plan.is_some_and(|plan| !plan.is_simple);
    Ok(LiftedLoop {
        stretch,
        body,
        inputs,
        kernel,
        checked,
        spread,
        prefers_spread,
        notes,
        traits,
        description,
    })
}

fn describe_accesses(
    module: &Module,
    kernel: Value,
    arrays: &Arrays,
    may_spread: bool,
) -> (Option<spread::Plan>, Joined) {
    let shared_by = |families: &[Family]| -> Vec<_> {
        families.iter().flat_map(|family| family.shared.clone()).collect()
    };
    let candidates =
        if may_spread { families::candidates(module, kernel, arrays) } else { Vec::new() };
    let reaches = reaches::find(module, kernel, arrays, shared_by(&candidates));
    let families = families::choose(candidates, &reaches);
    let numbers = |family: &Family| family.members.iter().map(|member| member.number).collect();
    let counters: Vec<_> = families.iter().map(numbers).collect();
    (spread::plan(&families), reaches.joined(&counters, &shared_by(&families)))
}

/// Returns the kernel with no checks of its pointers and the one with them, as far as a launch may need them.
fn finish(
    module: &Module,
    kernel: Value,
    lookups: &[Lookup],
    of: &mut Loop,
) -> Lifting<(Option<Value>, Option<Value>)> {
    let with_blocks = |kernel: Value| scratch_blocks::apply(module, kernel, &[], |_| false);
    poison::check_marked(module, kernel);
    let checked = checks::may_be_needed(of).then(|| checks::apply(module, kernel, lookups, of));
    let (checked, scratch) = checked.map(with_blocks).transpose()?.unzip();
    of.checks.iter_mut().zip(scratch).for_each(|(checks, scratch)| checks.scratch = scratch);
    if checks::are_always_needed(of) {
        return Ok((None, checked));
    }
    let (kernel, scratch) = with_blocks(kernel)?;
    of.scratch = scratch;
    if let Some(flags) = of.error_flags.filter(|_| !kernel.calls_to(FAILED).is_empty()) {
        failures::branch(module, kernel, |builder, fault| {
            failures::set_flag(module, builder, kernel.parameters()[flags], fault)
        });
    }
    Ok((Some(kernel), checked))
}

/// Nothing need be copied of a loop that plainly cannot move.
fn check_portable(
    module: &Module,
    loops: &Loops,
    stretch: &Stretch,
    workspaces: &[Workspace],
    error_paths: &HashSet<Value>,
) -> Lifting<()> {
    let fresh: Vec<_> = workspaces.iter().filter(|workspace| workspace.is_fresh(loops)).collect();
    let is_replaced = |at: Value| match at.callee_name().starts_with("llvm.stack") {
        true => true,
        false if releases(at) => fresh.iter().any(|workspace| workspace.holds(Some(at.operand(0)))),
        false => allocates(at) && fresh.iter().any(|workspace| workspace.root == at),
    };
    let for_device = stretch
        .instructions
        .iter()
        .copied()
        .filter(|&at| !error_paths.contains(&at.block()) && !is_replaced(at));
    // A call says more than what is done to prepare it.
    let (calls, others): (Vec<_>, Vec<_>) = for_device.partition(|at| at.is_call());
    calls.into_iter().chain(others).try_for_each(|at| portable::check(module, at))
}

/// The inputs are the kernel's last parameters, and `roots` those among them that lead to workspaces.
fn take_over(
    module: &Module,
    kernel: Value,
    inputs: &[Value],
    roots: &[Value],
) -> Lifting<Ownership> {
    let parameters = kernel.parameters();
    let given = (parameters.len() - inputs.len()..).zip(inputs).map(|(word, &input)| Given {
        word,
        parameter: parameters[word],
        input,
    });
    let (workspaces, mut given): (Vec<_>, Vec<_>) =
        given.partition(|one| roots.contains(&one.input));
    let roots: Vec<_> = workspaces.iter().map(|one| one.parameter).collect();
    given.retain(|one| {
        let only_shifts = || {
            !roots.is_empty()
                && !one.parameter.type_of().is_pointer()
                && one.input.is_call()
                && buffers::only_shifts(kernel, one.parameter, &roots)
        };
        !one.parameter.users().is_empty() && !only_shifts()
    });
    let private = || -> HashSet<_> { roots.iter().flat_map(|&root| derived_from(root)).collect() };
    let has_late_sums =
        slots::apply(module, kernel, &(&per_thread::own_values(&given) - &private()));
    let (private, alike) = (private(), per_thread::alike(module, &given)?);
    let is_private = |to: Value| {
        private.contains(&to) || {
            let object = to.underlying_object();
            object.is(Opcode::LLVMAlloca) || (object.is_instruction() && allocates(object))
        }
    };
    per_thread::check_writes(kernel, &given, is_private)?;
    Ok(Ownership {
        alike,
        workspaces: workspaces.iter().map(|one| one.word).collect(),
        has_late_sums,
    })
}

fn check_locks(kernel: Value, sections: &[locks::Section]) -> Lifting<Locks> {
    let loops = Loops::of(kernel);
    let parallel = Marked::of_kernel(kernel).as_loop(&loops).expect("checked when it was cut");
    locks::check_waits(&loops, parallel, sections)?;
    let place = |section: &locks::Section| match marks::is_in_iteration(&loops, section.enter) {
        true => Locks::InIterations,
        false => Locks::InTail,
    };
    Ok(sections.iter().map(place).max().unwrap_or_default())
}

/// A thread's last values are those of the last iteration only if it runs none after that.
fn schedule(begin: Value, traits: Traits) -> i32 {
    let schedule = begin.operand(3).as_integer().expect("a constant") as i32;
    match traits.contains(Traits::NEEDS_LAST) {
        true => schedule & !NONMONOTONIC | MONOTONIC,
        false => schedule,
    }
}
