"""replace.py PROGRAM COPY OLD NEW: copies a program, with other text in its kernels' summaries.

Each summary keeps its length: a field with its default value makes room.
"""

import re
import shutil
import sys
from pathlib import Path


def main(program: str, copy: str, old: str, new: str) -> None:
    def change(found: re.Match[bytes]) -> bytes:
        summary = found[0].replace(old.encode(), new.encode()).replace(b',"unpacked":null', b"")
        if len(summary) > len(found[0]):
            sys.exit("the summary has no room")
        return summary.ljust(len(found[0]))

    image = Path(program).read_bytes()
    if old.encode() not in image:
        sys.exit(f"no summary has {old}")
    Path(copy).write_bytes(re.sub(rb'\{"name":"[^"]*","entry":.*?"unpacked":null\}', change, image))
    shutil.copymode(program, copy)


main(*sys.argv[1:])
