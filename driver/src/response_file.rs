//! Response files, `@file`, as Clang splits them on Linux.

use anyhow::{Result, bail};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

const DEEPEST: usize = 64;

/// Replaces each response file with its arguments. One that cannot be read is left for Clang.
pub fn expand(arguments: &[OsString]) -> Result<Vec<OsString>> {
    expand_to_depth(arguments, DEEPEST)
}

fn expand_to_depth(arguments: &[OsString], depth: usize) -> Result<Vec<OsString>> {
    let mut expanded = Vec::new();
    for argument in arguments {
        let path = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
        match path.and_then(|path| std::fs::read(path).ok()) {
            Some(_) if depth == 0 => {
                bail!("the response file {} includes itself", argument.display())
            }
            Some(text) => expanded.extend(expand_to_depth(&split(&text), depth - 1)?),
            None => expanded.push(argument.clone()),
        }
    }
    Ok(expanded)
}

pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Unlike in a shell, a backslash escapes inside both kinds of quote, and `#` starts no comment.
fn split(text: &[u8]) -> Vec<OsString> {
    let mut bytes = without_bom(text).iter().copied();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().push(bytes.next().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            b' ' | b'\t' | b'\r' | b'\n' if quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The text of a response file with these arguments.
pub fn join(arguments: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for argument in arguments {
        text.push(b'"');
        for &byte in argument.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_as_clang_does() {
        let words = split("\u{feff}-c 'a b.c'\r\n\"-DS=\\\"é\\\"\" x\\ y #z ''".as_bytes());
        assert_eq!(words, ["-c", "a b.c", "-DS=\"é\"", "x y", "#z", ""]);
        assert_eq!(split(&join(&words)), words);
    }
}
