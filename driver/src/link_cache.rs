//! Keeps the objects that device links have compiled, in the user's cache folder. A link works without it.

use anyhow::{Context, Result};
use std::fs::File;
use std::hash::Hash;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// Past this, the objects that were used longest ago go.
const MOST_BYTES: u64 = 256 << 20;

pub struct Cache {
    folder: Option<PathBuf>,
    tools: Xxh3,
}

impl Cache {
    /// What is made depends on these programs and files.
    pub fn open<'a>(tools: impl Iterator<Item = &'a Path>) -> Result<Cache> {
        let mut hasher = Xxh3::new();
        for tool in tools {
            let file =
                tool.metadata().with_context(|| format!("cannot find {}", tool.display()))?;
            (tool, file.len(), file.modified()?).hash(&mut hasher);
        }
        Ok(Cache { folder: berth_abi::cache_folder().map(|all| all.join("links")), tools: hasher })
    }

    pub fn get_or_make(
        &self,
        key: impl Hash,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return make() };
        let mut hasher = self.tools.clone();
        key.hash(&mut hasher);
        let path = folder.join(format!("{:032x}", hasher.digest128()));
        if let Some(object) = load(&path) {
            _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(object);
        }
        make().inspect(|object| _ = store(folder, &path, object))
    }
}

/// An entry is a hash of its object, and then the object. `None` if it is missing or damaged.
fn load(path: &Path) -> Option<Vec<u8>> {
    let entry = std::fs::read(path).ok()?;
    let (hash, object) = entry.split_first_chunk()?;
    (u64::from_le_bytes(*hash) == xxh3_64(object)).then(|| object.to_vec())
}

fn store(folder: &Path, path: &Path, object: &[u8]) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&xxh3_64(object).to_le_bytes())?;
    file.write_all(object)?;
    file.persist(path)?;
    let described = |entry: std::fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, file.len(), entry.path()))
    };
    let mut entries: Vec<_> = std::fs::read_dir(folder)?.flatten().filter_map(described).collect();
    entries.sort();
    let mut kept = 0;
    for (_, bytes, path) in entries.into_iter().rev() {
        kept += bytes;
        if kept > MOST_BYTES {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}
