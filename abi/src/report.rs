//! What a run counted. docs/report.md describes each field.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Fields may be added without a new one.
pub const VERSION: u32 = 1;

pub type Counts = BTreeMap<Cow<'static, str>, usize>;

/// Makes `x.3.json` of `x.json`.
pub fn with_rank(path: &Path, rank: u32) -> PathBuf {
    let mut ending = OsString::from(rank.to_string());
    if let Some(extension) = path.extension() {
        ending.extend([".".as_ref(), extension]);
    }
    path.with_extension(ending)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    /// Of one of several MPI ranks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    pub totals: Counts,
    pub kernels: BTreeMap<String, Kernel>,
    pub arrays: Vec<Array>,
    pub regions: BTreeMap<String, Region>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Kernel {
    pub launches: usize,
    pub fast_launches: usize,
    pub constant_launches: usize,
    pub texture_launches: usize,
    pub sliced_launches: usize,
    /// By what they ran with, such as `merged`.
    pub shapes: Counts,
    pub fallbacks: Counts,
    /// Only the simulator counts these two, over all launches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sectors: Option<usize>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Array {
    pub name: String,
    /// `file:line` of the construct.
    pub at: String,
    pub asked_to_device: usize,
    pub asked_to_host: usize,
    pub bytes_to_device: usize,
    pub bytes_to_host: usize,
    /// The bytes that came back for each line of host code, or for another cause.
    pub forced_back_by: BTreeMap<String, usize>,
}

/// It counts loops, and a run of the region's original code as one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Region {
    pub on_device: usize,
    pub handed_over: usize,
    /// By reason.
    pub on_host: BTreeMap<String, usize>,
}
