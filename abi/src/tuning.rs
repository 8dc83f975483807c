//! What `berth tune` learns: the runtime writes [`Tuned`] records, the command merges them into a
//! [`Cache`], and later runs read that.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::env;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

/// The newest format of the cache that this Berth reads, and the one it writes.
const VERSION: u32 = 1;

/// Names the file to which a run that is being tuned adds a line for each record.
pub const LOG_VARIABLE: &str = "BERTH_TUNING_LOG";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cache {
    version: u32,
    pub kernels: Vec<Tuned>,
}

/// The best way found to run one kernel on one kind of GPU, for launches of about one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuned {
    pub program: String,
    pub gpu: String,
    /// A hash of the device code that holds the kernel.
    pub code: String,
    /// The kernel as reports name it, and its symbol.
    pub name: String,
    pub entry: String,
    /// See [`size_class`].
    pub size: u32,
    #[serde(rename = "wish")]
    pub preference: Preference,
    /// The preference in words.
    pub description: String,
    pub default_seconds: f64,
    pub seconds: f64,
}

/// What is left open is chosen as without tuning.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preference {
    /// The symbol of a variant.
    pub variant: Option<String>,
    pub threads: Option<NonZeroU32>,
    /// A tile's width and height, as powers of two.
    pub tile: Option<[u32; 2]>,
}

/// Launches whose trip counts lie between the same powers of four are tuned as one.
pub fn size_class(trip_count: u64) -> u32 {
    trip_count.max(1).ilog(4)
}

impl Default for Cache {
    fn default() -> Cache {
        Cache { version: VERSION, kernels: Vec::new() }
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn cache_folder() -> Option<PathBuf> {
    Some(path_in("XDG_CACHE_HOME").or_else(|| Some(path_in("HOME")?.join(".cache")))?.join("berth"))
}

impl Cache {
    pub fn path() -> Option<PathBuf> {
        path_in("BERTH_TUNING").or_else(|| Some(cache_folder()?.join("tuning.json")))
    }

    /// A file that does not exist is an empty cache.
    pub fn read(path: &Path) -> Result<Cache> {
        match std::fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Cache::default()),
            bytes => Cache::decode(&bytes?),
        }
    }

    fn decode(bytes: &[u8]) -> Result<Cache> {
        let version = crate::summary::version_of(bytes).context("it is damaged")?;
        ensure!(
            version <= VERSION,
            "it has format {version}, and this Berth reads up to format {VERSION}"
        );
        serde_json::from_slice(bytes).context("it is damaged")
    }

    /// Records from an earlier build of the same program go, and so do those measured again.
    pub fn merge(&mut self, new: &[Tuned]) {
        let is_on_gpu = |old: &Tuned, one: &Tuned| one.gpu == old.gpu;
        self.kernels.retain(|old| {
            let same_gpu = || new.iter().filter(|one| is_on_gpu(old, one));
            let is_stale = same_gpu().any(|one| one.program == old.program)
                && same_gpu().all(|one| one.code != old.code);
            !is_stale
                && !same_gpu().any(|one| {
                    (&one.code, &one.entry, one.size) == (&old.code, &old.entry, old.size)
                })
        });
        self.kernels.extend_from_slice(new);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"version":1,"kernels":[{"program":"/p","gpu":"H100","code":"c1",
        "name":"f:3","entry":"k","size":5,"wish":{"variant":"k_fast1","threads":128,"tile":[5,3]},
        "description":"merge","default_seconds":2.0,"seconds":1.0}]}"#;

    #[test]
    fn format_1_opens_whole() {
        let cache = Cache::decode(FORMAT_1.as_bytes()).unwrap();
        let preference = Preference {
            variant: Some("k_fast1".into()),
            threads: NonZeroU32::new(128),
            tile: Some([5, 3]),
        };
        assert_eq!(cache.kernels[0].preference, preference);
    }

    #[test]
    fn damage_and_a_newer_format_are_named() {
        let error = |text: &str| Cache::decode(text.as_bytes()).unwrap_err().to_string();
        assert!(error(&FORMAT_1[..80]).contains("damaged"));
        assert!(error(r#"{"version":9}"#).contains("format 9"));
    }

    #[test]
    fn merging_drops_only_what_is_outdated() {
        let old = Cache::decode(FORMAT_1.as_bytes()).unwrap();
        let kept = |change: fn(&mut Tuned)| {
            let (mut cache, mut new) = (old.clone(), old.kernels[0].clone());
            change(&mut new);
            cache.merge(&[new]);
            cache.kernels.len() == 2
        };
        assert!(!kept(|new| new.seconds = 0.5));
        assert!(!kept(|new| new.code = "rebuilt".into()));
        assert!(kept(|new| new.size = 6));
        assert!(kept(|new| new.gpu = "A100".into()));
        assert!(kept(|new| (new.program, new.code) = ("/other".into(), "c2".into())));
    }
}
