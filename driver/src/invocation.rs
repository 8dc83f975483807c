//! One run of Clang for the user: the arguments that it gets, and what they ask for.
//!
//! Berth reads the arguments only to take its own options out and to make its few [`Edit`]s. What they ask
//! for comes from Clang's [`Plan`]. Both runs of Clang, and the host's and each device's compilation, read
//! the same files, so a stream is read once, into a copy.

use crate::arguments::{Request, options_in};
use crate::linked::Linked;
use crate::options::{Device, Options};
use crate::other_compilers;
use crate::plan::Plan;
use crate::response_file::{self, Expansion, path_after};
use crate::scratch::{Scratch, is_stream};
use crate::toolchain::{self, Clang, Home};
use crate::words::joined;
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Clang edits its command line as this variable says.
const OVERRIDES: &str = "CCC_OVERRIDE_OPTIONS";

pub struct Invocation {
    pub options: Options,
    /// Those, as they were written.
    pub ours: Vec<OsString>,
    pub clang: Clang,
    pub request: Request,
    pub plan: Plan,
    pub line: Line,
}

/// The user's arguments, as Clang is to get them.
pub struct Line {
    program: PathBuf,
    is_cxx: bool,
    /// Without response files.
    pub words: Vec<OsString>,
    /// The same as `words` while those are unchanged, with the user's own response files.
    as_given: Option<Vec<OsString>>,
    expansion: Expansion,
    pub overrides: Option<OsString>,
    pub scratch: Scratch,
}

/// What Clang must not get as the user wrote it, wherever that was.
struct Edit {
    device: Device,
    /// The last word on `-fopenacc`.
    openacc: Option<bool>,
}

impl Invocation {
    pub fn read(home: &Home, is_cxx: bool, given: &[OsString]) -> Result<Invocation> {
        let expansion = response_file::expand(given)?;
        let words = in_own_terms(&expansion.words)?;
        let is_unchanged = words == expansion.words && !expansion.has_streams;
        let (ours, theirs) = set_ours_apart(&words);
        let options = Options::read(&ours)?;
        let (ours_in_sight, in_sight) = set_ours_apart(given);
        let mut line = Line {
            program: Clang::locate(home, options.clang.as_deref())?,
            is_cxx,
            words: theirs,
            as_given: (ours_in_sight == ours && is_unchanged).then_some(in_sight),
            expansion,
            overrides: std::env::var_os(OVERRIDES),
            scratch: Scratch::default(),
        };
        let mut edit = Edit { device: options.device, openacc: None };
        line.edit(&mut edit)?;
        let mut plan = line.ask()?;
        let clang = Clang::identify(line.program.clone(), plan.version.clone())?;
        let mut in_files = Edit { openacc: None, ..edit };
        if line.edit_configurations(&plan.configurations, &mut in_files)? {
            plan = line.ask()?;
        }
        ensure!(
            !plan.has_jobs || !plan.flags.is_empty(),
            "Clang does not tell its flags under -frecord-command-line; leave out what turns that off"
        );
        ensure!(
            !plan.front_end_has("-fopenacc"),
            "Clang's front end got -fopenacc, and would ignore the directives; give that flag to berth-cc itself"
        );
        let openacc = edit.openacc.or(in_files.openacc) == Some(true);
        let request = Request::of(&plan, &line.words, openacc);
        Ok(Invocation { options, ours, clang, request, plan, line })
    }

    /// The device code in the link, if there is one. Build systems often leave a language's flags out there.
    pub fn find_linked(&mut self) -> Result<Linked> {
        let Some(link) = self.plan.link.as_mut().filter(|_| !self.request.links_partly) else {
            return Ok(Linked::default());
        };
        self.line.copy_streamed_objects(link)?;
        let mut folders = link.iter().filter_map(|word| path_after("-L", word));
        self.request.finds_libatomic = folders.any(|folder| folder.join("libatomic.so").exists());
        let mut linked = Linked::by(link);
        linked.cuda |= self.request.cuda || linked.names_cudart;
        self.request.names_cudart = linked.names_cudart;
        Ok(linked)
    }
}

pub fn in_own_terms(arguments: &[OsString]) -> Result<Vec<OsString>> {
    let mut words = Vec::new();
    for option in options_in(arguments) {
        match other_compilers::translate(&option[0].to_string_lossy())? {
            Some(flags) => words.extend(flags.into_iter().map(OsString::from)),
            None => words.extend_from_slice(option),
        }
    }
    Ok(words)
}

/// Berth's options, and Clang's arguments.
fn set_ours_apart(arguments: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for option in options_in(arguments) {
        let is_ours = option[0].as_bytes().starts_with(b"--berth-");
        if is_ours { &mut ours } else { &mut theirs }.extend_from_slice(option);
    }
    (ours, theirs)
}

impl Edit {
    fn apply(&mut self, words: &[OsString]) -> Result<Vec<OsString>> {
        let mut edited = Vec::new();
        for option in options_in(words) {
            let text = option[0].to_string_lossy();
            match text.split_once('=').unwrap_or((&text, "")) {
                // Clang would check the directives, and then ignore them.
                (switch @ ("-fopenacc" | "-fno-openacc"), _) => {
                    self.openacc = Some(switch == "-fopenacc");
                }
                // So that a build's own flags need no change to try it on the CPU device.
                ("--offload-arch" | "--cuda-gpu-arch", _) if self.device == Device::Cpu => {}
                ("-fopenmp-targets" | "--offload-targets", triples)
                    if self.device == Device::Cpu && triples.starts_with("nvptx") => {}
                (name, _)
                    if self.device == Device::Cpu
                        && name.starts_with("-Xopenmp-target")
                        && option
                            .last()
                            .is_some_and(|flag| path_after("-march=sm_", flag).is_some()) => {}
                ("--offload-arch" | "--cuda-gpu-arch", names)
                    if self.device == Device::Sim && names.contains("native") => {}
                // Clang's own tool may take a stub for the driver.
                ("--offload-arch" | "--cuda-gpu-arch", names) if names.contains("native") => {
                    let local = toolchain::local_architectures()?;
                    let local = local.context("--offload-arch=native finds no GPU")?.join(",");
                    edited.push(joined("--offload-arch=", names.replace("native", &local)));
                }
                // Berth adds flags after the user's.
                ("--", _) => edited.extend(option[1..].iter().map(|input| {
                    let is_like_flag = input.len() > 1 && input.as_bytes()[0] == b'-';
                    joined(if is_like_flag { "./" } else { "" }, input)
                })),
                _ => edited.extend_from_slice(option),
            }
        }
        Ok(edited)
    }

    /// To the overrides that add a flag.
    fn apply_to_overrides(&mut self, overrides: &OsStr) -> Result<OsString> {
        let is_quiet = overrides.as_bytes().starts_with(b"#");
        let mut edited = OsString::from(if is_quiet { "#" } else { "" });
        for item in overrides.as_bytes()[is_quiet.into()..].split(|&byte| byte == b' ') {
            let (action, flag) = item.split_at(item.len().min(1));
            let mut flags = vec![OsString::from_vec(flag.to_vec())];
            if matches!(action, b"+" | b"^") {
                flags = self.apply(&flags)?;
            }
            for flag in &flags {
                edited.extend([OsStr::from_bytes(action), flag, " ".as_ref()]);
            }
        }
        Ok(edited)
    }
}

impl Line {
    /// Clang, with these flags around the user's.
    pub fn command(&mut self, first: &[OsString], last: &[OsString]) -> Result<Command> {
        let mut command = self.clang();
        match &self.as_given {
            Some(given) => command.args(first).args(given),
            None => {
                ensure!(
                    !self.expansion.has_files
                        || !self.words.contains(&"--rsp-quoting=windows".into()),
                    "Berth has to rewrite these response files, and reads only POSIX quoting; leave out --rsp-quoting=windows"
                );
                command.args(first).args(self.expansion.pass(&self.words, &mut self.scratch)?)
            }
        };
        command.args(last);
        Ok(command)
    }

    /// Clang, with none of the user's arguments.
    pub fn clang(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(self.is_cxx.then_some("--driver-mode=g++"));
        command.envs(self.overrides.as_ref().map(|overrides| (OVERRIDES, overrides)));
        command
    }

    fn ask(&mut self) -> Result<Plan> {
        Plan::ask(self.command(&["-###".into()], &[])?)
    }

    fn set(&mut self, words: Vec<OsString>) {
        if words != self.words {
            (self.words, self.as_given) = (words, None);
        }
    }

    fn edit(&mut self, edit: &mut Edit) -> Result<()> {
        let mut words = edit.apply(&self.words)?;
        for index in 0..words.len() {
            let prefix = if index > 0 && words[index - 1] == "--config" { "" } else { "--config=" };
            if let Some(path) = path_after(prefix, &words[index]) {
                words[index] = joined(prefix, self.scratch.rereadable(path)?);
            }
        }
        self.set(words);
        let overrides = self.overrides.as_ref().map(|given| edit.apply_to_overrides(given));
        self.overrides = overrides.transpose()?;
        Ok(())
    }

    /// Where the `files` need an edit, Clang gets a copy in their place. Tells whether it does.
    fn edit_configurations(&mut self, files: &[PathBuf], edit: &mut Edit) -> Result<bool> {
        let mut flags = Vec::new();
        for file in files {
            flags.extend(response_file::expand_configuration(file)?);
        }
        let edited = edit.apply(&flags)?;
        if edited == flags {
            return Ok(false);
        }
        let copy = self.scratch.write("edited.cfg", &response_file::join(&edited))?;
        let names_file =
            |word: &OsString| word == "--config" || path_after("--config=", word).is_some();
        let others = options_in(&self.words).filter(|option| !names_file(&option[0])).flatten();
        let instead = ["--no-default-config".into(), joined("--config=", copy)];
        self.set(instead.into_iter().chain(others.cloned()).collect());
        Ok(true)
    }

    /// For a compilation that reads each source once for the host, and once for each device.
    pub fn copy_streamed_sources(&mut self, plan: &Plan) -> Result<()> {
        let sources: BTreeSet<_> = plan.sources().collect();
        let (mut words, mut copies) = (Vec::new(), Vec::new());
        for option in options_in(&self.words) {
            match option == ["-"] && sources.contains(Path::new("-")) {
                true => words.extend(["-iquote.".into(), copy_standard_input(&mut self.scratch)?]),
                false => words.extend_from_slice(option),
            }
        }
        // Clang then finds each copy under the stream's own name.
        for source in sources.into_iter().filter(|source| is_stream(source)) {
            let (name, copy) = (std::path::absolute(source)?, self.scratch.rereadable(source)?);
            let [name, copy] = [&name, &copy].map(|path| path.to_string_lossy());
            copies
                .push(serde_json::json!({"type": "file", "name": name, "external-contents": copy}));
        }
        if !copies.is_empty() {
            let overlay =
                serde_json::json!({"version": 0, "use-external-names": false, "roots": copies});
            let overlay = self.scratch.write("overlay", overlay.to_string().as_bytes())?;
            words.push(joined("-ivfsoverlay", overlay));
        }
        self.set(words);
        Ok(())
    }

    /// For a link, whose objects and response files are read for their device code first. `link` has the
    /// linker's arguments, and gets those that it stands for.
    fn copy_streamed_objects(&mut self, link: &mut Vec<OsString>) -> Result<()> {
        let mut copies = BTreeMap::new();
        for argument in std::mem::take(link) {
            let is_input = || options_in(&self.words).any(|option| option == [&*argument]);
            let expansion = response_file::expand(std::slice::from_ref(&argument))?;
            if expansion.has_streams {
                copies.insert(
                    argument,
                    expansion.pass(&expansion.words, &mut self.scratch)?.remove(0),
                );
                link.extend(expansion.words);
            } else if is_stream(argument.as_ref()) && is_input() {
                let copy = self.scratch.rereadable(argument.as_ref())?.into_os_string();
                link.push(copy.clone());
                copies.insert(argument, copy);
            } else {
                link.extend(expansion.words);
            }
        }
        // A stream may be one of the parts of a -Wl.
        let replace = |word: &OsString| {
            let parts = word.as_bytes().split(|&byte| byte == b',');
            let copy_of = |part| copies.get(OsStr::from_bytes(part)).map(|copy| copy.as_bytes());
            OsString::from_vec(bstr::join(",", parts.map(|part| copy_of(part).unwrap_or(part))))
        };
        self.set(self.words.iter().map(replace).collect());
        Ok(())
    }
}

fn copy_standard_input(scratch: &mut Scratch) -> Result<OsString> {
    let mut source = Vec::new();
    std::io::stdin().read_to_end(&mut source).context("cannot read the standard input")?;
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&source);
    Ok(scratch.write("-", &[b"#line 1 \"<stdin>\"\n", source].concat())?.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arguments::tests::words;

    #[test]
    fn values_are_not_read_as_options() {
        let line = words("-o --berth-x -Xlinker -fopenacc --berth-device=cpu");
        let (ours, theirs) = set_ours_apart(&line);
        assert_eq!((&*ours, &*theirs), (&line[4..], &line[..4]));
        let mut edit = Edit { device: Device::Cpu, openacc: None };
        assert_eq!((edit.apply(&theirs).unwrap(), edit.openacc), (theirs, None));
    }

    #[test]
    fn overrides_are_edited_like_flags() {
        let mut edit = Edit { device: Device::Cpu, openacc: None };
        let edited = edit.apply_to_overrides("#+-fopenacc ^--offload-arch=sm_90 x-g +-O1".as_ref());
        assert_eq!((edited.unwrap(), edit.openacc), ("#x-g +-O1 ".into(), Some(true)));
    }
}
