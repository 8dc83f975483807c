//! Response files, `@file`, and configuration files, as Clang splits them on Linux.

use crate::scratch::{Scratch, is_stream};
use crate::words::joined;
use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

const DEEPEST: usize = 64;

/// A command line with each response file replaced by its arguments.
#[derive(Default)]
pub struct Expansion {
    pub words: Vec<OsString>,
    pub has_files: bool,
    /// One of the files cannot be read again.
    pub has_streams: bool,
}

/// A file that cannot be read is left for the tool to report.
pub fn expand(arguments: &[OsString]) -> Result<Expansion> {
    let mut expansion = Expansion::default();
    expansion.add(arguments, DEEPEST).map(|()| expansion)
}

impl Expansion {
    fn add(&mut self, arguments: &[OsString], depth: usize) -> Result<()> {
        for argument in arguments {
            let path = path_after("@", argument);
            let Some(text) = path.and_then(|path| read(path).ok()) else {
                self.words.push(argument.clone());
                continue;
            };
            ensure!(depth > 0, "the response file {} includes itself", argument.display());
            self.has_files = true;
            self.has_streams |= path.is_some_and(is_stream);
            self.add(&split(&text), depth - 1)?;
        }
        Ok(())
    }

    /// Passes on `words`, which were made of these. They may be too many for a command line.
    pub fn pass(&self, words: &[OsString], scratch: &mut Scratch) -> Result<Vec<OsString>> {
        Ok(match self.has_files {
            true => vec![joined("@", scratch.write("arguments", &join(words))?)],
            false => words.to_vec(),
        })
    }
}

/// The arguments of a configuration file that Clang has read, and of those that it includes from its own
/// folder or by a path. A name that Clang found in another of its folders stays.
pub fn expand_configuration(path: &Path) -> Result<Vec<OsString>> {
    ensure!(
        !is_stream(path),
        "a configuration file includes {}, which can be read only once; name it on the command line",
        path.display()
    );
    let text = read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let folder = path.parent().unwrap_or(path);
    let lines = text.lines_with_terminator().filter(|line| !line.trim_start().starts_with(b"#"));
    let text = bstr::concat(lines).replace("\\\n", "").replace("\\\r\n", "");
    let mut words = Vec::new();
    for word in text.lines().flat_map(split) {
        let word =
            OsString::from_vec(word.as_bytes().replace("<CFGDIR>", folder.as_os_str().as_bytes()));
        let included = path_after("@", &word).or(path_after("--config=", &word));
        match included.map(|name| folder.join(name)).filter(|file| file.exists() && file != path) {
            Some(file) => words.extend(expand_configuration(&file)?),
            None => words.push(word),
        }
    }
    Ok(words)
}

pub fn path_after<'a>(prefix: &str, word: &'a OsStr) -> Option<&'a Path> {
    word.as_bytes().strip_prefix(prefix.as_bytes()).map(|path| OsStr::from_bytes(path).as_ref())
}

/// As UTF-8, if the file has a byte order mark.
fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let bytes = std::fs::read(path)?;
    Ok(match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into(),
        None => bytes,
    })
}

/// Unlike in a shell, a backslash escapes inside both kinds of quote, and `#` starts no comment.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let mut bytes = text.iter().copied();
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
        let words = split("-c 'a b.c'\r\n\"-DS=\\\"é\\\"\" x\\ y #z ''".as_bytes());
        assert_eq!(words, ["-c", "a b.c", "-DS=\"é\"", "x y", "#z", ""]);
        assert_eq!(split(&join(&words)), words);
    }
}
