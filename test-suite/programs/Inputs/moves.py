"""moves.py UP DOWN COMMAND...: fails if the command moves more than so many bytes either way."""

import json
import os
import subprocess
import sys
import tempfile


def main(up: str, down: str, *command: str) -> None:
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        subprocess.check_call(command, env={**os.environ, "BERTH_REPORT": report.name})
        totals = json.load(report)["totals"]
    for name, most in (("bytes_to_device", up), ("bytes_to_host", down)):
        if totals[name] > int(most):
            sys.exit(f"{name} is {totals[name]}, more than {most}")


main(*sys.argv[1:])
