"""Rewrites the tuning cache with one wish after another, sound or not, and runs a program that
checks its own results with each."""

import json
import os
import subprocess
import sys
from pathlib import Path

cache = Path(os.environ["BERTH_TUNING"])
report = cache.with_name("report.json")
contents = json.loads(cache.read_text())
wishes: list[tuple[str | None, int | None, list[int] | None]] = [
    *((f"_fast{index}", 64, [5, 2]) for index in range(4)),
    ("", 1000, None),
    ("_gone", None, None),
    (None, 0, None),
    (None, 33, [40, 40]),
]
seen: set[str] = set()
for suffix, threads, tile in wishes:
    for kernel in contents["kernels"]:
        variant = None if suffix is None else kernel["entry"] + suffix
        kernel["wish"] = {"variant": variant, "threads": threads, "tile": tile}
    cache.write_text(json.dumps(contents))
    variables = {**os.environ, "BERTH_REPORT": str(report)}
    subprocess.run(sys.argv[1:], env=variables, check=True, stdout=subprocess.DEVNULL)
    for counts in json.loads(report.read_text())["kernels"].values():
        if "tuned" in counts["shapes"]:
            seen |= {*counts["shapes"], *["textures"] * counts["texture_launches"]}
if seen >= {"textures", "merged", "staged"}:
    print(len(wishes), "runs, with textures, merged and staged among them")
