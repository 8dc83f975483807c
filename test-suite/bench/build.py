"""Builds every workload as Berth, as stock Clang and as its CUDA twin, into a folder that runs on a
GPU machine with no Clang or Rust. scripts/bundle calls this."""

import argparse
import re
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE.parent / "workloads"
RELEASE = HERE.parent.parent / "target/release"
# Every Linux machine has these, and its own copies must be the ones that are used.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|cuda)\.so")
TUNED = [
    "-foffload-lto",
    "-fopenmp-assume-no-thread-state",
    "-fopenmp-assume-no-nested-parallelism",
]
# Where a small loop happens to start changes its speed by more than the probes look for.
PROBE = ["-Xarch_host", "-falign-functions=64", "-Xarch_host", "-falign-loops=64", "-lm"]

# A workload that is another in a different style shares its twin.
TWINS = {"views": "matmul"}

Command = list[str | Path]
PLAIN: Command = [RELEASE / "berth-support/llvm/bin/clang", "-O3", "-s", "-fopenmp"]


def compilers(options: argparse.Namespace) -> dict[str, Command]:
    """The command for each build of an OpenMP workload."""
    offload: Command = ["-O3", "-s", "-fopenmp", f"--offload-arch={options.arch}"]
    berth: Command = [RELEASE / "berth-cc", *offload]
    builds = {
        "berth": berth,
        "texture": [*berth, "--berth-place=texture"],
        "spmd": [*berth, "--berth-disable=spmd"],
        "fuse-reductions": [*berth, "--berth-disable=fuse-reductions"],
        "all": [*berth, "--berth-disable=all"],
    }
    if options.stock:
        libraries = options.stock / "usr/lib/llvm-19/lib"
        stock: Command = ["clang-19", *offload, f"--cuda-path={options.stock / 'cuda'}"]
        stock += [f"--libomptarget-nvptx-bc-path={libraries}", f"-L{libraries}"]
        stock += [f"-I{libraries / 'clang/19/include'}", f"-Wl,-rpath,{libraries}"]
        builds |= {"stock": stock, "stock-tuned": [*stock, *TUNED]}
    return builds


def twin_compiler(arch: str) -> Command:
    cuda = (RELEASE / "berth-support/cuda").resolve()
    runtime = min(cuda.glob("lib*/libcudart.so.*"))
    linking = ["-cudart=none", f"-L{runtime.parent}", f"-l:{runtime.name}"]
    return [
        cuda / "bin/nvcc",
        "-O3",
        f"-arch={arch}",
        *linking,
        f"-Xlinker=-s,-rpath,{runtime.parent}",
    ]


def lifted_jobs(options: argparse.Namespace, folder: Path) -> list[Command]:
    """Each CPU-only workload with --berth-auto, with plain Clang, and as its twin if it has one."""
    folder.mkdir(parents=True, exist_ok=True)
    lifting = [*compilers(options)["berth"], "--berth-auto"]
    jobs: list[Command] = []
    for source in sorted(WORKLOADS.glob("plain/*.c*")):
        is_twin = source.suffix == ".cu"
        builds = (
            {"twin": twin_compiler(options.arch)} if is_twin else {"berth": lifting, "host": PLAIN}
        )
        for build, compiler in builds.items():
            jobs.append([*compiler, source, "-lm", "-o", folder / f"{source.stem}.{build}"])
    return jobs


def libraries_of(program: Path) -> list[Path]:
    listing = subprocess.check_output(["ldd", program], text=True)
    paths = [Path(path) for path in re.findall(r"=> (.+) \(0x", listing)]
    return [path for path in paths if not SYSTEM_LIBRARY.match(path.name)]


def pack_stock_libraries(folder: Path) -> None:
    """Stock Clang's runtime loads all of LLVM, which is a third of the size with xz."""
    packed = folder / "stock-lib.tar.xz"
    if not packed.exists():
        with tarfile.open(packed.with_suffix(".part"), "w:xz", dereference=True) as archive:
            for library in libraries_of(folder / "stock/steps"):
                archive.add(library, library.name)
        packed.with_suffix(".part").rename(packed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--arch", required=True)
    parser.add_argument("--stock", type=Path, help="holds LLVM 19's offload runtime and CUDA 12.4")
    parser.add_argument("--only", nargs="+", help="the workloads to build")
    options = parser.parse_args()

    folder = options.folder / "bench"
    sources = {source.stem: source for source in sorted(WORKLOADS.glob("openmp/*.c*"))}
    names = options.only or list(sources)
    jobs: list[Command] = []
    for build, compiler in {**compilers(options), "twin": twin_compiler(options.arch)}.items():
        (folder / build).mkdir(parents=True, exist_ok=True)
        for name in names:
            twin = WORKLOADS / f"cuda/{TWINS.get(name, name)}.cu"
            source = twin if build == "twin" else sources[name]
            libraries = ["-lm", "-lstdc++"] if source.suffix == ".cpp" else ["-lm"]
            jobs.append([*compiler, source, *libraries, "-o", folder / build / name])
    jobs += lifted_jobs(options, folder / "lifted")
    for probe in HERE.glob("*.c"):
        jobs.append([*compilers(options)["berth"], probe, *PROBE, "-o", folder / probe.stem])
    jobs.append([*PLAIN, HERE / "host_speed.c", *PROBE, "-o", folder / "host_speed_plain"])
    with ThreadPoolExecutor() as pool:
        list(pool.map(subprocess.check_call, jobs))

    (options.folder / "lib").mkdir(exist_ok=True)
    for library in libraries_of(folder / "copy_rate") + libraries_of(folder / "twin" / names[0]):
        shutil.copy(library, options.folder / "lib")
    if options.stock:
        pack_stock_libraries(folder)
    shutil.copy(HERE / "run.py", options.folder / "benchmark")


if __name__ == "__main__":
    main()
