//! The `berth` command.

use anyhow::Result;
use berth_driver::arguments::Request;
use berth_driver::fingerprint;
use berth_driver::flags::Flags;
use berth_driver::options::{Device, Options};
use berth_driver::toolchain::{Clang, Home};
use berth_driver::words::may_be_unused;
use clap::{ArgGroup, Args, CommandFactory, Parser, ValueHint};
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Berth decides where a GPU program's data lives and when it moves. Compile with berth-cc.
#[derive(Parser)]
#[command(name = "berth", version)]
enum Cli {
    /// Say what Berth found on this machine, and what to install
    Doctor,
    /// Say how each kernel uses each variable, where it is placed, whether it is pinned, and why
    Explain {
        /// Source files, and any flags that berth-cc takes. The default is -O2 -fopenmp
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        #[arg(value_hint = ValueHint::FilePath)]
        arguments: Vec<OsString>,
    },
    /// Print the flags with which plain Clang builds with Berth, quoted for a shell
    Flags(FlagsCommand),
    Profile(berth_profile::Profile),
    /// Run a program, try the ways to launch its kernels, and keep the fastest for later runs
    Tune {
        program: OsString,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Write the man pages and the shell completions into a prefix's share folder
    #[command(hide = true)]
    WriteManual {
        share: PathBuf,
    },
}

#[derive(Args)]
#[command(group(ArgGroup::new("step").required(true).multiple(true)))]
struct FlagsCommand {
    /// For compiling
    #[arg(long, group = "step")]
    compile: bool,
    /// For linking
    #[arg(long, group = "step")]
    link: bool,
    /// For CUDA, in place of OpenMP
    #[arg(long)]
    cuda: bool,
    /// For OpenACC, in place of OpenMP
    #[arg(long, conflicts_with = "cuda")]
    openacc: bool,
    /// With --openacc, for OpenMP as well
    #[arg(long, requires = "openacc")]
    openmp: bool,
    /// The GPU architectures, as for Clang
    #[arg(long, value_name = "ARCH", value_delimiter = ',')]
    offload_arch: Vec<String>,
    /// The CUDA toolkit, as for Clang
    #[arg(long, value_name = "PATH")]
    cuda_path: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    berth_driver::finish("berth", run(Cli::parse()))
}

fn run(cli: Cli) -> Result<ExitCode> {
    match cli {
        Cli::Doctor => Ok(if berth_driver::doctor::run(&Home::find()?) {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }),
        Cli::Explain { arguments } => berth_driver::explain::run(&Home::find()?, &arguments),
        Cli::Flags(command) => print_flags(&Home::find()?, command).map(|()| ExitCode::SUCCESS),
        Cli::Profile(profile) => profile.run().map(berth_driver::exit_code),
        Cli::Tune { program, arguments } => {
            berth_driver::tune::run(&program, &arguments).map(|()| ExitCode::SUCCESS)
        }
        Cli::WriteManual { share } => {
            berth_driver::manual::write(Cli::command(), &share).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn print_flags(home: &Home, command: FlagsCommand) -> Result<()> {
    let FlagsCommand { compile, link, cuda, openacc, openmp, offload_arch, cuda_path, options } =
        command;
    let clang = Clang::find(home, options.clang.as_deref())?;
    let request = Request {
        architectures: offload_arch,
        cuda,
        openacc,
        openmp,
        cuda_path,
        ..Request::default()
    };
    let flags = Flags::find(home, &clang, &options, &request, cuda)?;
    let architectures = request.architectures.iter().filter(|_| options.device == Device::Gpu);
    let mut words: Vec<_> =
        architectures.map(|name| format!("--offload-arch={name}").into()).collect();
    words.extend(flags.offload);
    words.extend(flags.compile.into_iter().filter(|_| compile));
    words.extend(fingerprint::uncached(home).into_iter().filter(|_| compile));
    words.extend(flags.link.into_iter().filter(|_| link));
    // OpenACC's flags have it already.
    let language = (!cuda && !openacc).then(|| "-fopenmp".into());
    let words = language.into_iter().chain(may_be_unused(words));
    let quoted = words.map(|word| quote(word.as_encoded_bytes())).collect::<Result<Vec<_>>>()?;
    let mut out = std::io::stdout();
    out.write_all(&quoted.join(&b' '))?;
    Ok(writeln!(out)?)
}

/// Leaves `=` and `,` bare, so that `$(berth flags)` works without `eval` when no path needs quotes.
fn quote(word: &[u8]) -> Result<Vec<u8>> {
    let is_plain = word.iter().all(|byte| {
        byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"-_./=,+:@".contains(byte)
    });
    Ok(if is_plain { word.to_vec() } else { shlex::bytes::try_quote(word)?.into_owned() })
}
