"""Runs a program from --berth-auto on the host alone, and then with the device.

usage: same_lifted.py [VARIABLE=VALUE]... PROGRAM [ARGUMENT]...

Fails unless both print the same. Prints the second run's report. That run has BERTH_AUTO=always, and
then the variables.
"""

import difflib
import itertools
import os
import subprocess
import sys

# A loop with one thread stays on the host, so the machine's cores must not decide.
TEAM = {"OMP_NUM_THREADS": "2"}


def main() -> int:
    settings = list(itertools.takewhile(lambda word: "=" in word, sys.argv[1:]))
    command = sys.argv[1 + len(settings) :]

    def run(*variables: str) -> subprocess.CompletedProcess[str]:
        added = dict(variable.split("=", 1) for variable in variables)
        done = subprocess.run(
            command, env=TEAM | os.environ | added, capture_output=True, text=True
        )
        if done.returncode != 0 or not done.stdout:
            sys.exit(f"{added}: status {done.returncode}\n{done.stdout}{done.stderr}")
        return done

    host = run("BERTH_AUTO=never")
    lifted = run("BERTH_AUTO=always", "BERTH_REPORT=1", *settings)
    print(lifted.stderr)
    lines = (one.stdout.splitlines(keepends=True) for one in (host, lifted))
    sys.stderr.writelines(difflib.unified_diff(next(lines), next(lines), "host", "lifted"))
    return int(host.stdout != lifted.stdout)


if __name__ == "__main__":
    sys.exit(main())
