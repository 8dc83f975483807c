"""Tests `berth profile`, and its page in Chromium, which scripts/lint-page installs."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import suites

suites.configure_tools(config, lit_config, "profile")  # noqa: F821
