//! Reads the strings with which Clang describes a construct and its items.

use std::ffi::CStr;

/// Clang describes an item as `;item;file;line;column;;`, and a construct as `;file;function;line;column;;`.
pub fn unless_unknown(text: &CStr) -> Option<&str> {
    text.to_str().ok()?.strip_prefix(';').filter(|text| !text.starts_with("unknown;"))
}

/// A list item as the source spells it.
pub fn item_name(text: &CStr) -> Option<&str> {
    unless_unknown(text)?.split(';').next()
}
