//! Writes the man pages and the shell completions, from the commands' own definitions.

use crate::options::Options;
use anyhow::{Context, Result};
use clap::{Arg, Command, CommandFactory, ValueHint};
use clap_complete::Shell;
use std::path::Path;

const COMPILERS: [&str; 3] = ["berth-cc", "berth-c++", "berth-nvcc"];
const SEE_ALSO: &str = "The manual is in share/doc/berth under Berth's prefix. reference.md there has the \
    variables that a built program reads, such as BERTH_REPORT and BERTH_DISABLE.";

/// `share` is that folder of a prefix.
pub fn write(berth: Command, share: &Path) -> Result<()> {
    let berth = berth.disable_help_subcommand(true).after_long_help(SEE_ALSO);
    for mut command in [berth].into_iter().chain(COMPILERS.map(compiler)) {
        command.build();
        let name = command.get_name().to_owned();
        let parts = command.get_subcommands().filter(|one| !one.is_hide_set());
        for one in [&command].into_iter().chain(parts) {
            let page = clap_mangen::Man::new(one.clone())
                .source(concat!("Berth ", env!("CARGO_PKG_VERSION")));
            let mut text = Vec::new();
            page.render(&mut text)?;
            save(&share.join("man/man1").join(page.get_filename()), &text)?;
        }
        for (shell, file) in [
            (Shell::Bash, format!("bash-completion/completions/{name}")),
            (Shell::Zsh, format!("zsh/site-functions/_{name}")),
            (Shell::Fish, format!("fish/vendor_completions.d/{name}.fish")),
        ] {
            let mut text = Vec::new();
            clap_complete::generate(shell, &mut command, &name, &mut text);
            save(&share.join(file), &text)?;
        }
    }
    Ok(())
}

fn compiler(name: &'static str) -> Command {
    let clang = match name {
        "berth-c++" => "clang++",
        "berth-nvcc" => "clang++ or nvcc",
        _ => "clang",
    };
    let arguments = Arg::new("ARGUMENTS").num_args(0..).value_hint(ValueHint::FilePath).help(format!(
        "All that {clang} takes. -fopenmp, -fopenacc or a .cu file turns Berth on, --offload-arch=sm_90 \
         names the GPU, and -Rpass=berth and -Rpass-missed=berth say what Berth did and why"
    ));
    Options::command()
        .name(name)
        .version(env!("CARGO_PKG_VERSION"))
        .disable_version_flag(true)
        .disable_help_flag(true)
        .about(
            "Compile OpenMP, OpenACC and CUDA, and decide where the data lives and when it moves",
        )
        .long_about(None)
        .after_long_help(SEE_ALSO)
        .arg(arguments)
}

fn save(path: &Path, text: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| std::fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}
