"""rank_moves.py UP DOWN REPORT...: fails if a rank's report moved more than so many bytes either way."""

import json
import sys
from pathlib import Path


def main(up: str, down: str, *reports: str) -> None:
    for report in reports:
        totals = json.loads(Path(report).read_text())["totals"]
        for name, most in (("bytes_to_device", up), ("bytes_to_host", down)):
            if not 0 < totals[name] <= int(most):
                sys.exit(f"{report}: {name} is {totals[name]}, not 1 to {most}")


main(*sys.argv[1:])
