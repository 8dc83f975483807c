//! Compiles the C++ shim against the LLVM that llvm-sys uses.

use std::{env, process::Command};

fn main() {
    let prefix = env::var_os("LLVM_SYS_221_PREFIX").expect("set in .cargo/config.toml");
    let config = std::fs::canonicalize(prefix).expect("run scripts/setup").join("bin/llvm-config");
    let output = Command::new(config).arg("--cxxflags").output().expect("llvm-config runs");
    let mut build = cc::Build::new();
    for flag in String::from_utf8_lossy(&output.stdout).split_whitespace() {
        match flag.strip_prefix("-I") {
            Some(folder) => build.flag("-isystem").flag(folder),
            None => build.flag(flag),
        };
    }
    build.cpp(true).opt_level(1).debug(false).define("NDEBUG", None);
    build
        .files(
            ["plugin", "queries", "loops", "edits", "imports"].map(|one| format!("shim/{one}.cpp")),
        )
        .compile("berth_shim");
    println!("cargo::rerun-if-changed=shim");
}
