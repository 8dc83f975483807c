"""What the lit suites share. docs/testing.md describes the suites and their substitutions."""

import ctypes
import os
import shlex
import sys
from pathlib import Path
from typing import Any

import lit.formats

SUITE = Path(__file__).resolve().parent
TARGET = SUITE.parent / "target"
RELEASE = TARGET / "release"
SUPPORT = RELEASE / "berth-support"


def has_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def find_cublas() -> str | None:
    """In the machine's toolkit, or among the packages of the Python that runs the tests."""
    folders = [Path("/usr/local/cuda/lib64"), *(Path(path, "nvidia") for path in sys.path)]
    found = (library for folder in folders for library in folder.glob("**/libcublas.so.*"))
    return next(map(str, found), None)


def llvm_version(lit_config: Any) -> str:
    """What `--param llvm=` names, or else set-up's default."""
    named = lit_config.params.get("llvm")
    default = (SUPPORT / "device.bc").resolve().parent.name
    if named and not (SUPPORT / named / "device.bc").exists() and SUPPORT.exists():
        lit_config.fatal(f"Berth is not built for LLVM {named}; run scripts/setup --add {named}")
    return str(named or default)


def libomp_flags(version: str) -> str:
    """What Clang without Berth needs where set-up has only unpacked its libomp."""
    folder = shlex.quote(str(SUPPORT / version / "omp"))
    return f"-Qunused-arguments -idirafter {folder} -L{folder}"


def configure(
    config: Any, version: str, name: str, sources: Path, outputs: Path, tools: list[Path]
) -> None:
    """`outputs` gets the name of the version, so that suites for both can run at once."""
    config.name = f"{name}-{version}"
    config.available_features.add(f"llvm{version}")
    if all((SUPPORT / one / "device.bc").exists() for one in ("19", "22")):
        config.available_features.add("both-llvms")
    config.test_format = lit.formats.ShTest(execute_external=True)
    config.suffixes = [".c", ".cpp", ".cu", ".f90", ".ll", ".test"]
    config.excludes = ["Inputs"]
    config.test_source_root = str(sources)
    config.test_exec_root = f"{outputs}-{version}"
    llvm = SUPPORT / version / "llvm"
    config.environment["BERTH_CLANG"] = str(llvm.resolve() / "bin/clang")
    folders = [*tools, RELEASE, llvm / "bin", llvm / "libexec/llvm"]
    config.environment["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    # libomp warns when the CPU device is asked for more threads than there are cores.
    config.environment["KMP_WARNINGS"] = "0"
    # Open MPI refuses root, and more ranks than cores.
    for allowed in ("ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM"):
        config.environment[f"OMPI_{allowed}"] = "1"
    launcher = "mpirun --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader -n"
    config.substitutions += [
        ("%mpirun", launcher),
        ("%events", shlex.join([sys.executable, str(SUITE / "programs/profile/Inputs/events.py")])),
        (r"%cuda\b", shlex.quote(str(SUPPORT / "cuda"))),
        ("%python", shlex.quote(sys.executable)),
        ("%workloads", shlex.quote(str(SUITE / "workloads"))),
        ("%llvm", version),
        ("%libomp", libomp_flags(version)),
        ("%root", shlex.quote(str(SUITE.parent))),
    ]


def configure_compiler_tests(config: Any, lit_config: Any) -> None:
    version = llvm_version(lit_config)
    configure(config, version, "compiler", SUITE / "compiler", TARGET / "tests/compiler", [])
    plugin = shlex.quote(str(RELEASE / f"libberth_llvm{version}.so"))
    runtime = shlex.quote(str(SUPPORT / version / "device.bc"))
    config.substitutions += [
        ("%opt", f"opt -load-pass-plugin={plugin} -berth-runtime={runtime} -S"),
        ("%plugin", plugin),
        ("%offload", shlex.quote(str(TARGET / f"toolchain/offload-{version}"))),
        ("%device", "berth-cc -O2 -fopenmp --offload-arch=sm_90 --offload-device-only -S -o -"),
        (
            "%host",
            "berth-cc -O2 -fopenmp --berth-device=cpu --offload-host-only -S -emit-llvm -o -",
        ),
        (
            "%acc",
            "berth-cc -O2 -fopenacc --berth-device=cpu --offload-host-only -S -emit-llvm -o -",
        ),
        ("%fc", "berth-fc -O2 -fopenmp --offload-arch=sm_90"),
        ("%ptx", "berth-c++ -O2 --offload-arch=sm_90 --offload-device-only -S -o -"),
        ("%launches", "berth-c++ -O2 --offload-arch=sm_90 --offload-host-only -S -emit-llvm -o -"),
        ("%remarks", "-Rpass=berth -Rpass-missed=berth -fno-caret-diagnostics 2>&1 >/dev/null"),
    ]


def configure_tools(config: Any, lit_config: Any, name: str) -> None:
    """For a suite that runs other tools around Berth, on the CPU device."""
    version, tools = llvm_version(lit_config), [TARGET / "toolchain/meson/bin"]
    configure(config, version, name, SUITE / name, TARGET / "tests" / name, tools)
    # Cargo, Meson and the browser need the user's own settings.
    config.environment = os.environ | config.environment
    config.environment["PYTHONPATH"] = str(TARGET / "toolchain/meson")
    config.environment["NODE_PATH"] = str(TARGET / "toolchain/page/node_modules")
    project = SUITE / "builds/Inputs"
    config.substitutions += [
        ("%cc", "berth-cc -O2 -fopenmp --berth-device=cpu"),
        ("%project", shlex.quote(str(project / "project"))),
        ("%offloads", shlex.quote(str(project / "offloads"))),
    ]


def configure_programs(config: Any, lit_config: Any, device: str, build: bool, run: bool) -> None:
    """A line that starts with %build belongs to the first step, one with %run to the second."""
    bundle = lit_config.params.get("bundle")
    outputs = Path(bundle).resolve() if bundle else TARGET
    name = f"on-{device}" if run else f"for-{device}"
    version = llvm_version(lit_config)
    sources, tools = SUITE / "programs", [outputs / "bin"]
    configure(config, version, name, sources, outputs / "tests" / device, tools)
    # The simulator is a GPU, without NVIDIA's driver.
    kind = "cpu" if device == "cpu" else "gpu"
    config.available_features |= {device, kind, *(["nvidia"] if device == "gpu" else [])}
    config.unsupported = run and device == "gpu" and not has_gpu()
    config.unsupported |= device == "sim" and version != "22"
    config.environment["OMP_TARGET_OFFLOAD"] = "mandatory"
    config.environment["BERTH_TUNING"] = str(outputs / "no-tuning.json")
    libraries = [str(outputs / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    if bundle and run:
        config.environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
    architecture = lit_config.params.get("arch") if device == "gpu" else None
    target = f"--offload-arch={architecture}" if architecture else f"--berth-device={device}"
    # With this macro a test may do less work.
    target += " -DSIMULATED" * (device == "sim")
    cublas = find_cublas()
    if cublas or not run:
        config.available_features.add("cublas")
    if not build or Path("/usr/include/eigen3").exists():
        config.available_features.add("eigen")
    cuda = shlex.quote(str(SUPPORT / "cuda"))
    plain = f"--offload-arch={architecture or 'sm_90'} -foffload-lto --cuda-path={cuda}"
    gpu = f"--offload-arch={architecture or 'sm_90'}"
    stand_ins = shlex.quote(str(SUPPORT / "include"))
    stock = f"{gpu} --cuda-path={cuda} -idirafter {stand_ins} -Wno-unknown-cuda-version"
    if device == "cpu":
        plain = "-fopenmp-targets=x86_64-pc-linux-gnu -mllvm -openmp-opt-disable"
    config.substitutions += [
        ("%build", "") if build else ("%build.*", "true"),
        ("%run", "") if run else ("%run.*", "true"),
        ("%cc", f"berth-cc -fopenmp -fverify-intermediate-code {target}"),
        ("%cxx", f"berth-c++ -fopenmp -fverify-intermediate-code {target}"),
        ("%fc", f"berth-fc -fopenmp -fverify-intermediate-code {target}"),
        (r"%acc\+\+", f"berth-c++ -fopenacc -fverify-intermediate-code {target}"),
        ("%acc", f"berth-cc -fopenacc -fverify-intermediate-code {target}"),
        ("%nvcc", f"berth-c++ -fverify-intermediate-code {gpu}"),
        ("%stock", f"clang++ {stock}"),
        ("%plain", f"clang -fopenmp -Wno-unknown-cuda-version {libomp_flags(version)} {plain}"),
        ("%cublas", shlex.quote(cublas or "")),
        ("%cudart", f"-L{cuda}/lib -L{cuda}/lib64 -l:libcudart.so.13 -Wl,-rpath,{cuda}/lib"),
        ("%report", "env BERTH_REPORT=1"),
        ("%moves", shlex.join([sys.executable, str(SUITE / "programs/Inputs/moves.py")])),
        ("%lifted", shlex.join([sys.executable, str(SUITE / "programs/Inputs/same_lifted.py")])),
        ("%kind", kind.upper()),
    ]
