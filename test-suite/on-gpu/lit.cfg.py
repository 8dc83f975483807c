"""Runs the programs that for-gpu built. Without a GPU they are skipped."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import suites

suites.configure_programs(config, lit_config, "gpu", build=False, run=True)  # noqa: F821
