"""Checks that includes between layers go one way, and that headers define each type name once."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

GRAPH = [
    "tuning",
    "segment",
    "request",
    "pattern",
    "csr",
    "algorithm",
    "rowjoin",
    "plan",
    "count",
    "state",
    "factor",
    "filter",
    "join",
    "run",
]

# Each chain lists path prefixes from the bottom up. A file may not include one that is higher in a
# chain than itself. A file belongs to the longest prefix that it has.
CHAINS = [
    ["src/core/", "cuda/", "src/engine/"],
    ["src/core/", "src/store/", "src/worker/", "src/scan/", "src/inverted/"],
    ["src/core/", "src/store/", "src/worker/", "src/scan/", "src/graph/"],
    ["src/core/", "src/core/inverted/", "src/core/inverted/cpu/", "src/core/inverted/vectors/cpu"],
    ["src/core/", *(f"src/core/graph/{step}" for step in GRAPH)],
]

INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
TYPE = re.compile(r"^(?:typedef )?(?:struct|union|enum) (\w+)\n\{", re.MULTILINE)


def rank(path: str, chain: list[str]) -> int | None:
    """A file's place in a chain. The graph's kernels stand where their folder of the core does."""
    if path.startswith("cuda/graph/") and "cuda/" not in chain:
        path = path.replace("cuda/", "src/core/", 1)
    prefixes = [prefix for prefix in chain if path.startswith(prefix)]
    return chain.index(max(prefixes, key=len)) if prefixes else None


def upward_includes(sources: dict[str, str]) -> Iterator[str]:
    for path, text in sources.items():
        for name in INCLUDE.findall(text):
            included = f"cuda/{name}" if f"cuda/{name}" in sources else f"src/{name}"
            ranks = [(rank(path, chain), rank(included, chain)) for chain in CHAINS]
            if any(own is not None and other is not None and own < other for own, other in ranks):
                yield f"{path}: includes {included}, which is in a higher layer"


def repeated_types(sources: dict[str, str]) -> Iterator[str]:
    headers = defaultdict(list)
    for path, text in sources.items():
        for name in TYPE.findall(text) if path.endswith("h") else []:
            headers[name].append(path)
    for name, paths in headers.items():
        if len(paths) > 1:
            yield f"{name} is defined in {' and '.join(paths)}"


def main() -> int:
    sources = {
        str(path.relative_to(ROOT)): path.read_text()
        for folder in ("src", "cuda")
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in (".c", ".h", ".cu", ".cuh")
    }
    faults = [*upward_includes(sources), *repeated_types(sources)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
