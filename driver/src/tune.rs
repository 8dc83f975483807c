//! `berth tune`: runs a program while its runtime tries each launch, and keeps what that found.

use anyhow::{Context, Result, bail, ensure};
use berth_abi::{Cache, LOG_VARIABLE, Tuned};
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use tempfile::NamedTempFile;

pub fn run(program: &OsString, arguments: &[OsString]) -> Result<()> {
    let path =
        Cache::path().context("there is no home for the tuning; set BERTH_TUNING to a file")?;
    let path = std::path::absolute(path)?;
    let folder = path.parent().context("BERTH_TUNING must name a file")?;
    let new_cache = std::fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
    let new_cache = new_cache.with_context(|| {
        format!("cannot write in {}; set BERTH_TUNING to another file", folder.display())
    })?;
    let log = NamedTempFile::new().context("cannot make a temporary file")?;

    let name = program.to_string_lossy();
    let status = Command::new(program).args(arguments).env(LOG_VARIABLE, log.path()).status();
    let status = status.with_context(|| format!("cannot run {name}"))?;
    ensure!(status.success(), "{name} failed ({status}), so nothing is stored");
    let found =
        serde_json::Deserializer::from_reader(std::io::BufReader::new(log.as_file())).into_iter();
    let found: Vec<Tuned> =
        found.collect::<Result<_, _>>().context("the program's tuning log is damaged")?;
    if found.is_empty() {
        bail!(
            "{name} launched no kernel that can be tuned; it has to be built with berth-cc, and to run on a GPU"
        );
    }
    store(&path, new_cache, &found).with_context(|| format!("cannot write {}", path.display()))?;
    eprint!("{}", table(&found));
    eprintln!("Stored in {}", path.display());
    Ok(())
}

/// A cache that cannot be read is set aside, since it may be a later Berth's.
fn store(path: &Path, mut file: NamedTempFile, found: &[Tuned]) -> Result<()> {
    let mut cache = match Cache::read(path) {
        Ok(cache) => cache,
        Err(error) => {
            ensure!(path.is_file(), "it is not a file");
            let mut aside = path.as_os_str().to_owned();
            aside.push(".old");
            std::fs::rename(path, &aside)?;
            eprintln!(
                "berth: warning: the earlier tuning is now in {}: {error:#}",
                aside.display()
            );
            Cache::default()
        }
    };
    cache.merge(found);
    file.write_all(&serde_json::to_vec_pretty(&cache)?)?;
    Ok(file.persist(path).map(drop)?)
}

fn table(found: &[Tuned]) -> String {
    let row = |one: &Tuned| {
        let [default, tuned] = [one.default_seconds, one.seconds].map(|seconds| 1e3 * seconds);
        let from = 4_u128.saturating_pow(one.size);
        format!("{default:>12.3}{tuned:>12.3}{from:>14}  {}: {}\n", one.name, one.description)
    };
    let rows: String = found.iter().map(row).collect();
    format!("  default ms    tuned ms   iterations+  kernel\n{rows}")
}
