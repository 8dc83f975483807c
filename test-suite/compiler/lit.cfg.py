"""Configures lit for the tests that need a compiler and no GPU."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import suites

suites.configure_compiler_tests(config, lit_config)  # noqa: F821
