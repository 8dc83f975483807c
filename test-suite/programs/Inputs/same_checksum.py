"""Fails unless workloads print the first one's checksum, with and without the optimisations."""

import math
import os
import subprocess
import sys


def checksum(program: str, disabled: str) -> float:
    environment = {**os.environ, "BERTH_DISABLE": disabled}
    output = subprocess.check_output([program, "small"], env=environment, text=True)
    return float(output.split()[1])


def main(reference: str, *programs: str) -> None:
    expected = checksum(reference, "")
    for program in programs:
        for disabled in ("", "all"):
            actual = checksum(program, disabled)
            if not math.isclose(actual, expected, rel_tol=1e-6):
                sys.exit(f"{program} with BERTH_DISABLE={disabled}: {actual}, not {expected}")


main(*sys.argv[1:])
