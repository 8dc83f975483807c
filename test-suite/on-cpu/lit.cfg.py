"""Builds and runs the programs on the CPU device."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import suites

suites.configure_programs(config, lit_config, "cpu", build=True, run=True)  # noqa: F821
