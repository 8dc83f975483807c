//! The flags that add host access checks to any file, whether it offloads or not, and that tell the runtime
//! when a link has no other code, or none that can reach the program's unseen.

use crate::arguments::Request;
use crate::isolation::Isolation;
use crate::options::Options;
use crate::toolchain::{Clang, Home};
use crate::words::{for_plugin, joined};
use berth_abi::checks::{AT_LINK_SYMBOL, Coverage, MAGIC};
use bstr::ByteSlice;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The starts of the names of the system's own objects and archives. Their code touches only what it is given.
const SYSTEM_FILES: [&str; 13] = [
    "crt1.",
    "Scrt1.",
    "crti.",
    "crtn.",
    "crtbegin",
    "crtend",
    "crtfastmath.",
    "libflang_rt.",
    "libgcc.",
    "libgcc_eh.",
    "libc_nonshared.",
    "libclang_rt.builtins",
    "libcudart_static.",
];

pub struct HostChecks {
    coverage: Coverage,
    uses_lld: bool,
    plugin: PathBuf,
    support: PathBuf,
}

/// What the checks need to know of a link's inputs.
#[derive(Default)]
pub struct Objects {
    checked: Checked,
    isolation: Isolation,
}

/// How far the functions of a link's inputs have checks. The later is the worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Checked {
    #[default]
    All,
    /// If the linker runs the pass.
    AtLink,
    NotAll,
}

impl HostChecks {
    pub fn find(home: &Home, clang: &Clang, request: &Request) -> HostChecks {
        let has_lld =
            || request.linker.as_ref().is_none_or(|name| name == "lld") && clang.has_lld();
        let coverage = match request.lto {
            false => Coverage::All,
            true if has_lld() => Coverage::AtLink,
            true => Coverage::Launching,
        };
        let names_lld = request.linker.as_ref().is_some_and(|name| name.contains("lld"));
        let uses_lld = names_lld || coverage == Coverage::AtLink;
        HostChecks { coverage, uses_lld, plugin: home.plugin(clang.llvm), support: home.support() }
    }

    pub fn compile(&self, options: &Options) -> Vec<OsString> {
        // -fplugin loads it early enough for its options.
        let mut flags =
            vec![joined("-fplugin=", &self.plugin), joined("-fpass-plugin=", &self.plugin)];
        // This only makes Clang track source locations, and so pass names and lines to the runtime.
        flags.extend(["-Xclang=-opt-record-format".into(), "-Xclang=yaml".into()]);
        flags.extend(for_plugin(joined("-berth-checks=", self.coverage.to_string())));
        if !options.disable.is_empty() {
            flags.extend(for_plugin(joined("-berth-disable=", options.disable.join(","))));
        }
        flags
    }

    pub fn link(&self) -> Vec<OsString> {
        let mut flags = match self.coverage {
            Coverage::AtLink => vec![
                "-fuse-ld=lld".into(),
                // GNU's linkers let a version script name a symbol that is not there.
                "-Wl,--undefined-version".into(),
                "-Xlinker".into(),
                joined("--load-pass-plugin=", &self.plugin),
            ],
            _ => Vec::new(),
        };
        // Under --gc-sections, lld would drop the table of the program's kernels.
        flags.extend(self.uses_lld.then(|| "-Wl,-z,nostart-stop-gc".into()));
        flags
    }

    /// The object that says so, if all the code of a link is checked or the rest is isolated.
    pub fn vouch(&self, inputs: &Objects) -> Option<[OsString; 2]> {
        let worst = if self.coverage == Coverage::AtLink { Checked::AtLink } else { Checked::All };
        let note = match inputs.checked <= worst {
            true => "whole.o",
            false => inputs.isolation.holds().then_some("isolated.o")?,
        };
        Some(["-Xlinker".into(), self.support.join(note).into()])
    }
}

impl Objects {
    /// The object is this file, or a member of it.
    pub fn add(&mut self, file: &Path, object: &[u8]) {
        let name = file.file_name().unwrap_or_default().as_bytes();
        if !SYSTEM_FILES.iter().any(|start| name.starts_with_str(start)) {
            let checked = Checked::of(object);
            self.checked = self.checked.max(checked);
            self.isolation.add(object, checked == Checked::All);
        }
    }
}

impl Checked {
    fn of(object: &[u8]) -> Checked {
        match ElfFile64::<Endianness>::parse(object) {
            Ok(elf) if has_only_checked_code(&elf) => Checked::All,
            Err(_) if object.contains_str(AT_LINK_SYMBOL) => Checked::AtLink,
            _ => Checked::NotAll,
        }
    }
}

/// A partial link may have joined objects of both kinds, so it looks before each function.
fn has_only_checked_code(elf: &ElfFile64<Endianness>) -> bool {
    let has_other_code = |name| elf.section_by_name(name).is_some();
    let mut names =
        elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text || symbol.is_global());
    !has_other_code(".gnu.lto_.opts")
        && !has_other_code(".llvm.lto")
        && names.all(|symbol| {
            let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
            section.filter(|section| section.kind() == SectionKind::Text).is_none_or(|code| {
                let before = symbol.address().checked_sub(8).map(|start| code.data_range(start, 8));
                before.is_some_and(|bytes| bytes == Ok(Some(&MAGIC.to_le_bytes()[..])))
            })
        })
}
