"""Builds every workload as Berth, as stock Clang and as its CUDA twin, into a folder that runs on a
GPU machine with no Clang or Rust. scripts/bundle calls this."""

import argparse
import re
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE.parent / "workloads"
RELEASE = HERE.parent.parent / "target/release"
CUDA = (RELEASE / "berth-support/cuda").resolve()
# Every Linux machine has these, and its own copies must be the ones that are used.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|cuda)\.so")
DIRECTIVE = re.compile(r"^#pragma memcuda .*\n", re.MULTILINE)
TUNED = [
    "-foffload-lto",
    "-fopenmp-assume-no-thread-state",
    "-fopenmp-assume-no-nested-parallelism",
]
# Where a small loop happens to start changes its speed by more than the probes look for.
PROBE = ["-Xarch_host", "-falign-functions=64", "-Xarch_host", "-falign-loops=64", "-lm"]
STOCK_CLANG = "clang-19"
GCC = "gcc-12"
# The driver compiles this PTX for its GPU. CUDA 13's ptxas, which GCC would have check it, knows
# no target this old. GCC's table of kernels needs text relocations in a PIE.
GCC_OFFLOAD = [
    "-foffload=nvptx-none",
    "-foffload-options=nvptx-none=-misa=sm_70 -Wa,--no-verify -lm",
    "-no-pie",
]
GCC_PLUGIN = "libgomp-plugin-nvptx.so.1"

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
        stock: Command = [STOCK_CLANG, *offload, f"--cuda-path={options.stock / 'cuda'}"]
        stock += [f"--libomptarget-nvptx-bc-path={libraries}", f"-L{libraries}"]
        stock += [f"-I{libraries / 'clang/19/include'}", f"-Wl,-rpath,{libraries}"]
        builds |= {"stock": stock, "stock-tuned": [*stock, *TUNED]}
    return builds


def openacc_compiler(options: argparse.Namespace) -> Command:
    return ["-fopenacc" if word == "-fopenmp" else word for word in compilers(options)["berth"]]


def cuda_runtime() -> Path:
    return min(CUDA.glob("lib*/libcudart.so.*"))


def twin_compiler(arch: str) -> Command:
    runtime = cuda_runtime()
    linking = ["-cudart=none", f"-L{runtime.parent}", f"-l:{runtime.name}"]
    return [
        CUDA / "bin/nvcc",
        "-O3",
        f"-arch={arch}",
        *linking,
        f"-Xlinker=-s,-rpath,{runtime.parent}",
    ]


def plain_cuda_compiler(arch: str) -> Command:
    """Clang with no plugin. Its CUDA headers include one of cuRAND's, which Berth stands in for."""
    runtime = cuda_runtime()
    clang: Command = [RELEASE / "berth-support/llvm/bin/clang++", "-O3", "-s"]
    clang += [f"--offload-arch={arch}", f"--cuda-path={CUDA}", "-Wno-unknown-cuda-version"]
    clang += ["-idirafter", RELEASE / "berth-support/include"]
    return [*clang, f"-L{runtime.parent}", f"-l:{runtime.name}", f"-Wl,-rpath,{runtime.parent}"]


def openmp_jobs(options: argparse.Namespace, folder: Path) -> list[Command]:
    """Each offloading workload in each build, and as its twin."""
    sources = {source.stem: source for source in sorted(WORKLOADS.glob("openmp/*.c*"))}
    jobs: list[Command] = []
    for build, compiler in {**compilers(options), "twin": twin_compiler(options.arch)}.items():
        (folder / build).mkdir(exist_ok=True)
        for name in options.only or sources:
            twin = WORKLOADS / f"cuda/{TWINS.get(name, name)}.cu"
            source = twin if build == "twin" else sources[name]
            libraries = ["-lm", "-lstdc++"] if source.suffix == ".cpp" else ["-lm"]
            jobs.append([*compiler, source, *libraries, "-o", folder / build / name])
    return jobs


def lifted_jobs(options: argparse.Namespace, folder: Path) -> list[Command]:
    """Each CPU-only workload with --berth-auto, with plain Clang, and as its twin if it has one."""
    folder /= "lifted"
    folder.mkdir(exist_ok=True)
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


def memcuda_jobs(options: argparse.Namespace, folder: Path) -> list[Command]:
    """Each memcuda workload with its directives, and the programs that it is compared with."""
    folder /= "memcuda"
    folder.mkdir(exist_ok=True)
    sources = WORKLOADS / "memcuda"
    berth: Command = [RELEASE / "berth-c++", "-O3", "-s", f"--offload-arch={options.arch}"]
    clang, nvcc = plain_cuda_compiler(options.arch), twin_compiler(options.arch)

    bare = folder / "batches.cu"
    bare.write_text(DIRECTIVE.sub("", (sources / bare.name).read_text()))
    builds: dict[str, Command] = {
        "batches.auto": [*berth, "--berth-auto", f"-I{sources}", bare, "-lcudart"],
        "batches.twin": [*nvcc, WORKLOADS / "cuda/batches.cu"],
    }
    for source in sorted(sources.glob("*.cu")):
        builds[f"{source.stem}.berth"] = [*berth, source, "-lcudart"]
    for source in sorted(sources.glob("copies/*.cu")):
        builds[f"{source.stem}.clang"] = [*clang, source]
        builds[f"{source.stem}.nvcc"] = [*nvcc, source]
    return [[*command, "-o", folder / program] for program, command in builds.items()]


def openacc_jobs(options: argparse.Namespace, folder: Path) -> list[Command]:
    """Each OpenACC workload with Berth and with GCC, and its OpenMP version with Berth."""
    folder /= "openacc"
    folder.mkdir(exist_ok=True)
    openmp = compilers(options)["berth"]
    jobs: list[Command] = []
    for source in sorted(WORKLOADS.glob("openacc/*.c")):
        if options.only and source.stem not in options.only:
            continue
        offloading = WORKLOADS / "openmp" / source.name
        lifted: Command = ["--berth-auto", WORKLOADS / "plain" / source.name]
        builds: dict[str, Command] = {
            "openmp": [*openmp, *([offloading] if offloading.exists() else lifted)],
            "openacc": [*openacc_compiler(options), source],
        }
        if options.gcc:
            builds["gcc"] = [GCC, "-O3", "-s", "-fopenacc", *GCC_OFFLOAD, source]
        for build, command in builds.items():
            jobs.append([*command, "-lm", "-o", folder / f"{source.stem}.{build}"])
    return jobs


def fortran_jobs(options: argparse.Namespace, folder: Path) -> list[Command]:
    """Each Fortran workload, also with its C version's data region, and that C version."""
    folder /= "fortran"
    in_c = compilers(options)["berth"]
    jobs: list[Command] = []
    for source in sorted(WORKLOADS.glob("fortran/*.f90")):
        modules = folder / "modules" / source.stem
        modules.mkdir(parents=True, exist_ok=True)
        mapped = modules / "mapped" / source.name
        mapped.parent.mkdir(exist_ok=True)
        mapped.write_text(source.read_text().replace("!mapped ", ""))
        in_fortran: Command = [RELEASE / "berth-fc", *in_c[1:], "-I", source.parent]
        builds: dict[str, Command] = {
            "c": [*in_c, WORKLOADS / f"openmp/{source.stem}.c", "-lm"],
            "fortran": [*in_fortran, "-J", modules, source],
            "mapped": [*in_fortran, "-J", mapped.parent, mapped],
        }
        for build, command in builds.items():
            jobs.append([*command, "-o", folder / f"{source.stem}.{build}"])
    return jobs


def style_jobs(options: argparse.Namespace, folder: Path) -> list[Command]:
    """Each style of host code and of kernel. Every file is compiled on its own."""
    styles = WORKLOADS / "styles"
    jobs: list[Command] = []
    for kind in ("hosts", "kernels"):
        programs = folder / "styles" / kind
        programs.mkdir(parents=True, exist_ok=True)
        berth = [*compilers(options)["berth"], styles / f"time_{kind}.c", styles / "elsewhere.c"]
        jobs += [
            [*berth, source, "-lstdc++", "-o", programs / source.stem]
            for source in sorted(styles.glob(f"{kind}/*"))
        ]
    jobs.append([*berth, "-DPOOL", styles / "kernels/flat.c", "-o", programs / "pool"])
    return jobs


def probe_jobs(options: argparse.Namespace, folder: Path) -> list[Command]:
    jobs: list[Command] = [
        [*compilers(options)["berth"], probe, *PROBE, "-o", folder / probe.stem]
        for probe in HERE.glob("*.c")
    ]
    jobs.append([*PLAIN, HERE / "host_speed.c", *PROBE, "-o", folder / "host_speed_plain"])
    jobs.append([*openacc_compiler(options), HERE / "chains.c", "-o", folder / "chains_openacc"])
    return jobs


# Each job ends with the program that it makes.
SECTIONS = {
    "openmp": openmp_jobs,
    "lifted": lifted_jobs,
    "memcuda": memcuda_jobs,
    "openacc": openacc_jobs,
    "fortran": fortran_jobs,
    "styles": style_jobs,
    "probes": probe_jobs,
}


def run_job(job: Command) -> bool:
    """Whether it made its program. Only GCC may refuse; its messages are kept in NAME.gcc.log."""
    if job[0] != GCC:
        subprocess.check_call(job)
        return True
    Path(job[-1]).unlink(missing_ok=True)
    with Path(f"{job[-1]}.log").open("w") as log:
        return subprocess.call(job, stderr=log) == 0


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
    parser.add_argument("--gcc", action="store_true", help="build OpenACC with GCC 12 too")
    parser.add_argument("--section", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--only", nargs="+", help="the OpenMP or OpenACC workloads to build")
    options = parser.parse_args()

    folder = options.folder / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    jobs = [job for section in options.section for job in SECTIONS[section](options, folder)]
    with ThreadPoolExecutor() as pool:
        jobs = list(compress(jobs, pool.map(run_job, jobs)))

    (options.folder / "lib").mkdir(exist_ok=True)
    programs = [Path(job[-1]) for job in jobs if job[0] != STOCK_CLANG]
    for library in {library for program in programs for library in libraries_of(program)}:
        shutil.copy(library, options.folder / "lib")
    if options.gcc and "openacc" in options.section:
        # libgomp opens it at run time, so ldd does not list it.
        plugin = subprocess.check_output([GCC, f"-print-file-name={GCC_PLUGIN}"], text=True)
        shutil.copy(plugin.strip(), options.folder / "lib")
    if options.stock and "openmp" in options.section:
        pack_stock_libraries(folder)
    shutil.copy(HERE / "run.py", options.folder / "benchmark")


if __name__ == "__main__":
    main()
