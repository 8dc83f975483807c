//! What the driver, the plugin and the runtime agree on for Fortran.

/// In the folder that `-berth-fortran` names: Flang's bitcode, and the symbols of the `declare target` procedures, one to a line.
pub const CODE_FILE: &str = "code.bc";
pub const PROCEDURES_FILE: &str = "procedures";

/// The size of a launch's arguments. Words that the kernel takes after its items may follow them.
pub const LAUNCH_BYTES: u64 = 104;
/// A launch's flags count those words in their bits from this one up.
pub const VALUE_COUNT_SHIFT: u32 = 32;

/// Starts the name of a function that the driver has the host call, with whether to stop. The message follows.
pub const REFUSAL: &str = "berth.refusal.";
