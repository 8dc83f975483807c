#!/usr/bin/env python3
"""Runs the workloads on this machine's GPU, checks their checksums and prints the ratios."""

import argparse
import ctypes
import json
import math
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
BENCH = BUNDLE / "bench"
# These have builds of their own. BERTH_DISABLE turns off the others.
COMPILED = ["texture", "spmd", "fuse-reductions", "all"]
SWITCHES = ["constant", "read-only", "pin", "parallel-copy", "copy-back", "host-result", "pool"]
SWITCHES += ["keep", "dead-copy", "overlap", "slice", "batch", "replay", "pin-ahead", "fuse"]
SWITCHES += ["coalesce", "spread", "merge", "stage", "specialise", "unpack"]
PROBE_RUNS = 3
# A run that takes longer is not repeated.
LONG_SECONDS = 10
STOCK = ["stock", "stock-tuned"]
# The ways to run a CPU-only workload: its build, and its variables.
LIFTED = {
    "host": ("host", {}),
    "default": ("berth", {}),
    "always": ("berth", {"BERTH_AUTO": "always"}),
    "unplaced": ("berth", {"BERTH_AUTO": "always", "BERTH_DISABLE": "constant,read-only,pin"}),
    "twin": ("twin", {}),
}
# The memcuda workloads that launch in a loop, and so have something to overlap.
LOOPING = ["petri", "tpacf"]
# The ways to run memcuda's batches, and their headings.
BATCHES = {"twin": "twin", "berth": "directives", "auto": "--berth-auto", "overlap": "overlap off"}
# The bytes in the two grids of rows.c.
ROWS_BYTES = 2 * 4096 * 4096 * 8
GCC_SECONDS = 12
# Each section, and what shows that it was built.
SECTIONS = {
    "openmp": "berth",
    "lifted": "lifted",
    "memcuda": "memcuda",
    "openacc": "openacc",
    "fortran": "fortran",
    "styles": "styles",
    "probes": "copy_rate",
}


@dataclass
class Runs:
    """Seconds, for each run of one build of one workload."""

    region: list[float] = field(default_factory=list)
    total: list[float] = field(default_factory=list)
    checksum: float = 0

    def add(self, printed: dict[str, float]) -> None:
        self.region.append(printed["region"])
        self.total.append(printed.get("total", printed["region"]))
        self.checksum = printed["checksum"]

    def median(self, figure: str) -> float:
        return float(statistics.median(getattr(self, figure)))

    def cell(self, figure: str) -> str:
        """The median in milliseconds, and the range as a share of it."""
        values = getattr(self, figure)
        spread = (max(values) - min(values)) / self.median(figure)
        return f"{1000 * self.median(figure):.1f} ({spread:.0%})"


Results = dict[str, dict[str, Runs]]


def environment(build: str, stock_libraries: str) -> dict[str, str]:
    libraries = stock_libraries if build in STOCK else str(BUNDLE / "lib")
    paths = os.pathsep.join(filter(None, [libraries, os.environ.get("LD_LIBRARY_PATH")]))
    variables = {**os.environ, "OMP_TARGET_OFFLOAD": "mandatory", "LD_LIBRARY_PATH": paths}
    if build in SWITCHES:
        variables["BERTH_DISABLE"] = build
    if build == "stock-tuned":
        variables["LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD"] = str(1 << 32)
    return variables


def run_once(name: str, stock_libraries: str, build: str) -> dict[str, float]:
    program = BENCH / ("berth" if build in SWITCHES else build) / name
    return figures_of(program, build, stock_libraries)


def figures_of(
    program: Path, build: str, stock_libraries: str = "", **added: str
) -> dict[str, float]:
    variables = environment(build, stock_libraries) | added
    done = subprocess.run([program], env=variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{program.name} ({build}) failed with status {done.returncode}:\n{done.stderr}")
    return parse_figures(done.stdout)


def parse_figures(output: str) -> dict[str, float]:
    return {name: float(value) for name, value, *_ in map(str.split, output.splitlines())}


def agrees(printed: dict[str, float], checksum: float) -> bool:
    return math.isclose(printed["checksum"], checksum, rel_tol=1e-6)


def measure(
    name: str, ways: list[str], count: int, run: Callable[[str], dict[str, float]]
) -> dict[str, Runs]:
    """The ways take turns, so that a drift in the machine's speed reaches them alike."""
    runs = {way: Runs() for way in ways}
    expected = None
    for _ in range(count):
        for way, seen in runs.items():
            if seen.region and seen.region[0] > LONG_SECONDS:
                continue
            printed = run(way)
            expected = printed["checksum"] if expected is None else expected
            if not agrees(printed, expected):
                sys.exit(f"{name} ({way}): checksum {printed['checksum']}, not {expected}")
            seen.add(printed)
    print(f"{name}: {runs[ways[1]].cell('region')} ms", file=sys.stderr, flush=True)
    return runs


def run_lifted(name: str, way: str) -> dict[str, float]:
    build, variables = LIFTED[way]
    return figures_of(BENCH / f"lifted/{name}.{build}", build, "", **variables)


def print_lifted(count: int) -> None:
    rows = []
    for name in sorted(program.stem for program in BENCH.glob("lifted/*.berth")):
        ways = [
            way for way, (build, _) in LIFTED.items() if (BENCH / f"lifted/{name}.{build}").exists()
        ]
        runs = measure(name, ways, count, partial(run_lifted, name))
        rows.append([name, *(runs[way].cell("region") if way in runs else "" for way in LIFTED)])
    title = "CPU-only OpenMP, region with the GPU's start: median ms (spread)"
    print_table(title, [["", *LIFTED], *rows])


def run_memcuda(name: str, way: str) -> dict[str, float]:
    return figures_of(BENCH / f"memcuda/{name}.{'berth' if way in SWITCHES else way}", way)


def print_memcuda(count: int) -> Results:
    results = {}
    for name in sorted(program.stem for program in BENCH.glob("memcuda/*.clang")):
        ways = ["clang", "berth", "nvcc", *(["overlap"] if name in LOOPING else [])]
        results[name] = measure(name, ways, count, partial(run_memcuda, name))
    batches = measure("batches", list(BATCHES), count, partial(run_memcuda, "batches"))
    print_directives(results)
    print_batches(batches)
    return {f"memcuda/{name}": runs for name, runs in (results | {"batches": batches}).items()}


def print_directives(results: Results) -> None:
    head = ["", "Clang copies", "nvcc copies", "directives", "/Clang", "/nvcc"]
    rows, ratios = [[*head, "overlap off", "off/on"]], []
    for name, runs in results.items():
        berth = runs["berth"].median("region")
        ratios.append([berth / runs[way].median("region") for way in ("clang", "nvcc")])
        row = [name, *(runs[way].cell("region") for way in ("clang", "nvcc", "berth"))]
        row += [f"{ratio:.3f}" for ratio in ratios[-1]]
        off = runs.get("overlap")
        row += [off.cell("region"), f"{off.median('region') / berth:.2f}"] if off else ["", ""]
        rows.append(row)
    means = [f"{statistics.geometric_mean(column):.3f}" for column in zip(*ratios, strict=True)]
    rows.append(["geometric mean", "", "", "", *means, "", ""])
    print_table("memcuda against hand-written copies, region: median ms (spread)", rows)


def print_batches(runs: dict[str, Runs]) -> None:
    rows = [["", "region", "/twin", "total", "/twin"]]
    for way, heading in BATCHES.items():
        rows.append([heading])
        for figure in ("region", "total"):
            ratio = runs[way].median(figure) / runs["twin"].median(figure)
            rows[-1] += [runs[way].cell(figure), f"{ratio:.2f}"]
    print_table("memcuda's batches against hand-written streams: median ms (spread)", rows)


def run_openacc(name: str, way: str) -> dict[str, float]:
    lifted = {"BERTH_AUTO": "always"} if (name, way) == ("rows", "openmp") else {}
    return figures_of(BENCH / f"openacc/{name}.{way}", way, "", **lifted)


def run_gcc(name: str, checksum: float) -> Runs | str:
    """One run of GCC's build, or a word for why it has no time."""
    program = BENCH / f"openacc/{name}.gcc"
    if not program.exists():
        return "rejected" if Path(f"{program}.log").exists() else ""
    # Unless it is told the device, libgomp falls back to the host in silence.
    variables = environment("gcc", "") | {"ACC_DEVICE_TYPE": "nvidia"}
    runs = Runs()
    try:
        output = subprocess.check_output([program], env=variables, timeout=GCC_SECONDS, text=True)
        printed = parse_figures(output)
        runs.add(printed)
    except subprocess.TimeoutExpired:
        return "timeout"
    except (subprocess.CalledProcessError, OSError, KeyError, ValueError):
        return "failed"
    return runs if agrees(printed, checksum) else "wrong"


def print_openacc(options: argparse.Namespace) -> Results:
    results, rows = {}, {}
    over_openmp, over_openacc = [], []
    for name in built(options.only, "openacc/{}.openacc"):
        runs = measure(name, ["openmp", "openacc"], options.runs, partial(run_openacc, name))
        results[f"openacc/{name}"] = runs
        openacc = runs["openacc"].median("region")
        ratio = openacc / runs["openmp"].median("region")
        rows[name] = [name, *(one.cell("region") for one in runs.values()), f"{ratio:.2f}"]
        # The OpenMP version of rows.c has the GPU's start in its region.
        over_openmp += [] if name == "rows" else [ratio]
        gcc = "" if options.no_stock else run_gcc(name, runs["openmp"].checksum)
        if isinstance(gcc, str):
            rows[name] += [gcc, ""]
        else:
            runs["gcc"] = gcc
            over_openacc.append(gcc.median("region") / openacc)
            rows[name] += [f"{1000 * gcc.median('region'):.1f}", f"{over_openacc[-1]:.2f}"]
    head = ["", "OpenMP", "OpenACC", "OpenACC/OpenMP", "GCC", "GCC/OpenACC"]
    last = ["geometric mean", "", "", mean_cell(over_openmp), "", mean_cell(over_openacc)]
    print_table("OpenACC, region: median ms (spread)", [head, *rows.values(), last])
    if "rows" in rows:
        print("The first mean leaves out rows, whose OpenMP is timed with the GPU's start.")
        print(f"rows: peak_mapped_bytes is {peak_of_rows() / ROWS_BYTES:.3f} of its data.")
    return results


def run_fortran(name: str, way: str) -> dict[str, float]:
    return figures_of(BENCH / f"fortran/{name}.{way}", way)


def print_fortran(count: int) -> Results:
    results = {}
    rows = [
        ["", "region, C", "Fortran", "/C", "total, C", "Fortran", "/C", "mapped /C", "bytes /C"]
    ]
    for name in sorted(program.stem for program in BENCH.glob("fortran/*.fortran")):
        runs = measure(name, ["c", "fortran", "mapped"], count, partial(run_fortran, name))
        results[f"fortran/{name}"] = runs
        rows.append([name])
        for figure in ("region", "total"):
            ratio = runs["fortran"].median(figure) / runs["c"].median(figure)
            rows[-1] += [runs["c"].cell(figure), runs["fortran"].cell(figure), f"{ratio:.2f}"]
        rows[-1].append(f"{runs['mapped'].median('region') / runs['c'].median('region'):.2f}")
        in_c, in_fortran = (
            bytes_moved(BENCH / f"fortran/{name}.{way}") for way in ("c", "fortran")
        )
        rows[-1].append(f"{in_fortran / in_c:.2f}")
    print_table("Fortran against C: median ms (spread)", rows)
    return results


def mean_cell(ratios: list[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f} (of {len(ratios)})" if ratios else ""


def peak_of_rows() -> int:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        figures_of(BENCH / "openacc/rows.openacc", "openacc", BERTH_REPORT=str(report))
        return int(json.loads(report.read_text())["totals"]["peak_mapped_bytes"])


def built(names: list[str], pattern: str) -> list[str]:
    return [name for name in names if (BENCH / pattern.format(name)).exists()]


def print_table(title: str, rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(f"\n{title}")
    for row in rows:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))


def print_ratios(results: Results, figure: str) -> None:
    rows, ratios = [], []
    for name, runs in results.items():
        stocks = [runs[build] for build in STOCK if build in runs]
        stock = sorted(stocks, key=lambda one: one.median(figure))[:1]
        berth = runs["berth"].median(figure)
        ratios.append([berth / runs["twin"].median(figure)])
        ratios[-1] += [one.median(figure) / berth for one in stock]
        cells = [one.cell(figure) for one in [runs["twin"], runs["berth"], *stock]]
        rows.append([name, *cells, *(f"{ratio:.2f}" for ratio in ratios[-1])])
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)]
    head = ["", *["twin", "Berth", "stock"][: len(means) + 1]]
    head += ["Berth/twin", "stock/Berth"][: len(means)]
    last = ["geometric mean", *[""] * (len(means) + 1), *means]
    print_table(f"{figure}: median ms (spread)", [head, *rows, last])


def print_variants(results: Results, variants: list[str]) -> None:
    rows = [
        [
            name,
            *(
                f"{runs[one].median('region') / runs['berth'].median('region'):.2f}"
                for one in variants
            ),
        ]
        for name, runs in results.items()
    ]
    title = "region over Berth's, with an optimisation off (texture: with textures on)"
    print_table(title, [["", *variants], *rows])


def bytes_moved(program: Path) -> int:
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        figures_of(program, "berth", "", BERTH_REPORT=report.name)
        totals = json.load(report)["totals"]
    return int(totals["bytes_to_device"] + totals["bytes_to_host"])


def print_kernel_styles(count: int) -> None:
    folder = BENCH / "styles/kernels"
    names = sorted(program.name for program in folder.iterdir())
    rows = [[name] for name in names]

    def run(kernel: str, name: str) -> dict[str, float]:
        printed = figures_of(folder / name, "berth")
        return printed | {"region": printed[kernel]}

    for kernel in ("relax", "multiply"):
        runs = measure(kernel, names, count, partial(run, kernel))
        for row, name in zip(rows, names, strict=True):
            ratio = runs[name].median("region") / runs["flat"].median("region")
            row += [runs[name].cell("region"), f"{ratio:.2f}"]
    headings = ["", "stencil, median ms (spread)", "/flat", "product, median ms (spread)", "/flat"]
    print_table("Styles of kernel", [headings, *rows])


def print_host_styles(count: int) -> None:
    folder = BENCH / "styles/hosts"
    names = sorted(program.name for program in folder.iterdir())
    runs = measure("styles", names, count, lambda name: figures_of(folder / name, "berth"))
    rows = [
        [
            name,
            f"{bytes_moved(folder / name) / 2**20:.0f}",
            runs[name].cell("region"),
            f"{runs[name].median('region') / runs['plain'].median('region'):.2f}",
        ]
        for name in names
    ]
    print_table("Styles of host code", [["", "MiB moved", "median ms (spread)", "/plain"], *rows])


def print_probes() -> None:
    print(flush=True)
    for probe in ("copy_rate", "mapping_cost"):
        subprocess.check_call([BENCH / probe], env=environment("berth", ""))
    for probe in ("chains", "chains_openacc"):
        times = figures_of(BENCH / probe, "berth")
        print(f"{probe}: together over serial {times['together'] / times['serial']:.2f}")
    for probe, switch, figures in [
        ("launch_rate", "replay", ["same", "changing"]),
        ("start_up", "start-ahead", ["seconds"]),
    ]:
        for added in ({}, {"BERTH_DISABLE": switch}):
            runs = [figures_of(BENCH / probe, "berth", **added) for _ in range(PROBE_RUNS)]
            least = [f"{name} {min(run[name] for run in runs):.3f}" for name in figures]
            print(f"{probe}, {switch} {'off' if added else 'on'}: {', '.join(least)}")
    for title, berth, other in [
        ("overlap off", "pipeline_time", ("pipeline_time", "overlap")),
        ("coalesce off", "kernel_shapes", ("kernel_shapes", "coalesce")),
        ("plain Clang", "host_speed", ("host_speed_plain", "berth")),
    ]:
        turns = [
            (figures_of(BENCH / berth, "berth"), figures_of(BENCH / other[0], other[1]))
            for _ in range(PROBE_RUNS)
        ]
        ours, theirs = (
            {name: min(run[name] for run in runs) for name in runs[0]}
            for runs in zip(*turns, strict=True)
        )
        rows = [
            [name, f"{1000 * ours[name]:.2f}", f"{1000 * time:.2f}", f"{ours[name] / time:.3f}"]
            for name, time in theirs.items()
        ]
        print_table(f"{berth}: least ms", [["", "Berth", title, "ratio"], *rows])


def print_openmp(options: argparse.Namespace) -> Results:
    names = built(options.only, "berth/{}")
    if not names:
        return {}
    variants = [] if options.off is None else options.off or SWITCHES + COMPILED
    archive = BENCH / "stock-lib.tar.xz"
    stock = STOCK if archive.exists() and not options.no_stock else []
    with tempfile.TemporaryDirectory() as libraries:
        if stock:
            with tarfile.open(archive) as packed:
                for member in packed:
                    contents = packed.extractfile(member)
                    if contents:
                        Path(libraries, Path(member.name).name).write_bytes(contents.read())
        builds = ["twin", "berth", *stock, *variants]
        results = {
            name: measure(name, builds, options.runs, partial(run_once, name, libraries))
            for name in names
        }
    print("Every checksum matches its twin's.")
    print_ratios(results, "region")
    print_ratios(results, "total")
    if variants:
        print_variants(results, variants)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    programs = [*BENCH.glob("berth/*"), *BENCH.glob("openacc/*.openacc")]
    names = sorted({program.stem for program in programs})
    parser.add_argument("--section", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="WORKLOAD")
    parser.add_argument("--runs", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--no-stock", action="store_true", help="leave out stock Clang and GCC")
    parser.add_argument(
        "--off", nargs="*", choices=SWITCHES + COMPILED, help="repeat with these off, or with each"
    )
    parser.add_argument("--json", type=Path, help="write every run's times here")
    options = parser.parse_args()

    for section in options.section:
        if not (BENCH / SECTIONS[section]).exists():
            parser.error(f"this bundle was built without {section}; choose with --section")
    # A driver that no process holds open takes a second to start for each run.
    if ctypes.CDLL("libcuda.so.1").cuInit(0) != 0:
        sys.exit("the NVIDIA driver finds no GPU")
    results: Results = {}
    try:
        if "openmp" in options.section:
            results |= print_openmp(options)
        if "lifted" in options.section:
            print_lifted(options.runs)
        if "memcuda" in options.section:
            results |= print_memcuda(options.runs)
        if "openacc" in options.section:
            results |= print_openacc(options)
        if "fortran" in options.section:
            results |= print_fortran(options.runs)
        if "styles" in options.section:
            print_host_styles(options.runs)
            print_kernel_styles(options.runs)
        if "probes" in options.section:
            print_probes()
    finally:
        # A section that fails does not lose the times of those before it.
        if options.json:
            options.json.write_text(json.dumps(results, default=asdict))


if __name__ == "__main__":
    main()
