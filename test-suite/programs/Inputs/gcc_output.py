"""Prints what the programs of random_lifted.py print when GCC builds them.

usage: gcc_output.py SOURCE

A program's line comes from the serial build if that has it, and else from one with GCC's OpenMP.
"""

import subprocess
import sys
import tempfile
from pathlib import Path


def lines(source: str, *flags: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        subprocess.run(["g++", "-w", *flags, source, "-o", program], check=True)
        variables = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
        output = subprocess.check_output([program], env=variables, text=True)
    return {line.split(":")[0]: line for line in output.splitlines()}


if __name__ == "__main__":
    threaded = lines(sys.argv[1], "-fopenmp", "-foffload=disable")
    print(*(threaded | lines(sys.argv[1])).values(), sep="\n")
