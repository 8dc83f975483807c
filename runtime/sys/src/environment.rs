//! Reads one environment variable.

use anyhow::{Context, Result};
use std::env;

/// An empty variable counts as unset.
pub fn variable<T>(name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let value = env::var_os(name).unwrap_or_default();
    let value = value.to_string_lossy();
    let text = Some(value.trim()).filter(|text| !text.is_empty());
    text.map(|text| parse(text).with_context(|| format!("{name}={text}"))).transpose()
}
