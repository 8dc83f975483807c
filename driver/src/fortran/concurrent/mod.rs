//! `-stdpar`: writes each `do concurrent` loop as an OpenMP kernel, where that cannot change its results.
//!
//! The source does not say what a name is. So Flang first lowers a *probe*, in which the loops are plain and marked.

mod accesses;
mod body;
mod data;
mod locality;
mod loops;
mod modules;
mod portable;
mod reductions;
mod rewrite;
mod subscripts;

use super::mlir::procedure::{Procedure, procedures};
use super::mlir::source_name;
use super::source::{Changes, Source};
use berth_abi::fortran::Refusal;
use body::Body;
use bstr::ByteSlice;
use data::Item;
use encoding_rs::mem::encode_latin1_lossy;
use locality::Plan;
use loops::Loop;
use portable::Callees;
use std::collections::HashSet;
use std::path::PathBuf;

pub struct Loops {
    source: Source,
    loops: Vec<Loop>,
    /// The program may then have put a loop's data on the device.
    has_openmp: bool,
}

enum Outcome {
    /// It is within a kernel, or is for OpenMP's threads.
    Unchanged,
    Kernel(Plan),
    Host(String),
}

pub struct Decisions<'l> {
    of: &'l Loops,
    outcomes: Vec<(Outcome, Vec<Item>)>,
    /// The symbols of the pure procedures that other files' kernels may call.
    pub exported: Vec<String>,
}

impl Loops {
    /// `None` if the preprocessed source has neither a loop nor a procedure that one may call.
    pub fn find(text: &str, has_openmp: bool) -> Option<Loops> {
        let source = Source::read(text, has_openmp);
        let loops = loops::find(&source);
        let may_export = source.statements.iter().any(|statement| {
            ["pure", "elemental"].iter().any(|prefix| statement.text.contains(prefix))
        });
        (may_export || !loops.is_empty()).then_some(Loops { source, loops, has_openmp })
    }

    pub fn probe(&self) -> String {
        let mut changes = Changes::default();
        for (number, each) in self.loops.iter().enumerate() {
            rewrite::as_probe(&self.source, each, number, &mut changes);
        }
        rewrite::avoid_clashes(&self.source, &Vec::from_iter(&self.loops), &mut changes);
        self.source.with(&changes)
    }

    /// `folders` are where Flang looks for a module's file.
    pub fn decide(&self, probe: &str, folders: &[PathBuf]) -> Decisions<'_> {
        let file = procedures(probe);
        let callees =
            Callees { file: &file, elsewhere: &|symbol| modules::is_listed(symbol, folders) };
        let mut outcomes: Vec<_> =
            self.loops.iter().map(|_| (Outcome::Unchanged, Vec::new())).collect();
        let (mut on_device, mut owners) = (called_by_target_regions(&file), Vec::new());
        for procedure in &file {
            let accesses = accesses::all(procedure, &file);
            for (number, marks) in marked_loops(&accesses) {
                let body = Body::new(&self.loops[number], procedure, &accesses, marks);
                let is_nested = procedure.around(marks[0]).any(|(opener, _)| {
                    procedure.name(opener).starts_with("omp.")
                        && !procedure.is(opener, "omp.target_data")
                });
                // Such a procedure is called for each element of something larger.
                let is_helper = procedure.has_prefix("elemental")
                    || (procedure.has_prefix("pure") && !body.may_be_large() && !self.has_openmp);
                if is_nested || is_helper {
                    continue;
                }
                let mut called = HashSet::new();
                let outcome = match callees
                    .check(procedure, marks[0]..=marks[1], &mut called)
                    .and_then(|()| body.plan())
                {
                    Ok(plan) => {
                        on_device.extend(called);
                        Outcome::Kernel(plan)
                    }
                    Err(reason) => Outcome::Host(reason),
                };
                outcomes[number] = (outcome, body.items());
                owners.push((number, &procedure.symbol));
            }
        }
        owners
            .iter()
            .filter(|(_, owner)| on_device.contains(*owner))
            .for_each(|&(number, _)| outcomes[number].0 = Outcome::Unchanged);
        owners.retain(|&(number, _)| !matches!(outcomes[number].0, Outcome::Unchanged));
        let is_exported = |procedure: &&Procedure| {
            let mut called = HashSet::from([procedure.symbol.clone()]);
            procedure.has_prefix("pure")
                && !procedure.nodes.is_empty()
                && modules::module_and_name(&procedure.symbol).is_some()
                && callees.check_procedure(procedure, &mut called).is_ok()
                && !owners.iter().any(|(_, owner)| called.contains(*owner))
        };
        let exported =
            file.iter().filter(is_exported).map(|procedure| procedure.symbol.clone()).collect();
        Decisions { of: self, outcomes, exported }
    }
}

/// Each loop's number, with the nodes of its marks.
fn marked_loops(accesses: &[accesses::Access]) -> Vec<(usize, [usize; 3])> {
    let node = |mark: &String| {
        accesses
            .iter()
            .find(|access| source_name(access.variable().1) == mark)
            .map(|access| access.node)
    };
    let marked = accesses.iter().filter_map(|access| {
        let number = source_name(access.variable().1).rsplit_once('_')?.1.parse().ok()?;
        let [begin, end, exit] = rewrite::marks(number);
        (source_name(access.variable().1) == begin).then_some(())?;
        Some((number, [access.node, node(&end)?, node(&exit)?]))
    });
    marked.collect()
}

/// Flang marks them, and all that they call.
fn called_by_target_regions(file: &[Procedure]) -> HashSet<String> {
    file.iter()
        .filter(|procedure| procedure.is_declare_target())
        .map(|procedure| procedure.symbol.clone())
        .collect()
}

impl Decisions<'_> {
    pub fn source(&self) -> String {
        let (source, mut changes) = (&self.of.source, Changes::default());
        for (each, (outcome, items)) in self.of.loops.iter().zip(&self.outcomes) {
            match outcome {
                Outcome::Kernel(plan) => rewrite::as_kernel(source, each, plan, &mut changes),
                Outcome::Host(_) if self.of.has_openmp => {
                    rewrite::with_updates(source, each, items, &mut changes)
                }
                _ => {}
            }
        }
        let kernels = self
            .of
            .loops
            .iter()
            .zip(&self.outcomes)
            .filter(|(_, (outcome, _))| matches!(outcome, Outcome::Kernel(_)));
        rewrite::avoid_clashes(
            source,
            &kernels.map(|(each, _)| each).collect::<Vec<_>>(),
            &mut changes,
        );
        modules::list(source, &self.exported, &mut changes);
        source.with(&changes)
    }

    /// Leaves on the host the kernels that Flang's errors are about. Tells whether there are any.
    pub fn withdraw(&mut self, errors: &str) -> bool {
        let mut has_withdrawn = false;
        for (each, (outcome, _)) in self.of.loops.iter().zip(&mut self.outcomes) {
            let mut lines = self.of.source.statements[each.statements()]
                .iter()
                .map(|statement| format!(":{}:", statement.line));
            let error = lines.find_map(|line| {
                errors.lines().find(|error| error.contains("error") && error.contains(&line))
            });
            if let (Outcome::Kernel(_), Some(error)) = (&outcome, error) {
                let cause = error.rsplit(": ").next().unwrap_or_default();
                (*outcome, has_withdrawn) =
                    (Outcome::Host(format!("Flang cannot make a kernel of it: {cause}")), true);
            }
        }
        has_withdrawn
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        let refusal = |(each, (outcome, _)): (&Loop, &(Outcome, _))| {
            let (Outcome::Host(reason), first) =
                (outcome, &self.of.source.statements[*each.statements().start()])
            else {
                return None;
            };
            let file =
                encode_latin1_lossy(first.file.trim_matches('"')).to_str_lossy().into_owned();
            Some(Refusal { file, line: first.line, reason: reason.clone() })
        };
        self.of.loops.iter().zip(&self.outcomes).filter_map(refusal).collect()
    }
}
