//! Compiles the C++ shim against the LLVM whose number ends the package's name.

use std::{fs, path::Path, process::Command};

const SHIM: &str = "../../shim";
/// Those beside `plugin.cpp`.
const PARTS: [&str; 5] = ["queries", "loops", "edits", "imports", "versions"];

fn main() {
    let major = env!("CARGO_PKG_NAME").trim_start_matches("berth-llvm");
    println!("cargo::rustc-check-cfg=cfg(llvm, values(\"19\", \"22\"))");
    println!("cargo::rustc-cfg=llvm=\"{major}\"");
    // Clippy links nothing.
    if cfg!(clippy) {
        return;
    }
    let record = format!("../../../target/toolchain/llvm-{major}.prefix");
    println!("cargo::rerun-if-changed={record}");
    println!("cargo::rerun-if-changed={SHIM}");
    let prefix = fs::read_to_string(record)
        .unwrap_or_else(|_| panic!("there is no LLVM {major}; run scripts/setup --add {major}"));
    let config = Path::new(prefix.trim_end()).join("bin/llvm-config");
    let ask = |option| {
        let output = Command::new(&config).arg(option).output().expect("llvm-config runs");
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    };
    let headers = ask("--includedir");
    let mut build = cc::Build::new();
    build.flag("-isystem").flag(&headers);
    build.flags(ask("--cxxflags").replace(&format!("-I{headers}"), "").split_whitespace());
    build.cpp(true).opt_level(1).debug(false).define("NDEBUG", None);
    // The passes, which call the shim, come after it in the link.
    build.link_lib_modifier("+whole-archive");
    // As one unit, since most of the time goes into LLVM's headers.
    for part in PARTS {
        build.flag("-include").flag(format!("{SHIM}/{part}.cpp"));
    }
    build.file(format!("{SHIM}/plugin.cpp")).compile("berth_shim");
}
