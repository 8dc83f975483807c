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


def configure(config: Any, name: str, sources: Path, outputs: Path, tools: list[Path]) -> None:
    config.name = name
    config.test_format = lit.formats.ShTest(execute_external=True)
    config.suffixes = [".c", ".cpp", ".cu", ".ll", ".test"]
    config.excludes = ["Inputs"]
    config.test_source_root = str(sources)
    config.test_exec_root = str(outputs)
    folders = [*tools, RELEASE, TARGET / "toolchain/llvm/bin"]
    config.environment["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    config.substitutions += [
        ("%python", shlex.quote(sys.executable)),
        ("%workloads", shlex.quote(str(SUITE / "workloads"))),
        ("%root", shlex.quote(str(SUITE.parent))),
    ]


def configure_compiler_tests(config: Any) -> None:
    configure(config, "compiler", SUITE / "compiler", TARGET / "tests/compiler", [])
    plugin = shlex.quote(str(RELEASE / "libberth_llvm22.so"))
    runtime = shlex.quote(str(RELEASE / "berth-support/device.bc"))
    config.substitutions += [
        ("%opt", f"opt -load-pass-plugin={plugin} -berth-runtime={runtime} -S"),
        ("%plugin", plugin),
        ("%device", "berth-cc -O2 -fopenmp --offload-arch=sm_90 --offload-device-only -S -o -"),
        (
            "%host",
            "berth-cc -O2 -fopenmp --berth-device=cpu --offload-host-only -S -emit-llvm -o -",
        ),
        (
            "%acc",
            "berth-cc -O2 -fopenacc --berth-device=cpu --offload-host-only -S -emit-llvm -o -",
        ),
        ("%ptx", "berth-c++ -O2 --offload-arch=sm_90 --offload-device-only -S -o -"),
        ("%launches", "berth-c++ -O2 --offload-arch=sm_90 --offload-host-only -S -emit-llvm -o -"),
        ("%remarks", "-Rpass=berth -Rpass-missed=berth -fno-caret-diagnostics 2>&1 >/dev/null"),
    ]


def configure_programs(config: Any, lit_config: Any, device: str, build: bool, run: bool) -> None:
    """A line that starts with %build belongs to the first step, one with %run to the second."""
    bundle = lit_config.params.get("bundle")
    outputs = Path(bundle).resolve() if bundle else TARGET
    name = f"on-{device}" if run else f"for-{device}"
    configure(config, name, SUITE / "programs", outputs / "tests" / device, [outputs / "bin"])
    config.available_features.add(device)
    config.unsupported = run and device == "gpu" and not has_gpu()
    config.environment["OMP_TARGET_OFFLOAD"] = "mandatory"
    config.environment["BERTH_TUNING"] = str(outputs / "no-tuning.json")
    # libomp warns when the CPU device is asked for more threads than there are cores.
    config.environment["KMP_WARNINGS"] = "0"
    libraries = [str(outputs / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    if bundle and run:
        config.environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
    architecture = lit_config.params.get("arch")
    target = f"--offload-arch={architecture}" if architecture else f"--berth-device={device}"
    cublas = find_cublas()
    if cublas or not run:
        config.available_features.add("cublas")
    cuda = shlex.quote(str(RELEASE / "berth-support/cuda"))
    plain = f"--offload-arch={architecture or 'sm_90'} -foffload-lto --cuda-path={cuda}"
    gpu = f"--offload-arch={architecture or 'sm_90'}"
    stand_ins = shlex.quote(str(RELEASE / "berth-support/include"))
    stock = f"{gpu} --cuda-path={cuda} -idirafter {stand_ins} -Wno-unknown-cuda-version"
    if device == "cpu":
        plain = "-fopenmp-targets=x86_64-pc-linux-gnu -mllvm -openmp-opt-disable"
    config.substitutions += [
        ("%build", "") if build else ("%build.*", "true"),
        ("%run", "") if run else ("%run.*", "true"),
        ("%cc", f"berth-cc -fopenmp -fverify-intermediate-code {target}"),
        ("%cxx", f"berth-c++ -fopenmp -fverify-intermediate-code {target}"),
        (r"%acc\+\+", f"berth-c++ -fopenacc -fverify-intermediate-code {target}"),
        ("%acc", f"berth-cc -fopenacc -fverify-intermediate-code {target}"),
        ("%nvcc", f"berth-c++ -fverify-intermediate-code {gpu}"),
        ("%stock", f"clang++ {stock}"),
        ("%plain", f"clang -fopenmp -Wno-unknown-cuda-version {plain}"),
        ("%cublas", shlex.quote(cublas or "")),
        ("%cudart", f"-L{cuda}/lib -L{cuda}/lib64 -l:libcudart.so.13 -Wl,-rpath,{cuda}/lib"),
        ("%cuda", cuda),
        ("%report", "env BERTH_REPORT=1"),
        ("%moves", shlex.join([sys.executable, str(SUITE / "programs/Inputs/moves.py")])),
        ("%lifted", shlex.join([sys.executable, str(SUITE / "programs/Inputs/same_lifted.py")])),
        ("%kind", device.upper()),
    ]
