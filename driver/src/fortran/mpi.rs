//! The module `mpi`, for an MPI whose own file of it is another compiler's. Its library serves Flang all the same.

use bstr::ByteSlice;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Is at the start of Flang's module files.
const SIGN: &str = "!mod$";
/// Open MPI's interfaces of `MPI_Sizeof` have a kind of real that Flang lacks.
const LEFT_OUT: &str = "mpif-sizeof.h";

/// Its source, if the first file of it in these folders is not Flang's, and `mpif.h` is beside that.
pub fn source(folders: &[PathBuf]) -> Option<String> {
    let folder = folders.iter().find(|folder| folder.join("mpi.mod").exists())?;
    let read = |name| std::fs::read(folder.join(name)).ok();
    (!read("mpi.mod")?.contains_str(SIGN)).then_some(())?;
    let header = read("mpif.h")?.to_str_lossy().to_lowercase();
    let declarations: Vec<_> = header.lines().filter(|line| !line.contains(LEFT_OUT)).collect();

    // So that `only` can name them. C's header has the list.
    let prototypes =
        ["mpi.h", "mpi_proto.h"].map(read).into_iter().flatten().collect::<Vec<_>>().concat();
    let prototypes = prototypes.to_str_lossy().to_lowercase();
    let words: Vec<_> = prototypes.split_whitespace().collect();
    let functions = words.windows(2).filter(|pair| pair[0] == "int" && pair[1].starts_with("mpi_"));
    let names: BTreeSet<_> =
        functions.filter_map(|pair| Some(pair[1].split_once('(')?.0)).collect();
    let externals = names
        .into_iter()
        .filter(|name| !name.ends_with("_fn"))
        .map(|name| format!("external {name}\n"));
    Some(format!(
        "module mpi\n{}\n{}end module\n",
        declarations.join("\n"),
        String::from_iter(externals)
    ))
}
