//! What an object that is built with `--berth-auto` keeps, so that the link can lift the loops which call
//! functions of other files.
//!
//! The link compiles a second object for such a file. That holds a copy of each function with such a loop, under
//! a name that the original looks for, and is made with the bitcode of the file and of its callees.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The linker leaves it out. It has a record for each file that a partial link has joined.
pub const SECTION: &str = ".berth.lifting";
/// Lies beside the parts, and names the offers that are what the linker would bind their names to.
pub const LENT_FILE: &str = "lent";
/// Another Berth's records are ignored.
const FORMAT: [u32; 2] = [crate::VERSION, crate::lifted::VERSION];

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// The version of LLVM that the bitcode is from.
    pub llvm: u32,
    /// For each loop that waits for the link, the functions of other files that it calls.
    pub wants: Vec<Vec<String>>,
    /// The functions that a loop could call on the device, if it can call those that they call.
    pub offers: BTreeMap<String, Offer>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub calls: Vec<String>,
    /// In a shared library, no other file's definition can take its place.
    pub is_hidden: bool,
}

#[derive(Debug, PartialEq)]
pub struct Record<'a> {
    pub index: Index,
    /// A [`KeptCode`](crate::kept_code::KeptCode).
    pub code: &'a [u8],
}

impl<'a> Record<'a> {
    /// A line of JSON, which ends in the size of the code, and then the code.
    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        let line = serde_json::to_vec(&(FORMAT, &self.index, self.code.len()))?;
        Ok([&line[..], b"\n", self.code].concat())
    }

    pub fn all_in(mut section: &'a [u8]) -> Vec<Record<'a>> {
        let next = || {
            let (line, rest) = section.split_at(section.iter().position(|&byte| byte == b'\n')?);
            let (format, index, bytes): ([u32; 2], _, _) = serde_json::from_slice(line).ok()?;
            let code;
            (code, section) = rest[1..].split_at_checked(bytes)?;
            Some((format == FORMAT).then_some(Record { index, code }))
        };
        std::iter::from_fn(next).flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_records_come_back_and_a_damaged_one_ends_them() {
        let record = |name: &str, code| Record {
            index: Index { wants: vec![vec![name.to_owned()]], ..Index::default() },
            code,
        };
        let records = [record("f\n", b"\n\0\n"), record("g", b"")];
        let mut section = records.each_ref().map(|record| record.encode().unwrap()).concat();
        section.extend(&records[0].encode().unwrap().split_last().unwrap().1.to_vec());
        assert_eq!(Record::all_in(&section), records);
    }
}
