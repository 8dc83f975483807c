"""Checks a trace against Chrome's JSON trace format, and prints a line for each sort of event.

usage: events.py TRACE [REPORT]

With a report, the trace's bytes must be the report's.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

Event = dict[str, Any]


def span_of(event: Event) -> tuple[int, int]:
    start = round(event["ts"] * 1000)
    return start, start + round(event["dur"] * 1000)


def check_nesting(track: str, events: list[Event]) -> None:
    """Perfetto drops an event that lies partly within another. A device does one thing at a time."""
    ends: list[int] = []
    latest = 0
    for start, end in map(span_of, events):
        assert latest <= start <= end, f"{track}: out of order at {start}"
        latest = start
        ends = [one for one in ends if one > start]
        assert not ends or (track.startswith("Host") and end <= ends[-1]), f"{track}: {start}"
        ends.append(end)


def main(trace: str, report: str | None = None) -> None:
    events = json.loads(Path(trace).read_bytes())["traceEvents"]
    assert {one["ph"] for one in events} <= {"M", "X"}
    names = {
        (one["pid"], one.get("tid")): one["args"]["name"] for one in events if one["ph"] == "M"
    }
    tracks: dict[tuple[int, int], list[Event]] = {}
    for one in events:
        if one["ph"] == "X":
            tracks.setdefault((one["pid"], one["tid"]), []).append(one)
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    moved: Counter[str] = Counter()
    for (pid, tid), track in tracks.items():
        check_nesting(names[pid, tid], track)
        for one in track:
            given = one["args"]
            details = [f"{key}={given[key]}" for key in given if key not in ("bytes", "batch")]
            owner = names[pid, tid].split(",")[0]
            line = " | ".join([names[pid, None], owner, one["name"], " ".join(details)])
            counts[line] += 1
            sizes[line] += given.get("bytes", 0)
            moved[one["cat"]] += given.get("bytes", 0)
    for line in sorted(counts):
        print(f"{line} | {counts[line]} events, {sizes[line]} bytes")
    if report:
        totals = json.loads(Path(report).read_bytes())["totals"]
        assert moved["upload"] == totals["bytes_to_device"], (moved, totals)
        assert moved["download"] == totals["bytes_to_host"], (moved, totals)
    kernels = sorted(span_of(one) for one in events if one.get("cat") == "kernel")
    overlaps = sum(one[1] > after[0] for one, after in zip(kernels, kernels[1:], strict=False))
    print(f"kernels that overlap the next: {overlaps}")


if __name__ == "__main__":
    main(*sys.argv[1:])
