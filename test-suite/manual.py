"""Runs every command of the README and the user guide, in a scratch folder that looks like a checkout.

A block of `sh` is run. A block of `text` has lines that the commands before it must print. A block that
starts with a file's name in a comment is saved as that file.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = ["docs/guide.md", "README.md"]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?://|#|!) (\S+\.\w+)\n")
# This is the command that runs the present test.
OWN_COMMAND = re.compile(r"^scripts/test\b.*\n", re.MULTILINE)
# Open MPI refuses root, and more ranks than cores.
FOR_MPI = ["ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe"]


def run_page(page: str, folder: Path) -> None:
    """One shell runs all of a page's commands, since they set variables for each other."""
    script: list[str] = []
    expected = []
    for language, text in BLOCK.findall((ROOT / page).read_text()):
        name = FILE_NAME.match(text)
        if language == "sh":
            script.append(f"{{\n{OWN_COMMAND.sub('', text)}}} >output.{len(script)} 2>&1")
        elif language == "text":
            expected += [(f"output.{len(script) - 1}", line) for line in text.splitlines()]
        elif name:
            (folder / name[1]).write_text(text)
        else:
            sys.exit(f"{page}: a block of {language} is neither run nor saved")
    variables = os.environ | {f"OMPI_{name}": "1" for name in FOR_MPI}
    command = ["bash", "-euxc", "\n".join(script)]
    if subprocess.call(command, cwd=folder, env=variables, stdin=subprocess.DEVNULL) != 0:
        outputs = sorted(folder.glob("output.*"), key=lambda path: int(path.suffix[1:]))
        sys.exit(f"{page}: a command failed:\n{outputs[-1].read_text()}")
    for output, line in expected:
        printed = (folder / output).read_text()
        if line not in printed:
            sys.exit(f"{page} shows\n{line}\nbut its commands print\n{printed}")
    print(f"{page}: {len(script)} blocks of commands ran")


def main() -> None:
    for page in PAGES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for part in ("scripts", "target", "test-suite"):
                (folder / part).symlink_to(ROOT / part)
            shutil.copy(ROOT / "test-suite/builds/Inputs/project/sum.h", folder)
            shutil.copy(ROOT / "test-suite/builds/Inputs/project/alone.c", folder / "program.c")
            run_page(page, folder)


if __name__ == "__main__":
    main()
