//! Compiles a second object for each of a link's files whose loops call functions that the others offer.
//! [`berth_abi::late_lifting`] says what is in it.

use crate::definitions::Definitions;
use crate::link_cache::Cache;
use crate::linked;
use crate::scratch::Scratch;
use crate::toolchain::{Home, Llvm};
use crate::words::{for_plugin, joined};
use anyhow::{Context, Result, ensure};
use berth_abi::kept_code::{KeptCode, Stage, part_name};
use berth_abi::late_lifting::{Index, LENT_FILE, Offer, Record, SECTION};
use bstr::ByteSlice;
use object::{Object, ObjectSection};
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Link<'a> {
    pub clang: &'a Path,
    /// The linker's arguments, and all the files that they lead to.
    pub words: &'a [OsString],
    pub files: &'a BTreeSet<PathBuf>,
}

struct Part<'d> {
    index: Index,
    code: KeptCode<'d>,
    /// Of its device code, or none for the CPU device.
    gpus: BTreeSet<&'d str>,
}

type Offers<'p> = HashMap<&'p str, (usize, &'p Offer)>;

/// `inputs` are objects that the linker is sure to take.
pub fn run(inputs: &BTreeSet<PathBuf>, link: &Link, scratch: &mut Scratch) -> Result<Vec<PathBuf>> {
    let objects = inputs.iter().filter_map(|path| linked::read_unless_linked(path));
    let objects: Vec<_> = objects.filter(|object| object.contains_str(SECTION)).collect();
    let mut parts: Vec<_> = objects.iter().flat_map(|object| parts_of(object)).flatten().collect();
    if parts.iter().all(|part| part.index.wants.is_empty()) || link.has(&["r", "relocatable"]) {
        return Ok(Vec::new());
    }
    let llvm = link.llvm()?;
    parts.retain(|part| part.index.llvm == llvm);
    let definitions = Definitions::of(link.files.iter().map(|path| &**path));
    let (renamed, is_library) = (link.renamed(), link.has(&["shared"]));
    let is_final = |(name, (_, offer)): &(&str, (usize, &Offer))| {
        (offer.is_hidden || !is_library)
            && definitions.has_only_one(name)
            && !renamed.contains(name)
    };
    let offers = parts.iter().enumerate().flat_map(|(home, part)| {
        part.index.offers.iter().map(move |(name, offer)| (name.as_str(), (home, offer)))
    });
    let (offers, mut made): (Offers, _) = (offers.filter(is_final).collect(), Vec::new());
    for (index, part) in parts.iter().enumerate() {
        let rounds_alike = |homes: &BTreeSet<usize>| {
            homes.iter().all(|&home| parts[home].code.rounds_like(&part.code))
        };
        let homes = part
            .index
            .wants
            .iter()
            .filter_map(|names| homes_of(names, &offers))
            .filter(rounds_alike);
        let homes: BTreeSet<_> = homes.flatten().filter(|&home| home != index).collect();
        if !homes.is_empty() {
            let sources: Vec<_> =
                [index].into_iter().chain(homes).map(|home| &parts[home]).collect();
            let lent = |part: &&Part| -> Vec<String> {
                part.index
                    .offers
                    .keys()
                    .filter(|name| offers.contains_key(name.as_str()))
                    .cloned()
                    .collect()
            };
            let object = compile(
                link,
                &sources,
                &sources.iter().flat_map(lent).collect::<Vec<_>>().join("\n"),
            )?;
            // A tool may have made local what the first objects keep for it.
            if definitions.suffice_for(&object) {
                made.push(scratch.write("lifted.o", &object)?);
            }
        }
    }
    Ok(made)
}

impl Link<'_> {
    fn options(&self) -> impl Iterator<Item = &str> {
        self.words.iter().filter_map(|word| word.to_str()).map(|word| word.trim_start_matches('-'))
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.options().any(|option| flags.contains(&option))
    }

    /// The names that an option gives another meaning.
    fn renamed(&self) -> BTreeSet<&str> {
        let spaced = self.options().zip(self.options().skip(1));
        let pairs = spaced.chain(self.options().filter_map(|option| option.split_once('=')));
        let values = pairs.filter(|(option, _)| ["wrap", "defsym"].contains(option));
        values.filter_map(|(_, value)| value.split('=').next()).collect()
    }

    fn cuda(&self) -> Option<PathBuf> {
        let (_, path) = self.options().find_map(|option| option.split_once("--berth-cuda="))?;
        Path::new(path).canonicalize().ok()
    }

    fn llvm(&self) -> Result<u32> {
        let output = Command::new(self.clang).arg("-dumpversion").output();
        let version = output
            .ok()
            .and_then(|output| output.stdout.to_str().ok()?.split('.').next()?.parse().ok());
        version.with_context(|| format!("cannot ask {} for its version", self.clang.display()))
    }
}

/// The parts that have these functions and all that they call, if every one is offered.
fn homes_of(names: &[String], offers: &Offers) -> Option<BTreeSet<usize>> {
    let (mut homes, mut seen, mut pending) =
        (BTreeSet::new(), BTreeSet::new(), Vec::from_iter(names));
    while let Some(name) = pending.pop() {
        if seen.insert(name) {
            let (home, offer) = *offers.get(name.as_str())?;
            homes.insert(home);
            pending.extend(&offer.calls);
        }
    }
    Some(homes)
}

fn parts_of(object: &[u8]) -> Option<Vec<Part<'_>>> {
    let file = object::File::parse(object).ok()?;
    let section = |name| file.section_by_name(name)?.data().ok();
    let gpus = gpus_in(section(".llvm.offloading")?);
    let part = |Record { index, code }| {
        Some(Part { index, code: KeptCode::decode(code)?, gpus: gpus.clone() })
    };
    Record::all_in(section(SECTION)?).into_iter().map(part).collect()
}

/// Reads the key `arch` of each of LLVM's offload binaries in a section.
fn gpus_in(section: &[u8]) -> BTreeSet<&str> {
    const MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];
    let gpu = |binary: &'_ [u8]| {
        let word = |at: usize| Some(usize::from_le_bytes(*binary.get(at..)?.first_chunk()?));
        let entry = word(16)?;
        let (pairs, count) = (word(entry.checked_add(8)?)?, word(entry + 16)?);
        let is_arch = |&pair: &usize| {
            word(pair)
                .and_then(|key| binary.get(key..))
                .is_some_and(|key| key.starts_with(b"arch\0"))
        };
        word((pairs..binary.len()).step_by(16).take(count).find(is_arch)? + 8)
    };
    let text = |at: usize| section.get(at..)?.split_str("\0").next()?.to_str().ok();
    let starts = section.find_iter(&MAGIC).filter(|start| start.is_multiple_of(8));
    starts
        .filter_map(|start| text(start.checked_add(gpu(&section[start..])?)?))
        .filter(|name| name.starts_with("sm_"))
        .collect()
}

fn flags_for(link: &Link, Part { code, gpus, .. }: &Part) -> Vec<OsString> {
    let mut flags: Vec<OsString> =
        ["-c", "-w", "-fPIC", "-ffunction-sections", "-fdata-sections", "-fopenmp", "--berth-auto"]
            .map(OsString::from)
            .into();
    flags.push(joined("--berth-clang=", link.clang));
    flags.extend(link.cuda().map(|cuda| joined("--cuda-path=", cuda)));
    flags.extend(gpus.iter().map(|gpu| joined("--offload-arch=", gpu)));
    flags.extend(gpus.is_empty().then(|| "--berth-device=cpu".into()));
    flags.extend(code.value_of("-berth-simulate").map(|_| "--berth-device=sim".into()));
    for option in ["disable", "place", "variants", "memory"] {
        let value = code.value_of(&format!("-berth-{option}="));
        flags.extend(value.map(|value| format!("--berth-{option}={value}").into()));
    }
    let processor = code.arguments.iter().skip_while(|&&word| word != "-target-cpu").nth(1);
    flags.extend(processor.filter(|&&name| name != "x86-64").map(|name| joined("-march=", name)));
    flags.extend(code.value_of("-mcmodel=").map(|model| joined("-mcmodel=", model)));
    flags.extend(code.value_of("-O").map(|level| joined("-O", level)));
    flags.extend(code.value_of("-debug-info-kind=").map(|_| "-gline-tables-only".into()));
    flags.extend(
        code.arguments.iter().filter(|word| word.starts_with("-Rpass")).map(OsString::from),
    );
    flags.extend(
        code.arithmetic()
            .filter(|word| !word.starts_with("-nvptx"))
            .map(|word| joined("-Xclang=", word)),
    );
    // It has to follow the driver's own word on the link.
    flags.extend(for_plugin(format!("-berth-link={}", Stage::Lift).into()));
    flags
}

/// The first part has the loops. `lent` names the functions that it may copy, a line each.
fn compile(link: &Link, parts: &[&Part], lent: &str) -> Result<Vec<u8>> {
    let (home, flags) = (Home::find()?, flags_for(link, parts[0]));
    let codes: Vec<_> = parts.iter().map(|part| &part.code).collect();
    let make = || {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let [source, object] = ["lifted.c", "lifted.o"].map(|name| folder.path().join(name));
        std::fs::write(&source, "")?;
        std::fs::write(folder.path().join(LENT_FILE), lent)?;
        for (index, code) in codes.iter().enumerate() {
            std::fs::write(folder.path().join(part_name(index)), code.bitcode)?;
        }
        let mut compiler = Command::new(home.0.join("berth-cc"));
        compiler
            .args(&flags)
            .arg("lifted.c")
            .current_dir(&folder)
            .env_remove("CCC_OVERRIDE_OPTIONS");
        let output = compiler.output().context("cannot run berth-cc")?;
        ensure!(
            output.status.success(),
            "cannot lift loops with their callees from other files; compile those loops with --berth-disable=cross-file\n{}",
            output.stderr.trim_end().as_bstr()
        );
        eprint!("{}", output.stderr.as_bstr());
        Ok(std::fs::read(object)?)
    };
    // Remarks come from the compiler itself.
    if codes[0].value_of("-Rpass").is_some() {
        return make();
    }
    let plugins: Vec<_> =
        home.built_for().into_iter().flat_map(|llvm: Llvm| home.compiler_parts(llvm)).collect();
    let cache = Cache::open(plugins.iter().map(|path| &**path).chain([link.clang]))?;
    cache.get_or_make(
        (&flags, lent, codes.iter().map(|code| code.bitcode).collect::<Vec<_>>()),
        make,
    )
}
