//! Gives each variable that a team shares a home: shared memory while that lasts, smallest first,
//! then the team's part of the launch's scratch memory.

use super::frame_variables::{alignment_of, move_to_frame, replace_variable};
use super::team_plan;
use crate::calls::openmp::FREE_SHARED;
use crate::device_code::Kernel;
use crate::llvm::{Builder, Module, Value, space};
use crate::nest::refusal::{Cause, Refusal};
use crate::nest::{iteration_blocks, uses_through};
use crate::remarks::{Id, variable_name};

/// A kernel may declare 48 KiB. The rest is for the device runtime and for guarded results.
const SHARED_BYTES: u64 = 44 << 10;
/// The scratch memory of each team is aligned to this.
const SCRATCH_ALIGNMENT: u64 = 256;

/// On the allocations of a team's arrays in a nest. Any other there is a thread's own, of a function that it calls.
pub const ARRAY_MARK: &str = "berth.team_array";
const HOME: &str = "berth.team";

/// What the module's own shared variables leave.
pub fn shared_bytes_left(module: &Module) -> u64 {
    let shared = module.variables().into_iter().filter(|variable| {
        variable.type_of().address_space() == Some(space::SHARED)
            && !variable.name().starts_with(HOME)
    });
    SHARED_BYTES.saturating_sub(shared.filter_map(|one| module.size_of_object(one)).sum())
}

/// Moves the kernel's other variables to its frame. Returns the scratch bytes that a team needs.
pub fn place(
    module: &Module,
    kernel: &Kernel,
    shared: &[Value],
    mut room: u64,
    reduction_bytes: u64,
) -> u64 {
    let mut variables = team_plan::variables(module, kernel.function);
    variables.sort_by_key(|&(_, bytes)| bytes);
    let (mut spilled, mut team_bytes) = (Vec::new(), 0_u64);
    for (variable, bytes) in variables {
        let name = variable_name(variable);
        let alignment = alignment_of(variable);
        if !shared.contains(&variable) {
            if variable.is_call() {
                move_to_frame(module, variable, bytes);
            }
        } else if let Some(left) = room.checked_sub(bytes.next_multiple_of(alignment)) {
            room = left;
            if let Some(name) = name {
                kernel.done(
                    Some(variable),
                    Id::TeamMemory,
                    &format!("'{name}' ({bytes} bytes) is in shared memory"),
                );
            }
            move_to_shared_memory(module, variable, bytes);
        } else {
            let name = name.unwrap_or_else(|| "a variable".into());
            let message = format!(
                "'{name}' ({bytes} bytes) is in global memory, because {room} bytes of shared memory are left"
            );
            kernel.missed(Some(variable), Id::TeamMemory, &message);
            spilled.push((variable, team_bytes));
            team_bytes += bytes.next_multiple_of(SCRATCH_ALIGNMENT);
        }
    }
    for (variable, offset) in spilled {
        let builder = Builder::at_start(module, kernel.function);
        let launch = kernel.function.parameters()[0];
        let sizes = [launch, module.size(reduction_bytes), module.size(team_bytes)];
        let scratch = builder.call_named("__berth_team_scratch", module.pointer(), &sizes);
        replace_variable(variable, builder.add_bytes(scratch, module.size(offset)));
    }
    team_bytes
}

/// Moves the arrays of a nest's teams to shared memory, and returns their size. A block then has
/// to run one iteration at a time. All its threads run the code around the loop, so that may not touch them.
pub fn place_in_nest(module: &Module, nest: Value) -> Result<u64, Refusal> {
    let sized = |call| Some((call, team_plan::variable_size(call)?));
    let arrays: Vec<_> = nest
        .call_sites()
        .into_iter()
        .filter(|call| call.is_marked(ARRAY_MARK))
        .filter_map(sized)
        .collect();
    let bytes =
        arrays.iter().map(|&(array, bytes)| bytes.next_multiple_of(alignment_of(array))).sum();
    let body = iteration_blocks(nest);
    let mut uses = arrays.iter().flat_map(|&(array, _)| uses_through(array));
    if let Some(outside) = uses.find(|at| !body.contains(&at.block()) && !at.calls(FREE_SHARED)) {
        return Err(Cause::TeamArrays.at(outside));
    } else if bytes > shared_bytes_left(module) {
        return Err(Cause::TeamArrays.into());
    }
    arrays.into_iter().for_each(|(array, bytes)| move_to_shared_memory(module, array, bytes));
    Ok(bytes)
}

fn move_to_shared_memory(module: &Module, variable: Value, bytes: u64) {
    let contents = module.integer(8).array(bytes).undefined();
    let home = module.define_variable(HOME, contents, space::SHARED);
    home.set_alignment(alignment_of(variable));
    replace_variable(variable, module.generic_address(home));
}
