//! Tells other files which of a module's procedures a device has, by a constant in the module. Flang's module files do not say.

use super::super::source::{Changes, Source, is_in_name};
use std::path::PathBuf;

const LIST: &str = "berth_on_device";

/// A module procedure's symbol is `@_QMmodulePname`.
pub fn module_and_name(symbol: &str) -> Option<(&str, &str)> {
    let (module, name) = symbol.strip_prefix("@_QM")?.split_once('P')?;
    (!module.contains(char::is_uppercase)).then_some((module, name))
}

/// `folders` are where Flang looks for a module's file, in order.
pub fn is_listed(symbol: &str, folders: &[PathBuf]) -> bool {
    let listed = module_and_name(symbol).and_then(|(module, name)| {
        let text = folders.iter().find_map(|folder| {
            std::fs::read_to_string(folder.join(format!("{module}.mod"))).ok()
        })?;
        Some(text.lines().any(|line| line.contains(LIST) && line.contains(&format!(" {name} "))))
    });
    listed.unwrap_or(false)
}

pub fn list(source: &Source, symbols: &[String], changes: &mut Changes) {
    const IN_TYPE: [&str; 5] = ["procedure", "generic", "final", "private", "endtype"];
    let texts: Vec<_> = source.statements.iter().map(|statement| &*statement.text).collect();
    for (start, text) in texts.iter().enumerate() {
        let module = text.strip_prefix("module").filter(|name| name.chars().all(is_in_name));
        let own = symbols
            .iter()
            .filter_map(|symbol| module_and_name(symbol))
            .filter(|&(owner, _)| Some(owner) == module);
        let names: Vec<_> = own.map(|(_, name)| name).collect();
        let ends_declarations = |pair: &[&str]| {
            pair[0] == "contains" && !IN_TYPE.iter().any(|word| pair[1].starts_with(word))
        };
        if let Some(end) = (!names.is_empty())
            .then(|| texts[start..].windows(2).position(ends_declarations))
            .flatten()
        {
            changes.insert_before(
                start + end,
                [format!("character(*), parameter, private :: {LIST} = ' {} '", names.join(" "))],
            );
        }
    }
}
