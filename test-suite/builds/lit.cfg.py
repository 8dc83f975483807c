"""Tests installing Berth, and build systems."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import suites

suites.configure_tools(config, lit_config, "builds")  # noqa: F821
