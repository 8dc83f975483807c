"""Prints how many of each kernel's launches in a JSON report were spread."""

import json
import sys
from pathlib import Path

for name, kernel in json.loads(Path(sys.argv[1]).read_text())["kernels"].items():
    print(name.split(":")[0], kernel["shapes"].get("spread", 0), "of", kernel["launches"])
