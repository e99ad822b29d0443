"""The benchmarks' own C and CUDA programs."""

import functools
import subprocess

from harness.installation import ROOT, make


@functools.cache
def built(name: str) -> str:
    program = f"{make('build-directory').strip()}/bench/{name}"
    make(program)
    return str(ROOT / program)


def run_program(name: str, *arguments: object) -> list[tuple[str, float, str]]:
    """The figures that the program printed, as lines of work, value and unit between tabs."""
    output = subprocess.check_output([built(name), *map(str, arguments)], text=True)
    lines = (line.split("\t") for line in output.splitlines() if "\t" in line)
    return [(work, float(value), unit) for work, value, unit in lines]
