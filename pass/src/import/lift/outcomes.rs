//! Says what has become of each parallel region's loops, in remarks and in the region's description.

use super::analysis::Refusal;
use super::analysis::closure;
use super::late::{self, Plan};
use super::{Lifted, LiftedLoop};
use crate::calls::call_graph::calls_any;
use crate::calls::library::is_unseen;
use crate::calls::openmp::is_openmp_call;
use crate::device_code::names_for;
use crate::import::clang::worksharing;
use crate::llvm::{Module, Opcode, Value, demangled};
use crate::remarks::{self, Id, line_of};
use berth_abi::lifted::{Region, VERSION};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

pub struct Outcomes<'a> {
    all: &'a [Lifted],
    plan: &'a Plan,
    defined: HashSet<Value>,
    /// What a function calls outside its worksharing loops.
    calls: RefCell<HashMap<Value, Vec<Value>>>,
    /// The lines of the loops that a remark has named. A caller may have lifted its callee's as its own.
    said: HashSet<String>,
}

impl<'a> Outcomes<'a> {
    pub fn new(module: &Module, all: &'a [Lifted], plan: &'a Plan) -> Outcomes<'a> {
        let defined = module.defined_functions().into_iter().collect();
        Outcomes { all, plan, defined, calls: RefCell::default(), said: HashSet::new() }
    }

    /// Also returns the functions whose loops are [`Region::awaited`].
    pub fn of_region(&mut self, fork: Value) -> (Region, Vec<Value>) {
        let (function, name) = (fork.function(), names_for(fork.function(), fork, 0).1);
        let mut region = Region { version: VERSION, name: name.clone(), ..Region::default() };
        let (reached, has_unseen) = self.reach(fork.operand(2));
        let own =
            || self.all.iter().filter(|one| is_usual(fork) && reached.contains(&one.function));
        let (mut kernels, mut lines, mut waiting) = (Vec::new(), HashSet::new(), Vec::new());
        for lifted in own().flat_map(|one| &one.loops) {
            let name = lifted.description.name.as_str();
            kernels.extend((!kernels.contains(&name)).then_some(name));
        }
        for Lifted { function, refused, .. } in own() {
            let new = refused.iter().filter(|&&(start, _)| lines.insert(line_of(start)));
            let reasons = new.map(|(_, Refusal(reason))| reason.clone());
            if self.plan.awaited_by(*function).next().is_some() {
                region.awaited.push(reasons.collect());
                waiting.push(*function);
            } else {
                region.refusals.extend(reasons);
            }
        }
        region.has_lifted_loops = is_usual(fork) && (has_unseen || !kernels.is_empty());
        let first = own().find_map(|one| Some((one.function, one.refused.first()?)));
        let (subject, mut missed) = (format!("region {name}"), None);
        if !kernels.is_empty() {
            let message = format!(
                "{subject} can run on the device, as kernel {}",
                kernels.join(" and kernel ")
            );
            remarks::done(function, Some(fork), Id::Lift, &message);
            self.said.extend(
                own().flat_map(|one| &one.loops).map(|lifted| line_of(lifted.stretch.begin)),
            );
        } else if let Some((parent, (start, refusal))) = first {
            missed = Some(self.stays(&subject, parent, refusal));
            self.said.insert(line_of(*start));
        } else if !region.has_lifted_loops {
            let reason = if is_usual(fork) {
                "it has no worksharing loop"
            } else {
                "its code is not in sight"
            };
            missed = Some(self.stays(&subject, function, &reason.into()));
            region.refusals.push(reason.to_owned());
        }
        missed.iter().for_each(|message| remarks::missed(function, Some(fork), Id::Lift, message));
        (region, waiting)
    }

    /// At the link, the compiler has said all that the other files' functions do not change.
    pub fn remark_on_the_rest(mut self, is_at_link: bool) {
        let all = self.all.iter().filter(|one| !is_at_link || late::is_copy(one.function));
        for Lifted { function, loops, .. } in all.clone() {
            for lifted in loops.iter().filter(|one| self.said.insert(line_of(one.stretch.begin))) {
                let message = format!("loop {} can run on the device", lifted.description.name);
                remarks::done(*function, Some(lifted.stretch.begin), Id::Lift, &message);
            }
        }
        for Lifted { function, loops, .. } in all.clone() {
            for LiftedLoop { stretch, description, notes, .. } in loops {
                for note in
                    notes.iter().filter(|note| self.said.insert(line_of(stretch.begin) + note))
                {
                    let message = format!("kernel {}: it {note}", description.name);
                    remarks::done(*function, Some(stretch.begin), Id::Lift, &message);
                }
            }
        }
        for Lifted { function, refused, .. } in all {
            for (start, refusal) in refused {
                if self.said.insert(line_of(*start)) {
                    let subject = format!("loop {}", names_for(*function, *start, 0).1);
                    remarks::missed(
                        *function,
                        Some(*start),
                        Id::Lift,
                        &self.stays(&subject, *function, refusal),
                    );
                }
            }
        }
    }

    fn stays(&self, subject: &str, function: Value, Refusal(reason): &Refusal) -> String {
        let is_cause = |callee: &String| reason.contains(&format!("'{}'", demangled(callee)));
        let hope = match self.plan.awaited_by(function).any(is_cause) {
            true => ", unless the link finds it in a file that is built with --berth-auto",
            false => "",
        };
        format!("{subject} stays on the host, because {reason}{hope}")
    }

    /// The functions that a region's team comes to, and whether they may include another file's.
    fn reach(&self, region: Value) -> (HashSet<Value>, bool) {
        let has_unseen = Cell::new(false);
        let callees = |function: Value| {
            let mut known = self.calls.borrow_mut();
            let calls = known.entry(function).or_insert_with(|| outside_loops(function));
            let is_other = |&call: &Value| is_unseen(call) && !is_openmp_call(call);
            has_unseen.set(has_unseen.get() || calls.iter().any(is_other));
            let defined = calls.iter().filter(|&&call| calls_any(call, &self.defined));
            defined.filter_map(|call| call.callee()).collect()
        };
        (closure(self.defined.get(&region).copied(), callees), has_unseen.get())
    }
}

/// The call passes what the region takes.
fn is_usual(fork: Value) -> bool {
    let (region, passed) = (fork.operand(2), fork.arguments().into_iter().skip(3));
    fork.is(Opcode::LLVMCall)
        && region.has_final_body()
        && passed.map(Value::type_of).eq(region
            .parameters()
            .into_iter()
            .skip(2)
            .map(Value::type_of))
}

/// Error paths of the loops are left out too.
fn outside_loops(function: Value) -> Vec<Value> {
    let onwards = |block: Value| match worksharing::is_header(block) {
        true => vec![block.successors()[1]],
        false => block.successors(),
    };
    let blocks = closure([function.entry_block()], onwards);
    function.call_sites().into_iter().filter(|call| blocks.contains(&call.block())).collect()
}
