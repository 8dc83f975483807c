//! What tuning has found for one module's kernels on one GPU, and the log of a run that is tuned.

use crate::library::Library;
use anyhow::{Context, Result};
use berth_abi::{Cache, Optimisation, Preference, Summary, Tuned, size_class};
use berth_sys::lock::{Mutex, ReentrantMutex, ReentrantMutexGuard, rank};
use berth_sys::settings;
use std::collections::HashSet;
use std::fs::OpenOptions;
use std::io::Write;
use std::sync::{Arc, LazyLock, Once, OnceLock};
use xxhash_rust::xxh3::Xxh3;

static CACHE: LazyLock<Cache> = LazyLock::new(|| {
    let is_wanted = settings::is_on(Optimisation::Tuning) && settings::get().tuning_log.is_none();
    let Some(path) = Cache::path().filter(|_| is_wanted) else { return Cache::default() };
    Cache::read(&path).unwrap_or_else(|error| {
        let path = path.display();
        eprintln!("berth: warning: the tuning in {path} is ignored: {error:#}; remove it, or run berth tune again");
        Cache::default()
    })
});

/// The best way that the trials of one launch have found.
pub struct Outcome {
    pub preference: Preference,
    pub description: String,
    pub default_seconds: f64,
    pub seconds: f64,
}

pub struct Tuning {
    library: Arc<Library>,
    /// Absent for the CPU device, which is not tuned.
    gpu: Option<String>,
    found: OnceLock<Vec<&'static Tuned>>,
    /// Each kernel and size that this run has tried.
    tried: Mutex<HashSet<(String, u32)>, rank::TunedSizes>,
}

/// A trial puts back what it overwrote, so no other construct may run meanwhile.
#[inline]
pub fn one_construct_at_a_time() -> Option<ReentrantMutexGuard<'static, ()>> {
    static LOCK: ReentrantMutex<(), rank::TunedStep> = ReentrantMutex::new(());
    settings::get().tuning_log.as_ref().map(|_| LOCK.lock())
}

fn program() -> String {
    std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned()
}

impl Tuning {
    pub fn new(library: Arc<Library>, gpu: Option<String>) -> Tuning {
        Tuning { library, gpu, found: OnceLock::new(), tried: Mutex::default() }
    }

    pub fn preference(&self, kernel: &Summary, trip_count: u64) -> Option<&Preference> {
        let mut found = self.found.get_or_init(|| self.find()).iter();
        let tuned =
            found.find(|one| one.size == size_class(trip_count) && one.entry == kernel.entry)?;
        settings::is_on_for(Optimisation::Tuning, &kernel.name).then_some(&tuned.preference)
    }

    /// Under `berth tune`, true the first time that a kernel has a launch of this size.
    pub fn is_due(&self, kernel: &Summary, trip_count: u64) -> bool {
        settings::get().tuning_log.is_some()
            && self.tried.lock().insert((kernel.entry.clone(), size_class(trip_count)))
    }

    pub fn log(&self, kernel: &Summary, trip_count: u64, outcome: Outcome) -> Result<()> {
        let Some((path, gpu)) = settings::get().tuning_log.as_ref().zip(self.gpu.clone()) else {
            return Ok(());
        };
        let Outcome { preference, description, default_seconds, seconds } = outcome;
        let (name, entry, size) =
            (kernel.name.clone(), kernel.entry.clone(), size_class(trip_count));
        let (program, code) = (program(), self.code());
        let tuned = Tuned {
            program,
            gpu,
            code,
            name,
            entry,
            size,
            preference,
            description,
            default_seconds,
            seconds,
        };
        let line = serde_json::to_string(&tuned)? + "\n";
        let log = OpenOptions::new().append(true).open(path);
        log.and_then(|mut log| log.write_all(line.as_bytes()))
            .with_context(|| format!("cannot write the tuning log {}", path.display()))
    }

    fn code(&self) -> String {
        let mut hasher = Xxh3::new();
        self.library.images.iter().for_each(|image| hasher.update(image));
        format!("{:016x}", hasher.digest())
    }

    fn find(&self) -> Vec<&'static Tuned> {
        static WARNED: Once = Once::new();
        let Some(gpu) = self.gpu.as_ref().filter(|_| !CACHE.kernels.is_empty()) else {
            return Vec::new();
        };
        let (code, on_gpu) = (self.code(), || CACHE.kernels.iter().filter(|one| one.gpu == *gpu));
        let found: Vec<_> = on_gpu().filter(|one| one.code == code).collect();
        let program = program();
        if found.is_empty() && on_gpu().any(|one| one.program == program) {
            WARNED.call_once(|| {
                eprintln!("berth: warning: the tuning of {program} is for another build and is ignored; run berth tune again");
            });
        }
        found
    }
}
