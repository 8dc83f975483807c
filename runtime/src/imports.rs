//! The names that the process's loaded files import.

use crate::address::HostRange;
use crate::os;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache};

pub struct File {
    pub code: HostRange,
    pub imports: Vec<String>,
}

/// Whether a loaded file is `wanted`, or cannot be read. Files whose names start with one of `known` are
/// left out.
pub fn any_file(known: &[&str], wanted: impl Fn(&File) -> bool) -> bool {
    os::loaded_files().into_iter().any(|(path, code)| {
        let name = os::file_name(&path);
        !["linux-vdso", "libberth."].iter().chain(known).any(|start| name.starts_with(start))
            && imports_of(&path).is_none_or(|imports| wanted(&File { code, imports }))
    })
}

/// The executable's path is empty.
fn imports_of(path: &str) -> Option<Vec<String>> {
    let file = ReadCache::new(
        std::fs::File::open(if path.is_empty() { "/proc/self/exe" } else { path }).ok()?,
    );
    let elf = ElfFile64::<Endianness, _>::parse(&file).ok()?;
    let imports = elf.dynamic_symbols().filter(|symbol| symbol.is_undefined());
    Some(imports.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_read_from_the_executable() {
        assert!(imports_of("").unwrap().iter().any(|name| name == "dlsym"));
    }
}
