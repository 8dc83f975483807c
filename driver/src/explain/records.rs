//! Reads LLVM's optimisation records, in which a remark of Berth's has the form
//! `kernel NAME: 'VARIABLE' TEXT [ID]`. It may have no kernel, and no variable.

use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(PartialEq, Eq, Hash)]
pub struct Remark {
    pub id: String,
    pub is_missed: bool,
    pub line: Option<Line>,
    /// `function:line`.
    pub kernel: Option<String>,
    pub variable: Option<String>,
    /// Without the kernel and the ID.
    pub text: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Line {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Deserialize)]
enum Record {
    Passed(Fields),
    Missed(Fields),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Fields {
    name: String,
    debug_loc: Option<Line>,
    args: Vec<BTreeMap<String, String>>,
}

pub fn read(records: &str) -> Result<Vec<Remark>> {
    // An empty text would count as one document.
    let documents =
        serde_norway::Deserializer::from_str(records).take_while(|_| !records.is_empty());
    let remarks = documents.map(|document| Record::deserialize(document).map(Remark::from));
    remarks.collect::<Result<_, _>>().context("cannot read Clang's optimisation records")
}

impl From<Record> for Remark {
    fn from(record: Record) -> Remark {
        let is_missed = matches!(record, Record::Missed(_));
        let (Record::Passed(fields) | Record::Missed(fields)) = record;
        let Fields { name: id, debug_loc, args } = fields;
        let message: String = args.into_iter().flat_map(BTreeMap::into_values).collect();
        let message = message.strip_suffix(&format!(" [{id}]")).unwrap_or(&message);
        let (kernel, text) =
            split_kernel(message).map_or((None, message), |(kernel, text)| (Some(kernel), text));
        let variable = text.strip_prefix('\'').and_then(|rest| rest.split_once("' "));
        Remark {
            id,
            is_missed,
            line: debug_loc.filter(|at| at.line > 0),
            kernel: kernel.map(str::to_owned),
            variable: kernel.and(variable).map(|(name, _)| name.to_owned()),
            text: text.to_owned(),
        }
    }
}

/// A kernel's name ends in its line, and may have colons and spaces before that.
fn split_kernel(message: &str) -> Option<(&str, &str)> {
    let rest = message.strip_prefix("kernel ")?;
    let mut cuts = rest.match_indices(": ").map(|(end, _)| (&rest[..end], &rest[end + 2..]));
    cuts.find(|(name, _)| {
        name.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok())
    })
}
