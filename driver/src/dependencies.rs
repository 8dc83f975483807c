//! Makes a dependency file list the headers of the host's compilation and of each device's.
//!
//! Clang gives all these jobs the same file, and the last one overwrites it. So they write their rules to a
//! pipe instead, and the rules for each target are joined.

use crate::arguments::options_in;
use crate::plan::Plan;
use anyhow::{Context, Result};
use bstr::ByteSlice;
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::{PipeReader, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

/// Above those that a build system hands down. An object depends on its flags, so they must not vary.
const FIRST_DESCRIPTOR: i32 = 100;
const LINE_LENGTH: usize = 75;

pub struct Dependencies {
    /// Each source, and the file for its rule.
    files: Vec<(PathBuf, PathBuf)>,
    reader: PipeReader,
    writer: OwnedFd,
}

/// Its names are escaped, as Clang wrote them. `-MP` adds rules that have no prerequisites.
struct Rule<'a> {
    /// With the colon.
    targets: Vec<&'a [u8]>,
    prerequisites: Vec<&'a [u8]>,
}

impl Dependencies {
    /// `None` if the `words` ask for no such file, or ask one side's jobs apart.
    pub fn asked_by(plan: &Plan, words: &[OsString]) -> Result<Option<Dependencies>> {
        let files: Vec<_> =
            plan.dependency_files().map(|(source, file)| (source.into(), file.into())).collect();
        if files.is_empty() || options_in(words).any(asks_one_side) {
            return Ok(None);
        }
        let cannot = "cannot make a pipe for the dependency file";
        let (reader, writer) = std::io::pipe().context(cannot)?;
        let writer =
            fcntl_dupfd_cloexec(&writer, FIRST_DESCRIPTOR).unwrap_or_else(|_| writer.into());
        fcntl_setfd(&writer, FdFlags::empty()).context(cannot)?;
        Ok(Some(Dependencies { files, reader, writer }))
    }

    /// Goes after the user's flags.
    pub fn flag(&self) -> OsString {
        format!("-Wp,-dependency-file,/proc/self/fd/{}", self.writer.as_raw_fd()).into()
    }

    /// Runs a Clang that has the [`flag`](Self::flag), and writes the files.
    pub fn collect(mut self, clang: &mut Command) -> Result<ExitStatus> {
        let child = clang.spawn();
        let mut child =
            child.with_context(|| format!("cannot run {}", clang.get_program().display()))?;
        drop(self.writer);
        let mut written = Vec::new();
        self.reader.read_to_end(&mut written).context("cannot read Clang's dependencies")?;
        let status = child.wait()?;
        for (file, text) in join(&written, &self.files) {
            match file == Path::new("-") {
                true => std::io::stdout().write_all(&text),
                false => std::fs::write(file, text),
            }
            .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(status)
    }
}

/// As `-Xarch_host -MD` does.
fn asks_one_side(option: &[OsString]) -> bool {
    let starts = |word: &OsStr, starts: [&str; 2]| {
        starts.iter().any(|start| word.as_bytes().starts_with_str(start))
    };
    matches!(option, [side, flag]
        if starts(side, ["-Xarch_", "-Xopenmp-target"]) && starts(flag, ["-M", "-Wp,-M"]))
}

/// The text of each of the `files` that a job has `written` a rule for.
fn join<'a>(written: &[u8], files: &'a [(PathBuf, PathBuf)]) -> BTreeMap<&'a Path, Vec<u8>> {
    let written = written.replace(" \\\n", " ");
    let mut joined: BTreeMap<&Path, Vec<Rule>> = BTreeMap::new();
    let mut file = &*files[0].1;
    for rule in written.lines().filter_map(Rule::read) {
        file = rule.prerequisites.iter().find_map(|name| file_for(name, files)).unwrap_or(file);
        let rules = joined.entry(file).or_default();
        match rules.iter_mut().find(|earlier| earlier.targets == rule.targets) {
            Some(earlier) => earlier.prerequisites.extend(rule.prerequisites),
            None => rules.push(rule),
        }
    }
    let text = |rules: Vec<Rule>| rules.iter().flat_map(Rule::text).collect();
    joined.into_iter().map(|(file, rules)| (file, text(rules))).collect()
}

/// If `name` is that of a source. Clang's choice of a file does not depend on the source's folder.
fn file_for<'a>(name: &[u8], files: &'a [(PathBuf, PathBuf)]) -> Option<&'a Path> {
    let bare = |path: &[u8]| -> Vec<u8> {
        path.rsplit_str("/")
            .take(1)
            .flatten()
            .copied()
            .filter(|byte| !b"\\$\"".contains(byte))
            .collect()
    };
    let name = bare(name);
    let found = files.iter().find(|(source, _)| bare(source.as_os_str().as_bytes()) == name);
    found.map(|(_, file)| &**file)
}

impl Rule<'_> {
    fn read(line: &[u8]) -> Option<Rule<'_>> {
        // A name's spaces are escaped, or under -MV the name is quoted.
        let (mut is_escaped, mut is_quoted, mut is_first) = (false, false, true);
        let names = line.split(|&byte| {
            let ends_name = byte == b' ' && !is_escaped && !is_quoted;
            is_quoted ^= byte == b'"' && (is_first || is_quoted);
            (is_escaped, is_first) = (byte == b'\\' && !is_escaped, ends_name);
            ends_name
        });
        let mut targets: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        let last = targets.iter().position(|name| name.ends_with(b":"))?;
        Some(Rule { prerequisites: targets.split_off(last + 1), targets })
    }

    /// With each prerequisite once.
    fn text(&self) -> Vec<u8> {
        let (mut text, mut line_start, mut seen) = (self.targets.join(&b' '), 0, HashSet::new());
        for &name in self.prerequisites.iter().filter(|&name| seen.insert(name)) {
            if text.len() - line_start + name.len() > LINE_LENGTH {
                line_start = text.len();
                text.extend(b" \\\n ");
            }
            text.push(b' ');
            text.extend(name);
        }
        text.push(b'\n');
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_joined_by_file_and_target() {
        let files = [("./a $.c".into(), "a.d".into()), ("in/b.c".into(), "b.d".into())];
        let written = "x y: list a\\ $$.c \\\n  h\\ 1.h\nh\\ 1.h:\nx y: a\\ $$.c h\\ 2.h\nh\\ 2.h:\n\
                       x y: in/b.c \"q 1\"\nx y: in/b.c \"q 2\"\n";
        let joined = join(written.as_bytes(), &files);
        let text = |file| joined[Path::new(file)].as_bstr();
        assert_eq!(text("a.d"), "x y: list a\\ $$.c h\\ 1.h h\\ 2.h\nh\\ 1.h:\nh\\ 2.h:\n");
        assert_eq!(text("b.d"), "x y: in/b.c \"q 1\" \"q 2\"\n");
    }
}
