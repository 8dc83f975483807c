//! Leaves to the link the loops that call functions of other files. [`berth_abi::late_lifting`] has the plan.
//!
//! A second object has to reach what the first keeps to itself, so such variables and functions are *promoted*:
//! they become hidden symbols with names of their own. What nothing can tell from its copy is copied.

use super::analysis::closure;
use super::analysis::portable::is_portable_call;
use super::analysis::workspaces::{allocates, releases};
use super::functions::{Functions, TERMINATE, is_pointed_to};
use super::stops::error_paths_of;
use super::team_copy::QUERIES;
use crate::analysis::transfers::offload_calls;
use crate::calls::host_library::checked_effects;
use crate::calls::library::is_unseen;
use crate::calls::openmp::is_openmp_call;
use crate::calls::table::{Trait, call_has};
use crate::import::clang::worksharing;
use crate::llvm::{Loops, Module, Value, compiler_arguments, llvm_version, space};
use crate::options::Options;
use anyhow::Result;
use berth_abi::Optimisation;
use berth_abi::kept_code::{KeptCode, Stage, part_name};
use berth_abi::late_lifting::{Index, LENT_FILE, Offer, Record, SECTION};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

/// In the name of a function's copy in the second object.
const LATE: &str = ".berth.late.";
const REFUSALS: &str = ".refusals";
/// On a function whose loops may wait: the name of that copy.
const WAITS_NOTE: &str = "berth-waits";
/// On a function that a loop could call on the device, given its callees.
const LENT_NOTE: &str = "berth-lent";
/// On both kinds: what the names of the file's promoted symbols end in.
const ENDING_NOTE: &str = "berth-ending";
/// The second object would lack what these add to code, or the first has no section to keep anything in.
const OTHER_BUILDS: [&str; 5] = ["-emit-llvm", "-flto", "-fsanitize", "-fprofile", "-finstrument"];

/// The functions of other files that some code calls, outside its error paths.
type Needs = BTreeSet<String>;

#[derive(Default)]
pub struct Plan {
    /// For each function, what each of its loops needs, of those that need anything.
    waiting: HashMap<Value, Vec<Needs>>,
    offers: BTreeMap<String, Offer>,
    bitcode: Vec<u8>,
    /// With their new names.
    promoted: Vec<(Value, String)>,
}

/// Remembers for each function what it needs, or `None` if it cannot run on a device anyway.
struct Search<'f> {
    functions: &'f Functions,
    known: HashMap<Value, Option<Needs>>,
}

/// Before anything is lifted.
pub fn plan(module: &Module, options: &Options, functions: &Functions, file: u64) -> Plan {
    let is_other_build =
        |word: &[u8]| OTHER_BUILDS.iter().any(|flag| word.starts_with(flag.as_bytes()));
    if options.link == Some(Stage::Lift)
        || options.disabled.for_program(Optimisation::CrossFile)
        || compiler_arguments().any(is_other_build)
        || !offload_calls(module).is_empty()
    {
        return Plan::default();
    }
    let (mut search, mut plan) = (Search { functions, known: HashMap::new() }, Plan::default());
    let optimised =
        functions.all.iter().copied().filter(|function| !function.has_attribute("optnone"));
    for (number, function) in optimised.enumerate() {
        if functions.has_loops(function) && functions.copyable.contains(&function) {
            let needs = search.of_loops(function);
            if !needs.is_empty() {
                function
                    .set_note(WAITS_NOTE, &format!("{}{LATE}{file:x}.{number}", function.name()));
                plan.waiting.insert(function, needs);
            }
        } else if !function.is_discardable()
            && let Some(needs) = search.of_function(function)
        {
            let offer =
                Offer { calls: needs.into_iter().collect(), is_hidden: function.is_hidden() };
            plan.offers.insert(function.name(), offer);
        }
    }
    if !(plan.waiting.is_empty() && plan.offers.is_empty()) {
        let lent: Vec<_> = search
            .known
            .into_iter()
            .filter_map(|(function, needs)| needs.map(|_| function))
            .collect();
        lent.iter().for_each(|function| function.set_note(LENT_NOTE, ""));
        let noted = || plan.waiting.keys().chain(&lent);
        noted().for_each(|function| function.set_note(ENDING_NOTE, &format!(".berth.{file:x}")));
        (plan.promoted, plan.bitcode) = (promoted(module), module.bitcode());
        for function in noted() {
            [LENT_NOTE, ENDING_NOTE].iter().for_each(|note| function.remove_note(note));
        }
    }
    // Assembly may name what is marked as used, so that has to keep its name.
    let lists = ["llvm.used", "llvm.compiler.used"]
        .into_iter()
        .filter_map(|name| module.variable(name)?.initializer());
    let used: Vec<_> = lists.flat_map(Value::operands).collect();
    if plan.promoted.iter().any(|(global, _)| used.contains(global)) {
        return Plan::default();
    }
    plan
}

impl Plan {
    /// The callees that the function's loops wait for.
    pub fn awaited_by(&self, function: Value) -> impl Iterator<Item = &String> {
        self.waiting.get(&function).into_iter().flatten().flatten()
    }

    /// Its address is null if the link makes none.
    pub fn copy_of(&self, module: &Module, function: Value) -> Option<Value> {
        let name = function.note(WAITS_NOTE).filter(|_| self.waiting.contains_key(&function))?;
        let copy = module.declare_like(&name, function);
        copy.take_all_attributes_of(function);
        copy.make_optional();
        Some(copy)
    }

    /// What [`publish_refusals`] defines for that copy.
    pub fn refusals_of(&self, module: &Module, function: Value) -> Option<Value> {
        let name = format!("{}{REFUSALS}", self.copy_of(module, function)?.name());
        let declare = || module.declare_variable(&name, module.integer(8), space::GENERIC);
        let refusals = module.variable(&name).unwrap_or_else(declare);
        refusals.make_optional();
        Some(refusals)
    }

    /// Once the loops are lifted, since the device's compilation has to come to the same.
    pub fn keep(self, module: &Module) -> Result<()> {
        promote(&self.promoted);
        if self.bitcode.is_empty() {
            return Ok(());
        }
        let wants: BTreeSet<Vec<_>> =
            self.waiting.into_values().flatten().map(Vec::from_iter).collect();
        let words = compiler_arguments().filter_map(|word| str::from_utf8(word).ok());
        let record = Record {
            index: Index {
                llvm: llvm_version(),
                wants: wants.into_iter().collect(),
                offers: self.offers,
            },
            code: &KeptCode::new(words, &self.bitcode).encode(),
        };
        module.embed(SECTION, &record.encode()?);
        Ok(())
    }
}

impl Search<'_> {
    fn of_loops(&mut self, function: Value) -> Vec<Needs> {
        let joined = self.functions.joining_calls(function).into_iter();
        let mut all = Vec::new();
        for function in joined.filter_map(Value::callee).chain([function]).collect::<Vec<_>>() {
            let (loops, calls) = (Loops::of(function), live_calls(function));
            for header in
                function.blocks().into_iter().filter(|&block| worksharing::is_header(block))
            {
                let is_within = |call: &&Value| {
                    loops.around(call.block()).any(|around| around.header() == header)
                };
                all.extend(self.of_calls(calls.iter().filter(is_within).copied()));
            }
        }
        all.retain(|needs| !needs.is_empty());
        all
    }

    fn of_function(&mut self, function: Value) -> Option<Needs> {
        if let Some(known) = self.known.get(&function) {
            return known.clone();
        }
        // A recursive call finds this.
        self.known.insert(function, None);
        self.functions.copyable.contains(&function).then_some(())?;
        let needs = self.of_calls(live_calls(function).into_iter());
        self.known.insert(function, needs.clone());
        needs
    }

    fn of_calls(&mut self, calls: impl Iterator<Item = Value>) -> Option<Needs> {
        let mut needs = Needs::new();
        for call in calls {
            let name = call.callee_name();
            let is_reserved =
                ["__", "_ZSt", "_ZNS", "_ZNKS"].iter().any(|start| name.starts_with(start));
            let is_idle = call_has(call, Trait::Hint)
                || allocates(call)
                || releases(call)
                || QUERIES.contains(&name.as_str())
                || [TERMINATE, super::team_copy::THREAD].contains(&name.as_str())
                || name.starts_with("llvm.");
            match call.callee() {
                _ if is_portable_call(call) || is_idle => {}
                None if !call.calls_assembly() => {}
                Some(callee) if !callee.is_declaration() => needs.extend(self.of_function(callee)?),
                Some(_)
                    if is_unseen(call)
                        && !is_reserved
                        && !is_openmp_call(call)
                        && checked_effects(call).is_none() =>
                {
                    needs.insert(name);
                }
                _ => return None,
            }
        }
        Some(needs)
    }
}

fn live_calls(function: Value) -> Vec<Value> {
    let errors = error_paths_of(function);
    let is_live =
        |call: &Value| errors.as_ref().is_some_and(|errors| !errors.contains(&call.block()));
    function.call_sites().into_iter().filter(is_live).collect()
}

/// What copies of the functions with notes would have to share with them.
fn promoted(module: &Module) -> Vec<(Value, String)> {
    let copied: HashSet<_> = module
        .defined_functions()
        .into_iter()
        .filter(|function| function.note(ENDING_NOTE).is_some())
        .collect();
    let ending = copied.iter().find_map(|function| function.note(ENDING_NOTE)).unwrap_or_default();
    let is_copied = |global: Value| global.is_discardable() || copied.contains(&global);
    let uses = |value: Value| match value {
        _ if value.is_global() && !is_copied(value) && !value.is_immutable() => Vec::new(),
        _ if value.is_function() => {
            let operands = value.instructions().into_iter().flat_map(Value::operands);
            operands.filter(|operand| operand.is_constant()).collect()
        }
        _ => value.operands().collect(),
    };
    let used = closure(copied.iter().copied(), uses);
    let shows_copy = |variable: &Value| {
        !variable.is_immutable()
            || (variable.has_significant_address() && variable.may_be_captured())
    };
    let is_candidate = |global: &Value| global.is_local() && used.contains(global);
    let functions = module
        .defined_functions()
        .into_iter()
        .filter(is_candidate)
        .filter(|&function| is_pointed_to(function));
    let variables = module.variables().into_iter().filter(is_candidate).filter(shows_copy);
    functions.chain(variables).map(|global| (global, global.name() + &ending)).collect()
}

fn promote(globals: &[(Value, String)]) {
    for (global, name) in globals {
        global.set_name(name);
        global.share_within_link();
    }
}

/// In the second object's compilation, brings the parts that the link has put in the current folder into the
/// host's module, which is empty. The first has the loops.
pub fn load(module: &Module, options: &Options) -> Result<()> {
    if options.link != Some(Stage::Lift) {
        return Ok(());
    }
    let names = std::fs::read_to_string(LENT_FILE)?;
    let names: HashSet<_> = names.lines().collect();
    let parts = (0..).map(|index| PathBuf::from(part_name(index))).take_while(|part| part.exists());
    for (index, part) in parts.enumerate() {
        module.take_loan(&part, |other| {
            let functions = other.defined_functions();
            let is_lent = |function: &Value| {
                function.note(LENT_NOTE).is_some()
                    && (function.is_discardable() || names.contains(&*function.name()))
            };
            let lent = functions.iter().copied().filter(is_lent).collect();
            promote(&promoted(other));
            let copy = |function: Value| {
                let name = function.note(WAITS_NOTE).filter(|_| index == 0)?;
                let copy = function.clone_with_parameters(&[]);
                copy.set_name(&name);
                copy.share_within_link();
                Some(copy)
            };
            (functions.into_iter().filter_map(copy).collect(), lent)
        })?;
    }
    module.remove_dead_globals();
    Ok(())
}

/// Tells the first object why some loops of a copy still stay on the host, as a JSON array.
pub fn publish_refusals(module: &Module, copy: Value, reasons: &[&String]) -> Result<()> {
    let text = module.text(&serde_json::to_string(reasons)?, true);
    module
        .define_variable(&format!("{}{REFUSALS}", copy.name()), text, space::GENERIC)
        .share_within_link();
    Ok(())
}

/// The second object exports it.
pub fn is_copy(function: Value) -> bool {
    function.name().contains(LATE) && !function.is_local()
}
