"""Builds and runs the programs on the simulator."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import suites

suites.configure_programs(config, lit_config, "sim", build=True, run=True)  # noqa: F821
