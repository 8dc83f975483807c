//! Kernels as Clang emits them, and what one pass notes on a kernel for a later one.

use crate::calls::openmp::TARGET_INIT;
use crate::llvm::{Module, Value, demangled};
use crate::remarks::{self, Id};
use anyhow::Result;
use berth_abi::cuda::Signature;
use berth_abi::{Condition, Field, Footprint, Shape, Sharing, Term};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The attribute with the most threads that a block of a kernel may have.
pub const THREAD_BOUND: &str = "nvvm.maxntid";
pub const REGISTER_BOUND: &str = "nvvm.maxnreg";

const PREFIX: &str = "__omp_offloading_";
const LIFTED_PREFIX: &str = "__omp_offloading_lifted_";
const SHAPE_NOTE: &str = "berth-shape";
const TEAMS_NOTE: &str = "berth-teams";
const FOOTPRINT_NOTE: &str = "berth-footprint";
const FIELD_FOOTPRINT_NOTE: &str = "berth-field-footprint";
const NEST_PREFIX: &str = "berth.nest.";
const NEST_NOTE: &str = "berth-nest";
const CUDA_NOTE: &str = "berth-cuda";
const USUAL_NOTE: &str = "berth-usual";
const SIGNATURE_NOTE: &str = "berth-signature";
const SUMMARISED_NOTE: &str = "berth-summarised";

pub struct Kernel {
    pub function: Value,
    /// `function:line`.
    pub name: String,
}

/// From Clang's `KernelEnvironmentTy`.
pub struct Environment {
    /// Clang found nothing but one parallel region in the kernel.
    pub is_spmd: bool,
    pub teams: TeamCount,
    pub reduction_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TeamCount {
    /// The construct has no `num_teams`.
    Open,
    /// Or it has no `teams`.
    One,
    Written,
}

/// What goes with a kernel's [nest](crate::nest).
#[derive(Default, Serialize, Deserialize)]
pub struct NestNote {
    /// How far each digit counts.
    pub counts: Vec<Term>,
    /// What the nest takes after the kernel's parameters.
    pub fields: Vec<Field<Holder>>,
    /// What each of its variants needs of a launch.
    pub conditions: Vec<Condition>,
    pub sharing: Sharing,
    /// Of shared memory, for the arrays of the team that runs an iteration.
    pub team_bytes: u64,
    /// Even its plainest variant beats the kernel as it was written.
    pub always_gains: bool,
}

/// What a [`Field`] is loaded from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Holder {
    Parameter(usize),
    Global(String),
}

impl Holder {
    pub fn of(function: Value, value: Value) -> Holder {
        let index = function.parameters().iter().position(|&parameter| parameter == value);
        index.map_or_else(|| Holder::Global(value.name()), Holder::Parameter)
    }

    pub fn value(&self, module: &Module, function: Value) -> Option<Value> {
        match self {
            Holder::Parameter(index) => function.parameters().get(*index).copied(),
            Holder::Global(name) => module.variable(name),
        }
    }
}

/// A footprint in terms of these fields, which count as further parameters.
pub type FieldFootprint = (Vec<Field<Holder>>, Footprint);

pub fn is_device_code(module: &Module) -> bool {
    module.has_flag("openmp-device")
}

pub fn is_cuda_device_code(module: &Module) -> bool {
    module.is_nvptx() && !is_device_code(module)
}

/// It is one of the [`cuda_kernels`], or a copy of one.
pub fn is_cuda(function: Value) -> bool {
    function.note(CUDA_NOTE).is_some()
}

/// A kernel's pointers to the program's data, with their numbers. OpenMP's first parameter is the
/// launch's scratch memory, and a structure that is passed by value is the kernel's own.
pub fn pointer_parameters(kernel: Value) -> impl Iterator<Item = (usize, Value)> {
    let all = kernel.parameters().into_iter().enumerate().skip(usize::from(!is_cuda(kernel)));
    all.filter(move |&(index, one)| {
        one.type_of().is_pointer() && kernel.type_by_value(index).is_none()
    })
}

/// The `__global__` functions that have no summary yet.
pub fn cuda_kernels(module: &Module) -> Vec<Kernel> {
    let kernel = |function: Value| {
        function.set_note(CUDA_NOTE, "");
        let line = function.declared_line().unwrap_or(0);
        Kernel { function, name: format!("{}:{line}", demangled(&function.name())) }
    };
    let functions = module.defined_functions().into_iter();
    functions
        .filter(|one| one.is_gpu_entry() && one.note(SUMMARISED_NOTE).is_none())
        .map(kernel)
        .collect()
}

/// A kernel, its copy for the host, or a region that is outlined from either.
pub fn is_in_target_region(function: Value) -> bool {
    function.name().starts_with(PREFIX)
}

/// The kernels that have no summary yet.
pub fn kernels(module: &Module) -> Vec<Kernel> {
    let functions = module.defined_functions().into_iter();
    functions
        .filter(|function| !function.is_local() && function.note(SUMMARISED_NOTE).is_none())
        .filter_map(|function| Some(Kernel { function, name: source_name(&function.name())? }))
        .collect()
}

/// A symbol is the prefix, then `DEVICE_FILE_FUNCTION_lLINE`, and `_COUNT` if the line has several.
fn function_and_line(symbol: &str) -> Option<(&str, u32)> {
    let rest = symbol.strip_prefix(PREFIX)?.splitn(3, '_').nth(2)?;
    let (function, position) = rest.rsplit_once("_l")?;
    Some((function, position.split('_').next()?.parse().ok()?))
}

fn source_name(symbol: &str) -> Option<String> {
    function_and_line(symbol).map(|(function, line)| format!("{}:{line}", demangled(function)))
}

/// The host's function that has a kernel's construct.
pub fn parent_of(symbol: &str) -> Option<&str> {
    function_and_line(symbol).map(|(function, _)| function)
}

/// A kernel's symbol that is one object's alone, and has the same form.
pub fn symbol_in_object(symbol: &str, identity: u64) -> String {
    symbol.replacen(PREFIX, &format!("{PREFIX}{identity:016x}"), 1)
}

/// The symbol and the name for a kernel that is made of a host function's code at an instruction.
pub fn names_for(function: Value, at: Value, hash: u64) -> (String, String) {
    let name = function.name();
    let plain = name
        .split('.')
        .next()
        .unwrap_or_default()
        .replace(|one: char| !one.is_ascii_alphanumeric(), "_");
    let line = remarks::own_line(at).map_or(0, |(_, line)| line);
    (format!("{LIFTED_PREFIX}{hash:016x}_{plain}_l{line}"), format!("{}:{line}", demangled(&plain)))
}

impl Kernel {
    pub fn done(&self, at: Option<Value>, id: Id, message: &str) {
        remarks::done(self.function, at, id, &format!("kernel {}: {message}", self.name));
    }

    pub fn missed(&self, at: Option<Value>, id: Id, message: &str) {
        remarks::missed(self.function, at, id, &format!("kernel {}: {message}", self.name));
    }

    /// The call that starts a GPU kernel, until [`crate::import::clang::team_code`] replaces it.
    pub fn target_init(&self) -> Option<Value> {
        self.function.calls_to(TARGET_INIT).first().copied()
    }

    pub fn environment(&self) -> Option<Environment> {
        let configuration = self.target_init()?.operand(0).initializer()?.element(0)?;
        let field = |index| configuration.element(index)?.as_integer();
        Some(Environment {
            is_spmd: field(2)? & 2 != 0,
            // The fewest and the most. A number that is not a constant gives 1 and -1.
            teams: match [field(5)?, field(6)?] {
                [0, 0] => TeamCount::Open,
                [-1, -1] | [1, 1] => TeamCount::One,
                _ => TeamCount::Written,
            },
            reduction_bytes: field(7)? as u64,
        })
    }

    pub fn team_count(&self) -> Result<Option<TeamCount>> {
        self.read_note(TEAMS_NOTE)
    }

    pub fn set_team_count(&self, count: TeamCount) -> Result<()> {
        self.write_note(TEAMS_NOTE, &count)
    }

    /// Its parameters are not the user's own list.
    pub fn is_lifted(&self) -> bool {
        self.function.name().starts_with(LIFTED_PREFIX)
    }

    pub fn is_optimised(&self) -> bool {
        !self.function.has_attribute("optnone")
    }

    fn read_note<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.function.note(key).map(|note| serde_json::from_str(&note)).transpose()?)
    }

    fn write_note(&self, key: &str, value: &impl Serialize) -> Result<()> {
        self.function.set_note(key, &serde_json::to_string(value)?);
        Ok(())
    }

    pub fn shape(&self) -> Result<Option<Shape>> {
        self.read_note(SHAPE_NOTE)
    }

    pub fn set_shape(&self, shape: Shape) -> Result<()> {
        self.write_note(SHAPE_NOTE, &shape)
    }

    pub fn footprint(&self) -> Result<Option<Footprint>> {
        self.read_note(FOOTPRINT_NOTE)
    }

    pub fn set_footprint(&self, footprint: &Footprint) -> Result<()> {
        self.write_note(FOOTPRINT_NOTE, footprint)
    }

    pub fn field_footprint(&self) -> Result<Option<FieldFootprint>> {
        self.read_note(FIELD_FOOTPRINT_NOTE)
    }

    pub fn set_field_footprint(&self, footprint: &FieldFootprint) -> Result<()> {
        self.write_note(FIELD_FOOTPRINT_NOTE, footprint)
    }

    /// See [`set_usual_values`].
    pub fn usual_values(&self) -> Result<Vec<(usize, u64)>> {
        Ok(self.read_note(USUAL_NOTE)?.unwrap_or_default())
    }

    pub fn signature(&self) -> Result<Option<Signature>> {
        self.read_note(SIGNATURE_NOTE)
    }

    pub fn set_signature(&self, signature: &Signature) -> Result<()> {
        self.write_note(SIGNATURE_NOTE, signature)
    }

    /// A copy that no pass takes for a kernel of the program's.
    pub fn copy(&self) -> Value {
        let copy = self.function.clone_with_parameters(&[]);
        copy.set_note(SUMMARISED_NOTE, "");
        copy
    }

    pub fn nest(&self, module: &Module) -> Option<Value> {
        module.function(&format!("{NEST_PREFIX}{}", self.function.name()))
    }

    pub fn set_nest(&self, nest: Value, note: &NestNote) -> Result<()> {
        nest.set_name(&format!("{NEST_PREFIX}{}", self.function.name()));
        nest.set_note(NEST_NOTE, &serde_json::to_string(note)?);
        Ok(())
    }

    /// Copies made afterwards carry the mark too.
    pub fn mark_summarised(&self) {
        self.function.set_note(SUMMARISED_NOTE, "");
    }
}

/// Takes the note off a nest, whose copies count as summarised from then on.
pub fn take_nest_note(nest: Value) -> Result<NestNote> {
    let note = serde_json::from_str(&nest.note(NEST_NOTE).unwrap_or_default())?;
    nest.remove_note(NEST_NOTE);
    nest.set_note(SUMMARISED_NOTE, "");
    Ok(note)
}

/// The nest whose note was taken, and its copies that are not yet named as variants.
pub fn nest_and_copies(module: &Module) -> Vec<Value> {
    let mut all = module.defined_functions();
    all.retain(|one| one.name().starts_with(NEST_PREFIX) && one.note(SUMMARISED_NOTE).is_some());
    all
}

/// Notes what some of a kernel's parameters, by index, are at most launches. Its nest is only for those launches.
pub fn set_usual_values(kernel: Value, values: &[(usize, u64)]) {
    kernel.set_note(USUAL_NOTE, &serde_json::to_string(values).expect("they are numbers"));
}
