"""Builds the programs for a GPU, which takes them through ptxas and nvlink."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import suites

suites.configure_programs(config, lit_config, "gpu", build=True, run=False)  # noqa: F821
