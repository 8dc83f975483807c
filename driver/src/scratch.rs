//! Temporary files, and copies of those files that can be read only once.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Its files go when it is dropped.
#[derive(Default)]
pub struct Scratch {
    folder: Option<TempDir>,
    count: usize,
}

/// A pipe, a FIFO or a terminal, which a second reader would find empty or wait for.
pub fn is_stream(path: &Path) -> bool {
    path != Path::new("/dev/null")
        && path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

impl Scratch {
    pub fn is_empty(&self) -> bool {
        self.folder.is_none()
    }

    pub fn new_folder(&mut self) -> Result<PathBuf> {
        let root = match &mut self.folder {
            Some(root) => root,
            none => none.insert(tempfile::tempdir().context("cannot make a temporary folder")?),
        };
        self.count += 1;
        let folder = root.path().join(self.count.to_string());
        std::fs::create_dir(&folder).context("cannot make a temporary folder")?;
        Ok(folder)
    }

    /// A new file with the last part of `name`, from which tools take a language or an output's name.
    pub fn write(&mut self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.new_folder()?.join(name.as_ref().file_name().unwrap_or("file".as_ref()));
        std::fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// The file itself, or a copy if it is a stream.
    pub fn rereadable(&mut self, path: &Path) -> Result<PathBuf> {
        if !is_stream(path) {
            return Ok(path.to_owned());
        }
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        self.write(path, &bytes)
    }
}
