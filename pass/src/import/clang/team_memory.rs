//! Gives each variable that a team shares a home: shared memory while that lasts, smallest first,
//! then the team's part of the launch's scratch memory.

use super::frame_variables::{alignment_of, move_to_frame, replace_variable};
use super::team_plan;
use crate::device_code::Kernel;
use crate::llvm::{Builder, Module, Value, space};
use crate::remarks::{Id, variable_name};

/// A kernel may declare 48 KiB. The rest is for the device runtime and for guarded results.
const SHARED_BYTES: u64 = 44 << 10;
/// The scratch memory of each team is aligned to this.
const SCRATCH_ALIGNMENT: u64 = 256;

/// What the module's own shared variables leave.
pub fn shared_bytes_left(module: &Module) -> u64 {
    let shared = module
        .variables()
        .into_iter()
        .filter(|one| one.type_of().address_space() == Some(space::SHARED));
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
            let contents = module.integer(8).array(bytes).undefined();
            let home = module.define_variable("berth.team", contents, space::SHARED);
            home.set_alignment(alignment);
            replace_variable(variable, module.generic_address(home));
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
