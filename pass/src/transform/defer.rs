//! Lets the runtime put off the copies and waits of constructs, by having the host code that follows
//! them announce what it touches.
//!
//! A function that launches becomes a *root*, which settles before it returns. Calls between this
//! module's functions go to local copies, which leave work pending for their callers. The original
//! of any other function stays as it was, and runs whenever nothing is pending.

use super::announce::Announcer;
use super::host_loops;
use crate::analysis::host_code::{CONSTRUCT_MARK, FRAME_MARK, HostCode, Need, is_fixed_variable};
use crate::analysis::transfers::{deferring_form, has_directives, is_cuda_launch, offload_calls};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use crate::remarks::{self, Id, line_of};
use anyhow::Result;
use berth_summary::Optimisation;
use std::collections::{HashMap, HashSet};

/// Marks the constructs that [`run`] defers, then or when the program is linked.
pub fn mark(module: &Module, options: &Options) -> Result<()> {
    if !options.disabled.for_program(Optimisation::Keep) {
        let takes_host_pointers = options.auto || has_directives(module);
        let is_construct = |&call: &Value| {
            deferring_form(call).is_some() && (takes_host_pointers || !is_cuda_launch(call))
        };
        for call in offload_calls(module).into_iter().filter(is_construct) {
            call.mark(CONSTRUCT_MARK);
            // A call that gets a clean-up for exceptions is made anew, without its mark.
            call.add_attribute("nounwind");
        }
    }
    Ok(())
}

struct Deferral<'m> {
    module: &'m Module,
    code: HostCode<'m>,
    announcer: Announcer<'m>,
    copies: HashMap<Value, Value>,
    /// The functions that are yet to be changed, each with its original.
    work: Vec<(Value, Value)>,
    remarked: HashSet<(String, String)>,
}

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let code = HostCode::of(module);
    let mut roots = module.defined_functions();
    roots.retain(|function| code.launching.contains(function) && code.is_root(*function));
    if roots.is_empty() {
        return Ok(());
    }
    let announcer = Announcer::new(module);
    let mut deferral = Deferral {
        module,
        code,
        announcer,
        copies: HashMap::new(),
        work: Vec::new(),
        remarked: HashSet::new(),
    };
    // A root is changed in place, so it is copied first.
    for &root in &roots {
        let is_called = |user: &Value| {
            user.callee() == Some(root) && deferral.code.launching.contains(&user.function())
        };
        if root.users().iter().any(is_called) {
            deferral.copy_of(root);
        }
    }
    deferral.work.extend(roots.iter().map(|&root| (root, root)));
    while let Some((function, original)) = deferral.work.pop() {
        deferral.change(function, original)?;
    }
    module.remove_dead_globals();
    Ok(())
}

impl Deferral<'_> {
    fn copy_of(&mut self, original: Value) -> Value {
        *self.copies.entry(original).or_insert_with(|| {
            let copy = original.clone_with_parameters(&[]);
            copy.set_name(&format!("{}.berth", original.name()));
            copy.make_local();
            self.work.push((copy, original));
            copy
        })
    }

    fn change(&mut self, function: Value, original: Value) -> Result<()> {
        let (module, launches) = (self.module, self.code.launching.contains(&original));
        function.forget_effects();
        if self.code.may_throw_unsettled(function) {
            function.make_exits();
        }
        let is_variable = |one: Value| one.is(Opcode::LLVMAlloca) && !is_fixed_variable(one);
        if launches && function.instructions().into_iter().any(is_variable) {
            let first =
                function.blocks()[0].contents().into_iter().find(|&one| !is_fixed_variable(one));
            let builder = Builder::before(module, first.expect("a block has an end"));
            builder.call_named("llvm.stacksave.p0", module.pointer(), &[]).mark(FRAME_MARK);
        }
        let find_needs = || self.code.needs(function, launches, function == original);
        for (at, needs) in host_loops::run(module, &mut self.announcer, function, find_needs)? {
            self.announcer.announce(at, &needs);
            needs.iter().for_each(|need| self.meet(at, need));
        }
        self.announcer.guard_calls();
        Ok(())
    }

    fn meet(&mut self, at: Value, need: &Need) {
        match need {
            Need::Construct => {
                let callee = at.callee().expect("a direct call");
                at.set_callee(
                    self.module.declare_like(&deferring_form(at).expect("a construct"), callee),
                );
            }
            &Need::Call { callee, launches } => {
                let (copy, builder) = (self.copy_of(callee), Builder::before(self.module, at));
                at.forget_effects();
                at.set_callee(if launches {
                    copy
                } else {
                    builder.select(self.announcer.is_pending(&builder), copy, callee)
                });
            }
            // The calls that are in sight go to its copy, which does not settle.
            Need::Settle(_)
                if at.is(Opcode::LLVMRet) && self.copies.contains_key(&at.function()) => {}
            Need::Settle(Some(reason)) if self.remarked.insert((line_of(at), reason.clone())) => {
                let message =
                    format!("data on the device goes back to the host here, because {reason}");
                remarks::missed(at.function(), Some(at), Id::Keep, &message);
            }
            _ => {}
        }
    }
}
