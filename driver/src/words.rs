//! Makes the words of Clang's command lines.

use std::ffi::{OsStr, OsString};

pub const CPU_TRIPLE: &str = "x86_64-pc-linux-gnu";

pub fn joined(prefix: &str, value: impl AsRef<OsStr>) -> OsString {
    OsString::from_iter([prefix.as_ref(), value.as_ref()])
}

/// A bare `-mllvm` would also reach the linker, which does not know the plugin's options.
pub fn for_plugin(option: OsString) -> [OsString; 2] {
    [joined("-Xclang=", "-mllvm"), joined("-Xclang=", option)]
}

/// Keeps Clang from warning of those that a step does not use.
pub fn may_be_unused(flags: impl IntoIterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let [start, end] = ["--start-no-unused-arguments", "--end-no-unused-arguments"];
    [start.into()].into_iter().chain(flags).chain([end.into()])
}

pub fn value_of<'a>(option: &str, arguments: &'a [OsString]) -> Option<&'a OsString> {
    arguments.iter().skip_while(|argument| *argument != option).nth(1)
}
