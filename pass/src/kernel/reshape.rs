//! Gives a placed nest its shapes, best first: in groups of lanes, specialised, merged and staged, and plain.
//!
//! The plain one has a thread for each iteration, and suits any size. The launch checks the others.

use super::compile_budget::CompileBudget;
use super::merge::{self, BUDGET, Budget, Members, UNMERGED};
use super::placement::CLEAN_UP;
use super::specialise::{self, Guess};
use super::{barriers, divisors, lanes, spread, stage, thread_map};
use crate::calls::library::is_runtime_variable;
use crate::device_code::{Kernel, NestNote};
use crate::llvm::{Module, Opcode, Value};
use crate::nest::indices::{self, Index, Indices};
use crate::nest::inner_loop::Promise;
use crate::nest::refusal::Cause;
use crate::nest::{Nest, address, groups, inner_loop, lockstep};
use crate::options::Options;
use crate::remarks::{Id, variable_name};
use anyhow::{Context, Result};
use berth_abi::{Apart, Layout, Levels, Optimisation, Sharing, Term, Tiling, Variant};

/// An unrolled window's members share most of their loads.
const WINDOW_BUDGET: Budget = Budget { instructions: 4000, loads: 500 };
pub const FINISH: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),gvn,loop(loop-rotate)";

#[derive(Clone, Copy)]
pub struct Reshaper<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub kernel: &'a Kernel,
    pub compile_budget: &'a CompileBudget,
    /// Remarks are for one placement only.
    pub explains: bool,
}

/// A placed nest, and what its variants have in common.
struct Placed {
    nest: Nest,
    axes: Vec<usize>,
    variant: Variant,
    layout: Layout,
}

/// A copy of a [`Placed`] nest on its way to being a kernel.
struct Draft {
    function: Value,
    variant: Variant,
    layout: Layout,
}

/// LLVM has found that a copy's loop never comes round again, so it is no nest any more.
#[derive(Debug)]
pub struct Lost;

impl std::fmt::Display for Lost {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        Cause::LostLoop.fmt(out)
    }
}

pub fn nest_of(function: Value) -> Result<Nest> {
    Nest::of(function).context(Lost)
}

impl Reshaper<'_> {
    /// Uses up `function`.
    pub fn shapes(
        &self,
        function: Value,
        variant: Variant,
        note: &NestNote,
        may_specialise: bool,
    ) -> Result<Vec<(Value, Variant)>> {
        let placed = self.lay_out(function, variant, note)?;
        let parallel = inner_loop::written_parallel(&placed.nest);
        parallel.iter().for_each(|&inner| Promise::allow_unrolling(inner));
        let (mut drafts, mut in_groups) = (Vec::new(), self.in_groups(&placed, note.team_bytes)?);
        // A team's loop is left to one thread only if that reads no more sectors, and then by preference.
        let is_of_team = note.sharing.levels == Levels::Nested && !parallel.is_empty();
        let gains = |&inner: &_| lanes::gains(&placed.nest, placed.axes[0], inner);
        if note.team_bytes == 0 && !(is_of_team && parallel.iter().any(gains)) {
            drafts.extend(in_groups.take_if(|_| !is_of_team));
            let (costly, staged) = match self.compile_budget.is_left() {
                true => self.costly_shapes(&placed, may_specialise)?,
                false => {
                    let message = "it is not merged, staged or specialised, because the file has many such kernels";
                    self.missed(None, Id::Merge, message);
                    Default::default()
                }
            };
            if self.explains && drafts.is_empty() {
                self.explain_accesses(&placed, &staged);
            }
            drafts.extend(costly);
            drafts.push(placed.draft(self.module));
        }
        drafts.extend(in_groups);
        function.erase_function();
        drafts.into_iter().map(|draft| self.finish(draft, &placed.axes)).collect()
    }

    /// The shape in which a group of lanes runs each iteration.
    fn in_groups(&self, placed: &Placed, team_bytes: u64) -> Result<Option<Draft>> {
        let Placed { nest, axes, variant, layout } = placed;
        let Sharing { levels, is_free } = layout.sharing;
        let (loops, is_disjoint) =
            (lanes::choose(nest, axes[0], levels), variant.apart == Apart::All);
        if loops.is_empty()
            || !self.is_on(Optimisation::Spread)
            || (levels == Levels::Both && !is_free)
        {
            return Ok(None);
        }
        let at = Some(loops[0].header().terminator());
        let proof = groups::prove(self.module, nest, &loops, is_disjoint);
        if let Err(reason) = proof
            .and_then(|group| lanes::check_ordered(self.module, nest, &group, axes[0], team_bytes))
        {
            let consequence = match levels {
                Levels::Nested => "a block of threads runs each iteration of distribute",
                _ => "one thread runs this whole loop",
            };
            self.missed(at, Id::Spread, &format!("{consequence}, because {reason}"));
            return Ok(None);
        }
        let mut draft = placed.draft(self.module);
        let copy = nest_of(draft.function)?;
        let group =
            groups::prove(self.module, &copy, &lanes::choose(&copy, axes[0], levels), is_disjoint);
        let group = group.ok().context("a copy differs from its nest")?;
        let order = if group.loops.iter().any(|shared| shared.is_ordered) {
            ", and adds up in the source's order"
        } else {
            ""
        };
        self.done(at, Id::Spread, &format!("a group of threads shares this loop{order}"));
        let groups = lanes::describe(self.module, &copy, &group, axes[0], levels, team_bytes);
        let words = thread_map::tiling_parameters(draft.function, axes.len());
        let bits = Tiling::from_words(&words).context("no tiling")?.group_bits;
        lanes::apply(self.module, &copy, group, groups.size, bits, levels);
        draft.layout.groups = Some(groups);
        draft.layout.in_order = false;
        draft.variant.optimisations.push(Optimisation::Spread);
        Ok(Some(draft))
    }

    /// Also returns the loads that they stage.
    fn costly_shapes(
        &self,
        placed: &Placed,
        may_specialise: bool,
    ) -> Result<(Vec<Draft>, Vec<Value>)> {
        let guesses = specialise::choose(self.module, &placed.nest);
        // A window is too narrow to stage.
        let staged = if guesses.is_empty() { self.staged_loads(placed) } else { Vec::new() };
        let mut drafts = match may_specialise && self.is_on(Optimisation::Specialise) {
            true => self.specialised(placed, guesses)?,
            false => Vec::new(),
        };
        let members = self.members(&placed.nest, placed, BUDGET, self.explains);
        if members != UNMERGED || !staged.is_empty() {
            let mut draft = placed.draft(self.module);
            self.merge_and_stage(&mut draft, &placed.axes, members, !staged.is_empty())?;
            drafts.push(draft);
        }
        for draft in &drafts {
            self.compile_budget.spend(&nest_of(draft.function)?);
        }
        Ok((drafts, staged))
    }

    pub fn reduces(&self) -> Result<bool> {
        Ok(self.kernel.shape()?.is_some_and(|shape| shape.reduction_bytes > 0))
    }

    fn is_on(&self, optimisation: Optimisation) -> bool {
        !self.options.disabled.for_kernel(optimisation, &self.kernel.name)
    }

    fn lay_out(&self, function: Value, mut variant: Variant, note: &NestNote) -> Result<Placed> {
        let mut counts = note.counts.clone();
        variant.optimisations.push(Optimisation::Coalesce);
        if variant.apart == Apart::All && note.team_bytes == 0 && self.is_on(Optimisation::Spread) {
            let rounds = self.spread(function, note.sharing.levels)?;
            variant.optimisations.extend(rounds.is_some().then_some(Optimisation::Spread));
            counts.extend(rounds);
        }
        let nest = nest_of(function)?;
        let (axes, mut layout) = self.plain_layout(&nest, &counts, note.sharing)?;
        layout.in_order &= !variant.optimisations.contains(&Optimisation::Spread);
        Ok(Placed { nest, axes, variant, layout })
    }

    /// With a thread for each iteration. Also returns the digits by axis.
    pub fn plain_layout(
        &self,
        nest: &Nest,
        counts: &[Term],
        sharing: Sharing,
    ) -> Result<(Vec<usize>, Layout)> {
        let axes = indices::axes(nest);
        let layout = Layout {
            counts: axes.iter().map(|&digit| counts[digit].clone()).collect(),
            sharing,
            merged: UNMERGED,
            by_warps: false,
            by_blocks: false,
            is_single_pass: sharing.is_free && nest.carried().is_empty() && !self.reduces()?,
            groups: None,
            is_uneven: inner_loop::is_uneven(self.module, nest),
            transposes: indices::transposes(self.module, nest, &axes),
            in_order: axes.iter().rev().is_sorted(),
        };
        Ok((axes, layout))
    }

    /// Returns the rounds of the loop that it has spread.
    fn spread(&self, function: Value, levels: Levels) -> Result<Option<Term>> {
        let nest = nest_of(function)?;
        let at = nest.inner_loops().first().map(|inner| inner.header().terminator());
        match inner_loop::independent(self.module, &nest) {
            Some(Ok(independent)) => {
                self.done(at, Id::Spread, "this loop is spread over threads too");
                spread::apply(self.module, &nest, &independent);
                self.module.run_passes(function, CLEAN_UP)?;
                return Ok(Some(independent.rounds));
            }
            // Otherwise its lanes may yet share the loop.
            Some(Err(reason))
                if lanes::choose(&nest, indices::axes(&nest)[0], levels).is_empty() =>
            {
                self.missed(
                    at,
                    Id::Spread,
                    &format!("one thread runs this whole loop, because {reason}"),
                )
            }
            _ => {}
        }
        Ok(None)
    }

    fn specialised(&self, placed: &Placed, guesses: Vec<Guess>) -> Result<Vec<Draft>> {
        if let Some(first) = guesses.first() {
            let name = variable_name(placed.nest.function.parameters()[first.parameter])
                .unwrap_or_default();
            let values: Vec<_> = guesses.iter().map(|one| one.value.to_string()).collect();
            let message =
                format!("its loops are unrolled for when '{name}' is {}", values.join(", "));
            self.kernel.done(None, Id::Specialise, &message);
        }
        let specialise = |guess| {
            let mut draft = placed.draft(self.module);
            draft.variant.conditions.push(specialise::apply(
                self.module,
                nest_of(draft.function)?,
                guess,
            )?);
            draft.variant.optimisations.push(Optimisation::Specialise);
            self.module.run_passes(draft.function, CLEAN_UP)?;
            let members = self.members(&nest_of(draft.function)?, placed, WINDOW_BUDGET, false);
            self.merge_and_stage(&mut draft, &placed.axes, members, false)?;
            Ok(draft)
        };
        guesses.into_iter().map(specialise).collect()
    }

    fn members(&self, nest: &Nest, placed: &Placed, budget: Budget, explains: bool) -> Members {
        let is_on = placed.variant.apart != Apart::None && self.is_on(Optimisation::Merge);
        let choice =
            is_on.then(|| merge::choose(self.module, nest, &placed.axes, budget)).flatten();
        match choice.filter(|_| explains) {
            Some(Ok([x, y])) => self.done(
                None,
                Id::Merge,
                &format!("one thread runs {x} by {y} iterations of a large launch"),
            ),
            Some(Err(reason)) => {
                self.missed(None, Id::Merge, &format!("threads are not merged, because {reason}"))
            }
            None => {}
        }
        choice.and_then(Result::ok).unwrap_or(UNMERGED)
    }

    fn staged_loads(&self, Placed { nest, axes, .. }: &Placed) -> Vec<Value> {
        let staging =
            self.is_on(Optimisation::Stage).then(|| stage::choose(self.module, nest, axes[0]));
        let mut loads: Vec<_> =
            staging.flatten().iter().flat_map(|all| &all.loads).map(|one| one.load).collect();
        let verdict = lockstep::check(nest, &axes[..1]);
        for &load in &loads {
            let name = name_of(load);
            match verdict {
                Ok(()) => {
                    self.done(Some(load), Id::Stage, &format!("{name} is staged in shared memory"))
                }
                Err(reason) => self.missed(
                    Some(load),
                    Id::Stage,
                    &format!("{name} is not staged, because {reason}"),
                ),
            }
        }
        loads.retain(|_| verdict.is_ok());
        loads
    }

    fn merge_and_stage(
        &self,
        draft: &mut Draft,
        axes: &[usize],
        members: Members,
        stages: bool,
    ) -> Result<()> {
        if members == UNMERGED && !stages {
            return Ok(());
        }
        let carries = !nest_of(draft.function)?.carried().is_empty();
        merge::apply(self.module, &nest_of(draft.function)?, axes, members);
        let nest = nest_of(draft.function)?;
        if let Some(staging) = stages.then(|| stage::choose(self.module, &nest, axes[0])).flatten()
        {
            draft.layout.by_blocks = staging.by_blocks;
            draft.variant.conditions.extend(stage::apply(self.module, &nest, staging));
            draft.variant.optimisations.push(Optimisation::Stage);
            draft.layout.by_warps = true;
        }
        draft.variant.optimisations.extend((members != UNMERGED).then_some(Optimisation::Merge));
        draft.layout.merged = members;
        draft.layout.is_single_pass = !carries && !self.reduces()?;
        draft.layout.in_order = false;
        Ok(())
    }

    fn finish(
        &self,
        Draft { mut function, mut variant, layout }: Draft,
        axes: &[usize],
    ) -> Result<(Value, Variant)> {
        thread_map::apply(self.module, &nest_of(function)?, axes, &layout);
        let (chosen, divisions) = divisors::choose(self.module, function);
        if !chosen.is_empty() && self.is_on(Optimisation::Divisors) {
            for &(at, _) in &divisions {
                self.done(
                    Some(at),
                    Id::Divisors,
                    "the launch turns this division into a multiplication",
                );
            }
            function = divisors::apply(self.module, function, &chosen, &divisions);
            variant.divisors = chosen;
            variant.optimisations.push(Optimisation::Divisors);
        }
        self.module.run_passes(function, FINISH)?;
        if layout.groups.is_some() {
            barriers::remove_idle(function);
        }
        Ok((function, Variant { layout: Some(layout), ..variant }))
    }

    fn explain_accesses(&self, Placed { nest, axes, .. }: &Placed, staged: &[Value]) {
        if axes.len() > 1 {
            let message = format!(
                "neighbouring threads run along loop {} of {}, with no division",
                axes[0] + 1,
                axes.len()
            );
            self.done(None, Id::Coalesce, &message);
        }
        let indices = Indices::along(nest, axes[0]);
        for access in nest.accesses() {
            let is_private =
                address(access).is_some_and(|one| one.underlying_object().is(Opcode::LLVMAlloca));
            let cause = match indices.of(access) {
                _ if is_private
                    || staged.contains(&access)
                    || indices.is_coalesced(self.module, access) =>
                {
                    continue;
                }
                Index::Thread(Some(bytes)) => {
                    format!("neighbouring threads are {} bytes apart", bytes.unsigned_abs())
                }
                Index::Thread(None) => "neighbouring threads are a stride apart".to_owned(),
                _ => "its index is loaded, or is no linear formula".to_owned(),
            };
            self.missed(
                Some(access),
                Id::Coalesce,
                &format!("{} may not be coalesced: {cause}", name_of(access)),
            );
        }
    }

    fn done(&self, at: Option<Value>, id: Id, message: &str) {
        if self.explains {
            self.kernel.done(at, id, message);
        }
    }

    fn missed(&self, at: Option<Value>, id: Id, message: &str) {
        if self.explains {
            self.kernel.missed(at, id, message);
        }
    }
}

impl Placed {
    fn draft(&self, module: &Module) -> Draft {
        let words = vec![module.integer(64); Tiling::<Value>::word_count(self.axes.len())];
        let function = self.nest.function.clone_with_parameters(&words);
        Draft { function, variant: self.variant.clone(), layout: self.layout.clone() }
    }
}

pub fn name_of(access: Value) -> String {
    let kind = if access.is(Opcode::LLVMLoad) { "read" } else { "write" };
    let object = address(access)
        .map(Value::underlying_object)
        .filter(|&object| !object.is_instruction() && !is_runtime_variable(object));
    object
        .and_then(variable_name)
        .map_or(format!("this {kind}"), |name| format!("this {kind} of '{name}'"))
}
