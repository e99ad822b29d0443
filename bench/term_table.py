"""The cuckoo term table's kernels alone, timed by cuckoo.cu. Scale 1 is 50 million keys."""

import subprocess

from harness.installation import ROOT, make
from lib import Bench, main

KEYS = 50_000_000


def kernels(bench: Bench) -> None:
    program = f"{make('build-directory').strip()}/bench/cuckoo"
    make(program)
    output = subprocess.check_output([ROOT / program, str(round(KEYS * bench.scale))], text=True)
    for line in output.splitlines():
        if "\t" in line:
            work, value, unit = line.split("\t")
            bench.record(work, float(value), unit, bound=10 if work.startswith("find") else None)


if __name__ == "__main__":
    main(__doc__, {"kernels": kernels}, needs_gpu=True)
