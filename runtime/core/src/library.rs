//! The device code that the program has registered.

use berth_abi::Summary;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{RwLock, rank};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// The device code of the executable or of one shared library. It is borrowed from that file, and
/// is not read once the library is unregistered.
#[derive(Default)]
pub struct Library {
    pub key: HostAddress,
    pub images: Vec<&'static [u8]>,
    /// The address that the host launches each kernel by, and the kernel's symbol.
    pub kernels: Vec<(HostAddress, String)>,
    /// The `declare target` variables.
    pub variables: Vec<(HostRange, String)>,
    /// The `indirect` functions, each with the device variable that points to it.
    pub functions: Vec<(HostAddress, String)>,
    /// The same for virtual tables.
    pub virtual_tables: Vec<(HostRange, String)>,
}

static LIBRARIES: RwLock<Vec<Arc<Library>>, rank::Libraries> = RwLock::new(Vec::new());
/// Rises whenever `LIBRARIES` changes.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

pub fn register(library: Library) {
    LIBRARIES.write().push(Arc::new(library));
    GENERATION.fetch_add(1, SeqCst);
}

pub fn unregister(key: HostAddress) {
    LIBRARIES.write().retain(|library| library.key != key);
    GENERATION.fetch_add(1, SeqCst);
}

pub fn generation() -> usize {
    GENERATION.load(SeqCst)
}

/// No library is unregistered while `visit` runs.
pub fn with_libraries<T>(visit: impl FnOnce(&[Arc<Library>]) -> T) -> T {
    visit(&LIBRARIES.read())
}

/// Reads a kernel's summary from the device code as it lies in the host's memory, and starts nothing.
pub fn summary_of(kernel: &str) -> Option<Summary> {
    let read = |image: &[u8], name: &str| {
        let file = ElfFile64::<Endianness>::parse(image).ok()?;
        let symbol = file
            .symbols()
            .chain(file.dynamic_symbols())
            .find(|symbol| symbol.name() == Ok(name))?;
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        Some(section.data_range(symbol.address(), symbol.size()).ok()??.to_vec())
    };
    let find = |image: &&[u8]| Summary::find(kernel, |name| Ok(read(image, name))).ok()?;
    with_libraries(|libraries| libraries.iter().flat_map(|library| &library.images).find_map(find))
}
