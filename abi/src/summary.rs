//! The summary beside each kernel. It is JSON in a global of the device image. A change to it, or to what compiled code may
//! count on, needs a new [`VERSION`].
//!
//! Several objects may hold one kernel with different summaries, and nvlink merges only globals of one size. So the global
//! that [`summary_symbol`] names is a [`Label`], which leads to the summary of whichever copy the link keeps.

use crate::operands::{Access, Field};
use crate::{Condition, Divisor, Footprint, Layout, Optimisation, Rounds, Term, cuda};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The one summary format that this Berth reads and writes.
pub const VERSION: u32 = 7;

pub fn summary_symbol(kernel: &str) -> String {
    format!("{kernel}_berth_summary")
}

#[derive(Serialize, Deserialize)]
pub struct Label {
    version: u32,
    /// Of the summary, in a fixed number of digits.
    hash: String,
}

impl Label {
    pub fn of(summary: &str) -> Label {
        Label { version: VERSION, hash: format!("{:016x}", xxh3_64(summary.as_bytes())) }
    }

    /// Names the global that holds the summary.
    pub fn symbol(&self, kernel: &str) -> String {
        format!("__berth_{}_{}", self.hash, summary_symbol(kernel))
    }

    pub fn encode(&self) -> Result<String> {
        Ok(serde_json::to_string(self)?)
    }
}

/// Names an array with the address of each global operand, in the summary's order.
pub fn globals_symbol(entry: &str) -> String {
    format!("{entry}_globals")
}

/// Names the function that runs an iteration of one kernel's [`Summary::fusible`] nest and then the same iteration of
/// another's, if the image has one. It takes the second kernel's parameters, the first's, and the second's tiling.
pub fn fused_symbol(first: &str, second: &str) -> String {
    format!("{first}_then_{second}")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// `function:line`, as remarks, reports and switches name the kernel.
    pub name: String,
    /// The symbol of the general variant, which is right for every launch.
    pub entry: String,
    pub operands: Vec<Operand>,
    /// The kernel may read through a pointer that is not traced to an operand.
    pub reads_elsewhere: bool,
    /// The kernel may write through such a pointer, and so to any device memory.
    pub writes_elsewhere: bool,
    /// It calls code of another file, which may use globals that are not among its operands.
    #[serde(default)]
    pub has_unseen_code: bool,
    /// It may wait for what another kernel or a copy writes, by an atomic or a volatile read.
    pub may_wait: bool,
    /// Absent in code for the CPU device, and for an `ompx_bare` kernel.
    pub shape: Option<Shape>,
    /// The fast variants, best first.
    pub variants: Vec<Variant>,
    /// The form of its nest that is a part of fused kernels. It has no function of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fusible: Option<Variant>,
    pub footprint: Option<Footprint>,
    pub unpacked: Option<Box<Unpacked>>,
    /// Of a CUDA kernel, which takes no scratch memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<cuda::Signature>,
}

/// What holds for a launch that knows what the kernel would load from fixed addresses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unpacked {
    /// They count as further parameters of the kernel, and its variants take them. One may hold later ones.
    pub fields: Vec<Field<Source>>,
    pub summary: Summary,
}

/// A pointer argument or a global that a kernel may reach memory through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operand {
    pub name: String,
    pub source: Source,
    pub access: Access,
    /// The size of the object, where its type gives one.
    pub bytes: Option<u64>,
    /// An estimate of how many reads one thread makes.
    pub reads: u64,
    /// How many of those have one address across a warp.
    pub uniform_reads: u64,
    /// One thread alone touches it, to store a reduction's result.
    pub result_only: bool,
    /// All that is read of it are [fields](Unpacked), so only the general variant needs its bytes.
    pub fields_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Counts the kernel's parameters from 0, which for OpenMP is the launch's scratch memory.
    Parameter(usize),
    /// An index into the array that [`globals_symbol`] names.
    Global(usize),
}

/// What a GPU kernel needs of its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub execution: Execution,
    /// The trip count of a launch is shared among threads, not only among teams.
    pub loop_on_threads: bool,
    /// The largest constant `num_threads` in the kernel, or 0.
    pub threads_wanted: u32,
    /// Scratch memory for each team's part of a reduction.
    pub reduction_bytes: u64,
    /// Scratch memory for each team's variables that do not fit in shared memory.
    pub team_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Execution {
    /// No parallel region: one thread for each team.
    Serial,
    /// Every thread runs the whole kernel.
    Spmd,
    /// A main thread in a warp of its own hands parallel regions to waiting workers.
    Workers,
}

/// A kernel that is right only for some launches.
///
/// After the general variant's parameters it takes, for each table, the offset in the arena that
/// the operand's address stands for; then, for each texture, its handle and the operand's index;
/// then the [`Tiling`] of its layout; then the words of its divisors.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub entry: String,
    /// Indices of the operands that are read from constant memory, most used first.
    pub tables: Vec<usize>,
    pub textures: Vec<Texture>,
    pub apart: Apart,
    pub conditions: Vec<Condition>,
    pub layout: Option<Layout>,
    pub divisors: Vec<Divisor>,
    /// What it was made with, besides its placement.
    pub optimisations: Vec<Optimisation>,
    /// It runs only where tuning has chosen it.
    pub is_on_trial: bool,
}

/// The operands that must share no byte with one that the kernel writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Apart {
    None,
    /// Those that it only reads.
    #[default]
    Read,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Texture {
    pub operand: usize,
    pub texel: Texel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Texel {
    U8,
    U16,
    U32,
    F32,
}

impl Texel {
    pub fn bytes(self) -> u64 {
        match self {
            Texel::U8 => 1,
            Texel::U16 => 2,
            Texel::U32 | Texel::F32 => 4,
        }
    }
}

/// Of a summary, a region or a tuning cache.
pub(crate) fn version_of(json: &[u8]) -> Result<u32> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    Ok(serde_json::from_slice::<Header>(json)?.version)
}

impl Summary {
    /// Of a kernel that was built without the plugin, and so may do anything.
    pub fn unknown(symbol: &str) -> Summary {
        Summary {
            name: symbol.to_owned(),
            entry: symbol.to_owned(),
            operands: Vec::new(),
            reads_elsewhere: true,
            writes_elsewhere: true,
            has_unseen_code: true,
            may_wait: true,
            shape: None,
            variants: Vec::new(),
            fusible: None,
            footprint: None,
            unpacked: None,
            signature: None,
        }
    }

    /// The parameters whose values a launch needs for its footprint and its choice of a variant, some more than once.
    pub fn parameters_in_terms(&self) -> Vec<usize> {
        let (mut terms, mut conditions) = (Vec::new(), Vec::new());
        if let Some(Footprint { conditions: own, last, is_divisible: _, reaches }) = &self.footprint
        {
            conditions.extend(own);
            terms.extend(reaches.iter().flat_map(|reach| &reach.address).chain([last]));
        }
        for variant in self.variants.iter().chain(&self.fusible) {
            conditions.extend(&variant.conditions);
            terms.extend(variant.divisors.iter().map(|divisor| &divisor.term));
            for layout in variant.layout.iter() {
                terms.extend(&layout.counts);
                if let Some(Rounds::Known(rounds)) =
                    layout.groups.as_ref().map(|groups| &groups.rounds)
                {
                    terms.push(rounds);
                }
            }
        }
        terms.extend(
            conditions.into_iter().flat_map(|condition| [&condition.left, &condition.right]),
        );
        terms.into_iter().flat_map(Term::parameters).collect()
    }

    pub fn encode(&self) -> Result<String> {
        Ok(serde_json::to_string(self)?)
    }

    /// `None` if the kernel has none. `read` gets the bytes of one of the image's globals, if there is such a global.
    pub fn find(
        kernel: &str,
        mut read: impl FnMut(&str) -> Result<Option<Vec<u8>>>,
    ) -> Result<Option<Summary>> {
        let Some(label) = read(&summary_symbol(kernel))? else { return Ok(None) };
        let version = version_of(&label).context("damaged summary")?;
        ensure!(
            version >= VERSION,
            "it was compiled by an earlier Berth (its summary has format {version}); recompile it"
        );
        ensure!(
            version == VERSION,
            "its summary has format {version} and this runtime reads format {VERSION}; \
             run with the libberth.so of the Berth that compiled it, or recompile"
        );
        let label: Label = serde_json::from_slice(&label).context("damaged summary")?;
        let text = read(&label.symbol(kernel))?.context("damaged summary")?;
        serde_json::from_slice(&text).context("damaged summary")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_format_is_refused_with_the_remedy() {
        let error =
            Summary::find("f", |_| Ok(Some(br#"{"version":2,"name":"f:3"}"#.into()))).unwrap_err();
        assert!(error.to_string().contains("recompile"));
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        let error =
            Summary::find("f", |_| Ok(Some(br#"{"version":99,"other":[]}"#.into()))).unwrap_err();
        assert!(error.to_string().contains("format 99"));
    }
}
