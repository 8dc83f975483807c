"""Fails if the top-level modules of one of the crates import each other in a cycle.

The compiler forbids a cycle between crates, but not within one. A crate's root counts as a module,
and a name that it only exports again counts as that of the module which defines it.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = "lib"
COMMENT_OR_STRING = re.compile(r"""//[^\n]*|'(?:\\.|[^'\\])'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod tests \{.*?^\}", re.DOTALL | re.MULTILINE)
EXPORT = re.compile(r"^pub use (?:crate::)?(\w+)::([^;]*);", re.MULTILINE)


def code_of(path: Path) -> str:
    return TESTS.sub("", COMMENT_OR_STRING.sub("", path.read_text()))


def first_names(tree: str) -> Iterator[str]:
    """The first name of each path in the use tree that `tree` starts with."""
    depth, is_first = 0, True
    for token in re.finditer(r"\w+|[{},*]", tree):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if is_first and token[0] not in "{},":
            yield token[0]
        if depth == 0:
            return
        is_first = depth == 1 and token[0] in "{,"


def imports(source: Path) -> dict[str, set[str]]:
    modules = {path.stem for path in source.iterdir()}
    root = code_of(source / f"{ROOT}.rs")
    homes = {
        name: module for module, names in EXPORT.findall(root) for name in re.findall(r"\w+", names)
    }
    homes |= {module: module for module in modules}
    graph: dict[str, set[str]] = {module: set() for module in modules}
    graph[ROOT] = set(re.findall(r"(?<!::)\b(\w+)::", EXPORT.sub("", root).replace("crate::", "")))
    for path in source.rglob("*.rs"):
        parts = path.relative_to(source).with_suffix("").parts
        code, depth = code_of(path), len(parts) - (parts[-1] == "mod")
        if parts != (ROOT,):
            for start in re.finditer(rf"\bcrate::|(?<!::)\b(?:super::){{{depth}}}", code):
                names = first_names(code[start.end() :])
                graph[parts[0]].update(homes.get(name, ROOT) for name in names)
    return {module: (used & modules) - {module} for module, used in graph.items()}


def main() -> int:
    root = Path(__file__).parent.parent
    status = 0
    for source in sorted([*root.glob("*/src"), *root.glob("runtime/*/src")]):
        try:
            graphlib.TopologicalSorter(imports(source)).prepare()
        except graphlib.CycleError as error:
            cycle = " -> ".join(reversed(error.args[1]))
            print(f"{source}: error: modules import each other: {cycle}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
